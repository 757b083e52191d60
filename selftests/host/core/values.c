// SPDX-License-Identifier: GPL-2.0-only
/* Values, errors, groups and the sums of stacks. */

#include "engine.h"

#define STATS(fn) lt_host_stats(&(fn)->host)
#define ADDRESS(p) ((u64)(uintptr_t)(p))
#define PAGE 4096

static struct memory {
	u64 pointer;
	s32 number;
	u8 bits;
	char text[2 * PAGE - 13];
} memory __attribute__((__aligned__(PAGE)));

static struct lt_function *function_for(const struct lt_expr *expr,
					const struct lt_test *test)
{
	struct lt_function *fn =
		function_with(false, (struct lt_shape){ .nr_values = 1,
							.has_groups = true });

	host.memory = &memory;
	host.memory_bytes = host.memory_bytes ?: sizeof(memory);
	fn->values = expr;
	fn->tests = test;
	fn->nr_tests = !!test;
	fn->tests_result = test && expr->at_return;
	return fn;
}

/* A call with values starts like any other hit. */
static void call_with(struct lt_function *fn, u64 argument, u64 ticks)
{
	host.arguments[0] = argument;
	host.result = argument;
	hit(fn, 0, ENTRY, ticks);
	if (lt_host_top())
		leave(fn, 0, 0);
}

static struct lt_value value_of(struct lt_expr expr, u64 argument)
{
	struct lt_function *fn = function_for(&expr, NULL);

	call_with(fn, argument, 1);
	return lt_slow_values(&STATS(fn)->layout.shape,
			      lt_stats_slow(STATS(fn), 0))[0];
}

static bool passes(struct lt_expr expr, u64 argument, struct lt_test test)
{
	struct lt_function *fn = function_for(&expr, &test);
	u64 calls;

	call_with(fn, argument, 1);
	calls = lt_row_hits(&STATS(fn)->whole);
	EQ(calls + STATS(fn)->counters[LT_COUNT_FILTERED], 1);
	return calls;
}

#define NUMBER(type_, size_, ...) \
	((struct lt_expr){ .type = type_, .size = size_, __VA_ARGS__ })
#define STRING(size_) NUMBER(LT_STRING, size_, .nr_reads = 1)

void test_numbers_use_only_their_own_bits(void)
{
	const u64 base = ADDRESS(&memory);

	memory = (struct memory){ base + 4, -7, 0x68 };
	EQ(value_of(NUMBER(LT_SIGNED, 2), 0x1234fffe).number, -2);
	EQ(value_of(NUMBER(LT_UNSIGNED, 2), 0x1234fffe).number, 0xfffe);
	EQ(value_of(NUMBER(LT_SIGNED, 4, .nr_reads = 2, .offsets = { 0, 4 }),
		    base)
		   .number,
	   -7);
	EQ(value_of(NUMBER(LT_SIGNED, 1, .nr_reads = 1, .offsets = { 12 },
			   .shift = 3, .bits = 4),
		    base)
		   .number,
	   -3);
	EQ(value_of(NUMBER(LT_SIGNED, 4, .nr_reads = 2), 0).form,
	   LT_UNREADABLE);
}

void test_addresses_are_hidden_but_tested(void)
{
	const u64 address = 0xffff888001234568;

	EQ(value_of(NUMBER(LT_POINTER, 8), 0x7f001000).form, LT_HASHED);
	EQ(value_of(NUMBER(LT_UNSIGNED, 8), address).form, LT_HASHED);
	EQ(value_of(NUMBER(LT_SIGNED, 8), address).number == address, false);
	EQ(value_of(NUMBER(LT_POINTER, 8), 0).form, LT_NUMBER);
	EQ(value_of(NUMBER(LT_POINTER, 8), -12).number, -12);
	EQ(value_of(NUMBER(LT_SIGNED, 8), -100000).number, -100000);
	EQ(value_of(NUMBER(LT_SIGNED, 4), -2000000000).number, -2000000000);
	EQ(passes(NUMBER(LT_UNSIGNED, 8), address,
		  (struct lt_test){ 8, .op = LT_AND }),
	   true);
	memcpy(memory.text, &address, sizeof(address));
	EQ(value_of(STRING(8), ADDRESS(memory.text)).form, LT_HASHED);
}

void test_strings(void)
{
	char *end = (char *)&memory + PAGE;
	struct lt_test test = { .op = LT_EQ, .text = "abc" };

	memset(memory.text, 'x', sizeof(memory.text));
	EQ(value_of(STRING(LT_TEXT_SIZE), ADDRESS(end)).form, LT_CUT_TEXT);
	EQ(strlen(value_of(STRING(LT_TEXT_SIZE), ADDRESS(end)).text), 63);
	EQ(strcmp(value_of(STRING(3), ADDRESS(end)).text, "xxx"), 0);
	strcpy(end - 1, "abc");
	EQ(passes(STRING(LT_TEXT_SIZE), ADDRESS(end - 1), test), true);
	EQ(passes(STRING(LT_TEXT_SIZE), ADDRESS(end), test), false);
	EQ(passes(STRING(2), ADDRESS(end - 1), test), false);

	/* The next page is not there. */
	host.memory_bytes = PAGE;
	test.op = LT_NE;
	EQ(passes(STRING(LT_TEXT_SIZE), ADDRESS(end - 1), test), false);
	strcpy(end - 3, "ok");
	EQ(strcmp(value_of(STRING(LT_TEXT_SIZE), ADDRESS(end - 3)).text, "ok"),
	   0);
}

