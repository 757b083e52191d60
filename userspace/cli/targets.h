/* SPDX-License-Identifier: GPL-2.0-only */
/* What to measure, as the command line says it. */
#ifndef LT_TARGETS_H
#define LT_TARGETS_H

#include "cli/cli.h"
#include "cli/values.h"
#include "plan/planner.h"

struct targets {
	struct plan_target items[LT_MAX_FUNCTIONS];
	size_t nr;
};

/* The options that shape a plan, and what they have set. */
struct planning {
	struct plan_options options;
	struct text_list debug_files;
	const char *within;
	struct request request;
};

extern struct planning planning;
extern const struct cli_option planning_options[];

/* Returns 0 or CLI_MISUSE. Release @targets in either case. */
int targets_parse(struct targets *targets, char *const *words, size_t nr,
		  const struct planning *how);
/* Also checks that each -k and each expression has served. Release @plan in any case. */
int targets_plan(const struct targets *targets, struct planner *planner,
		 struct plan *plan);
void targets_release(struct targets *targets);

#endif
