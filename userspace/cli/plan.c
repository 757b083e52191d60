// SPDX-License-Identifier: GPL-2.0-only
/* plan, and the private command that gives the module its form of one. */

#include "cli/measuring.h"
#include "collect/module/module.h"

static unsigned int pid;

static const struct cli_option options[] = {
	{ "pid", 'p', "PID", "find programs as this process sees them",
	  parse_count, &pid },
	{ "engine", 0, "ENGINE", "copy, to make a plan for that engine",
	  measuring_parse_engine, NULL },
	{}
};

static int print_plan(const struct targets *targets)
{
	struct planner *planner;
	struct plan plan = {};
	int ret;

	planner = planner_create(planning.debug_files.items,
				 planning.debug_files.nr, pid, false);
	planner_set_copying(planner, measuring_copying(targets));
	ret = targets_plan(targets, planner, &plan);
	if (!ret)
		plan_print(&plan, stdout);
	plan_release(&plan);
	planner_destroy(planner);
	return ret;
}

static int run(struct cli_args *args)
{
	struct targets targets;
	int ret;

	ret = targets_parse(&targets, args->operands, args->nr_operands,
			    &planning);
	if (!ret)
		ret = print_plan(&targets);
	targets_release(&targets);
	return ret;
}

const struct cli_command plan_command = {
	.name = "plan",
	.usage = "[OPTIONS] TARGET...",
	.summary = "print where the probes would go; arms nothing",
	.details =
		"Prints a plan, which --plan arms on any machine that runs the same build,\n"
		"with or without debug files. It needs neither root nor the module.\n"
		"A TARGET is [WHERE:]FUNCTION[@FILE], where FUNCTION may be a shell pattern,\n"
		"or [WHERE:]FILE:LINE, or syscall:NAME.\n\n"
		"Examples:\n"
		"  linetimes plan nfsd4_open > open.plan\n"
		"  linetimes plan -k vmlinux --sparse kernel:vfs_read > read.plan\n",
	.options = { planning_options, options },
	.run = run,
};

/* The module runs this for func=. */
static int run_table(struct cli_args *args)
{
	__autofree void *table = NULL;
	struct targets targets;
	struct plan plan = {};
	size_t bytes;
	int ret;

	ret = measuring_targets(&targets, args) ?:
						  measuring_plan(&plan, &targets);
	if (!ret) {
		table = table_build(&plan, &bytes);
		fwrite(table, 1, bytes, stdout);
	}
	plan_release(&plan);
	targets_release(&targets);
	return ret;
}

const struct cli_command table_command = {
	.name = "table",
	.usage = "--plan FILE | TARGET...",
	.options = { measuring_options },
	.run = run_table,
};
