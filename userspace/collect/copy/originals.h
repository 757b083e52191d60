/* SPDX-License-Identifier: GPL-2.0-only */
/* From a plan to what the rewriter takes. Functions that share a body share its copy. */
#ifndef LT_ORIGINALS_H
#define LT_ORIGINALS_H

#include "plan/plan.h"

/* One of a function's codes, where it runs. */
struct located {
	u64 address;
	const u8 *bytes;
};

struct site_ref {
	u32 function;
	u32 site;
};

/* Who uses a body. */
struct body_use {
	struct site_ref
		*sites; /* in the order of its stamps, once it is finished */
	struct site_ref *entries; /* those that start its own calls */
	u32 *functions;
	u32 nr_sites, nr_entries, nr_functions;
	/*
	 * All its hits belong to the call that its entry starts. So a call that is not
	 * timed can run the original.
	 */
	bool exclusive;
};

/*
 * Each body has NR_PASSAGES points, and then one for each of its sites. The caller may
 * leave out the stamps of some.
 */
struct originals {
	const struct plan *plan;
	struct original *items;
	struct body_use *uses;
	u32 nr, nr_uses;
	u32 end_point;
};

/* @codes has one for each of the function's. */
void originals_add(struct originals *all, u32 function,
		   const struct located *codes);
/* Numbers the points from @all->end_point on. All stamps start as STAMP_FULL. */
void originals_finish(struct originals *all);
void originals_release(struct originals *all);

static inline const struct lt_plan_site *
originals_site(const struct originals *all, struct site_ref ref)
{
	return &all->plan->functions[ref.function].sites[ref.site];
}

/* Whether --sample applies to @fn. Its callers have been sampled for any other. */
static inline bool is_sampled(const struct plan_function *fn, u32 sample)
{
	return sample > 1 && fn->within == LT_NONE && !fn->scope;
}

/* Rewrites and checks. After a failure, @blamed is a function that uses the body. */
int originals_copy(const struct originals *all, struct copy *copy, u32 *blamed);

#endif
