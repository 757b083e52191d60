// SPDX-License-Identifier: GPL-2.0-only

#include <signal.h>

#include "analysis/analysis.h"
#include "cli/reporting.h"
#include "preload/buffer.h"
#include "util/progress.h"

static struct collect_settings settings = { .max_paths = BUFFER_DEFAULT_PATHS,
					    .max_trace = BUFFER_DEFAULT_TRACE };

static int parse_limit(const char *text, void *to)
{
	return parse_number(text, 1, BUFFER_MAX_LIMIT, to);
}

static const struct cli_option limit_options[] = {
	{ "max-paths", 0, "N", "room for N call paths (default 500000)",
	  parse_limit, &settings.max_paths },
	{ "max-trace", 0, "N", "room for N calls in the trace (default 500000)",
	  parse_limit, &settings.max_trace },
	{}
};

static int report(struct collector *collector, char *const argv[], pid_t pid)
{
	struct profile *profile;
	int ret;

	collector->command = argv[0];
	collector->command_pid = pid;
	profile = analyse_collector(collector, false);
	if (!profile)
		return -1;
	profile->command = command_line(argv);
	ret = reporting_deliver(profile);
	profile_free(profile);
	return ret;
}

/* As the shell would have, were the command its own child. */
static void name_signal(const char *command, int signal)
{
	if (signal && signal != SIGINT && signal != SIGPIPE)
		progress_say("%s: %s", command, strsignal(signal));
}

static int run(struct cli_args *args)
{
	struct collector *collector;
	struct child child;
	u32 blamed;
	int ret;

	if (!args->command)
		return misuse("name a command: linetimes calls -- ./app");
	if (!reporting.trace && strcmp(reporting.format->name, "chrome"))
		settings.max_trace = 0;
	if (reporting_check())
		return -1;
	collector = hooks_collector.start(NULL, &settings, &blamed);
	if (!collector)
		return -1;
	ret = child_start(&child, args->command, NULL, NULL);
	if (!ret) {
		child_wait(&child);
		ret = report(collector, args->command, child.pid);
		name_signal(args->command[0], child.signal);
	}
	collector->ops->close(collector);
	if (!ret || !child.status)
		return ret ?: child.status;
	/* A command's own failure says more than 125 would. */
	progress_say("%s", error_message());
	return child.status;
}

const struct cli_command calls_command = {
	.name = "calls",
	.usage = "[OPTIONS] -- COMMAND...",
	.summary = "print a program's call tree, from the compiler's hooks",
	.details = "Needs no root and no module. Build the program with\n"
		   "-finstrument-functions (gcc, clang) or -qfunctrace (XL).\n"
		   "--format=chrome implies --trace.\n\n"
		   "Examples:\n"
		   "  cc -g -finstrument-functions app.c -o app\n"
		   "  linetimes calls --depth 4 --min-time 1ms -- ./app\n"
		   "  linetimes calls --trace -o app.json -- ./app\n",
	.options = { reporting_options, trace_options, limit_options },
	.runs = CLI_RUNS_OPERANDS,
	.run = run,
};
