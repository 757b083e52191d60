/* SPDX-License-Identifier: GPL-2.0-only */
/* The planner as the rest of the tool sees it: targets in, a plan's text out. */
#ifndef LT_PLANNER_H
#define LT_PLANNER_H

#include <sys/types.h>

#include "util/util.h"

/* How one function is probed. All zero is the default. */
struct plan_options {
	bool sparse;
	bool no_slide;
	bool no_lines; /* --lines none */
	unsigned int first_line, last_line; /* --lines A-B */
	bool scope; /* the target of --within */
	bool watch; /* see where indirect calls go */
	bool no_advice; /* a failure suggests no other targets, which is quicker */
	/* Leaves out the inlined copies that are not inside this function. */
	const char *inside;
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
void planner_destroy(struct planner *planner);

/*
 * Writes the "function" line of [WHERE:]FUNCTION[@FILE] and all that belongs to
 * it. The first and last lines of the plan are the caller's. On failure it has
 * written nothing.
 */
int planner_write(struct planner *planner, const char *target,
		  const struct plan_options *options, FILE *out);

/* After the last planner_write(): fails if a file of -k has served no target. */
int planner_check_files(struct planner *planner);

/* Writes the targets that start with @prefix, one a line, for the shell. */
int planner_list(struct planner *planner, const char *prefix, FILE *out);

/*
 * The file with the debug information of "kernel" or of a module, to be freed.
 * The failure names the package. This downloads nothing.
 */
char *planner_debug_file(struct planner *planner, const char *where);

#endif
