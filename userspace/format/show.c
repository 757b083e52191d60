// SPDX-License-Identifier: GPL-2.0-only
/* How numbers and rows are spelled for people. */

#include <time.h>

#include "format/format.h"

static __printf(1, 2) struct shown show(const char *fmt, ...)
{
	struct shown shown;
	va_list args;

	va_start(args, fmt);
	vsnprintf(shown.text, sizeof(shown.text), fmt, args);
	va_end(args);
	return shown;
}

struct shown show_time(double ns)
{
	static const struct {
		const char *name;
		double ns;
		double limit;
	} units[] = {
		{ "us", 1e3, 999.5 }, { "ms", 1e6, 999.5 },
		{ "s", 1e9, 9999.5 }, { "h", 3600e9, 9999.5 },
		{ "d", 86400e9, 0 },
	};
	size_t i = 0;
	double n;

	if (ns < 999.5)
		return show("%.0f ns", ns);
	while (units[i].limit && ns / units[i].ns >= units[i].limit)
		i++;
	n = ns / units[i].ns;
	return show("%.*f %s", (n < 9.995) + (n < 99.95), n, units[i].name);
}

struct shown show_share(double share)
{
	return show("%.1f%%", 100 * share);
}

struct shown show_count(u64 count)
{
	if (count < 1000)
		return show("%llu", count);
	return show("%s,%03llu", show_count(count / 1000).text, count % 1000);
}

struct shown show_hits(const struct profile_line *line)
{
	if (!(line->has & HAS_HITS))
		return show("%s", "");
	if (!line->hits_inexact)
		return show_count(line->hits);
	return show("%s?", line->hits ? show_count(line->hits).text : "");
}

static struct tm local_time(u64 ns)
{
	time_t seconds = ns / SECOND_NS;
	struct tm tm = {};

	localtime_r(&seconds, &tm);
	return tm;
}

struct shown show_date(u64 ns)
{
	struct tm tm = local_time(ns);
	struct shown shown;

	strftime(shown.text, sizeof(shown.text), "%F %T", &tm);
	return shown;
}

struct shown show_time_of_day(u64 ns)
{
	struct tm tm = local_time(ns);

	return show("%02d:%02d:%02d.%06llu", tm.tm_hour, tm.tm_min, tm.tm_sec,
		    ns % SECOND_NS / 1000);
}

struct shown show_row(const struct profile_function *function, u32 id)
{
	const struct profile_line *line = &function->lines[id];

	if (line->line && line->file)
		return show("%.28s:%u", basename(line->file), line->line);
	if (line->line)
		return show("%u", line->line);
	return line->outside ? show("rest") : show("#%u", id);
}

const char *callee_mark(const struct profile_line *line, const char *callee)
{
	return profile_strings_have(&line->conditional, callee) ? "?" : "";
}

struct shown show_measure(enum lt_sum m)
{
	return show("%s%s", measures[m].words,
		    measure_is_estimate(m) ? " (estimate)" : "");
}

enum lt_sum measure_at(u32 position)
{
	for_each_measure(whole) {
		if (measures[whole].whole == LT_SUM_TOTAL && !position--)
			return whole;
		for_each_measure(part)
			if (measures[part].whole == whole && !position--)
				return part;
	}
	return LT_SUM_TOTAL;
}

const char *group_name(const struct profile_group *group)
{
	if (group->other)
		return "(other)";
	return *group->value ? group->value : "(empty)";
}

char *unindented(const char *source)
{
	return source ? (char *)source + strspn(source, " \t") : NULL;
}

char *line_name(const struct profile_function *function, u32 id)
{
	const struct profile_line *line = &function->lines[id];

	if (line->line)
		return xasprintf("%s:%u",
				 basename(line->file		 ?:
						  function->file ?:
								   "line"),
				 line->line);
	if (line->label)
		return xstrdup(line->label);
	return line->outside ? xstrdup("other lines") : xasprintf("#%u", id);
}

char *line_charge(const struct profile_function *function, u32 id)
{
	const struct profile_line *line = &function->lines[id];
	const char *why = line->reason;

	if (!strcmp(why, "shared"))
		why = "same address";
	else if (!strcmp(why, "merged"))
		why = "merged code";
	else if (!strcmp(why, "unprobeable"))
		why = "no probe fits";
	if (line->charged_to == PROFILE_NONE)
		return xasprintf("not timed (%s)", why);
	return xasprintf("in %s%s (%s)",
			 function->lines[line->charged_to].line ? "line " : "",
			 show_row(function, line->charged_to).text, why);
}

char *errors_title(const struct profile_function *function)
{
	u64 failed = 0;

	for (u32 i = 0; i < function->errors.nr; i++)
		failed = profile_sum(failed, function->errors.items[i].calls);
	return xasprintf("Errors: %s of %s call%s failed (%s)",
			 show_count(failed).text,
			 show_count(function->calls).text,
			 function->calls == 1 ? "" : "s",
			 show_share((double)failed / (function->calls ?: 1))
				 .text);
}
