// SPDX-License-Identifier: GPL-2.0-only
/*
 * Where the arguments are at the sites that start calls.
 *
 * DWARF says where a parameter is, and that is not quite the same. Its home on the
 * stack is empty until the prologue has run, and the function may assign to it
 * without any instruction. So each argument is located where the function or its
 * inlined copy begins, and is then followed to the probe.
 */
#include <dwarf.h>

#include "object/convention.h"
#include "object/units.h"
#include "plan/placement.h"

#define OPTIMIZED_OUT \
	"it has no location there, so the compiler has probably optimised it out"
#define NOT_HELD "it is in no general register or stack slot"
#define MAY_BE_ASSIGNED \
	"this compiler's debug information does not tell the argument from a value that is assigned to the parameter"

/* View 0 is the opening of a body. A clone may get its constants just after it. */
#define FIRST_STATEMENT_VIEW 1

/* A body or an inlined copy, and the node at which it begins. */
struct beginning {
	const struct placement *p;
	const struct unit *unit;
	Dwarf_Die scope;
	struct point point;
	Dwarf_Die *parameters;
	u32 nr_parameters;
	u32 node;
};

static enum located find_first(struct beginning *b, u32 parameter,
			       struct slice slice, struct location *location)
{
	Dwarf_Die die;

	if (parameter >= b->nr_parameters ||
	    !parameter_in(&b->scope, &b->parameters[parameter], &die))
		return LOCATED_NOWHERE;
	return location_find(&die, &b->point, slice, location);
}

static int fail_to_find(enum located how)
{
	return fail(how == LOCATED_NOWHERE ? OPTIMIZED_OUT : NOT_HELD);
}

/* The bodies of a function */

static const struct slice first_byte = { 0, 1 };

static bool is_callers_slot(const struct location *location)
{
	return location->reg == LOCATION_FRAME && location->load &&
	       location->offset >= 0;
}

/* Its place among the argument registers, from 1; or 0. */
static unsigned int register_rank(u16 reg)
{
	for (unsigned int i = 0; convention_register(i) != LT_NONE; i++)
		if (convention_register(i) == reg)
			return i + 1;
	return 0;
}

/* gcc does not record that a function has another convention, such as ms_abi. */
static bool contradicts_convention(struct beginning *b)
{
	struct location said, usual;

	for (u32 i = 0; i < b->nr_parameters; i++)
		if (find_first(b, i, first_byte, &said) == LOCATED_HERE &&
		    (is_callers_slot(&said) || (location_is_register(&said) &&
						register_rank(said.reg))) &&
		    convention_locate(&b->scope, i, first_byte, &usual) &&
		    !location_same(&said, &usual))
			return true;
	return false;
}

/* clang keeps the order of arguments, so then one parameter has been assigned another. */
static bool is_out_of_order(struct beginning *b, u32 parameter, u16 reg)
{
	struct location other;

	for (u32 i = 0; i < b->nr_parameters; i++)
		if (find_first(b, i, first_byte, &other) == LOCATED_HERE &&
		    i != parameter && register_rank(other.reg) &&
		    compare(register_rank(other.reg), register_rank(reg)) !=
			    compare(i, parameter))
			return true;
	return false;
}

static int locate_in_body(struct beginning *b, const struct value *value,
			  struct location *location)
{
	enum located how =
		find_first(b, value->parameter, value->slice, location);
	bool declared = signature_is_declared(b->p, b->unit);
	bool contradicted = declared && contradicts_convention(b);
	bool by_gcc = die_is_by_gcc(&b->point.body);
	bool is_read = how == LOCATED_UNUSABLE ||
		       (how == LOCATED_HERE && location->reg != LT_NONE);
	struct location usual;

	/* Callers that clang has compiled may not pass what is never read. */
	if (declared && !contradicted && (by_gcc || is_read) &&
	    convention_locate(&b->scope, value->parameter, value->slice,
			      &usual)) {
		*location = usual;
		return 0;
	}
	if (how != LOCATED_HERE)
		return fail_to_find(how);
	if (location->reg == LT_NONE)
		return by_gcc && !declared ? 0 : fail(MAY_BE_ASSIGNED);
	if (is_callers_slot(location) && !contradicted)
		return 0;
	if (!register_rank(location->reg))
		return fail(
			"the debug information does not say where it is before the prologue has run");
	if (!by_gcc && ((location->offset && !location->load) ||
			is_out_of_order(b, value->parameter, location->reg)))
		return fail(MAY_BE_ASSIGNED);
	return 0;
}

