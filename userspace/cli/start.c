// SPDX-License-Identifier: GPL-2.0-only
/* start, reset and stop: a session that outlives the tool. */

#include "cli/measuring.h"
#include "collect/module/module.h"
#include "util/progress.h"
#include "util/signals.h"

static int run_start(struct cli_args *args)
{
	struct collector *collector;
	struct targets targets;
	int ret;

	if (measuring.engine == &bpf_collector)
		return misuse(
			"a session of BPF ends with the tool; use 'linetimes record', or --engine=module");
	if (measuring.engine != &program_copy_collector)
		measuring.engine = &module_collector;
	signals_abandon();
	ret = measuring_targets(&targets, args);
	collector = ret ? NULL : measuring_begin(&targets);
	targets_release(&targets);
	if (!collector)
		return ret ?: -1;
	/* From here on the session would outlive an interrupt. */
	signals_hold();
	ret = module_detach(collector);
	if (!ret)
		progress_say(
			"measuring until 'linetimes stop'; 'linetimes report' shows the results");
	collector->ops->close(collector);
	return ret;
}

static int control(const struct cli_args *args,
		   int (*action)(struct collector *collector), const char *verb)
{
	struct collector *collector;
	int ret;

	if (args->nr_operands)
		return misuse("%s takes no argument, but '%s' is given", verb,
			      args->operands[0]);
	collector = module_attach((struct debug_files){});
	if (!collector)
		return -1;
	ret = action(collector);
	collector->ops->close(collector);
	return ret;
}

static int run_reset(struct cli_args *args)
{
	return control(args, module_reset, "reset");
}

static int run_stop(struct cli_args *args)
{
	return control(args, module_collector.stop, "stop");
}

const struct cli_command start_command = {
	.name = "start",
	.usage = "[OPTIONS] TARGET...",
	.summary = "begin a session that goes on until stop",
	.details =
		"Returns once measuring has begun. A TARGET is [WHERE:]FUNCTION[@FILE].\n\n"
		"Examples:\n"
		"  linetimes start nfsd4_open\n"
		"  linetimes start --slower-than 10ms --plan open.plan\n",
	.options = { filter_options, planning_options, measuring_options },
	.run = run_start,
};

const struct cli_command reset_command = {
	.name = "reset",
	.summary = "zero the session's results",
	.details =
		"The probes stay armed. A call that is in flight is not counted.\n\n"
		"Example:\n"
		"  linetimes reset; ./benchmark; linetimes report\n",
	.run = run_reset,
};

const struct cli_command stop_command = {
	.name = "stop",
	.summary = "remove the session's probes",
	.details =
		"The results stay readable until the next session, or 'rmmod linetimes'.\n\n"
		"Example:\n"
		"  linetimes stop; linetimes report -o open.json\n",
	.run = run_stop,
};
