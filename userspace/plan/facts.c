// SPDX-License-Identifier: GPL-2.0-only
/* What the copy engine must know of each body, besides its bytes and its sites. */
#include "object/convention.h"
#include "object/patches.h"
#include "object/symbols.h"
#include "object/units.h"
#include "plan/placement.h"

struct teller {
	const struct placement *p;
	const struct graph *graph;
	const struct unit *unit;
	struct plan_function *fn;
	u32 first_code; /* the plan's id for the unit's first */
	bool in_registers; /* none of its arguments is on the stack */
};

static struct plan_spot spot_of(const struct teller *t, const struct node *node)
{
	return (struct plan_spot){
		t->first_code + node->code - t->unit->first_code,
		node->address - t->graph->codes[node->code].piece->start
	};
}

static struct plan_fact *tell(const struct teller *t, const struct node *node,
			      enum fact_kind kind)
{
	struct plan_fact *fact = array_add(t->fn->facts, t->fn->nr_facts);

	fact->at = fact->to = spot_of(t, node);
	fact->kind = kind;
	return fact;
}

static const struct symbol *symbol_at(const struct teller *t, u64 address)
{
	const struct symbol *symbol =
		address ? object_symbol_at(t->graph->object, address) : NULL;

	return symbol && symbol->address == address ? symbol : NULL;
}

/* Whether a body has no argument on the stack, whatever was done to its signature. */
static bool takes_only_registers(const struct placement *p,
				 const struct body *body)
{
	Dwarf_Die die = body->die;

	return p->function->has_dwarf && signature_is_usual(body) &&
	       !signature_is_split(body) &&
	       convention_needs_no_stack(&die, signature_may_differ(body));
}

/*
 * A call puts a return address between a callee and its arguments on the stack. A tail
 * jump can pass no more of those than its own function was given.
 */
static bool may_become_call(const struct teller *t, const struct node *jump)
{
	struct piece piece = { .symbol = symbol_at(t, jump->insn.target) };
	struct body callee = { .pieces = &piece };
	struct object *object = t->graph->object;
	struct frame_rule rule;

	if (t->unit->lacks_edges ||
	    !object_frame_at(object, jump->address, &rule) ||
	    rule.reg != LT_STACK_REGISTER ||
	    rule.offset != LT_ENTRY_FRAME_OFFSET)
		return false;
	if (t->in_registers)
		return true;
	return piece.symbol && !piece.symbol->imported &&
	       object_function_at(object, jump->insn.target, &callee.die) &&
	       !signature_is_variadic(&callee) &&
	       takes_only_registers(t->p, &callee);
}

static bool is_one_of(const struct symbol *symbol, const char *one,
		      const char *other)
{
	return symbol &&
	       (!strcmp(symbol->name, one) || !strcmp(symbol->name, other));
}

/* The loader goes by its caller's address to find search paths and scopes. */
static enum fact_kind loader_fact(const struct teller *t,
				  const struct node *node)
{
	const struct symbol *callee = symbol_at(t, node->insn.target);

	if (!graph_is_user(t->graph))
		return NR_FACT_KINDS;
	if (is_one_of(callee, "dlsym", "dlvsym"))
		return FACT_LOOKS_UP;
	/* It takes an address that it does not know for the executable's. */
	if (is_one_of(callee, "dlopen", "dlmopen") &&
	    !object_symbol_named(t->graph->object, "main"))
		return FACT_LOADS;
	return NR_FACT_KINDS;
}

static void tell_flow(const struct teller *t, const struct node *node)
{
	enum fact_kind loader = loader_fact(t, node);
	const struct insn *insn = &node->insn;
	const struct symbol *callee = symbol_at(t, insn->target);

	if (insn->flow == FLOW_CALL && loader != NR_FACT_KINDS)
		tell(t, node, loader);
	if (node->exits && node->calls &&
	    (insn->indirect || (callee && !symbol_is_section(callee))))
		tell(t, node, FACT_TAIL)->data = loader == NR_FACT_KINDS &&
						 may_become_call(t, node);
	for_each_in(edge, node) {
		const struct insn *from = &t->graph->nodes[edge->node].insn;

		if (from->flow == FLOW_JUMP && from->indirect &&
		    graph_unit_of(t->graph, &t->graph->nodes[edge->node]) ==
			    t->unit &&
		    node != &t->graph->nodes[t->unit->first]) {
			tell(t, node, FACT_LABEL);
			break;
		}
	}
}

/* The jump to the copy may be longer than the whole function. */
static void tell_padding(const struct teller *t)
{
	const struct piece *piece = &t->unit->body->pieces[0];
	u64 at = piece->end, end = piece->start + PROBE_JUMP_BYTES;
	struct object *object = t->graph->object;
	struct insn insn;

	for (; at < end && !object_symbol_at(object, at); at += insn.len) {
		insn_decode(object, at, LT_MAX_INSN_BYTES, &insn);
		if (!insn.padding || insn.unknown)
			break;
	}
	if (at > piece->end)
		tell(t, &t->graph->nodes[t->unit->first], FACT_PADDING)->len =
			min(at, end) - piece->end;
}

/* A thunk's site, or a static call's: the last four bytes lead to a symbol. */
static int tell_patched(const struct teller *t, const struct node *node, u8 len,
			bool branches)
{
	const u8 *bytes = object_bytes(t->graph->object, node->address, len);
	const struct symbol *symbol = NULL;
	struct plan_fact *fact;
	s32 distance;

	if (branches && len > sizeof(distance)) {
		memcpy(&distance, bytes + len - sizeof(distance),
		       sizeof(distance));
		symbol = symbol_at(t, node->address + len + distance);
	}
	if (branches && (!symbol || len > sizeof(fact->data)))
		return fail(
			"the kernel patches one of its branches in a way that is not known");
	fact = tell(t, node, FACT_PATCHED);
	fact->len = len;
	memcpy(&fact->data, bytes, len - branches * sizeof(distance));
	fact->name = symbol ? plan_keep(t->fn, symbol->name) : NULL;
	return 0;
}

