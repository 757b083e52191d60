/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef COMMON_H
#define COMMON_H

#define NOINLINE __attribute__((noinline))

static volatile long sink;

/* Work that no compiler can move, merge or leave out. */
#define STEP(name, amount)                                      \
	static NOINLINE __attribute__((unused)) void name(void) \
	{                                                       \
		sink += amount;                                 \
	}

STEP(step, 1)
STEP(left, 2)
STEP(right, 3)

#endif
