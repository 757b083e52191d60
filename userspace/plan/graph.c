// SPDX-License-Identifier: GPL-2.0-only
#include "object/symbols.h"
#include "plan/graph.h"

void walk_init(struct walk *walk, const struct graph *graph)
{
	*walk = (struct walk){
		.seen = xcalloc(graph->nr_nodes, sizeof(u32)),
		.pending = xcalloc(graph->nr_nodes, sizeof(u32)),
		.stamp = 1,
	};
}

void walk_free(struct walk *walk)
{
	free(walk->seen);
	free(walk->pending);
}

struct node *graph_node_at(const struct graph *graph, const struct unit *unit,
			   u64 address)
{
	for (u32 i = unit->first_code; i < unit->end_code; i++) {
		const struct code *code = &graph->codes[i];
		u32 low = code->first, high = code->end;

		if (address < code->piece->start || address >= code->piece->end)
			continue;
		while (high - low > 1) {
			u32 middle = low + (high - low) / 2;

			if (graph->nodes[middle].address <= address)
				low = middle;
			else
				high = middle;
		}
		return &graph->nodes[low];
	}
	return NULL;
}

void graph_link(struct graph *graph, struct node *from, struct node *to,
		enum edge_kind kind)
{
	*array_add(from->out, from->nr_out) =
		(struct edge){ graph_index(graph, to), kind };
}

bool graph_may_continue(const struct graph *graph, const struct unit *unit)
{
	for (u32 i = 0; i < graph->nr_own_units; i++)
		if (graph->units[i].body->variant &&
		    graph->units[i].body->variant < unit->body->variant)
			return true;
	return unit->body->part;
}

const struct unit *graph_part_called(const struct graph *graph,
				     const struct node *node)
{
	const struct unit *caller = graph_unit_of(graph, node);

	if (!node->calls || node->insn.conditional)
		return NULL;
	for (u32 i = 0; i < graph->nr_own_units; i++) {
		const struct unit *unit = &graph->units[i];

		if (unit == caller ||
		    unit->body->pieces[0].start != node->insn.target)
			continue;
		if (unit->body->part ||
		    (caller < graph->units + graph->nr_own_units &&
		     caller->body->variant &&
		     caller->body->variant < unit->body->variant))
			return unit;
	}
	return NULL;
}

static int add_code(struct graph *graph, const struct piece *piece)
{
	u64 size = piece->end - piece->start, trusted = 0;
	struct code *code;

	if (!size || !object_bytes(graph->object, piece->start, size))
		return fail("%s has no code for %s: give the file that holds it",
			    graph->object->name, piece->symbol->name);
	graph->bytes += size;
	if (graph->bytes > MAX_GRAPH_BYTES)
		return fail(
			"more than %d MiB of code to read, with %s: name a smaller function",
			MAX_GRAPH_BYTES >> 20, piece->symbol->name);
	code = array_add(graph->codes, graph->nr_codes);
	code->piece = piece;
	code->unit = graph->nr_units - 1;
	code->first = graph->nr_nodes;
	for (u64 address = piece->start; address < piece->end;) {
		struct node *node = array_add(graph->nodes, graph->nr_nodes);

		node->address = address;
		node->code = graph->nr_codes - 1;
		insn_decode(graph->object, address, piece->end - address,
			    &node->insn);
		if (node->insn.unknown)
			trusted = address + LT_MAX_INSN_BYTES;
		if (address < trusted)
			node->insn.stepping = STEP_REFUSED;
		address += node->insn.len;
	}
	code->end = graph->nr_nodes;
	return 0;
}

int graph_add(struct graph *graph, const struct body *body)
{
	struct unit *unit = array_add(graph->units, graph->nr_units);

	unit->body = body;
	unit->first = graph->nr_nodes;
	unit->first_code = graph->nr_codes;
	for (size_t i = 0; i < body->nr_pieces; i++)
		if (add_code(graph, &body->pieces[i]))
			return -1;
	unit->end = graph->nr_nodes;
	unit->end_code = graph->nr_codes;
	return 0;
}

static const char *callee_of(const struct graph *graph, const struct node *node)
{
	const struct symbol *symbol = NULL;

	if (node->insn.target)
		symbol = object_symbol_at(graph->object, node->insn.target);
	return symbol ? symbol->name : "";
}

