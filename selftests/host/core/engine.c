// SPDX-License-Identifier: GPL-2.0-only
/* The host's records, the simulated probes, and main(), which runs one case. */

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

#include "engine.h"

#define NR_RECORDS 256
/* What the core takes on a slow path. It must measure this for itself. */
#define SLOW_PATH_TICKS 7

struct host host = { .now = 1000, .nr_free = NR_RECORDS };

static struct lt_call *pool[NR_RECORDS];
static unsigned int nr_taken;

void check_equal(s64 got, s64 want, const char *what, const char *file,
		 int line)
{
	if (got == want)
		return;
	fprintf(stderr, "%s:%d: %s: got %lld, want %lld\n", file, line, what,
		got, want);
	exit(1);
}

struct lt_call *lt_host_take_record(void)
{
	if (!host.nr_free)
		return NULL;
	host.nr_free--;
	/* The pool is a stack, so that records are used again at once. */
	if (!pool[nr_taken]) {
		pool[nr_taken] = calloc(1, lt_call_bytes(NR_ROWS));
		lt_call_init(pool[nr_taken]);
		pool[nr_taken]->values =
			calloc(LT_MAX_VALUES, sizeof(struct lt_value));
		pool[nr_taken]->stacks =
			calloc(1, lt_stack_sums_bytes(LT_CALL_STACKS));
		pool[nr_taken]->stacks->size = LT_CALL_STACKS;
	}
	return pool[nr_taken++];
}

void lt_host_put_record(struct lt_call *call)
{
	static const struct lt_call_extra zero;

	EQ(memcmp(&call->extra, &zero, sizeof(zero)), 0);
	EQ(call->fn || call->parent || call->has_extra || !call->limit, false);
	EQ(call->stacks->used, false);
	pool[--nr_taken] = call;
	host.nr_free++;
}

struct lt_stats *stats_create(const struct lt_function *fn)
{
	struct lt_stats *stats = calloc(1, fn->layout.bytes);

	lt_stats_init(stats, &fn->layout);
	return stats;
}

struct lt_function *function_with(bool in_program, struct lt_shape shape)
{
	static const struct {
		u16 row, flags;
	} plan[] = {
		[ENTRY] = { ROW_ENTRY, LT_SITE_ENTRY },
		[A] = { ROW_A },
		[A_FRESH] = { ROW_A, LT_SITE_FRESH },
		[B] = { ROW_B },
		[B_AGAIN] = { ROW_B },
		[C] = { ROW_C },
		[C_MARK] = { ROW_C, LT_SITE_MARK },
		[B_HANDOFF] = { ROW_B, LT_SITE_HANDOFF },
		[C_PART] = { ROW_C, LT_SITE_ENTRY | LT_SITE_PART },
		[EXIT] = { LT_NONE, LT_SITE_LEAVE },
		[RETURN] = { LT_NONE },
	};
	static u32 nr_functions;
	struct lt_function *fn = calloc(1, sizeof(*fn));

	shape.nr_sites = NR_SITES;
	shape.nr_rows = NR_ROWS;
	shape.nr_pairs = NR_SITES * NR_SITES;
	fn->index = nr_functions++;
	fn->in_program = in_program;
	fn->layout = lt_stats_layout(shape);
	fn->sites = calloc(NR_SITES + 1, sizeof(*fn->sites));
	fn->return_site = &fn->sites[RETURN];
	for (int id = 0; id <= RETURN; id++) {
		lt_site_init(fn, id, plan[id].flags, plan[id].row);
		fn->sites[id].needs_call = id != ENTRY;
		fn->sites[id].has_result = id == (in_program ? EXIT : ENTRY);
		/* Calibration puts the entry's first part into the return's cost. */
		fn->sites[id].before_ticks = id;
		fn->sites[id].after_ticks = 20 + id;
	}
	for (int cpu = 0; cpu < NR_HOST_CPUS; cpu++)
		fn->host.stats[cpu] = stats_create(fn);
	lt_core_set_state(fn, true, false);
	return fn;
}

u64 pair_count(const struct lt_stats *stats, enum site from, enum site to)
{
	const struct lt_pair *pair;

	lt_for_each_pair(pair, stats, from)
		if (pair->to == lt_site_tag(to))
			return pair->count;
	return 0;
}

void work(u64 ticks)
{
	host.now += ticks;
}

bool enter(struct lt_function *fn, int depth, u64 ticks)
{
	bool has_record = !lt_core_enter(&fn->sites[ENTRY], FRAME(depth));

	host.now += fn->sites[ENTRY].after_ticks;
	work(ticks);
	return has_record;
}

void hit(struct lt_function *fn, int depth, enum site id, u64 ticks)
{
	const struct lt_site *site = &fn->sites[id];
	struct lt_call *call =
		lt_core_quick_call(lt_call_key(fn, FRAME(depth)));
	struct lt_hit event = { .site = site, .frame = FRAME(depth) };

	host.now += site->before_ticks;
	event.ticks = host.now;
	if (call && !(site->flags & LT_SITE_SPECIAL)) {
		lt_log_push(call, site->position.tag, event.ticks);
	} else {
		host.now += SLOW_PATH_TICKS;
		lt_core_hit(&event);
	}
	host.now += site->after_ticks;
	work(ticks);
}

void leave(struct lt_function *fn, int depth, u64 ticks)
{
	host.now += fn->return_site->before_ticks + SLOW_PATH_TICKS;
	lt_core_leave(fn, FRAME(depth), host.now - SLOW_PATH_TICKS, NULL);
	host.now += fn->return_site->after_ticks;
	work(ticks);
}

int main(int argc, char **argv)
{
	void (*run_case)(void) = argc == 2 ? dlsym(NULL, argv[1]) : NULL;

	if (!run_case) {
		fprintf(stderr, "usage: %s test_NAME\n", argv[0]);
		return 2;
	}
	lt_stats_set_scale(1 << LT_CLOCK_SHIFT); /* A tick is a nanosecond. */
	run_case();
	EQ(nr_taken, 0);
	return 0;
}
