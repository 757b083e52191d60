// SPDX-License-Identifier: GPL-2.0-only
/* Where the calls of a function's own bodies start and end. */
#include "plan/placement.h"

/* Past this many callers, the others' calls end at their tail jumps. */
#define MAX_RETURN_SITES 256

static void mark_call_sites(struct placement *p, const struct unit *unit)
{
	for (u32 i = unit->first; i < unit->end; i++) {
		const struct node *node = &p->graph.nodes[i];

		if (!node->reached || !(node->calls || i == unit->first))
			continue;
		p->roles[i].owner = p->roles[i].enters = i + 1;
		row_get(p, i + 1);
	}
}

/*
 * The line that opens a function has only the prologue, which is not worth a
 * probe: the entry takes the next line, if that comes soon. In a part the
 * opening line is not even true, since the call is already under way.
 */
static void skip_opening_line(struct placement *p, const struct unit *unit)
{
	struct role *entry = &p->roles[unit->first];
	u32 distance = 0;

	for (u32 i = unit->first + 1; i < unit->end; i++) {
		const struct node *node = &p->graph.nodes[i];
		struct role *role = &p->roles[i];

		if (node->run != unit->first)
			break;
		distance += !node[-1].insn.tracer && !node[-1].insn.landing;
		if (distance > MAX_SLIDE_INSNS && !unit->body->part &&
		    entry->enters)
			break;
		if (!role->enters || role->enters == entry->enters)
			continue;
		if (entry->enters)
			row_get(p, entry->enters)->charged_to = role->enters;
		entry->enters = role->enters;
		break;
	}
}

static void mark_lines(struct placement *p, const struct unit *unit)
{
	struct role *entry = &p->roles[unit->first];
	Dwarf_Die die = unit->body->die;
	struct source source;

	source_read(&source, p, unit, &die);
	source_apply(&source, p, unit, 0);
	if (!unit->body->part)
		p->opening_line = source.opening_line;
	if (entry->enters == source.opening_line)
		skip_opening_line(p, unit);
	if (!entry->enters) {
		entry->enters = entry->owner ?: p->function->line ?: 1;
		row_get(p, entry->enters);
	}
	source_free(&source);
}

static bool can_be_entered(const struct placement *p, const struct unit *unit)
{
	const struct node *node = &p->graph.nodes[unit->first];

	if (graph_is_user(&p->graph))
		return node->insn.stepping != STEP_REFUSED || node->insn.tracer;
	/* The kernel moves a probe from a landing mark to what follows it. */
	if (node->insn.landing && unit->first + 1 < unit->end)
		node++;
	return !node->insn.harmful;
}

static int mark_entry(struct placement *p, const struct unit *unit)
{
	const struct node *node = &p->graph.nodes[unit->first];
	struct role *role = role_of(p, node);
	bool loops = false;

	role->flags |= LT_SITE_ENTRY;
	if (graph_may_continue(&p->graph, unit))
		role->flags |= LT_SITE_PART;
	if (!can_be_entered(p, unit))
		return fail(
			"%s starts with an instruction that cannot take a probe: measure its caller",
			p->function->name);
	if (!graph_is_user(&p->graph))
		return 0;
	/* With no prologue, the first instruction can be the top of a loop. */
	for_each_in(edge, node)
		loops |= edge->kind == EDGE_BACK;
	if (loops)
		role->flags = LT_SITE_OPEN;
	return 0;
}

static void mark_ways_out(struct placement *p, const struct unit *unit)
{
	for_each_node_of(node, &p->graph, unit) {
		struct role *role = role_of(p, node);

		if (!node->reached)
			continue;
		if (graph_part_called(&p->graph, node) && !role->recursive)
			role->flags |= LT_SITE_HANDOFF;
		else if (ends_calls_at_sites(p) && node->exits &&
			 !node->insn.conditional)
			role->flags |= LT_SITE_LEAVE |
				       (node->calls ? LT_SITE_TAIL : 0);
	}
}

int bodies_mark(struct placement *p)
{
	for (size_t i = 0; i < p->function->nr_bodies; i++) {
		const struct unit *unit = &p->graph.units[i];

		for_each_node_of(node, &p->graph, unit)
			role_of(p, node)->inside = node->reached;
		if (p->function->has_dwarf)
			mark_lines(p, unit);
		else
			mark_call_sites(p, unit);
		if (mark_entry(p, unit))
			return -1;
		mark_ways_out(p, unit);
	}
	return 0;
}

