/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Simulated probes. Each event moves the clock on by what its probe costs, and
 * only work() stands for the measured code. So the rows must get exactly the
 * ticks that were passed to work().
 */
#ifndef ENGINE_H
#define ENGINE_H

#include "core/call.h"

/* Every function has these sites. A site is in the row that its name starts with. */
enum row {
	ROW_ENTRY,
	ROW_A,
	ROW_B,
	ROW_C,
	NR_ROWS
};
enum site {
	ENTRY,
	A,
	A_FRESH,
	B,
	B_AGAIN,
	C,
	C_MARK,
	B_HANDOFF,
	C_PART,
	EXIT, /* in no row; it ends a call in a program */
	NR_SITES
};

#define RETURN NR_SITES

/* The frame address of a call with @depth calls below it. */
#define FRAME(depth) (0x100000UL - 64 * (depth))

#define EQ(got, want) check_equal(got, want, #got, __FILE__, __LINE__)
void check_equal(s64 got, s64 want, const char *what, const char *file,
		 int line);

struct lt_stats *stats_create(const struct lt_function *fn);
/* @shape says what it has besides its sites and rows. */
struct lt_function *function_with(bool in_program, struct lt_shape shape);
#define function_create(in_program) \
	function_with(in_program, (struct lt_shape){})
u64 pair_count(const struct lt_stats *stats, enum site from, enum site to);

/* These end with work(@ticks). Only a call that enter() accepts may leave(). */
void work(u64 ticks);
bool enter(struct lt_function *fn, int depth, u64 ticks);
void hit(struct lt_function *fn, int depth, enum site id, u64 ticks);
void leave(struct lt_function *fn, int depth, u64 ticks);

#endif
