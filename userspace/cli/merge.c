// SPDX-License-Identifier: GPL-2.0-only

#include "analysis/analysis.h"
#include "cli/cli.h"
#include "cli/values.h"
#include "format/format.h"
#include "profile/merge.h"
#include "util/progress.h"

static const char *output;

static const struct cli_option options[] = {
	{ "output", 'o', "OUT", "where to save the sum; '-' is standard output",
	  parse_text, &output },
	{}
};

static int run(struct cli_args *args)
{
	struct merge merge = { .read = analyse_file };
	int ret;

	if (!output)
		return misuse("merge needs -o OUT, the file for the sum");
	if (!args->nr_operands)
		return misuse("merge needs profiles, or folders of them");
	ret = output_check(output);
	for (size_t i = 0; !ret && i < args->nr_operands; i++) {
		if (same_inode(args->operands[i], output))
			progress_say(
				"adding to the earlier %s; a profile that it holds already counts twice",
				output);
		ret = merge_add(&merge, args->operands[i], output);
	}
	if (!ret)
		ret = output_save(output, merge_finish(&merge));
	merge_release(&merge);
	return ret;
}

const struct cli_command merge_command = {
	.name = "merge",
	.usage = "-o OUT PROFILE...",
	.summary = "add up the profiles of many runs or servers",
	.details =
		"Sums counts, times and histograms, and keeps the slowest calls of all.\n"
		"A folder stands for the *.json files in it. Different builds are refused.\n\n"
		"Example:\n"
		"  linetimes merge -o fleet.json servers/ && linetimes report fleet.json\n",
	.options = { options },
	.run = run,
};
