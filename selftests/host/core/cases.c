// SPDX-License-Identifier: GPL-2.0-only
/* Calls whose statistics are known in advance. */

#include "engine.h"

#define STATS(fn) lt_host_stats(&(fn)->host)
#define COUNTER(fn, name) (STATS(fn)->counters[LT_COUNT_##name])
#define SUM(fn, row, name) (STATS(fn)->rows[row].sum_ticks[LT_SUM_##name])

#define EQ_TIMES(row, hits, ticks) \
	(EQ(lt_row_hits(row), hits), EQ((row)->total_ticks, ticks))
#define EQ_ROW(fn, row, hits, ticks) \
	EQ_TIMES(&STATS(fn)->rows[row], hits, ticks)
#define EQ_CALLS(fn, calls, ticks) EQ_TIMES(&STATS(fn)->whole, calls, ticks)

/* A loop of this many turns fills the log several times. */
#define MANY (3 * LT_LOG_SIZE)

/* Each turn takes 3 ticks in row A and 5 in row B. */
static void loop(struct lt_function *fn, int depth, int turns)
{
	while (turns--) {
		hit(fn, depth, A, 3);
		hit(fn, depth, B, 5);
	}
}

/* A whole call that takes @ticks in row A. */
static void call(struct lt_function *fn, int depth, u64 ticks)
{
	EQ(enter(fn, depth, 0), true);
	hit(fn, depth, A, ticks);
	leave(fn, depth, 0);
}

static void sleep_for(s64 ticks)
{
	work(ticks);
	lt_call_charge(lt_host_top(), LT_SUM_SLEEP, ticks);
}

void test_straight_call(void)
{
	struct lt_function *f = function_create(false);
	u64 start = host.now;

	enter(f, 0, 10);
	hit(f, 0, A, 200);
	hit(f, 0, B, 3000);
	hit(f, 0, B_AGAIN, 40000);
	leave(f, 0, 0);
	EQ_CALLS(f, 1, 43210);
	EQ_ROW(f, ROW_ENTRY, 1, 10);
	EQ_ROW(f, ROW_A, 1, 200);
	EQ_ROW(f, ROW_B, 1, 43000);
	EQ_ROW(f, ROW_C, 0, 0);
	EQ(pair_count(STATS(f), B, B_AGAIN), 1);
	EQ(pair_count(STATS(f), B_AGAIN, RETURN), 1);
	EQ(pair_count(STATS(f), B, RETURN), 0);
	EQ(SUM(f, ROW_A, COST),
	   f->sites[A].after_ticks + f->sites[B].before_ticks);
	EQ(COUNTER(f, OVERHEAD_TICKS), host.now - start - 43210);
}

void test_loop_that_spills_the_log(void)
{
	struct lt_function *f = function_create(false);

	for (int calls = 1; calls <= 2; calls++) {
		enter(f, 0, 0);
		loop(f, 0, MANY);
		EQ(COUNTER(f, UNFINISHED), 1);
		leave(f, 0, 0);
		EQ(COUNTER(f, UNFINISHED), 0);
		EQ_CALLS(f, calls, calls * MANY * 8);
		EQ_ROW(f, ROW_A, calls * MANY, calls * MANY * 3);
		EQ(pair_count(STATS(f), B, A), calls * (MANY - 1));
		EQ(lt_stats_slow(STATS(f), calls - 1)->row_ticks[ROW_B],
		   MANY * 5);
	}
}

