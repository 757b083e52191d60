/* SPDX-License-Identifier: GPL-2.0-only */
/* The options that shape a report, for every command that prints one. */
#ifndef LT_REPORTING_H
#define LT_REPORTING_H

#include "cli/cli.h"
#include "cli/values.h"
#include "format/format.h"

struct reporting {
	const struct format *format;
	struct format_options options;
	const char *path; /* -o */
	struct text_list source_trees;
	bool trace; /* --trace was given */
};

extern struct reporting reporting;

/* --format, -o, --all, --depth and --min-time */
extern const struct cli_option reporting_options[];
/* -s and --histograms */
extern const struct cli_option line_options[];
/* --trace[=STYLE] */
extern const struct cli_option trace_options[];

/* Finds out, before measuring, whether the report can be delivered. */
int reporting_check(void);

/* Takes the text of the lines from the trees of -s. */
void reporting_add_sources(struct profile *profile);

/* Saves @profile if asked to, and prints the report even if that fails. */
int reporting_deliver(struct profile *profile);

#endif
