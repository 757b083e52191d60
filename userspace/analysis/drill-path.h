/* SPDX-License-Identifier: GPL-2.0-only */
/* What --drill measures next, and what it makes of the results. */
#ifndef LT_DRILL_PATH_H
#define LT_DRILL_PATH_H

#include "analysis/callees.h"

/* The search among the callees of the last level's line. */
struct candidates {
	struct callees callees;
	u32 nr_tried;
	/* For each function, the callee that it stands for in this round, or NULL. */
	const struct callee *of_function[LT_MAX_FUNCTIONS];
	bool with_lines; /* else only their whole calls are timed */
	const struct callee *leader; /* or NULL */
	double leader_share; /* of the line's time */
	char *error; /* why the first callee that was left out was */
};

/*
 * The functions of a round: the user's targets, the callees followed so far,
 * and from @nr_kept on those that are on trial.
 */
struct drill_path {
	struct planner *planner;
	struct plan_options options; /* for callees */
	struct plan plan;
	u32 nr_kept;
	struct profile_level levels[LT_MAX_FUNCTIONS];
	u32 nr_levels;
	struct candidates candidates;
	char *end; /* why it goes no deeper, once that is known */
};

int drill_path_init(struct drill_path *path, struct planner *planner,
		    const struct plan_target *targets, size_t nr);
void drill_path_release(struct drill_path *path);

/* Keeps the first reason that it is given. */
#define drill_path_end(path, ...) \
	((path)->end = (path)->end ?: xasprintf(__VA_ARGS__))

/* How often a round's @profile has passed the place that it is to explain. */
u64 drill_path_samples(const struct drill_path *path,
		       const struct profile *profile);

/* Learns from a round's @profile, which has samples; it may add a level. */
void drill_path_advance(struct drill_path *path, const struct profile *profile);

/* Gives a round's @profile the levels, and only the functions that were kept. */
void drill_path_annotate(const struct drill_path *path,
			 struct profile *profile);

/* Adds the next callees to the plan, or ends the path. */
void drill_path_plan_round(struct drill_path *path);

/* Drops a function on trial, if function @index is one. @message says why. */
bool drill_path_drop_blamed(struct drill_path *path, u32 index,
			    const char *message);

#endif
