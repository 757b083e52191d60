/* SPDX-License-Identifier: GPL-2.0-only */
/* The clock of the probe path, which counts in ticks. */
#ifndef _LT_CLOCK_H
#define _LT_CLOCK_H

#include <linux/jump_label.h>
#include <linux/ktime.h>

#include "histogram.h"
#include "x86.h"

#define LT_CLOCK_SHIFT 24

DECLARE_STATIC_KEY_FALSE(lt_clock_is_slow);
extern u64 lt_clock_mult;
extern s64 lt_clock_ceiling; /* the longest time that a histogram tells apart */

static __always_inline u64 lt_clock(void)
{
	if (static_branch_unlikely(&lt_clock_is_slow))
		return ktime_get_mono_fast_ns();
	return lt_arch_cycles();
}

/* For 0 to lt_clock_ceiling ticks. */
static __always_inline u64 lt_clock_bucket(u64 ticks)
{
	return lt_bucket_of_fixed(ticks * lt_clock_mult, LT_CLOCK_SHIFT);
}

void lt_clock_choose(void);
const char *lt_clock_name(void);
bool lt_clock_went_bad(void);
u64 lt_clock_to_ns(s64 ticks);
s64 lt_clock_from_ns(u64 ns);

#endif
