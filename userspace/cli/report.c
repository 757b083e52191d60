// SPDX-License-Identifier: GPL-2.0-only

#include "analysis/analysis.h"
#include "cli/reporting.h"
#include "collect/module/module.h"
#include "profile/redact.h"
#include "util/progress.h"

static bool clear, redact;
static struct text_list debug_files;

static const struct cli_option options[] = {
	{ "clear", 0, NULL, "then count from zero, without losing any call",
	  parse_flag, &clear },
	{ "debug-file", 'k', "FILE",
	  "debug information for the session's stacks", parse_texts,
	  &debug_files },
	{ "redact", 0, NULL,
	  "remove the command line, values, and the names of\n"
	  "hosts and tasks",
	  parse_flag, &redact },
	{}
};

static struct profile *read_live(void)
{
	struct collector *collector = module_attach(
		(struct debug_files){ debug_files.items, debug_files.nr });
	struct profile *profile;

	if (!collector)
		return NULL;
	profile = analyse_collector(collector, clear);
	collector->ops->close(collector);
	return profile;
}

static int run(struct cli_args *args)
{
	struct profile *profile;
	int ret;

	if (args->nr_operands > 1)
		return misuse(
			"report reads one profile; 'linetimes merge' joins several");
	if (args->nr_operands && clear)
		return misuse(
			"--clear is for the module's session, not a saved profile");
	ret = reporting_check();
	if (ret)
		return ret;
	profile = args->nr_operands ? analyse_file(args->operands[0]) :
				      read_live();
	if (!profile)
		return -1;
	if (reporting.trace && !profile->nr_trace)
		progress_say(
			"--trace: this profile has no trace; 'linetimes calls --trace' records one");
	if (redact)
		profile_redact(profile);
	ret = reporting_deliver(profile);
	profile_free(profile);
	return ret;
}

const struct cli_command report_command = {
	.name = "report",
	.usage = "[OPTIONS] [PROFILE]",
	.summary = "print the session's results, or a saved profile",
	.details =
		"Without PROFILE it reads the module's session, running or stopped, and\n"
		"needs root. '-' is standard input.\n\n"
		"Examples:\n"
		"  linetimes report --histograms\n"
		"  linetimes report -s ~/linux --format=html open.json > open.html\n",
	.options = { options, reporting_options, line_options, trace_options },
	.run = run,
};