/* f calls g, which calls f. */
void test_nested_and_recursive_calls(void)
{
	struct lt_function *f = function_create(false);
	struct lt_function *g = function_create(false);

	enter(f, 0, 0);
	hit(f, 0, B, 1);
	enter(g, 1, 20);
	call(f, 2, 300);
	leave(g, 1, 4000);
	hit(f, 0, C, 0);
	leave(f, 0, 0);
	EQ_CALLS(f, 2, 4321 + 300);
	EQ_CALLS(g, 1, 320);
	EQ_ROW(f, ROW_B, 1, 4321);
	EQ(SUM(f, ROW_B, RECURSIVE), 300);
	EQ(SUM(g, ROW_ENTRY, RECURSIVE), 0);
	EQ(g->node_parents[1], 1 + f->index * LT_NR_NODES + LT_ROOT_NODE);
	EQ(f->node_parents[1], 1 + g->index * LT_NR_NODES + 1);
	EQ(STATS(f)->nodes[LT_ROOT_NODE].children_ticks, 320);
	EQ(STATS(g)->nodes[1].total_ticks, 320);
	EQ(STATS(g)->nodes[1].children_ticks, 300);
	EQ(STATS(f)->nodes[1].calls, 1);
}

void test_sleep_in_a_callee(void)
{
	struct lt_function *f = function_create(false);
	struct lt_function *g = function_create(false);

	enter(f, 0, 0);
	hit(f, 0, C, 1);
	enter(g, 1, 0);
	hit(g, 1, A, 20);
	sleep_for(500);
	hit(g, 1, B, 0);
	leave(g, 1, 0);
	leave(f, 0, 0);
	EQ_ROW(g, ROW_A, 1, 520);
	EQ(SUM(g, ROW_A, SLEEP), 500);
	EQ(SUM(g, ROW_B, SLEEP), 0);
	EQ_ROW(f, ROW_C, 1, 521);
	EQ(SUM(f, ROW_C, SLEEP), 500);
	EQ(STATS(f)->whole.sum_ticks[LT_SUM_SLEEP], 500);
}

void test_times_above_32_bits(void)
{
	const s64 ticks = 5LL << 33, hours = 1LL << 45;
	struct lt_function *f = function_create(false);
	const struct lt_row *row = &STATS(f)->rows[ROW_A];

	lt_stats_set_scale(1 << (LT_CLOCK_SHIFT - 1)); /* 2 GHz */
	call(f, 0, ticks);
	call(f, 0, ticks + 1);
	call(f, 0, hours);
	EQ_CALLS(f, 3, 2 * ticks + 1 + hours);
	EQ_TIMES(row, 3, 2 * ticks + 1 + hours);
	EQ(row->min_ticks, ticks);
	EQ(row->max_ticks, hours);
	EQ(lt_bucket_start_ns(133), ticks / 2);
	EQ(row->buckets[133], 2);
	EQ(row->buckets[LT_NR_BUCKETS - 1], 1);
}

void test_slower_than_with_pending_stats(void)
{
	struct lt_function *f = function_create(false);
	struct lt_stats *pending = stats_create(f);

	f->slower_than_ticks = MANY * 8 + 1;
	lt_core_set_state(f, true, false);
	f->pending = &pending;
	f->nr_pending = 1;
	/* One tick too fast, though not with the cost of its probes. */
	enter(f, 0, 0);
	loop(f, 0, MANY);
	leave(f, 0, 0);
	EQ(COUNTER(f, FILTERED), 1);
	EQ_ROW(f, ROW_A, 0, 0);
	/* Two slow calls at once. The second finds the pending stats taken. */
	for (host.task = 0; host.task < 2; host.task++) {
		enter(f, 0, 0);
		loop(f, 0, MANY);
	}
	for (host.task = 0; host.task < 2; host.task++)
		leave(f, 0, 0);
	EQ(COUNTER(f, MISSED), 1);
	EQ(lt_row_hits(&STATS(f)->whole), 1);
	EQ_ROW(f, ROW_A, MANY, MANY * 3);
	EQ(pair_count(STATS(f), A, B), MANY);
	EQ(pending->taken, 0);
}

/* The inner call's first hit must not be taken for a move by a trampoline. */
void test_recursion_with_no_free_record(void)
{
	struct lt_function *f = function_create(false);

	host.nr_free = 1;
	enter(f, 0, 100);
	EQ(enter(f, 1, 0), false);
	loop(f, 1, 2);
	hit(f, 0, C, 9);
	leave(f, 0, 0);
	EQ(COUNTER(f, MISSED), 1);
	EQ(lt_stats_unmatched_hits(STATS(f)), 4);
	EQ_CALLS(f, 1, 125);
	EQ_ROW(f, ROW_ENTRY, 1, 116);
	EQ_ROW(f, ROW_A, 0, 0);
}