static int tell_target(const struct teller *t, const struct node *node,
		       enum fact_kind kind, const struct patch *patch)
{
	const struct node *to = graph_node_at(t->graph, t->unit, patch->target);
	struct plan_fact *fact;

	if (!to || to->address != patch->target)
		return fail("%s leads out of it",
			    kind == FACT_FAULT ? "the fix-up of a fault" :
						 "a jump label");
	fact = tell(t, node, kind);
	fact->at.offset += patch->address - node->address;
	fact->to = spot_of(t, to);
	fact->len = kind == FACT_SWITCH ? node->insn.len : 0;
	fact->data = patch->data;
	return 0;
}

static bool calls_static(const struct teller *t, const struct node *node)
{
	const struct symbol *callee = symbol_at(t, node->insn.target);

	return callee && starts_with(callee->name, STATIC_CALL_PREFIX);
}

/* What the kernel has replaced is taken as it runs. */
static int tell_patches(const struct teller *t, const struct node *node)
{
	const struct patch *patch;
	bool branches =
		calls_static(t, node) ||
		(!node->insn.target && node->insn.fields[1].size == 4 &&
		 (node->insn.indirect || node->insn.flow == FLOW_RETURN));
	size_t nr;
	int ret = 0;

	if (branches && !node->alternative)
		ret = tell_patched(t, node, node->insn.len, true);
	patch = object_patches(t->graph->object, node->address,
			       node->address + node->insn.len, &nr);
	for (; nr-- && !ret; patch++) {
		if (patch->kind == PATCH_JUMP_LABEL)
			ret = tell_target(t, node, FACT_SWITCH, patch);
		else if (patch->kind == PATCH_EXCEPTION)
			ret = tell_target(t, node, FACT_FAULT, patch);
		else if (patch->kind == PATCH_CFI_TRAP)
			ret = fail("it has kCFI checks");
		/* With one CPU the prefix is taken out, and put back for a second. */
		else if (patch->kind == PATCH_LOCK && !node->alternative)
			ret = tell_patched(t, node,
					   patch->address - node->address + 1,
					   false);
	}
	return ret;
}

/* An alternative may have entries where the file's code has no instruction. */
static void tell_frames(const struct teller *t, const struct node *node,
			u64 *last)
{
	for (u32 i = 0; i < (node->alternative ? node->insn.len : 1U); i++) {
		struct plan_fact *fact;
		u64 entry = 0;
		bool by_sp;

		if (!object_orc_at(t->graph->object, node->address + i, &entry,
				   &by_sp))
			return;
		entry |= by_sp ? FRAME_BY_SP : 0;
		if (entry == *last && (i || spot_of(t, node).offset))
			continue;
		fact = tell(t, node, FACT_FRAME);
		fact->at.offset += i;
		fact->to = fact->at;
		*last = fact->data = entry;
	}
}

static int tell_kernel(const struct teller *t)
{
	const struct node *hook = &t->graph->nodes[t->unit->first];
	bool returns = false;
	u64 frame = 0;

	if (t->graph->object->live_text)
		return fail(
			"only the kernel's debug file tells where it patches its code");
	hook += hook->insn.landing && t->unit->first + 1 < t->unit->end;
	if (!object_is_ftrace_site(t->graph->object, hook->address))
		return fail("it has no ftrace site");
	tell(t, hook, FACT_HOOK)->len = hook->insn.len;
	for_each_node_of(node, t->graph, t->unit) {
		tell_frames(t, node, &frame);
		if (node != hook && tell_patches(t, node))
			return -1;
		returns |= node->exits;
	}
	/* It would run on after its task was counted as gone, as do_exit() does. */
	return returns ? 0 : fail("it never returns");
}

/* Functions in assembly jump into each other, as mempcpy() does into memcpy(). */
static void tell_side_entries(const struct teller *t)
{
	const struct node *first = &t->graph->nodes[t->unit->first];
	Dwarf_Die die = t->unit->body->die;

	if (t->p->function->has_dwarf && die_is_c_family(&die))
		return;
	for_each_node_of(node, t->graph, t->unit)
		if (node->address - first->address - 1 < PROBE_JUMP_BYTES - 1 &&
		    insn_may_be_jumped_to(t->graph->object, node->address))
			tell(t, node, FACT_LABEL);
}

static int tell_program(const struct teller *t)
{
	tell_padding(t);
	tell_side_entries(t);
	for_each_node_of(node, t->graph, t->unit)
		if (object_section_holds(t->graph->object, "__rseq_cs",
					 node->insn.reference))
			return fail(
				"it has a restartable sequence, which the kernel knows by its address");
	return 0;
}

int facts_add_body(const struct placement *p, const struct unit *unit,
		   u32 first_code, struct plan_function *fn)
{
	const struct teller t = {
		p,  &p->graph,	unit,
		fn, first_code, takes_only_registers(p, unit->body)
	};

	*array_add(fn->bodies, fn->nr_bodies) =
		(struct plan_body){ first_code,
				    unit->end_code - unit->first_code };
	for_each_node_of(node, t.graph, unit)
		tell_flow(&t, node);
	return graph_is_user(t.graph) ? tell_program(&t) : tell_kernel(&t);
}
