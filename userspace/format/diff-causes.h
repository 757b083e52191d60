/* SPDX-License-Identifier: GPL-2.0-only */
/* What lies behind a change: the measures, stacks, values and errors that changed. */
#ifndef LT_DIFF_CAUSES_H
#define LT_DIFF_CAUSES_H

#include "profile/diff.h"

enum cause_kind {
	CAUSE_MEASURE,
	CAUSE_STACK,
	CAUSE_GROUP,
	CAUSE_ERROR,
};

/* Index 0 is A, and 1 is B. */
struct cause {
	enum cause_kind kind;
	char *name;
	/* In one call of the function; for a group or an error, in one of its calls. */
	double ns[2];
	u64 calls[2]; /* of a group or an error */
	double weight; /* by which those of a kind are ordered */
};

/* By kind, and then the largest change first. */
struct causes {
	struct cause *items;
	u32 nr;
};

/* The measures and stacks that explain @change, a line's. None, if it is noise. */
struct causes causes_of_line(const struct diff_function *df,
			     const struct diff_change *change);
/* The same for the measures of the whole call; and changed groups and errors. */
struct causes causes_of_call(const struct diff_function *df);
void causes_release(struct causes *causes);

#endif
