/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The order in which the text and HTML reports list things: the longest first,
 * and equals as the profile has them. The caller frees each array.
 */
#ifndef LT_RANK_H
#define LT_RANK_H

#include "profile/profile.h"

/* All the functions, by self time. */
const struct profile_function **rank_functions(const struct profile *profile);
/* The @nr lines that have any time, and at least @least_share of a call's. */
const struct profile_line **rank_lines(const struct profile_function *function,
				       double least_share, u32 *nr);
/* A copy of all the lines of @call. */
struct profile_slow_line *rank_slow_lines(const struct profile_slow_call *call);

#endif
