// SPDX-License-Identifier: GPL-2.0-only

#include <strings.h>
#include <unistd.h>

#include "format/format.h"

const struct format formats[] = {
	{ "text", "the report, for people", format_text, false },
	{ "json", "the whole profile, as -o saves it", format_json, false },
	{ "html", "one page for a browser", format_html, false },
	{ "stap", "the layout of linetimes.stp", format_stap, false },
	{ "csv", "a table, for spreadsheets", format_csv, false },
	{ "dot", "a graph, for Graphviz", format_dot, false },
	{ "callgrind", "for KCachegrind", format_callgrind, false },
	{ "folded", "stacks, for flame graphs", format_folded, false },
	{ "pprof", "for pprof", format_pprof, true },
	{ "chrome", "trace events, for Perfetto", format_chrome, false },
	{ "openmetrics", "for Prometheus", format_openmetrics, false },
	{}
};

int format_json(const struct profile *profile,
		const struct format_options *options, FILE *out)
{
	profile_write(profile, out);
	return 0;
}

const struct format *format_find(const char *name)
{
	const struct format *format;

	for (format = formats; format->name; format++)
		if (!strcasecmp(format->name, name))
			return format;
	fail("there is no format '%s'; use one of %s", name, formats->name);
	for (format = formats + 1; format->name; format++)
		fail("%s, %s", error_message(), format->name);
	return NULL;
}

int format_check(const struct format *format, FILE *out)
{
	if (format->binary && isatty(fileno(out)))
		return fail("the format %s is binary; redirect it to a file",
			    format->name);
	return 0;
}

int format_write(const struct format *format, const struct profile *profile,
		 const struct format_options *options, FILE *out)
{
	static const struct format_options defaults;

	if (format_check(format, out) ||
	    format->write(profile, options ?: &defaults, out))
		return -1;
	if (fflush(out) || ferror(out))
		return fail("cannot write the report: %m");
	return 0;
}

bool format_wants_color(FILE *out)
{
	return isatty(fileno(out)) && !*(getenv("NO_COLOR") ?: "") &&
	       strcmp(getenv("TERM") ?: "", "dumb");
}

bool format_shows(const struct format_options *options, u32 depth, u64 ns)
{
	return (!options->depth || depth <= options->depth) &&
	       ns >= options->min_time_ns;
}
