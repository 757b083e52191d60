// SPDX-License-Identifier: GPL-2.0-only
/* How the kernel's patching of its code bears on the graph and on probes. */
#include "object/copy.h"
#include "object/patches.h"
#include "plan/graph.h"

/* Fix-ups and the tests of CPU features are a few instructions long. */
#define MAX_STUB_BYTES 64

static void refuse(struct node *node)
{
	node->insn.stepping = STEP_REFUSED;
	node->insn.movable = MOVABLE_NEVER;
}

static bool link_hidden(struct graph *graph, struct node *from, u64 address)
{
	const struct unit *unit = graph_unit_of(graph, from);
	struct node *to = graph_node_at(graph, unit, address);

	if (to) {
		to->hidden_target = true;
		graph_link(graph, from, to, EDGE_FORWARD);
	} else {
		graph_jumps_out(graph, unit, address);
	}
	return to;
}

/* The stub's section may end before @end. */
static void decode_stub(struct graph *graph, u64 address, u64 end,
			struct insn *insn)
{
	size_t left = min(end - address, (u64)LT_MAX_INSN_BYTES);

	while (left > 1 && !object_bytes(graph->object, address, left))
		left--;
	insn_decode(graph->object, address, left, insn);
}

/* Links @from to wherever the code at @address, in another section, jumps. */
static void link_through(struct graph *graph, struct node *from, u64 address,
			 size_t size)
{
	u64 end = address + size;
	struct insn insn;

	for (; address < end; address += insn.len) {
		decode_stub(graph, address, end, &insn);
		if (insn.flow == FLOW_JUMP && !insn.indirect)
			link_hidden(graph, from, insn.target);
		if (insn.flow != FLOW_NEXT && insn.flow != FLOW_CALL &&
		    !insn.conditional)
			break;
	}
}

/*
 * Before Linux 5.5, and in RHEL 8, a reference count that overflows jumps to a
 * trap in another section, whose fix-up leads back into the function.
 */
bool graph_link_trap_stub(struct graph *graph, struct node *jump)
{
	u64 address = jump->insn.target, end = address + MAX_STUB_BYTES;
	const struct patch *patch;
	struct insn insn;
	size_t nr;

	for (;; address += insn.len) {
		decode_stub(graph, address, end, &insn);
		if (insn.flow == FLOW_TRAP)
			break;
		if (insn.flow != FLOW_NEXT || address + insn.len >= end)
			return false;
	}
	for (patch = object_patches(graph->object, address, address + 1, &nr);
	     nr--; patch++)
		if (patch->kind == PATCH_EXCEPTION)
			return link_hidden(graph, jump, patch->target);
	return false;
}

/*
 * Only the first byte of the range is sure to start an instruction, and nothing
 * says which: it may be a call or a fence.
 */
static void apply_replacement(struct graph *graph, struct node *first,
			      const struct patch *patch)
{
	const struct node *end = &graph->nodes[graph->codes[first->code].end];
	const struct unit *unit = graph_unit_of(graph, first);
	struct node *node = first;

	do {
		node->patched = node->alternative = node->risky = true;
		node->insn.movable = MOVABLE_NEVER;
		if (node != first)
			refuse(node);
		if (node->insn.flow == FLOW_JUMP && !node->insn.indirect &&
		    !graph_node_at(graph, unit, node->insn.target))
			link_through(graph, node, node->insn.target,
				     MAX_STUB_BYTES);
		node++;
	} while (node < end && node->address < patch->address + patch->size);
	node[-1].insn.barrier = true;
	if (patch->kind == PATCH_ALTERNATIVE)
		link_through(graph, node - 1, patch->target,
			     patch->target_size);
}

