/* SPDX-License-Identifier: GPL-2.0-only */
/* From counts of consecutive sites to the hits and edges of lines. */
#ifndef LT_FLOW_H
#define LT_FLOW_H

#include "collect/counts.h"

/*
 * @function has a line for each row of @plan, with the hits that the clock saw.
 * This sets the true hits, adds the edges, and says where the time of a line
 * without a probe went. It sorts the pairs.
 */
void flow_solve(struct profile_function *function,
		const struct plan_function *plan,
		struct function_counts *counts);

#endif
