/* SPDX-License-Identifier: GPL-2.0-only */
/* Errors, memory and files, for every part of the tool. */
#ifndef LT_UTIL_H
#define LT_UTIL_H

#include <ctype.h>
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "kmod/portable.h"

#define SECOND_NS 1000000000ULL

#define __printf(a, b) __attribute((__format__(printf, a, b)))

/* -1, 0 or 1, for qsort(). */
#define compare(a, b) (((a) > (b)) - ((a) < (b)))

/* Either may be NULL. */
static inline bool same_text(const char *a, const char *b)
{
	return a && b ? !strcmp(a, b) : a == b;
}

static inline bool starts_with(const char *text, const char *prefix)
{
	return !strncmp(text, prefix, strlen(prefix));
}

static inline bool ends_with(const char *text, const char *suffix)
{
	size_t len = strlen(text), n = strlen(suffix);

	return len >= n && !strcmp(text + len - n, suffix);
}

/*
 * A function that fails records one message, which names the object, the cause
 * and the remedy, and returns -1 or NULL. The command prints it, once. The
 * arguments may include error_message(), to add context.
 */
__printf(1, 2) int fail(const char *fmt, ...);
const char *error_message(void);

__attribute__((__noreturn__)) void out_of_memory(void);
/* Calls out_of_memory() unless another @bytes could be mapped. */
void require_address_space(size_t bytes);

/* These end the program when memory runs out. */
void *xcalloc(size_t n, size_t size);
void *xreallocarray(void *p, size_t n, size_t size);
char *xstrdup(const char *s); /* NULL stays NULL */
char *xstrndup(const char *s, size_t len);
__printf(1, 2) char *xasprintf(const char *fmt, ...);
__printf(1, 0) char *xvasprintf(const char *fmt, va_list args);
FILE *xopen_memstream(char **text, size_t *len);

/*
 * Adds a zeroed item to @array, which has @nr items, and returns its address.
 * The array starts as NULL, and only this may allocate it.
 */
#define array_add(array, nr)                                    \
	((array) = array_grow((array), (nr), sizeof(*(array))), \
	 &(array)[(nr)++])
void *array_grow(void *array, size_t nr, size_t size);

/* Frees a pointer when it goes out of scope. */
#define __autofree __attribute__((__cleanup__(free_indirect)))
void free_indirect(void *p);

/* The whole file with a NUL after it, unless it is longer than @max_bytes. */
char *file_read(const char *path, size_t max_bytes, size_t *len);
/* The same where "-" is standard input, and its name for messages. */
char *input_read(const char *path, size_t max_bytes, size_t *len);
const char *input_name(const char *path);

/* Whether both paths lead to one file. */
bool same_inode(const char *a, const char *b);

/* The path of the file that a shell would run, or else "./@name". */
char *program_find(const char *name);

/* Copies of a text, without the white space around it. */
char *trimmed(const char *text);
char *trimmed_span(const char *start, const char *end);

#endif
