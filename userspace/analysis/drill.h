/* SPDX-License-Identifier: GPL-2.0-only */
/* --drill: follows the hottest line into its callee, and so on down. */
#ifndef LT_DRILL_H
#define LT_DRILL_H

#include "collect/workload.h"
#include "plan/planner.h"

#define DRILL_MAX_LEVELS (LT_MAX_FUNCTIONS - 1)

struct drill {
	struct planner *planner;
	const struct plan_target *targets;
	size_t nr_targets;
	unsigned int levels;
	const struct collector_ops *engine;
	const struct collect_settings *settings;
	struct workload *workload;
};

/* Fails only in the first round; after that, the profile says why it ended. */
struct profile *drill_run(const struct drill *drill);

#endif
