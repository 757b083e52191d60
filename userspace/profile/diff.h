/* SPDX-License-Identifier: GPL-2.0-only */
/* What changed between two sets of runs. Documentation/compare.md has the method. */
#ifndef LT_DIFF_H
#define LT_DIFF_H

#include "profile/merge.h"
#include "profile/noise.h"

struct diff_spreads {
	struct spread call;
	struct spread *lines;
	u32 nr_lines;
};

struct diff_side {
	struct merge merge;
	const char *path;
	struct diff_spreads *spreads; /* one for each function of the sum */
	u32 nr_spreads;
};

/* Of a line or a whole call. Times are for one call; index 0 is A, 1 is B. */
struct diff_change {
	const struct profile_line *lines[2]; /* NULL if that side lacks it */
	double ns[2];
	double hits[2];
	double visible_ns; /* a smaller change cannot be told from noise */
	bool real;
};

struct diff_function {
	const struct profile_function *sides[2];
	struct diff_change call;
	struct diff_change *lines; /* real changes first, then the largest */
	u32 nr_lines;
	bool same_groups; /* both have groups whose values can be matched */
};

struct diff {
	struct diff_side sides[2];
	struct diff_function *functions; /* ordered as lines are */
	u32 nr_functions;
	struct profile_strings warnings;
};

/* Each path is a profile or a folder. Release @diff even after a failure. */
int diff_make(struct diff *diff, const char *a, const char *b,
	      struct profile *(*read)(const char *path));
void diff_release(struct diff *diff);

/* Fails, naming the place, if something is really slower by over @percent. */
int diff_check(const struct diff *diff, double percent);

/* For each line of @a, the id of its match in @b or PROFILE_NONE; to free. */
u32 *diff_match_lines(const struct profile_function *a,
		      const struct profile_function *b);
/* Whether lines can be matched exactly: by their text, or as one build. */
bool diff_can_match(const struct profile_function *a,
		    const struct profile_function *b);

static inline double diff_change_ns(const struct diff_change *change)
{
	return change->ns[1] - change->ns[0];
}

#endif
