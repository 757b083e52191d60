// SPDX-License-Identifier: GPL-2.0-only
/* The report as one page that needs no other file. */
#include "format/answer.h"
#include "format/html.h"
#include "profile/stacks.h"

/* The assembler finds the file from the directory of the build's Makefile. */
#define EMBED(name, path)                            \
	__asm__(".pushsection .rodata\n" #name ":\n" \
		".incbin \"" path "\"\n.byte 0\n.popsection")

EMBED(html_style, "format/html.css");
EMBED(html_script, "format/html.js");

static void write_head(struct html *page)
{
	const struct profile *profile = page->profile;
	const char *subject = profile->command ?: "profile";

	if (profile_has_lines(profile))
		subject = profile->functions[0].name;
	fputs("<!DOCTYPE html>\n<html lang=en>\n<meta charset=utf-8>\n"
	      "<meta http-equiv=Content-Security-Policy content=\"default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'\">\n"
	      "<meta name=viewport content=\"width=device-width, initial-scale=1\">\n",
	      page->out);
	html_tag(page, "title", "%s - linetimes", subject);
	fprintf(page->out, "\n<style>\n%s</style>\n", html_style);
}

static void write_navigation(struct html *page)
{
	const struct profile *profile = page->profile;
	const struct profile_function *only =
		profile->nr_functions == 1 ? profile->functions : NULL;

	fputs("<nav><h1>linetimes</h1>", page->out);
	if (profile->nr_functions > 1)
		fputs("<a href=#functions>Functions</a>", page->out);
	if (only && only->nr_lines)
		fputs("<a href=#f0-lines>Lines</a>", page->out);
	if (only && profile_has_stacks(only))
		fputs("<a href=#f0-stacks>Stacks</a>", page->out);
	if (only && only->nr_edges)
		fputs("<a href=#f0-graph>Control flow</a>", page->out);
	if (only && only->nr_slowest)
		fputs("<a href=#f0-slowest>Slowest calls</a>", page->out);
	if (profile_has_call_tree(profile))
		fputs("<a href=#tree>Call tree</a>", page->out);
	fputs("<button id=theme hidden>Light or dark</button></nav>\n",
	      page->out);
}

static void text_fact(struct html *page, const char *term, const char *text)
{
	if (text)
		html_fact(page, term, "%s", text);
}

static void count_fact(struct html *page, const char *term, u64 count)
{
	if (count)
		html_fact(page, term, "%s", show_count(count).text);
}

static void write_run(struct html *page)
{
	const struct profile *profile = page->profile;
	const struct profile_filters *filters = &profile->filters;

	fputs("<dl class=run>", page->out);
	text_fact(page, "host", profile->host);
	text_fact(page, "kernel", profile->release);
	count_fact(page, "CPUs", profile->cpus);
	if (profile->start_ns)
		text_fact(page, "began", show_date(profile->start_ns).text);
	if (profile->duration_ns)
		html_fact(page, "measured", "%s%s",
			  show_time(profile->duration_ns).text,
			  profile->running ? " so far" : "");
	count_fact(page, "merged runs", profile->runs);
	text_fact(page, "command", profile->command);
	text_fact(page, "only processes", filters->pids);
	text_fact(page, "only tasks named", filters->comms);
	text_fact(page, "only CPUs", filters->cpus);
	text_fact(page, "only cgroup", filters->cgroup);
	text_fact(page, "only within", filters->within);
	text_fact(page, "only", filters->own ? "the command's tasks" : NULL);
	if (filters->slower_than_ns)
		text_fact(page, "only calls slower than",
			  show_time(filters->slower_than_ns).text);
	fputs("</dl>\n", page->out);

	if (profile->redacted)
		html_tag(page, "p class=note", REDACTED_LEGEND);
	html_warnings(page, &profile->warnings);
	if (!profile->nr_functions && !profile->nr_tree)
		html_tag(page, "p class=warning", "No calls were measured.");
}

static void select_function(struct html *page, u32 index)
{
	page->index = index;
	page->function = &page->profile->functions[index];
}

static void write_hidden_lines(struct html *page, u32 id)
{
	struct page text = {};

	text_hidden_lines(&text, page->function, id);
	if (text.words)
		html_tag(page, "p class=warning", "%s", text.words);
	free(text.words);
}

static void write_drill(struct html *page)
{
	const struct profile *profile = page->profile;

	fputs("<section><h2>Where the time goes</h2>\n<ol>", page->out);
	for (u32 i = 0; i < profile->nr_drill; i++) {
		u32 id = profile->drill[i].id;
		const struct profile_line *line;

		select_function(page, profile->drill[i].function);
		fputs("<li class=place>", page->out);
		html_tag(page, "b", "%s ", page->function->name);
		if (id == PROFILE_NONE)
			continue;
		line = &page->function->lines[id];
		html_line_link(page, id);
		html_tag(page, "span class=note", "%s",
			 show_share(profile_share(page->function, line)).text);
		html_source(page, unindented(line->source));
		write_hidden_lines(page, id);
	}
	fputs("</ol>", page->out);
	html_tag(page, "p class=note", "%s", profile->drill_end ?: "");
	fputs("</section>\n", page->out);
}

