// SPDX-License-Identifier: GPL-2.0-only
/*
 * Preloaded, this makes the allocation numbered $FAIL_ALLOCATION fail. Without
 * that variable, it prints the number of allocations when the program ends.
 */

#include <errno.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

void *__libc_malloc(size_t size);
void *__libc_calloc(size_t n, size_t size);
void *__libc_realloc(void *p, size_t size);

static long allocations;

static bool fails(void)
{
	const char *chosen = getenv("FAIL_ALLOCATION");

	if (++allocations != atol(chosen ?: "0"))
		return false;
	errno = ENOMEM;
	return true;
}

void *malloc(size_t size)
{
	return fails() ? NULL : __libc_malloc(size);
}

void *calloc(size_t n, size_t size)
{
	return fails() ? NULL : __libc_calloc(n, size);
}

void *realloc(void *p, size_t size)
{
	return fails() ? NULL : __libc_realloc(p, size);
}

static __attribute__((__destructor__)) void print_count(void)
{
	if (!getenv("FAIL_ALLOCATION"))
		fprintf(stderr, "%ld\n", allocations);
}
