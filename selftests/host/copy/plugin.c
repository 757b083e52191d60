// SPDX-License-Identifier: GPL-2.0-only
/* A library with a constructor, which also stands in for a function of libc. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>
#include <unistd.h>

static volatile long total;

__attribute__((__noinline__)) long plugged(long n)
{
	total += n; /* @plugged */
	return total;
}

static __attribute__((__constructor__)) void start(void)
{
	plugged(100);
}

pid_t getpgrp(void)
{
	__typeof__(getpgrp) *next = dlsym(RTLD_NEXT, "getpgrp");

	puts(next && next != getpgrp ? "found the next" : "found no other");
	return next ? next() : 0;
}