/* Inlined copies */

/* Puts a register in place of the frame address, as it is at @node. */
static bool resolve_frame(const struct placement *p, u32 node,
			  struct location *location)
{
	struct frame_rule rule;

	if (location->reg != LOCATION_FRAME)
		return true;
	if (!object_frame_at(p->graph.object, p->graph.nodes[node].address,
			     &rule) ||
	    rule.reg >= LT_NR_REGISTERS)
		return false;
	location->reg = rule.reg;
	location->offset += rule.offset;
	return true;
}

static bool changes_register(const struct node *node, u16 reg)
{
	return reg != LT_NONE &&
	       (node->patched || node->insn.written & BIT(reg));
}

/* Whether the run of @node has filled the slot at @location before it. */
static bool is_stored_before(const struct placement *p, u32 node,
			     const struct location *location, u32 size)
{
	for (u32 i = node; i-- > p->graph.nodes[node].run;) {
		const struct insn *insn = &p->graph.nodes[i].insn;

		if (changes_register(&p->graph.nodes[i], location->reg))
			return false;
		if (insn->stores && insn->destination.reg == location->reg &&
		    insn->destination.offset == location->offset)
			return insn->stored_bytes >= size;
	}
	return false;
}

/* Whether the copy stores before it begins, or its host does so amid the copy. */
static bool has_stores_out_of_order(struct beginning *b)
{
	const struct graph *graph = &b->p->graph;
	u32 run = graph->nodes[b->node].run;
	bool host_has_stored = false;

	for (u32 i = run; i < graph->nr_nodes && graph->nodes[i].run == run;
	     i++) {
		const struct node *node = &graph->nodes[i];
		bool own = dwarf_haspc(&b->scope, node->address) > 0;

		if (own && (i < b->node ? node->insn.stores : host_has_stored))
			return true;
		host_has_stored |= i >= b->node && !own && node->insn.stores;
	}
	return false;
}

static int locate_in_copy(struct beginning *b, const struct value *value,
			  struct location *location)
{
	enum located how =
		find_first(b, value->parameter, value->slice, location);
	Dwarf_Die die;

	if (how != LOCATED_HERE)
		return fail_to_find(how);
	if (!resolve_frame(b->p, b->node, location))
		return fail(NOT_HELD);
	if (value->expr.nr_reads && has_stores_out_of_order(b))
		return fail(
			"the compiler has moved a store across the beginning of the copy");
	/* DWARF gives a parameter's home before the first store to it, too. */
	if (location->load)
		return is_stored_before(b->p, b->node, location,
					value->slice.size) ?
			       0 :
			       fail("it may not be in its stack slot yet");
	parameter_in(&b->scope, &b->parameters[value->parameter], &die);
	if (!location_has_views(b->point.object, &die))
		return fail(MAY_BE_ASSIGNED);
	return 0;
}

/* Whether @value is the same at the nodes @a and @b, which are in one run. */
static bool lasts_between(const struct placement *p, const struct value *value,
			  const struct location *location, u32 a, u32 b)
{
	bool reads_memory = location->load || value->expr.nr_reads;

	for (u32 i = min(a, b); i < max(a, b); i++) {
		const struct node *node = &p->graph.nodes[i];

		if (changes_register(node, location->reg) ||
		    (reads_memory && (node->insn.stores || node->patched)))
			return false;
	}
	return true;
}

static bool is_only_start(const struct placement *p, const struct site *site)
{
	for_each_site(other, p)
		if (other != site && other->flags & LT_SITE_START &&
		    p->roles[other->home].copy == p->roles[site->home].copy)
			return false;
	return true;
}

/* A copy can also be entered further on, where its parameters may have changed. */
static int find_copy_beginning(struct beginning *b, const struct site *site)
{
	const struct graph *graph = &b->p->graph;
	const struct node *entry = NULL;
	Dwarf_Addr address;

	if (!dwarf_entrypc(&b->scope, &address))
		entry = graph_node_at(graph, b->unit, address);
	else if (is_only_start(b->p, site))
		entry = &graph->nodes[site->home];
	if (!entry || entry->run != graph->nodes[site->home].run)
		return fail(
			"the copy's code is so mixed with its caller's that calls do not all start at its beginning");
	b->node = graph_index(graph, entry);
	b->point.address = entry->address;
	b->point.view = die_number(&b->scope, DW_AT_GNU_entry_view, 0);
	return 0;
}

