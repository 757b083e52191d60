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
	u32 dropped_sites;
	u32 maxactive;
};

/* Names @function and gives it a line, with no counts, for each row. */
void describe_function(struct profile_function *function,
		       const struct lt_plan_function *plan);

/* @unarmed has an item for each site. */
void describe_losses(struct profile_function *function,
		     const struct lt_plan_function *plan, const bool *unarmed,
		     const struct losses *losses);

void describe_overload(struct profile *profile);

#endif