void test_comparisons(void)
{
	/* For -1, 0 and 1 against 0; an unsigned -1 is the largest number. */
	static const bool wanted[][3] = {
		[LT_EQ] = { 0, 1, 0 }, [LT_NE] = { 1, 0, 1 },
		[LT_LT] = { 1, 0, 0 }, [LT_LE] = { 1, 1, 0 },
		[LT_GT] = { 0, 0, 1 }, [LT_GE] = { 0, 1, 1 },
	};

	for (u32 op = 0; op < ARRAY_SIZE(wanted); op++) {
		struct lt_test test = { .op = op };

		for (int i = -1; i <= 1; i++) {
			EQ(passes(NUMBER(LT_SIGNED, 4), i, test),
			   wanted[op][i + 1]);
			EQ(passes(NUMBER(LT_SIGNED, 4, .at_return = true), i,
				  test),
			   wanted[op][i + 1]);
		}
		EQ(passes(NUMBER(LT_UNSIGNED, 8), -1, test), wanted[op][2]);
	}
}

static s64 sum_of_groups(const struct lt_group *groups, u32 nr)
{
	s64 ticks = 0;

	for (u32 i = 0; i <= nr; i++)
		ticks += groups[i].row.total_ticks;
	return ticks;
}

void test_late_value_stands_out_and_groups_add_up(void)
{
	const struct lt_expr expr = NUMBER(LT_SIGNED, 4);
	struct lt_function *fn = function_for(&expr, NULL);
	struct lt_stats *total = stats_create(fn);
	const struct lt_value late = { 400, LT_NUMBER };

	for (int i = 0; i < 1000; i++) {
		host.cpu = i % NR_HOST_CPUS;
		call_with(fn, i % 500, i % 500 == 400 ? 9000 : 10);
	}
	for (int cpu = 0; cpu < NR_HOST_CPUS; cpu++)
		lt_stats_merge(total, fn->host.stats[cpu]);
	EQ(total->whole.total_ticks, 998 * 10 + 2 * 9000);
	EQ(sum_of_groups(lt_stats_groups(total), LT_NR_GROUPS),
	   total->whole.total_ticks);
	EQ(lt_groups_find(lt_stats_groups(total), LT_NR_GROUPS, &late)
		   ->total_ticks,
	   2 * 9000);
}

static u64 errors_for(u8 result_bytes, u64 result, bool known)
{
	struct lt_function *fn =
		function_with(false, (struct lt_shape){ .has_errors = true });
	const struct lt_group *errors = lt_stats_errors(STATS(fn));

	fn->result_bytes = result_bytes;
	fn->sites[ENTRY].has_result = known;
	host.result = result;
	enter(fn, 0, 30);
	leave(fn, 0, 0);
	EQ(sum_of_groups(errors, LT_NR_ERRORS), errors->value.number ? 30 : 0);
	return -errors->value.number;
}

void test_errors(void)
{
	EQ(errors_for(4, 0x12345678fffffffe, true), 2);
	EQ(errors_for(8, 0x12345678fffffffe, true), 0);
	EQ(errors_for(8, -4095, true), 4095);
	EQ(errors_for(8, -4096, true), 0);
	EQ(errors_for(4, 2, true), 0);
	EQ(errors_for(4, -2, false), 0);
	EQ(errors_for(0, -2, true), 0);
}

static void add_stack(u16 state, u16 stack, s64 ticks, u64 pid)
{
	struct lt_stack_sum sum = {
		{ { state, ROW_A, stack, 0 } }, ticks, 1, pid
	};

	lt_stack_sums_add(lt_host_top()->stacks, &sum);
	lt_call_extra(lt_host_top());
}

static struct lt_stack_sum find_stack(const struct lt_stack_sums *sums,
				      u16 stack)
{
	for (u32 i = 0; i < sums->size; i++)
		if (sums->sums[i].key.all && sums->sums[i].key.stack == stack)
			return sums->sums[i];
	return (struct lt_stack_sum){};
}

void test_long_stacks_outlast_many_short_ones(void)
{
	struct lt_function *fn =
		function_with(false, (struct lt_shape){ .has_stacks = true });
	const struct lt_stack_sums *sums = lt_stats_stacks(STATS(fn));

	for (int call = 0; call < 3; call++) {
		enter(fn, 0, 100);
		add_stack(LT_STACK_SLEEP, 1, 5000, 77);
		add_stack(LT_STACK_SLEEP, 2, 4000, call);
		for (int i = 0; call == 1 && i < 5000; i++)
			add_stack(LT_STACK_WORK, 3 + i, 1, 0);
		leave(fn, 0, 0);
		EQ(sums->lossy, call >= 1);
	}
	EQ(find_stack(sums, 1).ticks, 15000);
	EQ(find_stack(sums, 1).count, 3);
	EQ(find_stack(sums, 1).waker_pid, 77);
	EQ(find_stack(sums, 2).waker_pid, 0);
	for (int i = 0; i < 3; i++)
		EQ(find_stack(lt_slow_stacks(&STATS(fn)->layout.shape,
					     lt_stats_slow(STATS(fn), i)),
			      1)
			   .ticks,
		   5000);
	lt_stats_clear(STATS(fn));
	EQ(find_stack(sums, 1).ticks, 0);
}
