/* SPDX-License-Identifier: GPL-2.0-only */
/* The planner's second half: from a function that was found to its plan. */
#ifndef LT_PLACE_H
#define LT_PLACE_H

#include "object/function.h"
#include "plan/planner.h"

/*
 * Writes the "function" line and all that belongs to it. After a failure the
 * caller throws away what was written.
 */
int place_function(const struct function *function,
		   const struct plan_options *options, FILE *out);

#endif