/* A name that is missing here only adds an edge that is never taken. */
static bool never_returns(const char *name)
{
	static const char *const names[] = {
		"_Unwind_Resume",
		"__assert_fail",
		"__cxa_rethrow",
		"__cxa_throw",
		"__fortify_panic",
		"__longjmp_chk",
		"__stack_chk_fail",
		"_exit",
		"_longjmp",
		"abort",
		"exit",
		"fortify_panic",
		"longjmp",
		"pthread_exit",
		"siglongjmp",
		"usercopy_abort",
	};

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		if (!strcmp(name, names[i]))
			return true;
	return starts_with(name, "_ZSt") && strstr(name, "__throw_");
}

static bool returns_twice(const char *name)
{
	return strstr(name, "setjmp") || ends_with(name, "vfork") ||
	       ends_with(name, "getcontext") || ends_with(name, "swapcontext");
}

/*
 * Without debug information a cold part is found by its name, which may be that
 * of an alias. One that was not found can come back to any instruction.
 */
void graph_jumps_out(struct graph *graph, const struct unit *unit, u64 address)
{
	const struct symbol *symbol = object_symbol_at(graph->object, address);
	u32 entry = unit->first + graph->nodes[unit->first].insn.landing;

	if (!symbol || !symbol_is_cold(symbol))
		return;
	graph_lacks_edges(graph, unit);
	for (u32 i = entry + 1; i < unit->end; i++)
		graph->nodes[i].hidden_target = true;
}

static bool starts_symbol(const struct graph *graph, u64 address)
{
	const struct symbol *symbol = object_symbol_at(graph->object, address);

	return symbol && symbol->address == address;
}

static void link_jump(struct graph *graph, const struct unit *unit,
		      struct node *node)
{
	struct node *to = graph_node_at(graph, unit, node->insn.target);

	/* Passing the kretprobe again is a new call, not a loop. */
	if (to == &graph->nodes[unit->first] && !graph_is_user(graph))
		to = NULL;
	if (!to) {
		if (!node->alternative &&
		    !starts_symbol(graph, node->insn.target)) {
			if (graph_link_trap_stub(graph, node))
				return;
			graph_lacks_edges(graph, unit);
		}
		node->calls = node->exits = !node->alternative;
		graph_jumps_out(graph, unit, node->insn.target);
		return;
	}
	graph_link(graph, node, to, EDGE_FORWARD);
	if (to->code == node->code && !node->patched)
		to->target = true;
	else
		to->hidden_target = true;
	/* A jump over a prefix would miss a probe that is on the prefix. */
	if (to->address != node->insn.target) {
		to->insn.stepping = STEP_REFUSED;
		to->insn.movable = MOVABLE_NEVER;
	}
}

static bool falls_through(const struct node *node)
{
	if (node->alternative || node->jump_label)
		return true;
	if (node->insn.flow == FLOW_CALL)
		return !node->noreturn;
	return node->insn.flow == FLOW_NEXT || node->insn.conditional ||
	       node->resumes;
}

static void link_node(struct graph *graph, const struct unit *unit,
		      struct node *node)
{
	bool last = graph_index(graph, node) + 1 ==
		    graph->codes[node->code].end;

	if (node->insn.flow == FLOW_CALL) {
		const char *callee = callee_of(graph, node);

		node->calls = true;
		node->noreturn = last || never_returns(callee);
		node->returns_twice = returns_twice(callee);
	}
	if (node->insn.unknown)
		graph_lacks_edges(graph, unit);
	node->exits = node->insn.flow == FLOW_RETURN;
	if (node->insn.flow == FLOW_JUMP && !node->insn.indirect)
		link_jump(graph, unit, node);
	if (!last && falls_through(node))
		graph_link(graph, node, node + 1, EDGE_FORWARD);
}

/*
 * Depth first from @root: marks what it reaches and the edges that close loops,
 * and appends each node to @order after all that it leads to.
 */
static void explore(struct graph *graph, u32 root, struct visit *stack,
		    bool *active, u32 *order, u32 *nr_ordered)
{
	u32 depth = 0;

	stack[depth++] = (struct visit){ .node = root };
	graph->nodes[root].reached = active[root] = true;
	while (depth) {
		struct visit *top = &stack[depth - 1];
		struct node *node = &graph->nodes[top->node];
		struct edge *edge;

		if (top->next_edge == node->nr_out) {
			active[top->node] = false;
			order[(*nr_ordered)++] = top->node;
			depth--;
			continue;
		}
		/* Last first, so that the way straight on comes first. */
		edge = &node->out[node->nr_out - ++top->next_edge];
		if (edge->kind == EDGE_DETOUR)
			continue;
		if (active[edge->node])
			edge->kind = EDGE_BACK;
		if (graph->nodes[edge->node].reached)
			continue;
		graph->nodes[edge->node].reached = active[edge->node] = true;
		stack[depth++] = (struct visit){ .node = edge->node };
	}
}

