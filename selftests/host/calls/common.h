/* SPDX-License-Identifier: GPL-2.0-only */
/* For programs whose first argument names one of their functions to run. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define UNHOOKED __attribute__((no_instrument_function))
#define NOINLINE __attribute__((noinline))
#define INLINE inline __attribute__((always_inline))

#define SCENE(name) (argc > 1 && !strcmp(argv[1], #name) ? name() : (void)0)

static volatile long sink;

static inline UNHOOKED void nap_ms(long ms)
{
	struct timespec time = { ms / 1000, ms % 1000 * 1000000 };

	nanosleep(&time, NULL);
}
