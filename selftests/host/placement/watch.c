// SPDX-License-Identifier: GPL-2.0-only
/* Prints the plan that --drill would make for a file and a target. */

#include <err.h>

#include "plan/planner.h"

int main(int argc, const char **argv)
{
	const struct plan_target target = { (char *)argv[2],
					    { .watch = true } };
	struct planner *planner = planner_create(argv + 1, 1, 0, false);
	static struct plan plan;

	if (!planner || plan_add_targets(&plan, planner, &target, 1))
		errx(EXIT_FAILURE, "%s", error_message());
	plan_print(&plan, stdout);
	planner_destroy(planner);
	return EXIT_SUCCESS;
}