void test_only_a_new_generation_drops_a_call(void)
{
	struct lt_function *f = function_create(false);

	enter(f, 0, 0);
	hit(f, 0, C, 40);
	lt_stats_clear(STATS(f));
	leave(f, 0, 0);
	EQ_ROW(f, ROW_C, 1, 40);
	for (int turns = 0; turns <= MANY; turns += MANY) {
		enter(f, 0, 0);
		lt_stats_clear(STATS(f));
		STATS(f)->generation++;
		loop(f, 0, turns);
		leave(f, 0, 0);
		EQ_CALLS(f, 0, 0);
		EQ_ROW(f, ROW_A, 0, 0);
	}
	call(f, 0, 6);
	EQ_CALLS(f, 1, 6);
}

void test_long_call_is_flagged_in_each_period_that_it_spans(void)
{
	struct lt_function *f = function_create(false);

	enter(f, 0, 0);
	for (int period = 0; period < 2; period++) {
		loop(f, 0, MANY);
		EQ(COUNTER(f, UNFINISHED), 1);
		lt_stats_clear(STATS(f));
		STATS(f)->period++;
	}
	leave(f, 0, 0);
	EQ(COUNTER(f, UNFINISHED), 0);
	EQ(COUNTER(f, CONTINUED), 1);
}

/* f calls g, which calls h, which jumps back to f. */
void test_unwinding_in_a_program(void)
{
	struct lt_function *f = function_create(true);
	struct lt_function *g = function_create(true);
	struct lt_function *h = function_create(true);

	hit(f, 0, ENTRY, 1);
	hit(g, 1, ENTRY, 20);
	hit(h, 2, ENTRY, 300);
	sleep_for(0); /* This sends the next hit down the slow path. */
	hit(h, 2, A, 4000);
	sleep_for(50000);
	hit(f, 0, B, 6);
	hit(f, 0, EXIT, 0);
	EQ(COUNTER(f, UNWOUND), 0);
	EQ(COUNTER(g, UNWOUND), 1);
	EQ(COUNTER(h, UNWOUND), 1);
	/* The time after h was last seen belongs to f alone. */
	EQ_CALLS(h, 1, 300);
	EQ_CALLS(g, 1, 320);
	EQ(SUM(h, ROW_A, SLEEP), 0);
	EQ(SUM(f, ROW_ENTRY, SLEEP), 50000);
	EQ_ROW(f, ROW_ENTRY, 1, 54321);
	EQ_ROW(f, ROW_B, 1, 6);
}

/* f calls g, which calls h. After h has returned, g jumps back to f. */
void test_unwinding_after_a_callee_returned(void)
{
	struct lt_function *f = function_create(true);
	struct lt_function *g = function_create(true);
	struct lt_function *h = function_create(true);

	hit(f, 0, ENTRY, 1);
	hit(g, 1, ENTRY, 20);
	hit(g, 1, C, 0);
	hit(h, 2, ENTRY, 0);
	loop(h, 2, MANY);
	hit(h, 2, EXIT, 300);
	hit(f, 0, EXIT, 0);
	EQ_CALLS(h, 1, MANY * 8);
	EQ_ROW(g, ROW_C, 1, 0);
	EQ_CALLS(f, 1, 321 + MANY * 8);
}

