// SPDX-License-Identifier: GPL-2.0-only
/*
 * Which instructions one call may run more than once: those on a cycle of the
 * graph, and those that could be on a cycle through an edge that it lacks.
 */
#include "plan/graph.h"

/* Fills @order with the reached nodes, as a depth-first search leaves them. */
static u32 postorder(const struct graph *graph, struct walk *walk, u32 *order)
{
	struct visit *stack __autofree =
		xcalloc(graph->nr_nodes, sizeof(*stack));
	u32 nr = 0, depth = 0, next;

	walk_restart(walk);
	for_each_node(root, graph) {
		if (root->reached)
			walk_add(walk, graph_index(graph, root));
		for (;;) {
			const struct node *node;
			struct visit *top;

			if (walk_next(walk, &next))
				stack[depth++] = (struct visit){ .node = next };
			if (!depth)
				break;
			top = &stack[depth - 1];
			node = &graph->nodes[top->node];
			if (top->next_edge < node->nr_out)
				walk_add(walk,
					 node->out[top->next_edge++].node);
			else
				order[nr++] = stack[--depth].node;
		}
	}
	return nr;
}

/*
 * Kosaraju's algorithm: in reverse postorder, a search against the edges finds
 * only nodes that lie on a cycle with its root.
 */
static void mark_cycles(struct graph *graph, struct walk *walk)
{
	u32 *order __autofree = xcalloc(graph->nr_nodes, sizeof(*order));
	u32 nr = postorder(graph, walk, order), i;

	walk_restart(walk);
	while (nr--) {
		walk_add(walk, order[nr]);
		while (walk_next(walk, &i)) {
			struct node *node = &graph->nodes[i];

			for_each_in(edge, node) {
				if (edge->node != i &&
				    walk_has(walk, edge->node))
					continue;
				node->may_repeat = true;
				graph->nodes[edge->node].may_repeat = true;
				walk_add(walk, edge->node);
			}
		}
	}
}

/*
 * Adds the nodes at which a call may arrive by an edge that the graph lacks:
 *
 * - code that only a detour leads to, such as a landing pad or the abort handler
 *   of a restartable sequence;
 * - what follows a call that returns twice, since a signal handler can jump
 *   there from anywhere;
 * - a part that another part jumps to, since its returns have no edges back to
 *   the callers of the first.
 */
static void add_unknown_arrivals(const struct graph *graph, struct walk *walk)
{
	for_each_node(node, graph) {
		const struct unit *unit = graph_unit_of(graph, node), *part;

		if (!node->reached)
			continue;
		if (!node->ordinary || node->returns_twice || unit->lacks_edges)
			walk_add(walk, graph_index(graph, node));
		part = node->exits ? graph_part_called(graph, node) : NULL;
		if (part && graph_may_continue(graph, unit))
			walk_add(walk, part->first);
	}
}

void graph_find_repeats(struct graph *graph)
{
	struct walk walk;
	u32 i;

	walk_init(&walk, graph);
	add_unknown_arrivals(graph, &walk);
	while (walk_next(&walk, &i)) {
		graph->nodes[i].may_repeat = true;
		for_each_out(edge, &graph->nodes[i])
			walk_add(&walk, edge->node);
	}
	mark_cycles(graph, &walk);
	walk_free(&walk);
}
