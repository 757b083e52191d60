// SPDX-License-Identifier: GPL-2.0-only
/* Prints the plan that --drill would make for a file and a target. */

#include <err.h>

#include "plan/planner.h"

int main(int argc, const char **argv)
{
	const struct plan_options options = { .watch = true };
	struct planner *planner = planner_create(argv + 1, 1, 0, false);

	puts("linetimes-plan version=1");
	if (!planner || planner_write(planner, argv[2], &options, stdout))
		errx(EXIT_FAILURE, "%s", error_message());
	puts("end");
	planner_destroy(planner);
	return EXIT_SUCCESS;
}
