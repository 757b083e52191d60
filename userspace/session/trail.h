/* SPDX-License-Identifier: GPL-2.0-only */
/* What --drill measures next, and what it makes of the results. */
#ifndef LT_TRAIL_H
#define LT_TRAIL_H

#include "profile/profile.h"
#include "session/plans.h"

/*
 * The functions of a round: the user's targets, the callees followed so far,
 * and from @nr_kept on the candidates, which the last step's line calls.
 */
struct trail {
	struct planner *planner;
	struct plan_options options; /* for callees */
	struct plan_part parts[LT_MAX_FUNCTIONS];
	u32 nr_parts;
	u32 nr_kept;
	struct profile_step steps[LT_MAX_FUNCTIONS];
	u32 nr_steps;
	char *end; /* why it goes no deeper, once that is known */
};

int trail_init(struct trail *trail, struct planner *planner,
	       const struct plan_target *targets, size_t nr);
void trail_release(struct trail *trail);

/* Keeps the first reason that it is given. */
#define trail_end(trail, ...) \
	((trail)->end = (trail)->end ?: xasprintf(__VA_ARGS__))

/* How often a round's @profile has passed the place that it is to explain. */
u64 trail_samples(const struct trail *trail, const struct profile *profile);

/* Adds the step that a round's @profile shows, or ends the trail. */
void trail_advance(struct trail *trail, const struct profile *profile);

/* Leaves in a round's @profile only the functions that were kept. */
void trail_annotate(const struct trail *trail, struct profile *profile);

/* Plans the next candidates from an annotated @profile, or ends the trail. */
void trail_plan_callees(struct trail *trail, const struct profile *profile);

/* Drops a candidate that @message names. False if no round is left to try. */
bool trail_drop_blamed(struct trail *trail, const char *message);

#endif
