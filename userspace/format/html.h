/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The parts of the HTML report. The page is complete without its script, which
 * only folds and unfolds, because bug trackers and mail readers block scripts.
 *
 * Text from a profile goes through html_text(), html_tag() or html_source(),
 * and never into an attribute.
 */
#ifndef LT_HTML_H
#define LT_HTML_H

#include "format/page.h"

struct html {
	FILE *out;
	const struct profile *profile;
	const struct format_options *options;
	/* The function being written. Its index is part of every anchor. */
	const struct profile_function *function;
	u32 index;
};

/* The contents of html.css and html.js. */
extern const char html_style[], html_script[];

void html_text(struct html *page, const char *text);
/* An element around escaped text. @tag may have attributes: "td class=a". */
__printf(3, 4) void html_tag(struct html *page, const char *tag,
			     const char *fmt, ...);
void html_source(struct html *page, const char *text);
/* A term and its value, in a <dl>. */
__printf(3, 4) void html_fact(struct html *page, const char *term,
			      const char *fmt, ...);
void html_warnings(struct html *page, const struct profile_strings *warnings);
/* A bar of @length, from 0 to 1, in parts for work and for each measure. */
void html_bar(struct html *page, const struct profile_times *times,
	      double length);
void html_legend(struct html *page, const struct profile_times *times);
/* Cells for the total, the count, the average and the maximum. */
void html_times(struct html *page, const struct profile_times *times,
		u64 total_ns, u64 count, bool inexact);
/* The histogram, with the extremes, percentiles and waits beside it. */
void html_spread(struct html *page, const struct profile_times *times,
		 const char *unit);
/* Brackets a row of details. A button in the row above shows a hidden one. */
void html_detail_begin(struct html *page, int columns, bool hidden);
void html_detail_end(struct html *page);
#define HTML_BUTTON "button aria-expanded=false"

/* A row's number, or its label if it has none. The caller frees it. */
char *html_line_title(const struct profile_line *line);
void html_line_link(struct html *page, u32 id);

/* @text, as a link if it starts with the name of a function on the page. */
void html_function_link(struct html *page, const char *text);
/* The index of that function, or PROFILE_NONE. */
u32 html_function_named(const struct html *page, const char *text);
/* "mostly asleep" or the like, if that is so. */
void html_verdict(struct html *page, const struct profile_times *times);

void html_lines(struct html *page);
void html_hottest(struct html *page);
/* A tree of @stacks, with shares of the total of @times. */
void html_stacks(struct html *page, const struct profile_stacks *stacks,
		 const struct profile_times *times);
void html_line_stacks(struct html *page);
void html_groups(struct html *page);
void html_graph(struct html *page);
void html_slowest(struct html *page);
void html_oldest(struct html *page);
void html_function_table(struct html *page, bool linked);
void html_tree(struct html *page);

#endif