/* Sites */

/* Where a value starts at the node @node, for the calls that one site starts. */
struct origin {
	struct location location;
	u32 node;
};

static int locate_with_dwarf(struct beginning *b, const struct site *site,
			     const struct value *value,
			     struct location *location)
{
	const struct placement *p = b->p;
	u32 copy = p->roles[site->home].copy;
	__autofree Dwarf_Die *parameters = NULL;

	b->point = (struct point){ p->graph.object, b->unit->body->die,
				   p->graph.nodes[b->node].address,
				   FIRST_STATEMENT_VIEW };
	b->scope = copy ? p->function->copies[copy - 1].die : b->point.body;
	b->parameters = parameters =
		parameters_declared(&b->scope, &b->nr_parameters);
	if (copy)
		return find_copy_beginning(b, site) ?:
			       locate_in_copy(b, value, location);
	/* clang's locations begin after these, which change no argument. */
	for (const struct node *node = &p->graph.nodes[b->node];
	     !die_is_by_gcc(&b->point.body) &&
	     node + 1 < p->graph.nodes + b->unit->end &&
	     (node->insn.landing || node->insn.tracer);
	     node++)
		b->point.address = node[1].address;
	if (locate_in_body(b, value, location))
		return -1;
	if (location->reg == LOCATION_FRAME) {
		location->reg = LT_STACK_REGISTER;
		location->offset += LT_ENTRY_FRAME_OFFSET;
	}
	return 0;
}

static int locate(const struct placement *p, const struct site *site,
		  const struct value *value, struct origin *origin)
{
	struct beginning b = {
		.p = p,
		.unit = graph_unit_of(&p->graph, &p->graph.nodes[site->home]),
		.node = site->home,
	};
	int ret = 0;

	if (p->function->has_dwarf)
		ret = locate_with_dwarf(&b, site, value, &origin->location);
	else if (signature_is_cloned(b.unit->body))
		ret = fail(
			"a clone may take other arguments, and there is no debug information to tell");
	else
		origin->location = (struct location){
			.reg = convention_register(value->parameter),
		};
	origin->node = b.node;
	return ret;
}

static void mark_site(const struct placement *p, struct site *site,
		      const struct value *value)
{
	struct origin origin;
	u32 first, last;

	/* If it fails, it fails again when the sources are added. */
	if (locate(p, site, value, &origin))
		return;
	slide_window(p, site, &first, &last);
	for (u32 i = first; i <= last; i++)
		if (!lasts_between(p, value, &origin.location, origin.node, i))
			slide_avoid(site, i);
}

void arguments_mark(struct placement *p)
{
	for_each_site(site, p)
		for (u32 i = 0; site->flags & LT_SITE_START && i < p->values.nr;
		     i++)
			if (!p->values.items[i].expr.at_return)
				mark_site(p, site, &p->values.items[i]);
}

static int add_source(const struct placement *p, const struct site *site,
		      u32 place, u32 index, struct plan_function *fn)
{
	const struct value *value = &p->values.items[index];
	struct origin origin;

	if (locate(p, site, value, &origin))
		return -1;
	if (!lasts_between(p, value, &origin.location, origin.node,
			   site->places[place]))
		return fail("no probe can go where it is known");
	*array_add(fn->sources, fn->nr_sources) = (struct lt_plan_source){
		.offset = origin.location.offset,
		.site = fn->nr_sites - 1,
		.base_register = origin.location.reg,
		.place = place,
		.value = index,
		.load = origin.location.load,
	};
	return 0;
}

int arguments_add_sources(const struct placement *p, const struct site *site,
			  struct plan_function *fn)
{
	const struct unit *unit =
		graph_unit_of(&p->graph, &p->graph.nodes[site->home]);
	bool is_needed = !(site->flags & LT_SITE_PART) ||
			 bodies_starts_calls(p, unit);

	if (!(site->flags & LT_SITE_START))
		return 0;
	for (u32 place = 0; place < site->nr_places; place++)
		for (u32 i = 0; i < p->values.nr; i++)
			if (!p->values.items[i].expr.at_return &&
			    add_source(p, site, place, i, fn) && is_needed)
				return placement_refuse_value(
					p, &p->values.items[i], site->home);
	if (fn->nr_sources > LT_MAX_ITEMS)
		return fail(
			"%s has too many copies for these expressions: they would be read in more than %d places",
			fn->name, LT_MAX_ITEMS);
	return 0;
}
