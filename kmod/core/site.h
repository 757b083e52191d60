/* SPDX-License-Identifier: GPL-2.0-only */
/* A site: a place in a function at which an engine reports hits to the core. */
#ifndef _LT_SITE_H
#define _LT_SITE_H

#include "../portable.h"

/* No row, no site or no register. */
#define LT_NONE 0xffff

/* What happens at a site. These are the words of does= in plan-format.md. */
enum lt_site_flags {
	LT_SITE_ENTRY = BIT(0),
	LT_SITE_PART = BIT(1),
	LT_SITE_HANDOFF = BIT(2),
	LT_SITE_ENTER = BIT(3),
	LT_SITE_OPEN = BIT(4),
	LT_SITE_LEAVE = BIT(5),
	LT_SITE_TAIL = BIT(6),
	LT_SITE_BACK = BIT(7),
	LT_SITE_MARK = BIT(8),
	LT_SITE_FRESH = BIT(9),
};

#define LT_NR_SITE_FLAGS 10
#define LT_SITE_START (LT_SITE_ENTRY | LT_SITE_ENTER | LT_SITE_OPEN)
/* A site with none of these only adds a hit to its call's log. */
#define LT_SITE_SPECIAL (LT_SITE_START | LT_SITE_LEAVE | LT_SITE_HANDOFF)

/* A site and a row, in the forms that are quickest to use while folding a log. */
struct lt_position {
	u32 tag; /* see lt_site_tag() */
	u32 row_offset; /* see lt_row_offset() */
};

struct lt_site {
	struct lt_function *fn;
	struct lt_position position;
	/*
	 * What a hit costs before and after it reads the clock. For a call that
	 * lt_core_enter() starts, the return's after_ticks includes the entry's before_ticks.
	 */
	s32 before_ticks;
	s32 after_ticks;
	u16 flags;
	u16 row; /* or LT_NONE */
	u8 room; /* that the calls which start here have for stamps */
	bool needs_call; /* it runs only inside a call of its function */
	bool once; /* and at most once in each, in a frame that is known */
	bool has_result; /* see struct lt_plan_site */
};

static __always_inline s64 lt_site_cost(const struct lt_site *site)
{
	return site->before_ticks + site->after_ticks;
}

#endif
