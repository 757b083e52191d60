/* SPDX-License-Identifier: GPL-2.0-only */
/* The "record" command with which an answer of "linetimes why" ends. */
#ifndef LT_FOLLOW_UP_H
#define LT_FOLLOW_UP_H

#include "collect/collector.h"

/* What "why" was given, and "record" is to get too. */
struct follow_up {
	const struct lt_control_filter *filter;
	char *const *command; /* or NULL */
	u64 duration_ns; /* or 0, for as long as the command runs */
	struct debug_files debug_files;
	const char *const *source_trees;
	size_t nr_source_trees;
};

/*
 * Sets the answer's target and command. The target has been planned, so "record" will
 * take it. If none can be, or if lines are missing, a warning says why.
 */
void follow_up_add(struct profile_answer *answer,
		   const struct follow_up *given);

#endif
