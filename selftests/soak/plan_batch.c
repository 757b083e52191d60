// SPDX-License-Identifier: GPL-2.0-only
/*
 * Plans each target on standard input from the file that is the argument, and
 * goes on after a failure. Each answer starts with "#target NAME", and is a
 * function's plan, which the module accepts, or "#error MESSAGE". With --copy
 * before the file, the plans are for the copy engine.
 */

#include <err.h>
#include <sys/resource.h>
#include <unistd.h>

#include "collect/module/module.h"
#include "plan/planner.h"

#define HANG_SECONDS 60
#define MAX_HEAP_BYTES (2UL << 30)

/* Follows the plan's way from a saved file into the module. */
static void check_plan(const char *target, const struct plan *plan)
{
	__autofree void *table = NULL;
	__autofree char *text = NULL;
	static struct plan again;
	const char *fault;
	size_t len;
	FILE *out = xopen_memstream(&text, &len);

	plan_print(plan, out);
	fclose(out);
	if (plan_parse(&again, target, text, len))
		errx(EXIT_FAILURE, "%s", error_message());
	table = table_build(&again, &len);
	fault = lt_table_load(table, len);
	if (fault)
		errx(EXIT_FAILURE, "%s: the module would refuse: %s", target,
		     fault);
	plan_release(&again);
}

static void answer(struct planner *planner, char *name)
{
	const struct plan_options options = {};
	static struct plan plan;

	printf("#target %s\n", name);
	fflush(stdout);
	alarm(HANG_SECONDS);
	if (planner_plan(planner, name, &options, plan.functions)) {
		printf("#error %s\n", error_message());
		return;
	}
	plan.nr_functions = 1;
	check_plan(name, &plan);
	plan_print_function(plan.functions, stdout);
	plan_release(&plan);
}

int main(int argc, const char **argv)
{
	bool copies = argc > 1 && !strcmp(argv[1], "--copy");
	struct planner *planner =
		planner_create(argv + 1 + copies, argc - 1 - copies, 0, false);
	__autofree char *line = NULL;
	size_t size = 0;

	planner_set_copying(planner, copies ? COPY_KERNEL : COPY_NOTHING);
	setrlimit(RLIMIT_DATA,
		  &(struct rlimit){ MAX_HEAP_BYTES, MAX_HEAP_BYTES });
	while (getline(&line, &size, stdin) > 0) {
		*strchrnul(line, '\n') = '\0';
		answer(planner, line);
	}
	planner_destroy(planner);
	return EXIT_SUCCESS;
}
