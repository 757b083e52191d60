/* SPDX-License-Identifier: GPL-2.0-only */
/* What --drill measures next, and what it makes of the results. */
#ifndef LT_DRILL_PATH_H
#define LT_DRILL_PATH_H

#include "analysis/callees.h"

/* The search among the callees of the last level's line. */
struct candidates {
	struct callees callees;
	bool predicted; /* the stacks have been asked; that comes first */
	u32 nr_tried; /* besides a prediction */
	/* For each function, the callee that it stands for in this round, or NULL. */
	const struct callee *of_function[LT_MAX_FUNCTIONS];
	bool with_lines; /* else only their whole calls are timed */
	const struct callee *leader; /* or NULL */
	double leader_share; /* of the line's time */
	char *error; /* why the first callee that was left out was */
};

/*
 * The functions of a round: the user's targets, the callees followed so far,
 * and from @nr_kept on those that are on trial. These are either rivals for the
 * next level, or a prediction of several levels.
 */
struct drill_path {
	struct planner *planner;
	struct plan_options options; /* for callees */
	struct plan plan;
	u32 nr_kept;
	struct profile_level levels[LT_MAX_FUNCTIONS];
	u32 nr_levels;
	struct candidates candidates;
	struct profile_stacks stacks; /* below the first level's line, if any */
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
/* The same, or the calls of a predicted function if those are fewer. */
u64 drill_path_fewest_samples(const struct drill_path *path,
			      const struct profile *profile);

/* Learns from a round's @profile, which has samples; it may add levels. */
void drill_path_advance(struct drill_path *path, const struct profile *profile);

/* Gives a round's @profile the levels, and only the functions that were kept. */
void drill_path_annotate(const struct drill_path *path,
			 struct profile *profile);

/* Adds callees for up to @levels more levels to the plan, or ends the path. */
void drill_path_plan_round(struct drill_path *path, u32 levels);

/*
 * Plans @callee to count within function @caller, unless the plan has it already.
 * Returns its index, or fails with PROFILE_NONE.
 */
u32 drill_path_add_callee(struct drill_path *path, const struct callee *callee,
			  u32 caller, bool with_lines);
/* Drops the functions from index @nr on. */
void drill_path_truncate(struct drill_path *path, u32 nr);

/* The line of @fn to follow, or PROFILE_NONE. */
u32 drill_path_line(const struct profile_function *fn);

/*
 * After a round could not start because of function @index, or PROFILE_NONE, drops
 * what is on trial and may be the cause. Returns whether there was any such function.
 */
bool drill_path_drop_blamed(struct drill_path *path, u32 index,
			    const char *message);

#endif
