// SPDX-License-Identifier: GPL-2.0-only

#include <strings.h>
#include <unistd.h>

#include "format/format.h"

const struct format formats[] = {
	{ "text", format_text, .answers = true },
	{ "json", format_json, .answers = true },
	{ "html", format_html, .answers = true },
	{ "stap", format_stap, .answers = false },
	{ "csv", format_csv, .answers = false },
	{ "dot", format_dot, .answers = false },
	{ "callgrind", format_callgrind, .answers = false },
	{ "folded", format_folded, .answers = true },
	{ "pprof", format_pprof, .binary = true, .answers = true },
	{ "chrome", format_chrome, .answers = false },
	{ "openmetrics", format_openmetrics, .answers = false },
	{}
};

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

int format_check_answer(const struct format *format)
{
	if (format->answers)
		return 0;
	return fail(
		"the format %s needs calls, which an answer of 'why' does not have; use text, json, html, folded or pprof",
		format->name);
}

int format_write(const struct format *format, const struct profile *profile,
		 const struct format_options *options, FILE *out)
{
	static const struct format_options defaults;

	if (format_check(format, out) ||
	    (profile_is_answer(profile) && format_check_answer(format)) ||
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
