// SPDX-License-Identifier: GPL-2.0-only

#include <linux/math64.h>

#include "clock.h"
#include "histogram.h"

DEFINE_STATIC_KEY_FALSE(lt_clock_is_slow);
u64 lt_clock_mult __read_mostly;
s64 lt_clock_ceiling __read_mostly;

/* Only between sessions: ticks of two clocks do not compare. */
void lt_clock_choose(void)
{
	unsigned int khz = lt_arch_cycles_khz();

	if (khz) {
		static_branch_disable(&lt_clock_is_slow);
		lt_clock_mult =
			div_u64((u64)NSEC_PER_MSEC << LT_CLOCK_SHIFT, khz);
	} else {
		static_branch_enable(&lt_clock_is_slow);
		lt_clock_mult = 1 << LT_CLOCK_SHIFT;
	}
	lt_clock_ceiling = lt_clock_from_ns(LT_HISTOGRAM_MAX_NS);
}

const char *lt_clock_name(void)
{
	return static_key_enabled(&lt_clock_is_slow) ? "monotonic" : "tsc";
}

bool lt_clock_went_bad(void)
{
	return !static_key_enabled(&lt_clock_is_slow) && !lt_arch_cycles_khz();
}

/* A sum of corrected times can be negative. It stops at zero. */
u64 lt_clock_to_ns(s64 ticks)
{
	if (ticks < 0)
		return 0;
	return mul_u64_u64_shr(ticks, lt_clock_mult, LT_CLOCK_SHIFT);
}

s64 lt_clock_from_ns(u64 ns)
{
	return mul_u64_u32_div(ns, 1 << LT_CLOCK_SHIFT, lt_clock_mult);
}
