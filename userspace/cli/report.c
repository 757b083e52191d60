// SPDX-License-Identifier: GPL-2.0-only

#include <unistd.h>

#include "cli/reporting.h"
#include "session/progress.h"
#include "session/session.h"

static int read_live(struct snapshot *snapshot)
{
	int fd = device_open(false);
	enum lt_state state;

	if (fd < 0)
		return -1;
	state = device_state(fd);
	close(fd);
	if (state == LT_STATE_IDLE)
		return fail(NO_SESSION ", or name a saved profile");
	if (state == LT_STATE_ARMING)
		return fail(
			"the session is still being armed; try again in a moment");
	return session_read(snapshot);
}

static int run(struct cli_args *args)
{
	struct snapshot snapshot = {};
	int ret;

	if (args->nr_operands > 1)
		return misuse(
			"report reads one profile; 'linetimes merge' joins several");
	ret = reporting_check();
	if (ret)
		return ret;
	if (args->nr_operands)
		snapshot.profile = profile_read(args->operands[0]);
	else if (read_live(&snapshot))
		return -1;
	if (snapshot.profile && reporting.trace && !snapshot.profile->nr_trace)
		progress_say(
			"--trace: this profile has no trace; 'linetimes calls --trace' records one");
	ret = snapshot.profile ? reporting_deliver(snapshot.profile) : -1;
	snapshot_release(&snapshot);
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
	.options = { reporting_options, line_options, trace_options },
	.run = run,
};
