/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef TIMER_H
#define TIMER_H

#include <linux/hrtimer.h>

/* @function runs on this CPU, in a hard interrupt. */
static inline void
timer_start(struct hrtimer *timer,
	    enum hrtimer_restart (*function)(struct hrtimer *), u64 expiry_ns)
{
#ifdef HAVE_HRTIMER_SETUP
	hrtimer_setup(timer, function, CLOCK_MONOTONIC,
		      HRTIMER_MODE_ABS_PINNED_HARD);
#else
	hrtimer_init(timer, CLOCK_MONOTONIC, HRTIMER_MODE_ABS_PINNED_HARD);
	timer->function = function;
#endif
	hrtimer_start(timer, expiry_ns, HRTIMER_MODE_ABS_PINNED_HARD);
}

#endif
