// SPDX-License-Identifier: GPL-2.0-only
/*
 * copy_all DIRECTORY PROGRAM [ARGUMENT...]
 *
 * Runs PROGRAM with a copy of each function that can have one. This needs the tool's
 * code built with a higher LT_MAX_FUNCTIONS. DIRECTORY gets "profile.json", and
 * "functions", whose lines have tabs between their fields:
 *
 *	refused TARGET MESSAGE
 *	copied NAME CALLS-CUT-SHORT CALLS-THAT-LEFT FILE-OFFSET...
 */

#include <err.h>

#include "analysis/analysis.h"
#include "collect/workload.h"
#include "plan/planner.h"

static struct plan plan;
static FILE *functions;

static void must(bool succeeded)
{
	if (!succeeded)
		errx(EXIT_FAILURE, "%s", error_message());
}

static FILE *create(const char *directory, const char *name)
{
	__autofree char *path = xasprintf("%s/%s", directory, name);
	FILE *file = fopen(path, "we");

	if (!file)
		err(EXIT_FAILURE, "%s", path);
	return file;
}

static void refuse(const char *target, const char *message)
{
	fprintf(functions, "refused\t%s\t%.*s\n", target,
		(int)strcspn(message, "\n"), message);
}

static void plan_all(const char *program)
{
	__autofree char *pattern = xasprintf("%s:*", program);
	struct planner *planner = planner_create(NULL, 0, 0, true);
	const struct plan_options options = { .no_advice = true };
	struct listing listing;

	planner_set_copying(planner, COPY_PROGRAMS);
	must(!planner_find(planner, pattern, &options, false, &listing));
	for (size_t i = 0; i < listing.nr; i++) {
		const struct listed *item = &listing.items[i];
		const struct plan_target target = { item->target, options };

		if (item->refusal)
			refuse(item->target, item->refusal);
		else if (plan_add_targets(&plan, planner, &target, 1))
			refuse(item->target, error_message());
	}
	listing_release(&listing);
	planner_destroy(planner);
}

static struct collector *start(void)
{
	const struct collect_settings settings = { .has_command = true };
	struct collector *collector;
	u32 blamed;

	while (!(collector = program_copy_collector.start(&plan, &settings,
							  &blamed))) {
		must(blamed != PROFILE_NONE);
		refuse(plan.functions[blamed].name, error_message());
		plan_function_release(&plan.functions[blamed]);
		plan.functions[blamed] = plan.functions[--plan.nr_functions];
	}
	return collector;
}

static void list_copied(const struct counts *counts)
{
	for (u32 i = 0; i < plan.nr_functions; i++) {
		const struct plan_function *fn = &plan.functions[i];
		const u64 *counters = counts->functions[i].counters;

		fprintf(functions, "copied\t%s\t%llu\t%llu", fn->name,
			counters[LT_COUNT_CUT_SHORT],
			counters[LT_COUNT_DEPARTED]);
		for (u32 code = 0; code < fn->nr_codes; code++)
			fprintf(functions, "\t%llu",
				fn->codes[code].file_offset);
		fputc('\n', functions);
	}
}

int main(int argc, char **argv)
{
	struct workload workload = { .command = argv + 2,
				     .left_ns = FOREVER_NS,
				     .filter = &(struct lt_control_filter){} };
	struct collector *collector;
	static struct counts counts;
	struct profile *profile;

	if (argc < 3)
		errx(EXIT_FAILURE,
		     "usage: copy_all DIRECTORY PROGRAM [ARGUMENT...]");
	functions = create(argv[1], "functions");
	plan_all(argv[2]);
	collector = start();
	must(!workload_measure(&workload, collector, FOREVER_NS));
	must(!collector->ops->stop(collector));
	must(!collector->ops->read(collector, &counts));
	list_copied(&counts);
	profile = analyse(&counts);
	must(profile);
	profile_write(profile, create(argv[1], "profile.json"));
	return workload_finish(&workload);
}