/* The check that ends in @trap is rewritten for FineIBT. A call follows it. */
static void apply_cfi_check(struct graph *graph, struct node *trap)
{
	struct node *call = trap + 1, *first = call - CFI_CHECK_INSNS;
	const struct code *code = &graph->codes[trap->code];
	u32 index = graph_index(graph, call);

	if (index < code->first + CFI_CHECK_INSNS || index >= code->end)
		return;
	for (struct node *node = first; node < call; node++) {
		node->patched = true;
		refuse(node);
	}
	call->risky = call->checked = true;
	first->insn.source = call->insn.source;
}

static void apply(struct graph *graph, struct node *node,
		  const struct patch *patch)
{
	switch (patch->kind) {
	case PATCH_JUMP_LABEL:
		node->jump_label = node->patched = true;
		refuse(node);
		link_hidden(graph, node, patch->target);
		break;
	case PATCH_EXCEPTION:
		graph->codes[node->code].traps_only = true;
		/*
		 * kprobes steps a copy, which has no fix-up: a protection fault
		 * there is an oops, and a page fault hits the probe again.
		 */
		node->insn.harmful = true;
		refuse(node);
		if (!link_hidden(graph, node, patch->target))
			link_through(graph, node, patch->target,
				     MAX_STUB_BYTES);
		break;
	case PATCH_BUG:
		node->resumes = patch->resumes;
		refuse(node);
		break;
	case PATCH_STATIC_CALL:
	case PATCH_MCOUNT:
	case PATCH_ENDBR:
		node->patched = true;
		refuse(node);
		break;
	case PATCH_ALTERNATIVE:
	case PATCH_PARAVIRT:
		apply_replacement(graph, node, patch);
		break;
	case PATCH_CFI_TRAP:
		apply_cfi_check(graph, node);
		break;
	case PATCH_LOCK:
		node->insn.movable = MOVABLE_NEVER;
		node->patched = true;
		break;
	case PATCH_RETPOLINE:
	case PATCH_RETURN:
	case PATCH_CALL:
	case PATCH_CONSTANT:
		node->patched = true;
		break;
	}
}

/*
 * The kretprobe owns the first instruction, or the one after a landing mark.
 * In a running kernel that mark may have become a NOP.
 */
static void reserve_entry(struct graph *graph, const struct unit *unit)
{
	struct node *node = &graph->nodes[unit->first];
	bool marked = node->insn.landing ||
		      (node->insn.padding && node->insn.len == 4);

	if (marked && unit->first + 1 < graph->codes[node->code].end) {
		node->patched = true;
		refuse(++node);
	}
	if (!graph->object->live_text || node->insn.len != PROBE_JUMP_BYTES)
		return;
	/* The hook of ftrace is a NOP there, or a call of some trampoline. */
	if (node->insn.padding || node->insn.flow == FLOW_CALL)
		node->insn =
			(struct insn){ .len = node->insn.len, .tracer = true };
}

/* What shows in the code itself, for when the tables are gone. */
static void apply_evident(struct graph *graph, struct node *node)
{
	const struct insn *insn = &node->insn;
	const struct symbol *callee = NULL;

	if (insn->target && insn->len >= PROBE_JUMP_BYTES)
		callee = object_symbol_at(graph->object, insn->target);
	if (insn->landing || insn->tracer ||
	    (callee && starts_with(callee->name, STATIC_CALL_PREFIX))) {
		node->patched = true;
		refuse(node);
	}
	if (insn->flow == FLOW_RETURN || insn->indirect)
		node->patched = true;
}

void graph_apply_patches(struct graph *graph, const struct unit *unit)
{
	for (u32 i = unit->first_code; i < unit->end_code; i++) {
		const struct piece *piece = graph->codes[i].piece;
		const struct patch *patch;
		size_t nr;

		patch = object_patches(graph->object, piece->start, piece->end,
				       &nr);
		for (; nr--; patch++)
			apply(graph, graph_node_at(graph, unit, patch->address),
			      patch);
		if (object_is_blacklisted(graph->object, piece->start))
			for_each_node_of(node, graph, &graph->codes[i])
				refuse(node);
	}
	reserve_entry(graph, unit);
	for_each_node_of(node, graph, unit)
		apply_evident(graph, node);
}
