/* SPDX-License-Identifier: GPL-2.0-only */
/* The parts of a profile that are words: names from the plan, and warnings. */
#ifndef LT_DESCRIBE_H
#define LT_DESCRIBE_H

#include "kmod/plan.h"
#include "profile/profile.h"

/* What went wrong in measuring one function, beyond what a profile holds. */
struct losses {
	u64 hits;
	u64 steps;
	u64 cut_short;
	u64 withheld;
	u64 unfinished;
	u64 wrapped;
	u64 calibrated_ns;
	const char *patch; /* or NULL */
	u32 dropped_sites;
	u32 *site_errors; /* for each site: why it was refused, or 0 */
};

/* The same for the whole session. */
struct conditions {
	u32 maxactive;
	u32 cost_percent; /* or 0 */
	u32 nr_left_out;
	u32 nr_named; /* of those */
	bool clock_bad;
	bool kprobes_off;
	bool ftrace_off;
	bool stops_at_return;
};

void describe_function(struct profile_function *function,
		       const struct lt_plan_function *plan);

/* These two need the rows' counts. */
void describe_cost(struct profile_function *function, u64 calibrated_ns,
		   u32 cost_percent);
void describe_losses(struct profile_function *function,
		     const struct lt_plan_function *plan,
		     const struct losses *losses,
		     const struct conditions *conditions);

/* Without a @tracer, the process reads the file that is measured. */
void describe_left_out(struct profile *profile,
		       const struct profile_task *process,
		       const struct profile_task *tracer);
void describe_conditions(struct profile *profile,
			 const struct conditions *conditions);

#endif
