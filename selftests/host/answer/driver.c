// SPDX-License-Identifier: GPL-2.0-only
/*
 * driver PROFILE: prints it with the findings that "why" would make of its stacks.
 * driver quote WORD...: prints them quoted for a shell.
 */

#include <err.h>

#include "analysis/analysis.h"
#include "analysis/blame.h"
#include "util/shell.h"

int main(int argc, char **argv)
{
	struct profile *profile;

	if (!strcmp(argv[1], "quote")) {
		for (int i = 2; i < argc; i++) {
			__autofree char *word = shell_word(argv[i]);

			printf(" %s", word);
		}
		return 0;
	}
	profile = analyse_file(argv[1]);
	if (!profile)
		errx(EXIT_FAILURE, "%s", error_message());
	blame_find(profile);
	profile_write(profile, stdout);
	profile_free(profile);
	return 0;
}
