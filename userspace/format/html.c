// SPDX-License-Identifier: GPL-2.0-only
/* The report as one page that needs no other file. */
#include "format/answer.h"
#include "format/html.h"
#include "format/rank.h"
#include "format/text-drill.h"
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
	if (profile->nr_drill)
		fputs("<a href=#path>Path</a>", page->out);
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
	count_fact(page, "timed one call in", profile->sample);
	if (filters->slower_than_ns)
		text_fact(page, "only calls slower than",
			  show_time(filters->slower_than_ns).text);
	fputs("</dl>\n", page->out);

	if (profile->redacted)
		html_tag(page, "p class=note", REDACTED_LEGEND);
	html_warnings(page, &profile->warnings);
	if (!profile->nr_functions && !profile->nr_tree &&
	    !profile_is_answer(profile))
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

static void write_other_branches(struct html *page, u32 level)
{
	for (u32 id = 0; id < page->function->nr_lines; id++) {
		__autofree char *command = NULL;

		if (!drill_passes_over(page->profile, level, id))
			continue;
		fputs("<p class=branch>Not followed: ", page->out);
		html_blame(page, &page->function->lines[id]);
		command = drill_command(page->profile, level, id);
		if (command) {
			fputs("<br>", page->out);
			html_tag(page, "code", "%s", command);
		}
		fputs("</p>", page->out);
	}
}

static void write_drill(struct html *page)
{
	const struct profile *profile = page->profile;

	fputs("<section id=path><h2>Where the time goes</h2>\n<ol>", page->out);
	for (u32 i = 0; i < profile->nr_drill; i++) {
		u32 id = profile->drill[i].id;

		select_function(page, profile->drill[i].function);
		fprintf(page->out, "<li id=path-%u class=place><b>", i + 1);
		html_link(page, page->index, PROFILE_NONE,
			  page->function->name);
		fputs("</b> ", page->out);
		if (id == PROFILE_NONE)
			continue;
		html_blame(page, &page->function->lines[id]);
		write_hidden_lines(page, id);
		write_other_branches(page, i);
	}
	fputs("</ol>", page->out);
	if (profile->drill_end)
		html_tag(page, "p class=note", "It ends here: %s",
			 profile->drill_end);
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
	html_legend(page, times, true);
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
	count_fact(page, "stamps", probes->stamp);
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

static void write_function(struct html *page)
{
	const struct profile_function *function = page->function;

	fprintf(page->out, "<section id=f%u><h2>", page->index);
	html_tag(page, "code", "%s", function->name);
	html_tag(page, "small", "%s", function->object ?: "");
	html_tag(page, "small", "%s%s%.0u", function->file ?: "",
		 function->line ? ":" : "", function->line);
	fputs("</h2>\n", page->out);
	html_links_back(page);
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

	html_find_shown(&page);
	write_head(&page);
	write_navigation(&page);
	fputs("<main>\n", out);
	write_run(&page);
	html_answer(&page);
	if (profile->nr_drill)
		write_drill(&page);
	html_function_table(&page);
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
	free(page.shown);
	return 0;
}