/* Compilers lay the likely way out straight, and the unlikely far away. */
static float edge_odds(const struct graph *graph, const struct node *from,
		       const struct edge *edge)
{
	const struct node *to = &graph->nodes[edge->node];

	if (edge->kind != EDGE_FORWARD)
		return 0;
	if (to == from + 1)
		return 6;
	return to->code > from->code || from->jump_label ? 0.01f : 1;
}

static void guess_frequencies(struct graph *graph, const u32 *order, u32 nr)
{
	graph->nodes[order[nr - 1]].frequency = 1;
	while (nr--) {
		const struct node *node = &graph->nodes[order[nr]];
		float sum = 0;

		for_each_out(edge, node)
			sum += edge_odds(graph, node, edge);
		for_each_out(edge, node)
			if (edge->kind == EDGE_FORWARD)
				graph->nodes[edge->node].frequency +=
					node->frequency *
					edge_odds(graph, node, edge) / sum;
	}
}

/* Any call may end at @to, and so may a jump whose targets are not known. */
static void link_detours(struct graph *graph, const struct unit *unit,
			 struct node *to)
{
	to->hidden_target = true;
	for_each_node_of(node, graph, unit)
		if (node->insn.flow == FLOW_CALL ||
		    (node->insn.flow == FLOW_JUMP && node->insn.indirect))
			graph_link(graph, node, to, EDGE_DETOUR);
}

/*
 * Code that no edge leads to is a landing pad, where the unwinder resumes the
 * function after a throw. A longjmp() resumes it after its setjmp().
 */
static void explore_unit(struct graph *graph, const struct unit *unit,
			 bool *active)
{
	u32 size = unit->end - unit->first, nr = 0;
	struct visit *stack __autofree = xcalloc(size, sizeof(*stack));
	u32 *order __autofree = xcalloc(size, sizeof(*order));

	explore(graph, unit->first, stack, active, order, &nr);
	guess_frequencies(graph, order, nr);
	for_each_node_of(node, graph, unit)
		node->ordinary = node->reached;
	for_each_node_of(node, graph, unit) {
		if (!node->reached && !node->insn.padding) {
			link_detours(graph, unit, node);
			explore(graph, graph_index(graph, node), stack, active,
				order, &nr);
		}
		if (node->insn.flow == FLOW_CALL && !node->noreturn &&
		    strstr(callee_of(graph, node), "setjmp"))
			link_detours(graph, unit, node + 1);
	}
}

static void link_part(struct graph *graph, struct node *call,
		      const struct unit *part)
{
	graph_link(graph, call, &graph->nodes[part->first], EDGE_DETOUR);
	if (call->exits || call->noreturn)
		return;
	for_each_node_of(node, graph, part)
		if (node->exits)
			graph_link(graph, node, call + 1, EDGE_DETOUR);
}

static bool continues_run(const struct graph *graph, const struct node *node)
{
	const struct node *before = node - 1;

	return graph_index(graph, node) != graph->codes[node->code].first &&
	       node->nr_in == 1 && &graph->nodes[node->in[0].node] == before &&
	       before->nr_out == 1 && !before->insn.barrier && !before->exits;
}

void graph_finish(struct graph *graph)
{
	bool *active __autofree = xcalloc(graph->nr_nodes, sizeof(*active));

	for (u32 i = 0; i < graph->nr_units; i++) {
		const struct unit *unit = &graph->units[i];

		if (!graph_is_user(graph))
			graph_apply_patches(graph, unit);
		for_each_node_of(node, graph, unit)
			link_node(graph, unit, node);
		graph_link_indirect_jumps(graph, unit);
		explore_unit(graph, unit, active);
	}
	for_each_node(node, graph) {
		const struct unit *part = graph_part_called(graph, node);

		if (part)
			link_part(graph, node, part);
	}
	for_each_node(node, graph) {
		if (!node->reached)
			continue;
		for_each_out(edge, node) {
			struct node *to = &graph->nodes[edge->node];

			*array_add(to->in, to->nr_in) =
				(struct edge){ graph_index(graph, node),
					       edge->kind };
		}
	}
	for_each_node(node, graph)
		node->run = continues_run(graph, node) ?
				    node[-1].run :
				    graph_index(graph, node);
	graph_find_repeats(graph);
}

void graph_free(struct graph *graph)
{
	for_each_node(node, graph) {
		free(node->out);
		free(node->in);
	}
	free(graph->nodes);
	free(graph->codes);
	free(graph->units);
}
