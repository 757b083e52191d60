// SPDX-License-Identifier: GPL-2.0-only
/* Each line of the input is a word of the command line: a target or a value. */

#include "cli/targets.h"
#include "fuzz.h"
#include "object/target.h"

static void try_as_value(const char *word)
{
	struct request request = {};
	unsigned int first, last;
	double percent;
	u64 ns;

	parse_time(word, &ns);
	parse_percent(word, &percent);
	parse_range(word, 1, 4096, &first, &last);
	parse_each(word, parse_count, &first);
	request_add_if(word, &request);
	request_add_show(word, &request);
	request_add_by(word, &request);
	request_release(&request);
}

static void try_as_target(const char *name)
{
	struct target target;

	if (!target_parse(&target, name))
		target_release(&target);
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	__autofree char *text = xstrndup((const char *)data, size);
	__autofree char **words = NULL;
	struct planning how = {};
	struct targets targets;
	char *rest = text;
	size_t nr = 0;

	while (rest) {
		*array_add(words, nr) = strsep(&rest, "\n");
		try_as_value(words[nr - 1]);
	}
	if (size & 1)
		how.within = words[--nr];
	targets_parse(&targets, words, nr, &how);
	for (size_t i = 0; i < targets.nr; i++)
		try_as_target(targets.items[i].name);
	targets_release(&targets);
	return 0;
}
