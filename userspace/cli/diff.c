// SPDX-License-Identifier: GPL-2.0-only

#include "analysis/analysis.h"
#include "cli/cli.h"
#include "cli/values.h"
#include "format/diff.h"

static struct format_options shown;
static double fail_above = -1;
static bool as_json;

static int parse_format(const char *text, void *to)
{
	__autofree char *name = trimmed(text);

	*(bool *)to = !strcasecmp(name, "json");
	if (!*(bool *)to && strcasecmp(name, "text"))
		return fail("diff prints text or json, not '%s'", name);
	return 0;
}

static const struct cli_option options[] = {
	{ "fail-above", 0, "PCT",
	  "exit with 1 if a call or a line is more than PCT\n"
	  "percent slower, beyond the noise",
	  parse_percent, &fail_above },
	{ "all", 0, NULL, "show all the lines that are within the noise",
	  parse_flag, &shown.all },
	{ "format", 0, "FORMAT", "text (the default) or json", parse_format,
	  &as_json },
	{}
};

static int report(const struct diff *diff)
{
	shown.color = format_wants_color(stdout);
	if (as_json)
		diff_print_json(diff, stdout);
	else
		diff_print(diff, &shown, stdout);
	if (fflush(stdout) || ferror(stdout))
		return fail("cannot write the comparison: %m");
	return fail_above < 0 ? 0 : diff_check(diff, fail_above);
}

static int run(struct cli_args *args)
{
	struct diff diff;
	int ret;

	if (args->nr_operands != 2)
		return misuse(
			"diff compares two profiles, or two folders of them");
	ret = diff_make(&diff, args->operands[0], args->operands[1],
			analyse_file);
	if (!ret)
		ret = report(&diff);
	diff_release(&diff);
	return ret;
}

const struct cli_command diff_command = {
	.name = "diff",
	.usage = "[OPTIONS] A B",
	.summary = "show what changed for each line between two profiles",
	.details =
		"A and B are profiles, or folders with one *.json for each run, so that\n"
		"noise between runs counts too. Lines are matched by their text.\n\n"
		"Examples:\n"
		"  linetimes diff before.json after.json\n"
		"  linetimes diff --fail-above 5 main/ patched/\n",
	.options = { options },
	.run = run,
};
