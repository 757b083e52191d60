/* SPDX-License-Identifier: GPL-2.0-only */
/* The control-flow graph of some bodies, with a node for each instruction. */
#ifndef LT_GRAPH_H
#define LT_GRAPH_H

#include "object/function.h"
#include "object/insn.h"

/* No node, site or scope. */
#define NO_INDEX UINT32_MAX

#define MAX_GRAPH_BYTES (4 << 20)

/*
 * The graph may have edges that are never taken, which can only cost probes.
 * It must not lack one.
 */
enum edge_kind {
	EDGE_FORWARD,
	EDGE_BACK, /* closes a loop */
	EDGE_DETOUR, /* through other frames: a throw, or a part and back */
};

struct edge {
	u32 node; /* at the other end */
	enum edge_kind kind;
};

struct node {
	u64 address;
	struct insn insn;
	struct edge *out, *in;
	u32 nr_out, nr_in;
	u32 code;

	/*
	 * A run is a stretch of a basic block with no barrier before its last
	 * instruction. This is the first node of the run.
	 */
	u32 run;
	float frequency; /* a guess at how often one call comes here */
	bool reached;
	bool ordinary; /* reached without a detour */
	bool calls; /* another function, also by a tail jump */
	bool exits; /* returns, or is a tail jump */
	bool noreturn;
	bool returns_twice; /* calls setjmp() or the like */
	bool may_repeat; /* one call may run it more than once */
	bool target; /* of a branch that the kernel finds by itself */
	bool hidden_target; /* of any other */
	bool patched; /* the live bytes may be any others */
	bool risky; /* the kernel may well refuse a probe here */
	bool checked; /* a call or jump that follows a kCFI check */
	bool resumes; /* a trap after which the code goes on */
	bool alternative;
	bool jump_label;
};

/* A piece of a body. Its nodes are [@first, @end), in order of address. */
struct code {
	const struct piece *piece;
	u32 unit;
	u32 first, end;
	bool traps_only; /* the kernel turns no probe in it into a jump */
};

/* A body. It is entered at the node @first. */
struct unit {
	const struct body *body;
	u32 first_code, end_code;
	u32 first, end;
	bool lacks_edges; /* it runs code that we cannot follow */
};

struct graph {
	struct object *object;
	struct node *nodes;
	struct code *codes;
	struct unit *units;
	u32 nr_nodes, nr_codes, nr_units;
	u32 nr_own_units; /* these come first; the others are hosts */
	size_t bytes;
};

#define for_each_item(type, it, array, nr)                        \
	for (__typeof__(type *) it = (array),                     \
				it##_end = it ? it + (nr) : NULL; \
	     it != it##_end; it++)

#define for_each_node(it, graph) \
	for_each_item(struct node, it, (graph)->nodes, (graph)->nr_nodes)
#define for_each_out(it, from) \
	for_each_item(struct edge, it, (from)->out, (from)->nr_out)
#define for_each_in(it, to) \
	for_each_item(struct edge, it, (to)->in, (to)->nr_in)

/* @span is a code or a unit. */
#define for_each_node_of(it, graph, span)                              \
	for_each_item(struct node, it, (graph)->nodes + (span)->first, \
		      (span)->end - (span)->first)

/* Add all bodies, then finish. Pointers to nodes last only from then on. */
int graph_add(struct graph *graph, const struct body *body);
void graph_finish(struct graph *graph);
void graph_free(struct graph *graph);

/* The node of @unit that holds @address, or NULL. */
struct node *graph_node_at(const struct graph *graph, const struct unit *unit,
			   u64 address);
void graph_link(struct graph *graph, struct node *from, struct node *to,
		enum edge_kind kind);
/* For each jump to an @address that @unit does not hold. */
void graph_jumps_out(struct graph *graph, const struct unit *unit, u64 address);

/*
 * Whether @unit can go on with a call that began in another. A part does, and so
 * does the variant of a destructor that the deleting one calls. Both are called
 * parts from here on.
 */
bool graph_may_continue(const struct graph *graph, const struct unit *unit);
/* The part that @node calls, or NULL. Parts do not hand calls to themselves. */
const struct unit *graph_part_called(const struct graph *graph,
				     const struct node *node);

static inline u32 graph_index(const struct graph *graph,
			      const struct node *node)
{
	return node - graph->nodes;
}

static inline const struct unit *graph_unit_of(const struct graph *graph,
					       const struct node *node)
{
	return &graph->units[graph->codes[node->code].unit];
}

static inline void graph_lacks_edges(struct graph *graph,
				     const struct unit *unit)
{
	graph->units[unit - graph->units].lacks_edges = true;
}

static inline bool graph_is_user(const struct graph *graph)
{
	return graph->object->kind == OBJECT_PROGRAM;
}

/* patching.c: what the kernel does to its own code. Comes before all edges. */
void graph_apply_patches(struct graph *graph, const struct unit *unit);
/* If @jump leads to a trap that resumes in its unit, adds that edge. */
bool graph_link_trap_stub(struct graph *graph, struct node *jump);

/* tables.c: gives each indirect jump its targets, or makes it a tail call. */
void graph_link_indirect_jumps(struct graph *graph, const struct unit *unit);

/* cycles.c: sets @may_repeat. Comes after all edges. */
void graph_find_repeats(struct graph *graph);

/* A depth-first search is at @node, and has followed @next_edge of its edges. */
struct visit {
	u32 node;
	u32 next_edge;
};

/* A set of nodes that remembers which of them have yet to be visited. */
struct walk {
	u32 *seen; /* holds @stamp for the members */
	u32 *pending;
	u32 nr_pending;
	u32 stamp;
};

void walk_init(struct walk *walk, const struct graph *graph);
void walk_free(struct walk *walk);

static inline void walk_restart(struct walk *walk)
{
	walk->stamp++;
	walk->nr_pending = 0;
}

static inline bool walk_has(const struct walk *walk, u32 node)
{
	return walk->seen[node] == walk->stamp;
}

static inline void walk_add(struct walk *walk, u32 node)
{
	if (walk_has(walk, node))
		return;
	walk->seen[node] = walk->stamp;
	walk->pending[walk->nr_pending++] = node;
}

static inline bool walk_next(struct walk *walk, u32 *node)
{
	if (!walk->nr_pending)
		return false;
	*node = walk->pending[--walk->nr_pending];
	return true;
}

/* The same, but the node leaves the set, so it can be added again. */
static inline bool walk_take(struct walk *walk, u32 *node)
{
	if (!walk_next(walk, node))
		return false;
	walk->seen[*node] = 0;
	return true;
}

#endif
