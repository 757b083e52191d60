// SPDX-License-Identifier: MIT
/* Measures the hooks by calling them, in a tree that is no part of the buffer. */
#include "library.h"

#define ROUNDS 31

typedef void hook_fn(void *function, void *site);

/* A program calls the hooks through pointers too, in its PLT. */
static hook_fn *volatile enter_hook, *volatile exit_hook;

static struct buffer_node root, empty = { .key = 1, .parent = &root };
static struct buffer_thread thread;
static struct buffer_block block;

/* Stands in for the hooks once, so that they take their usual path. */
static void add_shortcut(void *function, void *site)
{
	uintptr_t sp = caller_sp();

	*shortcut_for(&root, empty.key, sp) =
		(struct shortcut){ &empty, { sp, sp } };
}

static __attribute__((__noinline__)) void call_empty(void)
{
	enter_hook((void *)empty.key, NULL);
	exit_hook((void *)empty.key, NULL);
	barrier();
}

static void insert_sorted(int64_t *values, int nr, int64_t value)
{
	for (; nr && values[nr - 1] > value; nr--)
		values[nr] = values[nr - 1];
	values[nr] = value;
}

/* Needs hooks disabled, and a worker. Medians leave interrupts out. */
void calibrate(void)
{
	int64_t inner[ROUNDS], whole[ROUNDS];
	const struct self saved = self;

	self.top = &root;
	self.thread = &thread;
	self.block = settings.buffer->max_trace ? &block : NULL;
	enter_hook = add_shortcut;
	exit_hook = add_shortcut;
	call_empty();
	enter_hook = __cyg_profile_func_enter;
	exit_hook = __cyg_profile_func_exit;
	for (int round = 0; round < ROUNDS; round++) {
		int64_t start = now_ticks();

		block.nr_calls = 0;
		empty.total_ticks = 0;
		self.epoch = process.epoch;
		for (int i = 0; i < BUFFER_BLOCK_CALLS; i++)
			call_empty();
		insert_sorted(whole, round, now_ticks() - start);
		insert_sorted(inner, round, empty.total_ticks);
	}
	self = saved;
	settings.inner_ticks = inner[ROUNDS / 2] / BUFFER_BLOCK_CALLS;
	settings.call_ticks = whole[ROUNDS / 2] / BUFFER_BLOCK_CALLS;
}
