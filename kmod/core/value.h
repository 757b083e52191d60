/* SPDX-License-Identifier: GPL-2.0-only */
/* Arguments and return values: how they are reached, tested and kept. */
#ifndef _LT_VALUE_H
#define _LT_VALUE_H

#include "../portable.h"

#define LT_MAX_VALUES 8
#define LT_MAX_TESTS 8
#define LT_MAX_READS 8
#define LT_TEXT_SIZE 64 /* with the NUL */

enum lt_type {
	LT_SIGNED,
	LT_UNSIGNED,
	LT_POINTER,
	LT_STRING,
	LT_NR_TYPES
};

/*
 * The way to a value from its start, which is an argument or the return value. With
 * no reads, the start is the value. Otherwise each offset but the last is added to
 * the address so far, and the pointer there is followed. The last offset gives the
 * value's own address. So for a string, "name" has the offset 0, and "dentry->d_name.name"
 * has that of the member and then 0.
 */
struct lt_expr {
	s32 offsets[LT_MAX_READS];
	u8 nr_reads; /* at least 1 for a string */
	u8 type; /* enum lt_type */
	u8 size; /* 1 to 8 bytes; for a string, at most 1 to LT_TEXT_SIZE */
	u8 shift, bits; /* of a bit field within those bytes; or both 0 */
	u8 at_return; /* it starts from the return value */
	u8 groups; /* it is that of --by */
	u8 padding;
};

enum lt_op {
	LT_EQ,
	LT_NE,
	LT_LT,
	LT_LE,
	LT_GT,
	LT_GE,
	LT_AND,
	LT_NR_OPS
};

/* One --if. A string is only ever equal or not; a pointer is compared only with 0. */
struct lt_test {
	u64 number;
	u32 value; /* its index */
	u32 op; /* enum lt_op */
	char text[LT_TEXT_SIZE];
};

enum lt_form {
	LT_UNREADABLE, /* it fails every test */
	LT_NUMBER,
	LT_HASHED, /* an address */
	LT_TEXT,
	LT_CUT_TEXT, /* the start of a longer one */
};

/* Unused bytes are zero, so equal values have equal bytes. */
struct lt_value {
	u64 number; /* extended to 64 bits as its type asks; for text, a checksum */
	u64 form; /* enum lt_form */
	char text[LT_TEXT_SIZE];
};

#define LT_MAX_ERRNO 4095

/* The errno in a @result of @size bytes; or 0. */
static __always_inline u32 lt_errno_of(u64 result, u8 size)
{
	u64 negated = size == sizeof(s32) ? -(u64)(s32)result : -result;

	return size && negated <= LT_MAX_ERRNO ? negated : 0;
}

struct lt_call;
struct lt_hit;

/* These read a call's values, and return whether they pass its function's tests. */
bool lt_values_at_entry(struct lt_call *call, const struct lt_hit *hit);
bool lt_values_at_return(struct lt_call *call, bool known, u64 result);

#endif
