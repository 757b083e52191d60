// SPDX-License-Identifier: GPL-2.0-only

#include "cli/cli.h"
#include "util/progress.h"

/* In the order of the help. */
static const struct cli_command *const commands[] = {
	&why_command,	   &list_command,  &record_command, &start_command,
	&reset_command,	   &stop_command,  &report_command, &plan_command,
	&calls_command,	   &diff_command,  &merge_command,  &doctor_command,
	&complete_command, &table_command,
};

static void print_usage(FILE *out)
{
	fputs("Usage: linetimes COMMAND [OPTIONS] [ARGUMENTS]\n\n"
	      "Shows which line of a function takes the time, and why.\n\n"
	      "Commands:\n",
	      out);
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
		if (commands[i]->summary)
			fprintf(out, "  %-8s %s\n", commands[i]->name,
				commands[i]->summary);
	fputs("\nExamples:\n"
	      "  linetimes why -- ./slow-command\n"
	      "  linetimes record -d 10 nfsd4_open\n"
	      "  linetimes record ./server:parse -- ./server --once\n"
	      "  linetimes report --format=html open.json > open.html\n\n"
	      "'linetimes COMMAND --help' lists a command's options;\n"
	      "'linetimes --version' prints the version.\n",
	      out);
}

static const struct cli_command *find_command(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
		if (!strcmp(commands[i]->name, name))
			return commands[i];
	fail("'%s' is not a command; 'linetimes --help' lists them", name);
	return NULL;
}

static bool is_one_of(const char *word, const char *a, const char *b,
		      const char *c)
{
	return !strcmp(word, a) || !strcmp(word, b) || !strcmp(word, c);
}

static int run_command(int argc, char **argv, struct cli_args *args)
{
	const struct cli_command *command = find_command(argv[0]);
	int ret;

	if (!command)
		return CLI_MISUSE;
	ret = options_parse(command, argc, argv, args);
	if (ret == CLI_WANTS_HELP) {
		options_print_help(command);
		return 0;
	}
	if (!ret)
		ret = command->run(args);
	if (ret == CLI_MISUSE)
		fail("%s\nTry 'linetimes %s --help'.", error_message(),
		     command->name);
	return ret;
}

static int dispatch(int argc, char **argv, struct cli_args *args)
{
	if (argc < 2) {
		print_usage(stderr);
		return EXIT_MISUSE;
	}
	if (is_one_of(argv[1], "--version", "-V", "version")) {
		printf("linetimes %s\n", LT_VERSION);
		return 0;
	}
	if (!is_one_of(argv[1], "--help", "-h", "help"))
		return run_command(argc - 1, argv + 1, args);
	if (argc > 2)
		return run_command(2, (char *[]){ argv[2], "--help", NULL },
				   args);
	print_usage(stdout);
	return 0;
}

int main(int argc, char **argv)
{
	struct cli_args args = {};
	int ret = dispatch(argc, argv, &args);

	if (ret >= 0 && (fflush(stdout) || ferror(stdout)))
		ret = fail("cannot write to standard output: %m");
	free(args.operands);
	if (ret >= 0)
		return ret;
	progress_say("%s", error_message());
	if (args.runs)
		return EXIT_TOOL_FAILED;
	return ret == CLI_MISUSE ? EXIT_MISUSE : EXIT_FAILURE;
}
