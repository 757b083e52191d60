// SPDX-License-Identifier: GPL-2.0-only

#include <unistd.h>

#include "analysis/blame.h"
#include "analysis/follow-up.h"
#include "cli/measuring.h"
#include "cli/reporting.h"
#include "collect/watch/watch.h"
#include "util/progress.h"
#include "util/signals.h"

#define DEFAULT_NS (5 * SECOND_NS)

static struct lt_control_filter filter;
static struct text_list debug_files;
static u64 duration_ns;

/* These options read their values as those of "record" do, but mean something else. */
static int parse_as(const struct cli_option *option, const char *name,
		    const char *text, void *to)
{
	while (strcmp(option->name, name))
		option++;
	return option->parse(text, to);
}

#define PARSE_AS(list, name)                                \
	static int parse_##name(const char *text, void *to) \
	{                                                   \
		return parse_as(list, #name, text, to);     \
	}

PARSE_AS(filter_options, pid)
PARSE_AS(filter_options, comm)
PARSE_AS(filter_options, cgroup)
PARSE_AS(line_options, source)
PARSE_AS(reporting_options, format)

static const struct cli_option options[] = {
	{ "pid", 'p', "PIDS", "watch these processes", parse_pid, &filter },
	{ "comm", 0, "NAMES", "watch the tasks that have these names now",
	  parse_comm, &filter },
	{ "cgroup", 'G', "CGROUP", "watch this cgroup and those below it",
	  parse_cgroup, &filter },
	{ "duration", 'd', "SECONDS",
	  "watch for this long (default: 5, or COMMAND's run)", parse_seconds,
	  &duration_ns },
	{ "debug-file", 'k', "FILE", "a file with debug information",
	  parse_texts, &debug_files },
	{ "source", 's', "DIR", "a source tree, matched by path suffix",
	  parse_source, &reporting.source_trees },
	{ "format", 0, "FORMAT",
	  "text (the default), json, html, folded or pprof", parse_format,
	  &reporting.format },
	{ "output", 'o', "FILE", "also save the profile, as JSON", parse_text,
	  &reporting.path },
	{ "all", 0, NULL, "show every stack, also those that wait for work",
	  parse_flag, &reporting.options.all },
	{}
};

static int check_options(const struct cli_args *args)
{
	int subjects = !!filter.nr_pids + !!filter.nr_comms +
		       !!filter.cgroup[0] + !!args->command;

	if (!subjects)
		return misuse(
			"say what is slow: -p PID, --comm NAME, -G CGROUP or -- COMMAND");
	if (subjects > 1)
		return misuse(
			"give only one of -p, --comm, -G and a command; -d says how long to watch");
	if (format_check_answer(reporting.format))
		return CLI_MISUSE;
	/* Frames pass over a file that is of no use, so a mistake must show now. */
	for (size_t i = 0; i < debug_files.nr; i++)
		if (access(debug_files.items[i], R_OK))
			return fail("-k %s: %m", debug_files.items[i]);
	return reporting_check();
}

static void conclude(struct profile *profile, char **command)
{
	const struct text_list *trees = &reporting.source_trees;
	const struct follow_up given = {
		.filter = &filter,
		.command = command,
		.duration_ns = duration_ns,
		.debug_files = { debug_files.items, debug_files.nr },
		.source_trees = trees->items,
		.nr_source_trees = trees->nr,
	};

	if (command)
		profile->command = command_line(command);
	blame_find(profile);
	follow_up_add(&profile->answer, &given);
}

static int run(struct cli_args *args)
{
	struct workload workload = { .command = args->command,
				     .filter = &filter };
	struct profile *profile;
	int ret = check_options(args), status;

	if (ret)
		return ret;
	if (!duration_ns && !args->command)
		duration_ns = DEFAULT_NS;
	workload.left_ns = duration_ns ?: FOREVER_NS;
	/* A shell ignores it in background jobs, but a script may send it. */
	signal(SIGINT, SIG_DFL);
	signals_abandon();
	profile = watch_workload(&workload,
				 (struct debug_files){ debug_files.items,
						       debug_files.nr });
	status = workload.started ? workload_finish(&workload) : 0;
	if (!profile &&
	    (status == EXIT_CANNOT_RUN || status == EXIT_NOT_FOUND)) {
		progress_say("%s", error_message());
		return status;
	}
	if (!profile)
		return -1;
	conclude(profile, args->command);
	ret = reporting_deliver(profile);
	profile_free(profile);
	return ret ?: status;
}

const struct cli_command why_command = {
	.name = "why",
	.usage = "[OPTIONS] -p PID | --comm NAME | -G CGROUP | -- COMMAND...",
	.summary = "find the function and the line that make something slow",
	.details =
		"Watches where the tasks' time goes, running or waiting, and names the line to\n"
		"blame. Tasks that they create are watched too. It needs no module.\n\n"
		"Examples:\n"
		"  linetimes why -- tar -xf big.tar\n"
		"  linetimes why -s ~/linux -p 4711\n"
		"  linetimes why -d 30 -o db.json -G system.slice/postgresql.service\n",
	.options = { options },
	.runs = CLI_RUNS_OPERANDS,
	.run = run,
};
