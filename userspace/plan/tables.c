// SPDX-License-Identifier: GPL-2.0-only
/*
 * Where indirect jumps go. Compilers look tables up in too many ways to match
 * them all, so every address that the function mentions is tried as a table,
 * and followed through the registers to the jumps that use it.
 */
#include "plan/graph.h"

/* An instruction that mentions a table. */
struct mention {
	struct node *node;
	u32 *labels; /* nodes */
	u32 nr_labels;
	bool used;
};

struct search {
	struct graph *graph;
	const struct unit *unit;
	struct mention *mentions;
	u32 nr_mentions;
	struct walk walk, linked;
	u16 *holding; /* registers derived from the table, after each node */
	bool changed;
};

static struct node *label_at(struct graph *graph, const struct unit *unit,
			     u64 address)
{
	struct node *node = graph_node_at(graph, unit, address);

	if (!node || node->address != address ||
	    node == &graph->nodes[unit->first])
		return NULL;
	return node;
}

/* Entries are addresses of 8 bytes, or distances from the table of 4. */
static bool read_entry(struct object *object, u64 table, u64 at, size_t size,
		       u64 *target)
{
	const u8 *bytes = object_bytes(object, at, size);
	s32 distance;

	if (!bytes)
		return false;
	if (size == sizeof(*target)) {
		memcpy(target, bytes, size);
	} else {
		memcpy(&distance, bytes, size);
		*target = table + distance;
	}
	return true;
}

/* The cases that cannot happen point just past the end of the code. */
static bool is_end(const struct unit *unit, u64 address)
{
	for (size_t i = 0; i < unit->body->nr_pieces; i++)
		if (unit->body->pieces[i].end == address)
			return true;
	return false;
}

/* Tables lie back to back, so one ends where the code looks up the next. */
static u64 table_end(const struct search *s, u64 table, size_t size)
{
	u64 end = UINT64_MAX;

	for_each_node_of(node, s->graph, s->unit)
		if (node->insn.reference > table &&
		    (size < sizeof(u64) || node->insn.indexed))
			end = min(end, node->insn.reference);
	return end;
}

static void read_table(struct search *s, struct mention *mention, size_t size)
{
	u64 table = mention->node->insn.reference, end = UINT64_MAX, target;

	for (u64 at = table;
	     at < end && read_entry(s->graph->object, table, at, size, &target);
	     at += size) {
		struct node *label = label_at(s->graph, s->unit, target);

		if (!label && !is_end(s->unit, target))
			break;
		if (at == table)
			end = table_end(s, table, size);
		if (label)
			*array_add(mention->labels, mention->nr_labels) =
				graph_index(s->graph, label);
	}
}

static void find_mentions(struct search *s)
{
	for_each_node_of(node, s->graph, s->unit) {
		struct mention mention = { .node = node };
		struct node *label;

		if (!node->insn.reference)
			continue;
		/* The kernel takes a label's address only for messages. */
		label = label_at(s->graph, s->unit, node->insn.reference);
		if (label && graph_is_user(s->graph))
			*array_add(mention.labels, mention.nr_labels) =
				graph_index(s->graph, label);
		if (!label)
			read_table(s, &mention, sizeof(u64));
		if (!label && !mention.nr_labels)
			read_table(s, &mention, sizeof(s32));
		if (mention.nr_labels)
			*array_add(s->mentions, s->nr_mentions) = mention;
	}
}

static bool is_indirect_jump(const struct node *node)
{
	return node->insn.flow == FLOW_JUMP && node->insn.indirect;
}

static void link_labels(struct search *s, struct node *jump,
			const struct mention *mention)
{
	walk_restart(&s->linked);
	for_each_out(edge, jump)
		walk_add(&s->linked, edge->node);
	for_each_item(u32, label, mention->labels, mention->nr_labels) {
		if (walk_has(&s->linked, *label))
			continue;
		walk_add(&s->linked, *label);
		s->graph->nodes[*label].hidden_target = true;
		graph_link(s->graph, jump, &s->graph->nodes[*label],
			   EDGE_FORWARD);
		s->changed = true;
	}
}

static void pass(struct search *s, struct mention *mention, struct node *node,
		 u16 holding)
{
	u32 index = graph_index(s->graph, node);
	u16 *after = &s->holding[index - s->unit->first];
	bool derived = node == mention->node ||
		       holding & node->insn.derived_from;

	holding &= ~node->insn.written;
	if (derived)
		holding |= node->insn.written;
	if (derived && is_indirect_jump(node)) {
		link_labels(s, node, mention);
		mention->used = true;
	}
	if (holding & ~*after) {
		*after |= holding;
		walk_add(&s->walk, index);
	}
}

static void follow(struct search *s, struct mention *mention)
{
	u32 i;

	memset(s->holding, 0, (s->unit->end - s->unit->first) * sizeof(u16));
	pass(s, mention, mention->node, 0);
	while (walk_take(&s->walk, &i)) {
		const struct node *node = &s->graph->nodes[i];

		for (u32 j = 0; j < node->nr_out; j++)
			pass(s, mention, &s->graph->nodes[node->out[j].node],
			     s->holding[i - s->unit->first]);
	}
}

static bool frame_is_gone(struct graph *graph, const struct node *node)
{
	struct frame_rule rule;

	return !object_frame_at(graph->object, node->address, &rule) ||
	       (rule.reg == LT_STACK_REGISTER &&
		rule.offset == LT_ENTRY_FRAME_OFFSET);
}

/* A table that was lost on its way through memory may serve any jump. */
static void settle(struct search *s, struct node *jump)
{
	bool lost = !jump->nr_out && !frame_is_gone(s->graph, jump);

	for_each_item(struct mention, mention, s->mentions, s->nr_mentions)
		if (lost || !mention->used)
			link_labels(s, jump, mention);
	if (lost)
		graph_lacks_edges(s->graph, s->unit);
	else if (!jump->nr_out)
		jump->calls = jump->exits = true;
}

void graph_link_indirect_jumps(struct graph *graph, const struct unit *unit)
{
	struct search s = { .graph = graph, .unit = unit };
	bool any = false;

	for_each_node_of(node, graph, unit)
		any |= is_indirect_jump(node);
	if (!any)
		return;
	walk_init(&s.walk, graph);
	walk_init(&s.linked, graph);
	s.holding = xcalloc(unit->end - unit->first, sizeof(*s.holding));
	find_mentions(&s);
	/* The way to one jump can lead through another. */
	do {
		s.changed = false;
		for_each_item(struct mention, mention, s.mentions,
			      s.nr_mentions)
			follow(&s, mention);
	} while (s.changed);
	for_each_node_of(node, graph, unit)
		if (is_indirect_jump(node))
			settle(&s, node);
	for_each_item(struct mention, mention, s.mentions, s.nr_mentions)
		free(mention->labels);
	free(s.mentions);
	free(s.holding);
	walk_free(&s.walk);
	walk_free(&s.linked);
}
