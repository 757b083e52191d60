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
struct buffer_node *tree_child(struct buffer_node *parent,
			       enum buffer_node_kind kind, uintptr_t key,
			       uint32_t code)
{
	struct buffer *buffer = settings.buffer;
	struct buffer_node *node;

	for (node = buffer_at(parent->children); node;
	     node = buffer_at(node->next))
		if (node->key == key && node->code == code)
			return node;

	if (!take(&buffer->nr_paths, 1, buffer->max_paths))
		return NULL;
	node = buffer_alloc(sizeof(*node));
	if (!node)
		return NULL;
	node->kind = kind;
	node->key = key;
	node->code = code;
	node->parent = parent;
	buffer_push(&parent->children, node, &node->next);
	return node;
}

struct buffer_block *trace_new_block(void)
{
	struct buffer *buffer = settings.buffer;
	struct buffer_block *block;

	if (!take(&buffer->nr_trace, BUFFER_BLOCK_CALLS, buffer->max_trace))
		return NULL;
	block = buffer_alloc(sizeof(*block));
	if (!block)
		return NULL;
	/* Takes the page fault now, while the time is off the clock. */
	__atomic_store_n(&block->calls[BUFFER_BLOCK_CALLS - 1].unwound, 0,
			 __ATOMIC_RELAXED);
	buffer_push(&self.process->blocks, block, &block->next);
	return block;
}
