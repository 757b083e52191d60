/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef LT_FIELDS_H
#define LT_FIELDS_H

#include "util/util.h"

#define MAX_FIELDS 32
#define FIELDS_ERROR_SIZE 256

/*
 * Reads the "keyword key=value ..." lines of a plan, in place.
 * The first error sticks: after it, values read as their defaults and there
 * are no more lines, so a caller need only look at @error at the end.
 */
struct fields {
	char *rest;
	unsigned int line;
	const char *keyword;
	unsigned int nr;
	const char *keys[MAX_FIELDS];
	char *values[MAX_FIELDS];
	char error[FIELDS_ERROR_SIZE];
};

void fields_init(struct fields *f, char *text);
bool fields_next(struct fields *f);
__printf(2, 3) void fields_fail(struct fields *f, const char *fmt, ...);

/* These give NULL or @absent when the line has no such key. */
char *fields_text(struct fields *f, const char *key);
u64 fields_number(struct fields *f, const char *key, u64 max, u64 absent);
s64 fields_signed(struct fields *f, const char *key, s64 max);

/* Gives "" and fails when the line has no such key. */
const char *fields_need(struct fields *f, const char *key);

/* Convert @text, which is the value of @key or a piece of it. */
u64 fields_to_number(struct fields *f, const char *key, const char *text,
		     u64 max);
s64 fields_to_signed(struct fields *f, const char *key, const char *text,
		     s64 max);

/* Whether a byte of a value must be written as %XX. */
static inline bool fields_escaped(unsigned char c)
{
	return c <= ' ' || c == '%' || c == 0x7f;
}

int fields_hex_byte(const char *text);

#endif
