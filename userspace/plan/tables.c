// SPDX-License-Identifier: GPL-2.0-only
/*
 * Where indirect jumps go. Compilers look tables up in too many ways to match
 * them all, so every address that the function mentions is tried as a table,
 * and each jump that uses a table is given the targets of them all.
 */
#include "plan/graph.h"

/* How far before its jump the look-up of a table ends. */
#define MAX_LOOKUP_INSNS 4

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

/* Adds to @labels, if not NULL, and returns whether @table is one. */
static bool read_table(struct graph *graph, const struct unit *unit, u64 table,
		       size_t size, struct walk *labels)
{
	u64 target, end = UINT64_MAX;
	bool found = false;

	for (u64 at = table;
	     at < end && read_entry(graph->object, table, at, size, &target);
	     at += size) {
		struct node *label = label_at(graph, unit, target);

		if (!label && is_end(unit, target))
			continue;
		if (!label)
			break;
		if (!labels)
			return true;
		walk_add(labels, graph_index(graph, label));
		if (found)
			continue;
		found = true;
		/* The next table's distances would be misread as this one's. */
		for_each_node_of(node, graph, unit)
			if (size < sizeof(target) &&
			    node->insn.reference > table)
				end = min(end, node->insn.reference);
	}
	return found;
}

static void find_labels(struct graph *graph, const struct unit *unit,
			struct walk *labels)
{
	for_each_node_of(node, graph, unit) {
		u64 address = node->insn.reference;
		struct node *label = label_at(graph, unit, address);

		if (label)
			walk_add(labels, graph_index(graph, label));
		else if (address &&
			 !read_table(graph, unit, address, 8, labels))
			read_table(graph, unit, address, 4, labels);
	}
}

static bool frame_is_gone(struct graph *graph, const struct node *node)
{
	struct frame_rule rule;

	return !object_frame_at(graph->object, node->address, &rule) ||
	       (rule.reg == STACK_REGISTER &&
		rule.offset == RETURN_ADDRESS_BYTES);
}

static bool looks_up_table(struct graph *graph, const struct unit *unit,
			   const struct node *jump)
{
	const struct node *first =
		&graph->nodes[graph->codes[jump->code].first];
	const struct operand *source = &jump->insn.source;
	const struct node *node = jump;

	if (source->load)
		return false;
	if (source->reg != LT_NONE) {
		do {
			if (node == first || jump - node == MAX_LOOKUP_INSNS)
				return true;
			node--;
		} while (!(node->insn.written & BIT(source->reg)));
	}
	if (node->insn.selects && node->insn.reference)
		return read_table(graph, unit, node->insn.reference, 8, NULL);
	return node->insn.selects;
}

void graph_link_indirect_jumps(struct graph *graph, const struct unit *unit)
{
	struct walk labels = {};

	for_each_node_of(node, graph, unit) {
		if (node->insn.flow != FLOW_JUMP || !node->insn.indirect)
			continue;
		if (!labels.seen) {
			walk_init(&labels, graph);
			find_labels(graph, unit, &labels);
		}
		if (frame_is_gone(graph, node) &&
		    !(labels.nr_pending && looks_up_table(graph, unit, node))) {
			node->calls = node->exits = true;
			continue;
		}
		for (u32 i = 0; i < labels.nr_pending; i++) {
			struct node *label = &graph->nodes[labels.pending[i]];

			label->hidden_target = true;
			graph_link(graph, node, label, EDGE_FORWARD);
		}
	}
	walk_free(&labels);
}
