/* SPDX-License-Identifier: GPL-2.0-only */
/* Sums profiles one at a time, so that memory does not grow with their number. */
#ifndef LT_MERGE_H
#define LT_MERGE_H

#include "profile/profile.h"
#include "util/intern.h"

/* The build of an object that was seen first, and in which file. */
struct merge_build {
	char *build_id;
	char *path;
};

/* With only @read set, it is a merge of nothing. */
struct merge {
	struct profile *(*read)(const char *path); /* NULL on failure */
	struct profile *sum; /* finished only by merge_finish() */
	struct intern functions;
	struct intern nodes;
	struct intern objects;
	struct merge_build *builds; /* one for each of the objects */
	u32 nr_builds;
	u32 files;
	/* Optional: sees each run of the sum's function @index. */
	void (*observe)(struct merge *merge, u32 index,
			const struct profile_function *run);
};

/*
 * Adds a saved profile, or each *.json in a folder but the file @skip, which
 * may be NULL. After a failure, the merge can only be released.
 */
int merge_add(struct merge *merge, const char *path, const char *skip);
/* Adds @run, and frees it. @path is for messages. */
int merge_take(struct merge *merge, struct profile *run, const char *path);
const struct profile *merge_finish(struct merge *merge);
void merge_release(struct merge *merge);

/* The option by which two runs count other kinds of call, or NULL. */
const char *merge_conflict(const struct profile_filters *a,
			   const struct profile_filters *b);

bool merge_same_expression(const char *a, const char *b);
bool merge_has_hashes(const struct profile_function *fn);
/* Whether both have the same --if options, in any order. */
bool merge_same_conditions(const struct profile_function *a,
			   const struct profile_function *b);

/* Adds @from to @to, of the same build, and may take parts of it. */
int merge_function(struct profile_function *to, struct profile_function *from,
		   bool redacted);
/* Its first step, for stacks, groups and errors: it needs each side's own times. */
int merge_causes(struct profile_function *to, struct profile_function *from,
		 bool redacted);
/* Adds a warning, unless the list has it or is very long. */
void merge_warning(struct profile_strings *warnings, const char *text);

#endif