static void write_totals(struct html *page)
{
	const struct profile_function *function = page->function;
	const struct profile_times *times = &function->times;

	fputs("<dl class=totals>", page->out);
	text_fact(page, "calls", show_count(function->calls).text);
	if (function->calls) {
		text_fact(page, "total",
			  show_time(profile_outer_ns(times)).text);
		text_fact(page, "average",
			  show_time(profile_average_ns(times, function->calls))
				  .text);
	}
	if (times->has & HAS_PERCENTILES) {
		text_fact(page, "median", show_time(times->p50_ns).text);
		text_fact(page, "99th percentile",
			  show_time(times->p99_ns).text);
	}
	if (times->has & HAS_MAX)
		text_fact(page, "maximum", show_time(times->max_ns).text);
	count_fact(page, "in flight", function->in_flight);
	count_fact(page, "missed", function->missed);
	count_fact(page, "filtered out", function->filtered);
	count_fact(page, "hits outside the counted calls",
		   function->unmatched_hits);
	count_fact(page, "unwound", function->unwound);
	fputs("</dl>\n", page->out);
	html_legend(page, times);
}

static void write_method(struct html *page)
{
	const struct profile_function *function = page->function;
	const struct profile_probes *probes = &function->probes;
	struct page cost = {};

	fputs("<details><summary>Whole calls, and how they were measured</summary><div>",
	      page->out);
	html_spread(page, &function->times, "Calls");
	fputs("<dl>", page->out);
	count_fact(page, "jump probes", probes->jump);
	count_fact(page, "trap probes", probes->trap);
	count_fact(page, "ftrace probes", probes->ftrace);
	count_fact(page, "uprobes", probes->uprobe);
	count_fact(page, "refused probes", probes->refused);
	if ((function->has & HAS_OVERHEAD) && function->calls)
		text_cost(&cost, function);
	text_fact(page, "probes added", cost.words);
	free(cost.words);
	text_fact(page, "lines", function->line_range);
	text_fact(page, "placement", function->sparse ? "sparse" : NULL);
	text_fact(page, "clock", page->profile->clock);
	text_fact(page, "build ID", function->build_id);
	fputs("</dl></div></details>\n", page->out);
}

static void write_notes(struct html *page)
{
	const struct profile_function *function = page->function;
	u32 hottest = profile_hottest(function);

	for (u32 i = 0; i < function->conditions.nr; i++) {
		fputs(i ? " and " : "<p>Only calls with ", page->out);
		html_tag(page, "code", "%s", function->conditions.items[i]);
	}
	if (function->conditions.nr)
		fputs("</p>\n", page->out);
	html_warnings(page, &function->warnings);
	if (hottest != PROFILE_NONE)
		write_hidden_lines(page, hottest);
	if (!function->calls)
		html_tag(page, "p class=warning", "%s",
			 text_why_no_calls(function));
	if (function->times.recursive_ns)
		html_tag(
			page, "p class=note",
			"It recurses: a line's total counts nested calls again, and its share does not.");
	if (function->nodebug)
		html_tag(
			page, "p class=note",
			"There was no debug information, so the rows are call sites.");
}

/* Links back to the lines on this page that call the function. */
static void write_callers(struct html *page)
{
	u32 index = page->index, nr = 0;

	for (u32 i = 0; i < page->profile->nr_functions; i++) {
		const struct profile_function *fn =
			&page->profile->functions[i];

		for (u32 id = 0; i != index && id < fn->nr_lines; id++) {
			__autofree char *tag = NULL;

			if (!fn->lines[id].hits ||
			    !profile_strings_have(&fn->lines[id].callees,
						  page->function->name))
				continue;
			tag = xasprintf("a href=#f%u-%u", i, id);
			fputs(nr++ ? ", " : "<p class=callers>Called by ",
			      page->out);
			html_tag(page, tag, "%s:%s", fn->name,
				 show_row(fn, id).text);
		}
	}
	if (nr)
		fputs("</p>\n", page->out);
}

static void write_function(struct html *page)
{
	const struct profile_function *function = page->function;

	fprintf(page->out, "<section id=f%u><h2>", page->index);
	html_tag(page, "code", "%s", function->name);
	html_tag(page, "small", "%s", function->object ?: "");
	html_tag(page, "small", "%s%s%.0u", function->file ?: "",
		 function->line ? ":" : "", function->line);
	fputs("</h2>\n", page->out);
	write_callers(page);
	write_notes(page);
	write_totals(page);
	write_method(page);
	html_oldest(page);
	if (function->nr_lines) {
		html_hottest(page);
		html_line_stacks(page);
		html_lines(page);
	}
	html_groups(page);
	html_graph(page);
	html_slowest(page);
	fputs("</section>\n", page->out);
}

int format_html(const struct profile *profile,
		const struct format_options *options, FILE *out)
{
	struct html page = { .out = out,
			     .profile = profile,
			     .options = options };
	bool lines = profile_has_lines(profile);

	write_head(&page);
	write_navigation(&page);
	fputs("<main>\n", out);
	write_run(&page);
	html_answer(&page);
	if (profile->nr_drill)
		write_drill(&page);
	if (profile->nr_functions > lines)
		html_function_table(&page, lines);
	for (u32 i = 0; i < profile->nr_functions; i++) {
		select_function(&page, i);
		if (page.function->has & HAS_LINES)
			write_function(&page);
		else
			html_warnings(&page, &page.function->warnings);
	}
	if (profile_has_call_tree(profile))
		html_tree(&page);
	fprintf(out, "</main>\n<script>\n%s</script>\n</html>\n", html_script);
	return 0;
}
