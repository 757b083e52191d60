/* SPDX-License-Identifier: GPL-2.0-only */
/* What --drill measures next, and what it makes of the results. */
#ifndef LT_TRAIL_H
#define LT_TRAIL_H

#include "session/callees.h"

/* The search among the callees of the last step's line. */
struct contest {
	struct callees callees;
	u32 nr_tried;
	/* For each part, the callee that it stands for in this round, or NULL. */
	const struct callee *entrants[LT_MAX_FUNCTIONS];
	bool with_lines; /* else only their whole calls are timed */
	const struct callee *leader; /* or NULL */
	double leader_share; /* of the line's time */
	char *error; /* why the first callee that was left out was */
};

/*
 * The functions of a round: the user's targets, the callees followed so far,
 * and from @nr_kept on those that are on trial.
 */
struct trail {
	struct planner *planner;
	struct plan_options options; /* for callees */
	struct plan_part parts[LT_MAX_FUNCTIONS];
	u32 nr_parts;
	u32 nr_kept;
	struct profile_step steps[LT_MAX_FUNCTIONS];
	u32 nr_steps;
	struct contest contest;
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

/* Learns from a round's @profile, which has samples; it may add a step. */
void trail_advance(struct trail *trail, const struct profile *profile);

/* Gives a round's @profile the steps, and only the functions that were kept. */
void trail_annotate(const struct trail *trail, struct profile *profile);

/* Adds the next callees to the parts, or ends the trail. */
void trail_plan_round(struct trail *trail);

/* Drops a function on trial, if part @index is one. @message says why. */
bool trail_drop_blamed(struct trail *trail, u32 index, const char *message);

#endif
