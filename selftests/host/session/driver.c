// SPDX-License-Identifier: GPL-2.0-only
/* Shows tests what the tool makes of the module's results, a value or targets. */

#include <err.h>

#include "analysis/analysis.h"
#include "analysis/drill-path.h"
#include "cli/targets.h"
#include "collect/module/module.h"
#include "encode.h"

#define MAX_INPUT_BYTES (256 << 20)

/* Standard input describes the results; see encode.c. */
static void *read_description(struct plan *plan, size_t *bytes)
{
	__autofree char *text = input_read("-", MAX_INPUT_BYTES, NULL);

	return encode_results(text, plan, bytes);
}

static struct profile *to_profile(void *results, size_t bytes)
{
	static struct counts counts;

	if (!results ||
	    results_parse(&counts, results, bytes, frame_namer_create(NULL, 0)))
		errx(EXIT_FAILURE, "%s", error_message());
	free(results);
	return analyse(&counts);
}

static struct profile *read_profile(struct plan *plan)
{
	size_t bytes;
	void *results = read_description(plan, &bytes);

	return to_profile(results, bytes);
}

static int show_encoded(void)
{
	static struct plan plan;
	size_t bytes;
	__autofree void *results = read_description(&plan, &bytes);

	return !results || fwrite(results, bytes, 1, stdout) != 1;
}

/* Of a copy of the module's file, or else of a description. */
static int show_profile(const char *path)
{
	static struct plan plan;
	size_t bytes;
	void *results = path ? file_read(path, MAX_INPUT_BYTES, &bytes) :
			       read_description(&plan, &bytes);
	struct profile *profile = to_profile(results, bytes);

	profile_write(profile, stdout);
	profile_free(profile);
	return 0;
}

/* Two rounds of a drill, whose only callee is the second function. */
static int show_drill(void)
{
	static struct drill_path path = { .nr_kept = 1 };
	struct profile *profile = read_profile(&path.plan);

	path.plan.nr_functions = 1;
	drill_path_advance(&path, profile);

	path.plan.nr_functions = path.nr_kept = 2;
	path.candidates.of_function[1] = path.candidates.callees.items;
	path.candidates.nr_tried = 1;
	path.candidates.with_lines = true;
	drill_path_advance(&path, profile);
	printf("%u: %s\n", path.nr_levels, path.end ?: "");
	profile_free(profile);
	return 0;
}

/* Two rounds of a drill, in which stacks predict all functions but the first. */
static int show_predicted(void)
{
	static struct drill_path path = { .nr_kept = 1 };
	struct profile *profile = read_profile(&path.plan);

	path.plan.nr_functions = 1;
	drill_path_advance(&path, profile);

	path.plan.nr_functions = profile->nr_functions;
	path.candidates.predicted = true;
	drill_path_advance(&path, profile);
	plan_for_each(fn, &path.plan)
		printf("%s ", fn->name);
	printf("(%s)\n", path.end ?: "goes on");
	profile_free(profile);
	return 0;
}

/* The end of a drill that has kept only the first function. */
static int show_kept(void)
{
	static struct drill_path path = { .nr_kept = 1 };
	struct profile *profile = read_profile(&path.plan);

	drill_path_annotate(&path, profile);
	profile_write(profile, stdout);
	profile_free(profile);
	return 0;
}

static int show_time(int (*parse)(const char *, void *), const char *text)
{
	u64 ns;

	if (parse(text, &ns))
		return -1;
	printf("%llu\n", ns);
	return 0;
}

static int show_targets(int argc, char **argv)
{
	const struct cli_command command = { .options = { planning_options } };
	struct targets targets = {};
	struct cli_args args = {};
	int ret;

	ret = options_parse(&command, argc, argv, &args);
	if (!ret)
		ret = targets_parse(&targets, args.operands, args.nr_operands,
				    &planning);
	for (size_t i = 0; !ret && i < targets.nr; i++) {
		const struct plan_options *o = &targets.items[i].options;

		printf("%s%s%s%s%s", targets.items[i].name,
		       o->sparse ? " sparse" : "",
		       o->no_slide ? " no-slide" : "",
		       o->no_lines ? " no-lines" : "",
		       o->scope ? " scope" : "");
		if (o->first_line)
			printf(" %u-%u", o->first_line, o->last_line);
		putchar('\n');
	}
	targets_release(&targets);
	free(args.operands);
	return ret;
}

int main(int argc, char **argv)
{
	int ret;

	if (!strcmp(argv[1], "snapshot"))
		ret = show_profile(NULL);
	else if (!strcmp(argv[1], "results"))
		ret = show_profile(argv[2]);
	else if (!strcmp(argv[1], "encode"))
		ret = show_encoded();
	else if (!strcmp(argv[1], "drill"))
		ret = show_drill();
	else if (!strcmp(argv[1], "predicted"))
		ret = show_predicted();
	else if (!strcmp(argv[1], "kept"))
		ret = show_kept();
	else if (!strcmp(argv[1], "time"))
		ret = show_time(parse_time, argv[2]);
	else if (!strcmp(argv[1], "seconds"))
		ret = show_time(parse_seconds, argv[2]);
	else
		ret = show_targets(argc - 1, argv + 1);
	if (ret)
		fprintf(stderr, "%s\n", error_message());
	return !!ret;
}
