// SPDX-License-Identifier: GPL-2.0-only
/* copies SCENE COUNT: the subjects of copies.py. Each scene prints its own times in ns. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define CHAIN_BYTES (512 << 20)
#define CACHE_LINE 64

static volatile uint64_t sink;

static double now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1e9 + now.tv_nsec;
}

#define time_each(count, statement)                \
	({                                         \
		double start_ns = now_ns();        \
		for (long i = 0; i < (count); i++) \
			statement;                 \
		(now_ns() - start_ns) / (count);   \
	})

/* Each line costs next to nothing. */
static __attribute__((noipa)) void short_lines(void)
{
	for (int i = 0; i < 5; i++) {
		sink = 1;
		sink = 2;
		sink = 3;
		sink = 4;
	}
}

/* Each multiplication waits for the one before, so no two runs of it overlap. */
#define WORK(x, n) asm volatile(".rept " #n "; imul %0, %0; .endr" : "+r"(x))

static __attribute__((noipa)) uint64_t known_lines(uint64_t x)
{
	WORK(x, 150); /* @150 */
	WORK(x, 400); /* @400 */
	WORK(x, 1300); /* @1300 */
	WORK(x, 12000); /* @12000 */
	return x;
}

static void known(long count)
{
	double ns[4] = {};
	uint64_t x = 3;

	for (long n = 0; n < count; n += 100) {
		time_each(100, x = known_lines(x));
		ns[0] += time_each(100, WORK(x, 150));
		ns[1] += time_each(100, WORK(x, 400));
		ns[2] += time_each(100, WORK(x, 1300));
		ns[3] += time_each(100, WORK(x, 12000));
	}
	for (int i = 0; i < 4; i++)
		printf("%f\n", ns[i] * 100 / count);
}

static __attribute__((noipa)) void *missing_line(void *volatile *link)
{
	sink = 1;
	link = *link; /* @miss */
	sink = 2;
	sink = 3;
	sink = 4;
	sink = 5;
	return (void *)link;
}

/* An odd step through a power of two visits each cache line once. */
static void miss(long count)
{
	char *memory = aligned_alloc(CACHE_LINE, CHAIN_BYTES);
	uint64_t at = 0, lines = CHAIN_BYTES / CACHE_LINE;
	void *link = memory;

	for (uint64_t i = 0; i < lines; i++) {
		uint64_t next = (at * 1664525 + 1013904223) % lines;

		*(void **)(memory + at * CACHE_LINE) = memory +
						       next * CACHE_LINE;
		at = next;
	}
	time_each(count, link = missing_line(link));
	printf("%f\n", time_each(count, link = *(void *volatile *)link));
}

static __attribute__((noipa)) void small(long value)
{
	sink = value;
}

int main(int argc, char **argv)
{
	long count = argc == 3 ? atol(argv[2]) : 0;

	if (!count)
		return 2;
	if (!strcmp(argv[1], "clock"))
		printf("%f\n", time_each(count, asm volatile("lfence; rdtsc"
							     :
							     :
							     : "rax", "rdx")));
	else if (!strcmp(argv[1], "short"))
		printf("%f\n", time_each(count, short_lines()));
	else if (!strcmp(argv[1], "small"))
		printf("%f\n", time_each(count, small(i)));
	else if (!strcmp(argv[1], "known"))
		known(count);
	else
		miss(count);
	return 0;
}
