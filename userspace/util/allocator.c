// SPDX-License-Identifier: GPL-2.0-only
/*
 * Ends the program when an allocation fails, in a library too.
 *
 * The libraries do not report such a failure reliably. json-c crashes, drops a
 * member, or returns part of a value as if it were the whole. libelf and libdw
 * return what they return for a file that lacks a section, and the demangler
 * what it returns for a C name. None of them takes an allocator from its
 * caller, so the tool defines malloc() and its relatives, and passes each call
 * on to the real one.
 *
 * The Makefile leaves this file out of a build with sanitizers, which replace
 * the allocator themselves.
 */

#include <dlfcn.h>

#include "util/util.h"

static struct {
	void *(*malloc)(size_t size);
	void *(*calloc)(size_t n, size_t size);
	void *(*realloc)(void *p, size_t size);
} real;

/*
 * Returns false to a call from within dlsym(). Before glibc 2.34 that calls
 * calloc(), and manages without the memory. No lock is needed, because making
 * a second thread allocates.
 */
static bool find_real_allocator(void)
{
	static bool started;

	if (!started) {
		started = true;
		real.malloc = dlsym(RTLD_NEXT, "malloc");
		real.calloc = dlsym(RTLD_NEXT, "calloc");
		real.realloc = dlsym(RTLD_NEXT, "realloc");
	}
	return real.realloc;
}

static void *checked(void *p, bool wanted)
{
	if (!p && wanted)
		out_of_memory();
	return p;
}

void *malloc(size_t size)
{
	if (!find_real_allocator())
		return NULL;
	return checked(real.malloc(size), size);
}

void *calloc(size_t n, size_t size)
{
	if (!find_real_allocator())
		return NULL;
	return checked(real.calloc(n, size), n && size);
}

void *realloc(void *p, size_t size)
{
	if (!find_real_allocator())
		return NULL;
	return checked(real.realloc(p, size), size);
}
