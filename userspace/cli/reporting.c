// SPDX-License-Identifier: GPL-2.0-only

#include <sys/stat.h>

#include "analysis/blame.h"
#include "analysis/source.h"
#include "cli/reporting.h"
#include "util/progress.h"
#include "util/signals.h"

struct reporting reporting = { .format = formats };

static int parse_format(const char *text, void *to)
{
	__autofree char *name = trimmed(text);
	const struct format **format = to;

	*format = format_find(name);
	return *format ? 0 : -1;
}

static int parse_tree(const char *text, void *to)
{
	struct stat st;

	if (stat(text, &st))
		return fail("%s: %m", text);
	if (!S_ISDIR(st.st_mode))
		return fail(
			"%s is not a directory; give the top of the source tree",
			text);
	return parse_texts(text, to);
}

static int parse_trace(const char *text, void *to)
{
	reporting.trace = true;
	if (!text || !strcmp(text, "table"))
		reporting.options.trace_style = TRACE_TABLE;
	else if (!strcmp(text, "log"))
		reporting.options.trace_style = TRACE_LOG;
	else
		return fail("'%s' is neither table nor log", text);
	return 0;
}

const struct cli_option reporting_options[] = {
	{ "format", 0, "FORMAT",
	  "text (the default), stap, json, csv, dot, callgrind,\n"
	  "folded, pprof, chrome, openmetrics or html",
	  parse_format, &reporting.format },
	{ "output", 'o', "FILE", "also save the profile, as JSON", parse_text,
	  &reporting.path },
	{ "all", 0, NULL, "leave nothing out of the text report", parse_flag,
	  &reporting.options.all },
	{ "depth", 0, "N", "show only N levels of the call tree", parse_count,
	  &reporting.options.depth },
	{ "min-time", 0, "TIME", "leave shorter calls out of the call tree",
	  parse_time, &reporting.options.min_time_ns },
	{}
};

const struct cli_option line_options[] = {
	{ "source", 's', "DIR", "a source tree, matched by path suffix",
	  parse_tree, &reporting.source_trees },
	{ "histograms", 0, NULL, "draw how the times are distributed",
	  parse_flag, &reporting.options.histograms },
	{}
};

const struct cli_option trace_options[] = {
	{ "trace", 0, "[=STYLE]", "list each call: table (the default) or log",
	  parse_trace, NULL },
	{}
};

/* In many tools -o takes the report; here that would give JSON a wrong name. */
static bool output_is_mistaken(const char *path, const struct format *format)
{
	const char *suffix = strrchr(path, '.');

	if (format->write == format_text || format->write == format_json)
		return false;
	return !strcmp(path, "-") ||
	       (suffix && !strcasecmp(suffix + 1, format->name));
}

int reporting_check(void)
{
	/* Both in one file would spoil it; both in /dev/null do no harm. */
	if (reporting.path && same_inode(reporting.path, "/dev/stdout") &&
	    !same_inode(reporting.path, "/dev/null"))
		reporting.path = "-";
	if (reporting.path &&
	    output_is_mistaken(reporting.path, reporting.format))
		return misuse(
			"-o %s would get the profile, as JSON; the %s report goes to standard output, so redirect that with '>'",
			reporting.path, reporting.format->name);
	if (format_check(reporting.format, stdout))
		return -1;
	return reporting.path ? output_check(reporting.path) : 0;
}

void reporting_add_sources(struct profile *profile)
{
	const struct text_list *trees = &reporting.source_trees;
	static bool told; /* about the first period */

	blame_add_sources(&profile->answer, trees->items, trees->nr);
	for (u32 i = 0; i < profile->nr_functions; i++) {
		struct profile_function *fn = &profile->functions[i];

		if (trees->nr && fn->file && fn->nr_lines && !fn->nodebug &&
		    !source_from_trees(fn, trees->items, trees->nr) && !told)
			progress_say("-s: found no %s that holds %s", fn->file,
				     fn->name);
		if (fn->file && source_seems_wrong(fn) && !told)
			progress_say(
				"the text of %s does not seem to be that of %s as it was built; give -s the source of that version",
				fn->file, fn->name);
	}
	told = true;
}

int reporting_deliver(struct profile *profile)
{
	const char *path = reporting.path;
	__autofree char *unsaved = NULL;

	reporting_add_sources(profile);
	/* The file comes first: a reader that closes the pipe ends the tool. */
	if (path && output_save(path, profile))
		unsaved = xstrdup(error_message());
	signals_release();
	reporting.options.color = format_wants_color(stdout);
	if ((!path || strcmp(path, "-")) &&
	    format_write(reporting.format, profile, &reporting.options, stdout))
		return unsaved ? fail("%s; %s", unsaved, error_message()) : -1;
	return unsaved ? fail("%s", unsaved) : 0;
}