bool bodies_starts_calls(const struct placement *p, const struct unit *unit)
{
	u64 start = unit->body->pieces[0].start;

	/* The inlined copies that call a part may be ones that are not measured. */
	if (!unit->body->part || (p->function->nr_copies && !p->inlined))
		return true;
	for_each_node(node, &p->graph)
		if (node->calls && node->insn.target == start &&
		    !(role_of(p, node)->flags & LT_SITE_HANDOFF))
			return true;
	return false;
}

static bool is_taken(const struct placement *p, u64 address)
{
	for (u32 i = 0; i < p->nr_return_sites; i++)
		if (p->return_sites[i].address == address)
			return true;
	for_each_site(site, p)
		for (u32 i = 0; i < site->nr_places; i++)
			if (p->graph.nodes[site->places[i]].address == address)
				return true;
	return false;
}

static bool add_return_site(struct placement *p, u64 address, u16 flags,
			    s32 frame_offset)
{
	struct object *object = p->graph.object;
	const struct symbol *symbol = object_symbol_at(object, address);
	struct return_site return_site = { address, {}, frame_offset, flags };

	if (!symbol || p->nr_return_sites == MAX_RETURN_SITES)
		return false;
	insn_decode(object, address, symbol->address + symbol->size - address,
		    &return_site.insn);
	if (return_site.insn.stepping == STEP_REFUSED)
		return false;
	if (!is_taken(p, address))
		*array_add(p->return_sites, p->nr_return_sites) = return_site;
	return true;
}

/* A probe on a conditional jump cannot tell whether it will be taken. */
static void catch_conditional_exits(struct placement *p,
				    const struct unit *unit)
{
	for_each_node_of(node, &p->graph, unit)
		if (node->reached && node->exits && node->insn.conditional &&
		    !add_return_site(p, node->insn.target,
				     LT_SITE_LEAVE | LT_SITE_TAIL,
				     LT_ENTRY_FRAME_OFFSET))
			placement_note(
				p,
				"a conditional tail jump cannot be probed; calls that take it count as unwound");
}

static bool has_tail_jump(const struct placement *p)
{
	for_each_node(node, &p->graph)
		if (node->exits && node->calls && role_of(p, node)->inside &&
		    !role_of(p, node)->copy &&
		    !(role_of(p, node)->flags & LT_SITE_HANDOFF))
			return true;
	return false;
}

/* Where the call at @address returns to; 0 if those bytes are no call. */
static u64 return_address(struct object *object, u64 address, u64 target)
{
	const struct symbol *symbol = object_symbol_at(object, address);
	struct insn insn = {};
	u64 at, end;

	if (!symbol || address - symbol->address > MAX_GRAPH_BYTES)
		return 0;
	end = symbol->address + symbol->size;
	for (at = symbol->address; at <= address && at < end; at += insn.len)
		insn_decode(object, at, end - at, &insn);
	return insn.flow == FLOW_CALL && insn.target == target && at < end ?
		       at :
		       0;
}

static void catch_returns(struct placement *p, u64 target)
{
	struct object *object = p->graph.object;
	u64 at, end;

	for (size_t i = 0; object_code_section(object, i, &at, &end); i++) {
		while (p->nr_return_sites < MAX_RETURN_SITES &&
		       (at = insn_search_call(object, at, end, target))) {
			u64 back = return_address(object, at++, target);

			if (back)
				add_return_site(p, back,
						LT_SITE_LEAVE | LT_SITE_BACK,
						0);
		}
	}
}

void bodies_find_return_sites(struct placement *p)
{
	const struct function *function = p->function;

	if (!has_tail_jump(p))
		return;
	for (size_t i = 0; i < function->nr_bodies; i++)
		catch_conditional_exits(p, &p->graph.units[i]);
	for (size_t i = 0; i < function->nr_bodies; i++)
		catch_returns(p, function->bodies[i].pieces[0].start);
	placement_note(
		p,
		"%s ends in a tail jump, whose time counts only for direct calls from the same file",
		function->name);
}
