/* SPDX-License-Identifier: GPL-2.0-only */
/* Finds the source text of a measured function. */
#ifndef LT_SOURCE_H
#define LT_SOURCE_H

#include "profile/profile.h"

/* Looks for the longest tail of the file's path in any of @trees. */
bool source_from_trees(struct profile_function *function,
		       const char *const *trees, size_t nr);

/* Looks where the compiler read it. @dir may be NULL. */
bool source_from_build(struct profile_function *function, const char *dir);

/* Whether its text has neither its name nor most of its calls in their places. */
bool source_seems_wrong(const struct profile_function *function);

#endif
