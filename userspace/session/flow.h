/* SPDX-License-Identifier: GPL-2.0-only */
/* From counts of consecutive sites to the hits and edges of lines. */
#ifndef LT_FLOW_H
#define LT_FLOW_H

#include "kmod/plan.h"
#include "profile/profile.h"

struct flow_step {
	u16 from;
	u16 to; /* LT_NONE for the return */
	u64 count;
};

/* What the module counted in one function. Every index is in range. */
struct flow_counts {
	struct flow_step *steps;
	u32 nr_steps;
	bool *unarmed; /* for each site: the kernel refused it */
};

/*
 * @function has a line for each row of @plan, with the hits that the clock saw.
 * This sets the true hits, adds the edges, and says where the time of a line
 * without a probe went. It sorts the steps.
 */
void flow_solve(struct profile_function *function,
		const struct lt_plan_function *plan,
		struct flow_counts *counts);

#endif
