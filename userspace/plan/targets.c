// SPDX-License-Identifier: GPL-2.0-only

#include "plan/planner.h"
#include "util/progress.h"

int plan_add_targets(struct plan *plan, struct planner *planner,
		     const struct plan_target *targets, size_t nr)
{
	int ret = 0;

	for (size_t i = 0; i < nr && !ret; i++) {
		progress_show("planning %s", targets[i].name);
		ret = planner_plan(planner, targets[i].name,
				   &targets[i].options,
				   &plan->functions[plan->nr_functions]);
		plan->nr_functions += !ret;
	}
	progress_clear();
	if (!ret && plan_count_sites(plan) > LT_MAX_SITES)
		return fail(
			"the plan has more than %d sites in all: measure fewer functions, or narrow them with --lines",
			LT_MAX_SITES);
	return ret;
}
