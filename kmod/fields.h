/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _LT_FIELDS_H
#define _LT_FIELDS_H

#include "portable.h"

#define LT_MAX_FIELDS 32
#define LT_ERROR_SIZE 256

/*
 * Reads the "keyword key=value ..." lines of plans and snapshots, in place.
 * The first error sticks: after it, values read as their defaults and there
 * are no more lines, so a caller need only look at @error at the end.
 */
struct lt_fields {
	char *rest;
	unsigned int line;
	const char *keyword;
	unsigned int nr;
	const char *keys[LT_MAX_FIELDS];
	char *values[LT_MAX_FIELDS];
	char error[LT_ERROR_SIZE];
};

void lt_fields_init(struct lt_fields *f, char *text);
bool lt_fields_next(struct lt_fields *f);
__printf(2, 3) void lt_fields_fail(struct lt_fields *f, const char *fmt, ...);

/* These give NULL or @absent when the line has no such key. */
char *lt_fields_text(struct lt_fields *f, const char *key);
u64 lt_fields_number(struct lt_fields *f, const char *key, u64 max, u64 absent);
s64 lt_fields_signed(struct lt_fields *f, const char *key, s64 max);

/* Gives "" and fails when the line has no such key. */
const char *lt_fields_need(struct lt_fields *f, const char *key);

/* Convert @text, which is the value of @key or a piece of it. */
u64 lt_fields_to_number(struct lt_fields *f, const char *key, const char *text,
			u64 max);
s64 lt_fields_to_signed(struct lt_fields *f, const char *key, const char *text,
			s64 max);

/* Whether a byte of a value must be written as %XX. */
static inline bool lt_fields_escaped(unsigned char c)
{
	return c <= ' ' || c == '%' || c == 0x7f;
}

int lt_fields_hex_byte(const char *text);

#endif
