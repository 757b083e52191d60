/* SPDX-License-Identifier: GPL-2.0-only */
/* The planner as the rest of the tool sees it: targets in, a plan out. */
#ifndef LT_PLANNER_H
#define LT_PLANNER_H

#include <sys/types.h>

#include "object/listing.h"
#include "plan/plan.h"
#include "plan/request.h"

/* Which functions are planned for the copy engine. */
enum plan_copying {
	COPY_NOTHING,
	COPY_KERNEL, /* these keep the sites of kprobes, to fall back on */
	COPY_PROGRAMS,
};

/* How one function is probed. All zero is the default. */
struct plan_options {
	bool sparse;
	bool no_slide;
	bool no_lines; /* --lines none */
	unsigned int first_line, last_line; /* --lines A-B */
	bool scope; /* the target of --within */
	bool only_scope; /* and no target besides, so $return and $N skip it */
	bool watch; /* see where indirect calls go */
	bool no_advice; /* a failure suggests no other targets, which is quicker */
	/* Leaves out the inlined copies that are not inside this function. */
	const char *inside;
	bool only_copies; /* the inlined ones, even if it has a body of its own */
	const struct request *request; /* or NULL */
};

struct plan_target {
	char *name; /* as Documentation/targets.md describes it */
	struct plan_options options;
};

/* Keeps files open from one target to the next. */
struct planner;

/*
 * @debug_files are those of -k. Programs are looked up as @pid sees them, unless
 * it is 0. With @live the plan is for this machine, so the object must be loaded
 * and of the same build; without it, a file given with -k is enough.
 */
struct planner *planner_create(const char *const *debug_files, size_t nr,
			       pid_t pid, bool live);
void planner_set_copying(struct planner *planner, enum plan_copying copying);
void planner_destroy(struct planner *planner);

/* Plans one function, so @target is no pattern. After a failure, @fn is empty. */
int planner_plan(struct planner *planner, const char *target,
		 const struct plan_options *options, struct plan_function *fn);

/*
 * Adds the functions of each target to @plan, unless it has them already. A pattern or
 * a system call may stand for several. Release @plan in any case.
 */
int plan_add_targets(struct plan *plan, struct planner *planner,
		     const struct plan_target *targets, size_t nr);

bool planner_names_program(const char *target);

/* Whether @target has wildcards, and is not the exact name of a function. */
bool planner_is_pattern(struct planner *planner, const char *target);

/*
 * Lists the functions that match @pattern, and fails if there is none. If they are
 * few, each is planned with @options to see whether it can be measured. With @few,
 * the search ends once they are known to be too many for a session. Release
 * @listing in any case.
 */
int planner_find(struct planner *planner, const char *pattern,
		 const struct plan_options *options, bool few,
		 struct listing *listing);

/* After the last target: fails if a file of -k has served none. */
int planner_check_files(struct planner *planner);

/* After the last target: fails if an expression has applied to none of @plan. */
int planner_check_request(struct planner *planner, const struct plan *plan,
			  const struct request *request);

/* Writes the targets that start with @prefix, one a line, for the shell. */
int planner_list(struct planner *planner, const char *prefix, FILE *out);

/*
 * The file with the debug information of "kernel" or of a module, to be freed.
 * The failure names the package. This downloads nothing.
 */
char *planner_debug_file(struct planner *planner, const char *where);

#endif
