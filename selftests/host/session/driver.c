// SPDX-License-Identifier: GPL-2.0-only
/* Shows tests what the tool makes of a snapshot, a value or targets. */

#include "cli/targets.h"
#include "session/snapshot.h"
#include "session/source.h"
#include "session/trail.h"

static int show_snapshot(void)
{
	__autofree char *text = input_read("-", SNAPSHOT_MAX_BYTES, NULL);
	struct snapshot snapshot;

	if (!text || snapshot_parse(&snapshot, text, NULL))
		return -1;
	for (u32 i = 0; i < snapshot.profile->nr_functions; i++)
		source_from_build(&snapshot.profile->functions[i],
				  snapshot.plan->functions[i].dir);
	profile_write(snapshot.profile, stdout);
	snapshot_release(&snapshot);
	return 0;
}

/* Two rounds of a drill, whose only callee is the snapshot's second function. */
static int show_drill(void)
{
	__autofree char *text = input_read("-", SNAPSHOT_MAX_BYTES, NULL);
	static struct lt_plan plans[2];
	static struct snapshot snapshot;
	static struct trail trail = { .nr_parts = 1, .nr_kept = 1 };

	if (!text || snapshot_parse(&snapshot, text, NULL))
		return -1;
	plans[0].functions[0] = snapshot.plan->functions[0];
	trail.parts[0].plan.plan = &plans[0];
	trail_advance(&trail, snapshot.profile);

	plans[1].functions[0] = snapshot.plan->functions[1];
	trail.parts[1].plan.plan = &plans[1];
	trail.nr_parts = trail.nr_kept = 2;
	trail.contest.entrants[1] = trail.contest.callees.items;
	trail.contest.nr_tried = 1;
	trail.contest.with_lines = true;
	trail_advance(&trail, snapshot.profile);
	printf("%u: %s\n", trail.nr_steps, trail.end ?: "");
	return 0;
}

/* The end of a drill that has kept only the snapshot's first function. */
static int show_kept(void)
{
	__autofree char *text = input_read("-", SNAPSHOT_MAX_BYTES, NULL);
	static struct snapshot snapshot;
	static struct trail trail = { .nr_parts = 1, .nr_kept = 1 };

	if (!text || snapshot_parse(&snapshot, text, NULL))
		return -1;
	trail.parts[0].plan.plan = snapshot.plan;
	trail_annotate(&trail, snapshot.profile);
	profile_write(snapshot.profile, stdout);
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
		ret = show_snapshot();
	else if (!strcmp(argv[1], "drill"))
		ret = show_drill();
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
