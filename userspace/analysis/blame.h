/* SPDX-License-Identifier: GPL-2.0-only */
/* From the stacks of "linetimes why" to the functions and lines to blame. */
#ifndef LT_BLAME_H
#define LT_BLAME_H

#include "profile/profile.h"

/* Adds the findings to the answer of a finished @profile, unless nothing was slow. */
void blame_find(struct profile *profile);

/* Gives the findings their text, from the source trees of -s. Says if one has none. */
void blame_add_sources(struct profile_answer *answer, const char *const *trees,
		       size_t nr);
/* The same from where the compiler read it, in @dir, for the lines of @object. */
void blame_add_built_sources(struct profile_answer *answer, const char *object,
			     const char *dir);

#endif
