// SPDX-License-Identifier: MIT
/* New nodes of the tree, and new blocks of the trace. */
#include "library.h"

/* Counts @nr more against a limit, unless it has been reached. */
static bool take(uint64_t *count, uint32_t nr, uint32_t limit)
{
	return __atomic_load_n(count, __ATOMIC_RELAXED) < limit &&
	       __atomic_fetch_add(count, nr, __ATOMIC_RELAXED) < limit;
}

/* A signal handler may add a twin of the child; the tool sums them. */
struct area_node *tree_child(struct area_node *parent, enum area_node_kind kind,
			     uintptr_t key, uint32_t code)
{
	struct area *area = settings.area;
	struct area_node *node;

	for (node = area_at(parent->children); node; node = area_at(node->next))
		if (node->key == key && node->code == code)
			return node;

	if (!take(&area->nr_paths, 1, area->max_paths))
		return NULL;
	node = area_alloc(sizeof(*node));
	if (!node)
		return NULL;
	node->kind = kind;
	node->key = key;
	node->code = code;
	node->parent = parent;
	area_push(&parent->children, node, &node->next);
	return node;
}

struct area_block *trace_new_block(void)
{
	struct area *area = settings.area;
	struct area_block *block;

	if (!take(&area->nr_trace, AREA_BLOCK_CALLS, area->max_trace))
		return NULL;
	block = area_alloc(sizeof(*block));
	if (!block)
		return NULL;
	/* Takes the page fault now, while the time is off the clock. */
	__atomic_store_n(&block->calls[AREA_BLOCK_CALLS - 1].unwound, 0,
			 __ATOMIC_RELAXED);
	area_push(&self.process->blocks, block, &block->next);
	return block;
}
