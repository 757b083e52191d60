// SPDX-License-Identifier: GPL-2.0-only

#include <signal.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "calls/calls.h"
#include "calls/preload.h"
#include "cli/reporting.h"
#include "session/child.h"
#include "session/progress.h"

static unsigned int max_paths = AREA_DEFAULT_PATHS;
static unsigned int max_trace = AREA_DEFAULT_TRACE;

static int parse_limit(const char *text, void *to)
{
	return parse_number(text, 1, AREA_MAX_LIMIT, to);
}

static const struct cli_option limit_options[] = {
	{ "max-paths", 0, "N", "room for N call paths (default 500000)",
	  parse_limit, &max_paths },
	{ "max-trace", 0, "N", "room for N calls in the trace (default 500000)",
	  parse_limit, &max_trace },
	{}
};

static void describe_run(struct profile *profile, char *const argv[])
{
	struct utsname names;

	profile->command = command_line(argv);
	if (!uname(&names)) {
		profile->host = xstrdup(names.nodename);
		profile->release = xstrdup(names.release);
	}
}

static int report(struct preload *preload, char *const argv[], pid_t pid)
{
	const struct area *area = preload_collect(preload);
	struct profile *profile;
	int ret;

	profile = area ? calls_profile(argv[0], area, area->used, pid) : NULL;
	if (!profile)
		return -1;
	describe_run(profile, argv);
	if (profile->nr_functions || profile->warnings.nr)
		ret = reporting_deliver(profile);
	else
		ret = preload_explain(argv[0], area->processes);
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
	struct preload preload = {};
	struct child child;
	bool trace;
	int ret;

	if (!args->command)
		return misuse("name a command: linetimes calls -- ./app");
	trace = reporting.trace || !strcmp(reporting.format->name, "chrome");
	if (reporting_check() ||
	    preload_begin(&preload, max_paths, trace ? max_trace : 0))
		return -1;
	ret = child_start(&child, args->command);
	if (!ret) {
		child_wait(&child);
		ret = report(&preload, args->command, child.pid);
		name_signal(args->command[0], child.signal);
	}
	preload_end(&preload);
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