void test_handoff_to_a_part(void)
{
	struct lt_function *f = function_create(false);

	enter(f, 0, 1);
	hit(f, 0, B_HANDOFF, 20);
	hit(f, 1, C_PART, 300);
	hit(f, 1, A, 4000);
	leave(f, 1, 50000);
	EQ_CALLS(f, 0, 0);
	leave(f, 0, 0);
	EQ_CALLS(f, 1, 54321);
	EQ_ROW(f, ROW_C, 1, 300);
	EQ_ROW(f, ROW_A, 1, 54000);
	EQ(pair_count(STATS(f), B_HANDOFF, C_PART), 1);
	/* Without a handoff, the part is a call of its own. */
	hit(f, 0, C_PART, 7);
	leave(f, 0, 0);
	EQ_CALLS(f, 2, 54328);
}

void test_peek_agrees_with_the_fold(void)
{
	struct lt_function *f = function_create(false);
	struct lt_entry copy[LT_LOG_SIZE];
	u64 since, entered;

	/* The last sites fall on each place in the log, and around a spill. */
	for (int turns = 0; turns < LT_LOG_SIZE; turns++) {
		lt_stats_clear(STATS(f));
		enter(f, 0, 0);
		loop(f, 0, turns);
		hit(f, 0, C, 9);
		entered = host.now + f->sites[A].before_ticks;
		hit(f, 0, A, 30);
		hit(f, 0, C_MARK, 400);
		EQ(lt_call_peek(lt_host_top(), f, host.now, copy, &since),
		   ROW_A);
		EQ(since, entered);
		leave(f, 0, 0);
		EQ_ROW(f, ROW_A, turns + 1, turns * 3 + 430);
	}
}

/* Calls of 1 to 100 ticks, in a mixed order, on all CPUs in turn. */
void test_slowest_calls_and_merging(void)
{
	struct lt_function *f = function_create(false);
	struct lt_stats *total = stats_create(f);
	unsigned int seen = 0;

	for (int i = 1; i <= 100; i++) {
		int ticks = i * 37 % 101;

		host.cpu = ticks % NR_HOST_CPUS;
		host.task = ticks % NR_TASKS;
		call(f, 0, ticks);
	}
	for (int cpu = 0; cpu < NR_HOST_CPUS; cpu++)
		lt_stats_merge(total, f->host.stats[cpu]);
	EQ_TIMES(&total->whole, 100, 5050);
	EQ(total->rows[ROW_A].min_ticks, 1);
	EQ(total->rows[ROW_A].max_ticks, 100);
	EQ(total->rows[ROW_A].buckets[lt_bucket_of(64)], 80 - 64);
	EQ(pair_count(total, A, RETURN), 100);
	EQ(total->counters[LT_COUNT_OVERHEAD_TICKS], host.spent_ticks);
	for (u32 i = 0; i < total->nr_slow; i++) {
		const struct lt_slow_call *slow = lt_stats_slow(total, i);

		EQ(slow->total_ticks > 100 - LT_NR_SLOW, true);
		EQ(slow->row_ticks[ROW_A], slow->total_ticks);
		EQ(slow->task.tid, slow->total_ticks % NR_TASKS + 1);
		seen |= BIT(100 - slow->total_ticks);
	}
	EQ(seen, BIT(LT_NR_SLOW) - 1);
}

/* Each calls the next. Those 64 apart share a bit in a record's set of callers. */
void test_200_nested_functions(void)
{
	struct lt_function *fns[200];
	const int nr = ARRAY_SIZE(fns);

	for (int i = 0; i < nr; i++) {
		fns[i] = function_create(false);
		enter(fns[i], i, 1);
	}
	/* As a drill's callee, 1 counts under 64, but not under 0 alone. */
	fns[1]->within = fns[64];
	lt_core_set_state(fns[1], true, false);
	call(fns[1], nr, 0);
	for (int i = nr - 1; i >= 0; i--) {
		if (i == 63)
			EQ(enter(fns[1], i + 1, 0), false);
		leave(fns[i], i, 0);
		EQ_CALLS(fns[i], i == 1 ? 2 : 1, nr - i);
		EQ(SUM(fns[i], ROW_ENTRY, RECURSIVE), 0);
		if (i)
			EQ(fns[i]->node_parents[1],
			   1 + (i - 1) * LT_NR_NODES + (i > 1));
	}
}
