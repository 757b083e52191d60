/* SPDX-License-Identifier: GPL-2.0-only */
/* When probes cost too much, and for how long a session then pauses. */
#ifndef _LT_GUARD_H
#define _LT_GUARD_H

#include "../portable.h"

#define LT_DEFAULT_OVERHEAD 25 /* percent */
#define LT_MAX_SAMPLE 1000000
#define LT_LOOKS_PER_SECOND 8
/* A load is the moving average of about this many looks. */
#define LT_SMOOTHING 4
#define LT_PATIENCE_NS 5000000000ULL
/*
 * A paused session cannot see the load, so it has to try. If the load is back within
 * the length of the last pause, the guard gives up sooner and waits twice as long.
 */
#define LT_FIRST_PAUSE_NS 5000000000ULL
#define LT_LONGEST_PAUSE_NS (64 * LT_FIRST_PAUSE_NS)
#define LT_RELAPSE_PATIENCE_NS 1000000000ULL

/* Final once it has tripped. */
struct lt_guard {
	unsigned int limit; /* percent */
	unsigned int cpu; /* the worst of late, and its percentage */
	unsigned int percent;
	u64 look_ns; /* when it last looked */
	u64 calm_ns; /* when the probes were last within the limit */
	u64 raised_ns; /* when --sample last rose, and the load then */
	unsigned int raised_percent;
	bool tripped;
	bool pauses; /* --on-overload pause */
	bool wants_pause;
	u64 changed_ns; /* when the probes last went off or on again */
	u64 pause_ns; /* how long the last pause was to be */
};

static inline unsigned int lt_guard_smooth(unsigned int permille, u64 latest)
{
	return ((LT_SMOOTHING - 1) * permille + min_t(u64, latest, 1000)) /
	       LT_SMOOTHING;
}

static inline bool lt_guard_is_on_trial(const struct lt_guard *guard)
{
	return guard->look_ns - guard->changed_ns < guard->pause_ns;
}

/* Takes the load of the worst CPU. Returns whether it has been too high for too long. */
static inline bool lt_guard_judge(struct lt_guard *guard, unsigned int permille,
				  u64 now_ns)
{
	guard->percent = permille / 10;
	guard->look_ns = now_ns;
	if (guard->percent < guard->limit || guard->limit == 100)
		guard->calm_ns = now_ns;
	return now_ns - guard->calm_ns >= (lt_guard_is_on_trial(guard) ?
						   LT_RELAPSE_PATIENCE_NS :
						   LT_PATIENCE_NS);
}

/* With --sample, an overload first thins the calls out. Returns whether that may help. */
static inline bool lt_guard_raise_sample(struct lt_guard *guard, u32 *sample)
{
	u32 factor = 2 + 2 * guard->percent / guard->limit;

	if (*sample < 2 || *sample >= LT_MAX_SAMPLE)
		return false;
	/* It does not, if the calls that are passed over cost as much. */
	if (guard->raised_percent &&
	    guard->look_ns - guard->raised_ns < 2 * LT_PATIENCE_NS &&
	    10 * guard->percent > 8 * guard->raised_percent)
		return false;
	guard->raised_ns = guard->look_ns;
	guard->raised_percent = guard->percent;
	WRITE_ONCE(*sample, min_t(u64, (u64)*sample * factor, LT_MAX_SAMPLE));
	guard->calm_ns = guard->look_ns;
	return true;
}

/* Sets wants_pause. The caller moves changed_ns on until the probes have followed. */
static inline void lt_guard_decide(struct lt_guard *guard, bool overloaded)
{
	if (!guard->wants_pause && overloaded) {
		guard->pause_ns =
			lt_guard_is_on_trial(guard) ?
				min(2 * guard->pause_ns, LT_LONGEST_PAUSE_NS) :
				LT_FIRST_PAUSE_NS;
		WRITE_ONCE(guard->wants_pause, true);
	} else if (guard->wants_pause && !lt_guard_is_on_trial(guard)) {
		WRITE_ONCE(guard->wants_pause, false);
	}
}

#endif
