// SPDX-License-Identifier: GPL-2.0-only
/* Follows the reads that a plan lists, tests the values, and hides addresses. */

#include "call.h"

/* No page is smaller, so a read that stays in such a piece needs only one. */
#define PIECE_BYTES 4096

/* A number in this range may be an address of the kernel, whatever its type. */
#define FIRST_KERNEL_ADDRESS (-(1ULL << 56))
#define LAST_KERNEL_ADDRESS (-(1ULL << 24))

static nokprobe_inline void set_number(struct lt_value *value,
				       const struct lt_expr *expr, u64 raw)
{
	unsigned int unused = 64 - (expr->bits ?: 8 * expr->size);

	raw = raw >> expr->shift << unused;
	value->number = expr->type == LT_SIGNED ? (u64)((s64)raw >> unused) :
						  raw >> unused;
	value->form = LT_NUMBER;
}

/* The string may end just before memory that cannot be read. */
static nokprobe_inline void read_text(const struct lt_function *fn,
				      struct lt_value *value, u32 size,
				      u64 address)
{
	u32 len, nr = min((u64)size, PIECE_BYTES - address % PIECE_BYTES);
	u8 text[LT_TEXT_SIZE];
	u64 sum = 0;
	bool binary = false;

	if (!lt_host_read(fn, text, address, nr))
		return;
	for (len = 0; len < size; len++) {
		if (len == nr &&
		    !lt_host_read(fn, text + nr, address + nr, size - nr))
			return;
		if (!text[len])
			break;
		sum = sum * 31 + text[len];
		/* It is in no UTF-8 text, and in every address of the kernel. */
		binary |= text[len] == 0xff;
	}
	if (binary) {
		value->number = lt_host_hash(sum);
		value->form = LT_HASHED;
		return;
	}
	value->form = len < LT_TEXT_SIZE ? LT_TEXT : LT_CUT_TEXT;
	value->number = len < LT_TEXT_SIZE ? sum : 0;
	memcpy(value->text, text, min(len, LT_TEXT_SIZE - 1U));
}

/* Leaves @value as it is, which is unreadable, if a read fails. */
static void read_value(const struct lt_function *fn, struct lt_value *value,
		       const struct lt_expr *expr, u64 start)
{
	u64 address = start, raw = 0;
	unsigned int i;

	if (!expr->nr_reads) {
		set_number(value, expr, start);
		return;
	}
	for (i = 0; i + 1 < expr->nr_reads; i++)
		if (!lt_host_read(fn, &address, address + expr->offsets[i],
				  sizeof(address)))
			return;
	address += expr->offsets[i];
	if (expr->type == LT_STRING)
		read_text(fn, value, expr->size, address);
	else if (lt_host_read(fn, &raw, address, expr->size))
		set_number(value, expr, raw);
}
NOKPROBE_SYMBOL(read_value);

/* Below 0 if @value is less than what @test has, 0 if equal, and above 0 if not. */
static nokprobe_inline int order_of(const struct lt_value *value,
				    const struct lt_test *test, u8 type)
{
	u64 bias = type == LT_SIGNED ? 1ULL << 63 : 0;
	unsigned int i;

	if (type != LT_STRING)
		return (value->number + bias > test->number + bias) -
		       (value->number + bias < test->number + bias);
	for (i = 0; value->form == LT_TEXT && value->text[i] == test->text[i];
	     i++)
		if (!value->text[i])
			return 0;
	return 1;
}

static nokprobe_inline bool passes(const struct lt_value *value,
				   const struct lt_test *test, u8 type)
{
	int order = order_of(value, test, type);

	if (value->form == LT_UNREADABLE)
		return false;
	if (test->op == LT_AND)
		return value->number & test->number;
	if (order < 0)
		return test->op == LT_NE || test->op == LT_LT ||
		       test->op == LT_LE;
	if (order > 0)
		return test->op == LT_NE || test->op == LT_GT ||
		       test->op == LT_GE;
	return test->op == LT_EQ || test->op == LT_LE || test->op == LT_GE;
}

static nokprobe_inline bool is_address(const struct lt_value *value,
				       const struct lt_expr *expr)
{
	u64 number = value->number;

	if (value->form != LT_NUMBER)
		return false;
	if (expr->type == LT_POINTER)
		return number && !lt_errno_of(number, sizeof(number));
	return expr->size == sizeof(number) && number >= FIRST_KERNEL_ADDRESS &&
	       number <= LAST_KERNEL_ADDRESS;
}

/* Tests the values that have just been read. Only the tests see an address. */
static bool judge(const struct lt_function *fn, struct lt_call *call,
		  bool at_return)
{
	const struct lt_test *test;
	unsigned int i;

	for (test = fn->tests; test < fn->tests + fn->nr_tests; test++) {
		const struct lt_expr *expr = &fn->values[test->value];

		if (expr->at_return == at_return &&
		    !passes(&call->values[test->value], test, expr->type))
			return false;
	}
	for (i = 0; i < fn->layout.shape.nr_values; i++) {
		struct lt_value *value = &call->values[i];

		if (is_address(value, &fn->values[i])) {
			value->number = lt_host_hash(value->number);
			value->form = LT_HASHED;
		}
	}
	return true;
}
NOKPROBE_SYMBOL(judge);

bool lt_values_at_entry(struct lt_call *call, const struct lt_hit *hit)
{
	const struct lt_function *fn = hit->site->fn;
	unsigned int i;
	u64 start;

	for (i = 0; i < fn->layout.shape.nr_values; i++) {
		call->values[i] = (struct lt_value){};
		if (!fn->values[i].at_return &&
		    lt_host_argument(hit, i, &start))
			read_value(fn, &call->values[i], &fn->values[i], start);
	}
	return judge(fn, call, false);
}
NOKPROBE_SYMBOL(lt_values_at_entry);

bool lt_values_at_return(struct lt_call *call, bool known, u64 result)
{
	const struct lt_function *fn = call->fn;
	unsigned int i;

	for (i = 0; known && i < fn->layout.shape.nr_values; i++)
		if (fn->values[i].at_return)
			read_value(fn, &call->values[i], &fn->values[i],
				   result);
	return judge(fn, call, true);
}
NOKPROBE_SYMBOL(lt_values_at_return);
