/* SPDX-License-Identifier: GPL-2.0-only */
/* The planner's second half: from a function that was found to its plan. */
#ifndef LT_PLACE_H
#define LT_PLACE_H

#include "object/function.h"
#include "plan/planner.h"

/* After a failure, @fn is empty. */
int place_function(const struct function *function,
		   const struct plan_options *options,
		   enum plan_copying copying, struct plan_function *fn);

#endif
