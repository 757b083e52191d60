// SPDX-License-Identifier: GPL-2.0-only

#include "cli/targets.h"

static unsigned int pid;

static const struct cli_option options[] = {
	{ "pid", 'p', "PID", "find programs as this process sees them",
	  parse_count, &pid },
	{}
};

static int print_plan(const struct targets *targets)
{
	struct planner *planner;
	struct plan_text plan;
	int ret;

	planner = planner_create(planning.debug_files.items,
				 planning.debug_files.nr, pid, false);
	ret = plan_text_make(&plan, planner, targets->items, targets->nr) ?:
		      planner_check_files(planner);
	if (!ret)
		fwrite(plan.text, 1, plan.len, stdout);
	plan_text_release(&plan);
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
		"A TARGET is [WHERE:]FUNCTION[@FILE].\n\n"
		"Examples:\n"
		"  linetimes plan nfsd4_open > open.plan\n"
		"  linetimes plan -k vmlinux --sparse kernel:vfs_read > read.plan\n",
	.options = { planning_options, options },
	.run = run,
};
