// SPDX-License-Identifier: GPL-2.0-only
/* Takes the planner's place in a tool built with PLANNER=n. */

#include "plan/planner.h"

struct planner {
	char unused;
};

struct planner *planner_create(const char *const *debug_files, size_t nr,
			       pid_t pid, bool live)
{
	return xcalloc(1, sizeof(struct planner));
}

void planner_set_copying(struct planner *planner, enum plan_copying copying)
{
}

void planner_destroy(struct planner *planner)
{
	free(planner);
}

int planner_plan(struct planner *planner, const char *target,
		 const struct plan_options *options, struct plan_function *fn)
{
	return fail(
		"%s: this linetimes was built without the planner (PLANNER=n); run 'linetimes plan' where there is a full one, and give its output to --plan",
		target);
}

int plan_add_targets(struct plan *plan, struct planner *planner,
		     const struct plan_target *targets, size_t nr)
{
	return planner_plan(planner, targets->name, NULL, NULL);
}

int planner_find(struct planner *planner, const char *pattern,
		 const struct plan_options *options, bool few,
		 struct listing *listing)
{
	*listing = (struct listing){};
	return planner_plan(planner, pattern, NULL, NULL);
}

bool planner_names_program(const char *target)
{
	return false;
}

int planner_check_files(struct planner *planner)
{
	return 0;
}

int planner_check_request(struct planner *planner, const struct plan *plan,
			  const struct request *request)
{
	return 0;
}

int planner_list(struct planner *planner, const char *prefix, FILE *out)
{
	return 0;
}

char *planner_debug_file(struct planner *planner, const char *where)
{
	fail("of no use to a linetimes built with PLANNER=n, which arms saved plans only");
	return NULL;
}
