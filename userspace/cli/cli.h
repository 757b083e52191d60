/* SPDX-License-Identifier: GPL-2.0-only */
/* Commands and their options. Dispatch and help both come from these tables. */
#ifndef LT_CLI_H
#define LT_CLI_H

#include "util/child.h"

#define EXIT_MISUSE 2

/* A list of options ends with an empty entry. */
struct cli_option {
	const char *name; /* the long form, without its dashes */
	char letter; /* the short form, or 0 */
	const char *value; /* "NAME", "[=NAME]" if optional, or NULL */
	const char *help;
	/* One of values.h, or the like. Its message need not name the option. */
	int (*parse)(const char *text, void *to);
	void *to;
};

struct cli_args {
	char **operands;
	size_t nr_operands;
	char **command; /* ends with NULL; NULL if there is none */
	bool runs; /* a command is named, after "--" or by an option */
};

enum cli_runs {
	CLI_RUNS_NOTHING, /* what follows "--" is more operands */
	CLI_RUNS_AFTER_DASHES, /* what follows "--" is a command */
	CLI_RUNS_OPERANDS, /* the command starts at the first operand */
};

#define CLI_MAX_OPTION_LISTS 8

struct cli_command {
	const char *name;
	const char *usage; /* what follows the name */
	const char *summary; /* a line in lower case; NULL hides the command */
	const char *details; /* whole lines for --help: prose, then examples */
	const struct cli_option *options[CLI_MAX_OPTION_LISTS];
	enum cli_runs runs;
	const struct cli_option *command_option; /* names a command too */
	/* Returns an exit status, or what fail() or misuse() returned. */
	int (*run)(struct cli_args *args);
};

/* Like fail(), for a mistake on the command line. */
#define CLI_MISUSE (-2)
#define misuse(...) (fail(__VA_ARGS__), CLI_MISUSE)

/* Returns 0, CLI_MISUSE, or CLI_WANTS_HELP. @argv[0] is the command's name. */
#define CLI_WANTS_HELP 1
int options_parse(const struct cli_command *command, int argc, char **argv,
		  struct cli_args *args);
void options_print_help(const struct cli_command *command);

/* The table in main.c lists these. */
extern const struct cli_command why_command;
extern const struct cli_command list_command;
extern const struct cli_command record_command;
extern const struct cli_command start_command;
extern const struct cli_command reset_command;
extern const struct cli_command stop_command;
extern const struct cli_command report_command;
extern const struct cli_command plan_command;
extern const struct cli_command calls_command;
extern const struct cli_command diff_command;
extern const struct cli_command merge_command;
extern const struct cli_command doctor_command;
extern const struct cli_command complete_command;
extern const struct cli_command table_command;

#endif
