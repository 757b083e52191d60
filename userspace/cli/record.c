// SPDX-License-Identifier: GPL-2.0-only

#include "analysis/analysis.h"
#include "analysis/drill.h"
#include "cli/measuring.h"
#include "cli/reporting.h"
#include "cli/trap.h"
#include "util/progress.h"
#include "util/signals.h"

static char *shell_command[] = { "/bin/sh", "-c", NULL, NULL };
static u64 duration_ns = FOREVER_NS;
static unsigned int drill_levels;
static bool own;

static int parse_levels(const char *text, void *to)
{
	return parse_number(text, 0, DRILL_MAX_LEVELS, to);
}

static const struct cli_option options[] = {
	{ "command", 'c', "COMMAND", "run this shell command, in place of --",
	  parse_text, &shell_command[2] },
	{ "duration", 'd', "SECONDS",
	  "measure for this long: 10, 500ms or 2min", parse_seconds,
	  &duration_ns },
	{ "drill", 0, "N", "follow the hottest line N callees deep",
	  parse_levels, &drill_levels },
	{ "own", 0, NULL, "count only calls by the command and its children",
	  parse_flag, &own },
	{}
};

static int check_options(struct cli_args *args)
{
	if (shell_command[2] && args->command)
		return misuse(
			"there are two commands, after -c and after --; give one");
	if (shell_command[2])
		args->command = shell_command;
	if (own && !args->command)
		return misuse("--own needs a command, after --");
	if (drill_levels && measuring.plan_path)
		return misuse(
			"--drill plans as it goes, so it needs targets and not --plan");
	if (drill_levels && trap_is_set())
		return misuse(
			"--drill changes its targets as it goes, so it takes neither --follow nor --interval");
	if (drill_levels && planning.options.no_lines)
		return misuse(
			"--drill follows lines, which --lines none leaves out");
	if (drill_levels && request_tests_result(&planning.request))
		return misuse(
			"--drill cannot keep to the calls with some $return, because their callees end first");
	measuring.settings.filter.own = own;
	measuring.settings.has_command = args->command;
	return 0;
}

static struct profile *measure(const struct targets *targets,
			       struct workload *workload)
{
	struct collector *collector = measuring_begin(targets);
	struct profile *profile = NULL;

	if (!collector)
		return NULL;
	if (!workload_measure(workload, collector, FOREVER_NS) &&
	    !collector->ops->stop(collector))
		profile = analyse_collector(collector, false);
	collector->ops->close(collector);
	return profile;
}

static int measure_as_trap(const struct targets *targets,
			   struct workload *workload)
{
	struct collector *collector = measuring_begin(targets);
	int err;

	if (!collector)
		return -1;
	err = trap_run(collector, workload);
	collector->ops->close(collector);
	return err;
}

/* Drilling plans its targets one by one, so it cannot tell that none has a name. */
static int check_request(const struct targets *targets, struct planner *planner)
{
	struct plan plan = {};
	int ret;

	if (!planning.request.nr_expressions)
		return 0;
	ret = plan_add_targets(&plan, planner, targets->items, targets->nr) ?:
		      planner_check_request(planner, &plan, &planning.request);
	plan_release(&plan);
	return ret;
}

static struct profile *measure_deeply(const struct targets *targets,
				      struct workload *workload)
{
	struct planner *planner = measuring_planner(targets);
	struct drill drill = {
		.planner = planner,
		.targets = targets->items,
		.nr_targets = targets->nr,
		.levels = drill_levels,
		.engine = measuring.engine,
		.settings = &measuring.settings,
		.workload = workload,
	};
	struct profile *profile = NULL;

	if (drill.planner && !check_request(targets, drill.planner))
		profile = drill_run(&drill);
	planner_destroy(drill.planner);
	return profile;
}

static int record(const struct targets *targets, char **command)
{
	struct workload workload = {
		.command = command,
		.left_ns = duration_ns,
		.filter = &measuring.settings.filter,
	};
	struct profile *profile = NULL;
	int ret, status;

	/* A shell ignores it in background jobs, but a script may send it. */
	signal(SIGINT, SIG_DFL);
	signals_abandon();
	if (trap_is_set()) {
		ret = measure_as_trap(targets, &workload);
	} else {
		profile = (drill_levels ? measure_deeply : measure)(targets,
								    &workload);
		ret = profile ? 0 : -1;
	}
	status = workload.started ? workload_finish(&workload) : 0;
	if (ret && workload.child.pid &&
	    (status == EXIT_CANNOT_RUN || status == EXIT_NOT_FOUND)) {
		progress_say("%s", error_message());
		return status;
	}
	if (!profile)
		return ret ?: status;
	if (command)
		profile->command = command_line(command);
	ret = reporting_deliver(profile);
	profile_free(profile);
	return ret ?: status;
}

static int run(struct cli_args *args)
{
	struct targets targets = {};
	int ret;

	ret = check_options(args);
	if (!ret)
		ret = measuring_targets(&targets, args);
	if (!ret)
		ret = reporting_check() ?: trap_check();
	if (!ret)
		ret = record(&targets, args->command);
	targets_release(&targets);
	return ret;
}

const struct cli_command record_command = {
	.name = "record",
	.usage = "[OPTIONS] TARGET... [-- COMMAND...]",
	.summary = "measure functions, then print the report",
	.details =
		"Measures until COMMAND ends, -d has passed or Ctrl-C is pressed. Calls by\n"
		"the whole system count, unless they are filtered.\n\n"
		"A TARGET is [WHERE:]FUNCTION[@FILE]. WHERE is 'kernel', a module's name, or\n"
		"the path of a program or library, with a slash in it.\n\n"
		"Examples:\n"
		"  linetimes record -d 10 -o open.json nfsd4_open\n"
		"  linetimes record --own do_unlinkat -- rm -r old\n"
		"  linetimes record --within nfsd4_open --slower-than 1ms vfs_open\n"
		"  linetimes record --if 'count >= 4096' --by 'file->f_flags' vfs_write\n"
		"  linetimes record --follow --slower-than 100ms vfs_fsync_range\n"
		"  linetimes record --drill 3 nfsd4_open\n"
		"  linetimes record ./server:parse -- ./server --once\n",
	.options = { options, trap_options, filter_options, planning_options,
		     measuring_options, reporting_options, line_options },
	.runs = CLI_RUNS_AFTER_DASHES,
	.command_option = &options[0],
	.run = run,
};
