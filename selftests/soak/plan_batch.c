// SPDX-License-Identifier: GPL-2.0-only
/*
 * Plans each target on standard input from the file that is the argument, and
 * goes on after a failure. Each answer starts with "#target NAME", and is a
 * function's plan, which the module's parser accepts, or "#error MESSAGE".
 */

#include <err.h>
#include <sys/resource.h>
#include <unistd.h>

#include "kmod/plan.h"
#include "plan/planner.h"

#define HANG_SECONDS 60
#define MAX_HEAP_BYTES (2UL << 30)

static void check_syntax(const char *target, const char *function)
{
	__autofree char *text =
		xasprintf("linetimes-plan version=1\n%send\n", function);
	char error[LT_ERROR_SIZE];
	struct lt_plan *plan;

	if (lt_plan_parse(&plan, text, strlen(text), error))
		errx(EXIT_FAILURE, "%s: the module would refuse: %s", target,
		     error);
	lt_plan_free(plan);
}

static void answer(struct planner *planner, const char *target)
{
	const struct plan_options options = {};
	__autofree char *text = NULL;
	size_t len;
	FILE *out = open_memstream(&text, &len);
	int ret;

	printf("#target %s\n", target);
	fflush(stdout);
	alarm(HANG_SECONDS);
	ret = planner_write(planner, target, &options, out);
	fclose(out);
	if (ret) {
		printf("#error %s\n", error_message());
		return;
	}
	check_syntax(target, text);
	fputs(text, stdout);
}

int main(int argc, const char **argv)
{
	struct planner *planner = planner_create(argv + 1, argc - 1, 0, false);
	__autofree char *line = NULL;
	size_t size = 0;

	setrlimit(RLIMIT_DATA,
		  &(struct rlimit){ MAX_HEAP_BYTES, MAX_HEAP_BYTES });
	while (getline(&line, &size, stdin) > 0) {
		*strchrnul(line, '\n') = '\0';
		answer(planner, line);
	}
	planner_destroy(planner);
	return EXIT_SUCCESS;
}
