// SPDX-License-Identifier: GPL-2.0-only
/* What the shell's completion cannot read from --help. Private to it. */

#include "cli/targets.h"
#include "format/format.h"

static int list_targets(const char *prefix)
{
	struct planner *planner = planner_create(planning.debug_files.items,
						 planning.debug_files.nr, 0,
						 !planning.debug_files.nr);
	int ret = planner_list(planner, prefix, stdout);

	planner_destroy(planner);
	return ret;
}

static int run(struct cli_args *args)
{
	char **words = args->operands;

	if (args->nr_operands == 2 && !strcmp(words[0], "targets"))
		return list_targets(words[1]);
	if (args->nr_operands != 1 || strcmp(words[0], "formats"))
		return misuse("complete needs 'formats' or 'targets PREFIX'");
	for (const struct format *format = formats; format->name; format++)
		puts(format->name);
	return 0;
}

const struct cli_command complete_command = {
	.name = "complete",
	.usage = "formats | [-k FILE] targets PREFIX",
	.options = { planning_options },
	.run = run,
};
