// SPDX-License-Identifier: GPL-2.0-only
/*
 * One table of like rows, so that a column can be summed: the calls of a trace,
 * the functions that hooks saw, or lines. What was not measured is empty.
 */

#include "format/page.h"

/* Released columns keep their places, so later measures go at the end of a row. */
#define NR_EARLY_MEASURES (LT_SUM_RUNQ + 1)

/* A spreadsheet runs a cell that starts like a formula, even a quoted one. */
static void print_text(FILE *out, const char *text, char after)
{
	static const char *const escapes[] = { "\"\"" };

	if (text) {
		char first = *unindented(text);

		fputs(first && strchr("=+-@", first) ? "\"'" : "\"", out);
		text_escape(out, text, "\"", escapes);
		putc('"', out);
	}
	putc(after, out);
}

static void print_number(FILE *out, bool measured, u64 number)
{
	if (measured)
		fprintf(out, "%llu", number);
	putc(',', out);
}

static void print_function(FILE *out, const struct profile_function *fn,
			   const char *file)
{
	print_text(out, fn->name, ',');
	print_text(out, fn->object, ',');
	print_text(out, file, ',');
}

static void print_times(FILE *out, const struct profile_times *t)
{
	print_number(out, t->has & HAS_TOTAL, t->total_ns);
	print_number(out, t->has & HAS_TOTAL, t->recursive_ns);
	print_number(out, t->has & HAS_RAW, t->raw_ns);
	print_number(out, t->has & HAS_MIN, t->min_ns);
	print_number(out, t->has & HAS_MAX, t->max_ns);
	print_number(out, t->has & HAS_PERCENTILES, t->p50_ns);
	print_number(out, t->has & HAS_PERCENTILES, t->p99_ns);
	for (u32 m = 0; m < NR_EARLY_MEASURES; m++)
		print_number(out, t->has & HAS_MEASURE(m), t->measure_ns[m]);
}

#define TIMES_HEADING \
	"total_ns,recursive_ns,raw_ns,min_ns,max_ns,p50_ns,p99_ns,sleep_ns,runq_ns,"

static void end_heading(FILE *out)
{
	for (u32 m = NR_EARLY_MEASURES; m < LT_NR_MEASURES; m++)
		fprintf(out, ",%s_ns", measures[m].name);
	putc('\n', out);
}

static void end_row(FILE *out, const struct profile_times *t)
{
	for (u32 m = NR_EARLY_MEASURES; m < LT_NR_MEASURES; m++) {
		putc(',', out);
		if (t->has & HAS_MEASURE(m))
			fprintf(out, "%llu", t->measure_ns[m]);
	}
	putc('\n', out);
}

static void print_line(FILE *out, const struct profile_function *fn,
		       const struct profile_line *line)
{
	const char *text = line->source ?: line->label;
	struct page callees = {};

	for (u32 i = 0; i < line->callees.nr; i++)
		page_join(&callees, ", ", "%s", line->callees.items[i]);
	print_function(out, fn, line->file ?: fn->file);
	print_number(out, line->id != PROFILE_NONE, line->id);
	print_number(out, line->line, line->line);
	print_number(out, line->has & HAS_HITS, line->hits);
	print_times(out, &line->times);
	print_number(out, line->has & HAS_CHARGE, line->charged_to);
	print_text(out, line->reason, ',');
	print_text(out, callees.words, ',');
	print_text(out, unindented(text), ',');
	fputs(line->hits_inexact ? "1" : "", out);
	end_row(out, &line->times);
	free(callees.words);
}

static void print_lines(FILE *out, const struct profile *profile)
{
	fputs("function,object,file,id,line,hits," TIMES_HEADING
	      "charged_to,reason,callees,source,hits_inexact",
	      out);
	end_heading(out);
	for (u32 i = 0; i < profile->nr_functions; i++) {
		const struct profile_function *fn = &profile->functions[i];
		struct profile_line whole = {
			.has = HAS_HITS,
			.id = PROFILE_NONE,
			.hits = fn->calls,
			.times = fn->times,
		};

		for (u32 id = 0; id < fn->nr_lines; id++)
			print_line(out, fn, &fn->lines[id]);
		if (!fn->nr_lines)
			print_line(out, fn, &whole);
	}
}

static void print_functions(FILE *out, const struct profile *profile)
{
	fputs("function,object,file,calls," TIMES_HEADING "self_ns", out);
	end_heading(out);
	for (u32 i = 0; i < profile->nr_functions; i++) {
		const struct profile_function *fn = &profile->functions[i];

		print_function(out, fn, fn->file);
		print_number(out, true, fn->calls);
		print_times(out, &fn->times);
		fprintf(out, "%llu", fn->self_ns);
		end_row(out, &fn->times);
	}
}

static void print_trace(FILE *out, const struct profile *profile,
			const struct format_options *options)
{
	fputs("function,file,pid,tid,depth,start_ns,end_ns,total_ns,self_ns\n",
	      out);
	for (u32 i = 0; i < profile->nr_trace; i++) {
		const struct profile_call *call = &profile->trace[i];

		if (!format_shows(options, call->depth, profile_call_ns(call)))
			continue;
		print_text(out, call->name, ',');
		print_text(out, call->file, ',');
		fprintf(out, "%u,%u,%u,%llu,%llu,%llu,%llu\n", call->pid,
			call->tid, call->depth, call->start_ns, call->end_ns,
			profile_call_ns(call), call->self_ns);
	}
}

int format_csv(const struct profile *profile,
	       const struct format_options *options, FILE *out)
{
	if (profile->nr_trace)
		print_trace(out, profile, options);
	else if (!profile_has_lines(profile))
		print_functions(out, profile);
	else
		print_lines(out, profile);
	return 0;
}
