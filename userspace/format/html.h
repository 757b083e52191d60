/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The parts of the HTML report. The page is complete without its script, which
 * only folds and unfolds, because bug trackers and mail readers block scripts.
 *
 * Text from a profile goes through html_text(), directly or by a function here,
 * and never into an attribute.
 */
#ifndef LT_HTML_H
#define LT_HTML_H

#include "format/page.h"

/* Where a function is on the page. */
struct html_shown {
	bool anchored; /* it has a section, or a row in the table of functions */
	u32 node; /* its longest row in the call tree, or PROFILE_NONE */
};

struct html {
	FILE *out;
	const struct profile *profile;
	const struct format_options *options;
	struct html_shown *shown; /* for each function */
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
/* A term and its value, in a <dl>. */
__printf(3, 4) void html_fact(struct html *page, const char *term,
			      const char *fmt, ...);
void html_warnings(struct html *page, const struct profile_strings *warnings);
/* A bar of @length, from 0 to 1, in parts for work and for each measure. */
void html_bar(struct html *page, const struct profile_times *times,
	      double length);
/* Names the parts of bars, with or without their @shares of @times. */
void html_legend(struct html *page, const struct profile_times *times,
		 bool shares);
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
/* "mostly asleep" or the like; or the parts, if none has most of the time. */
void html_verdict(struct html *page, const struct profile_times *times);

/*
 * The anchor of line @id of function @index: "f0-L563", "f0-L40-7" in another file,
 * or "f0-7" for a row with no number. With PROFILE_NONE it is the function's, "f0".
 */
struct shown html_anchor(const struct html *page, u32 index, u32 id);
/* @text as a link to that; or plain, if @index is PROFILE_NONE. */
void html_link(struct html *page, u32 index, u32 id, const char *text);
/* The index of the one function on the page that @symbol can mean, or PROFILE_NONE. */
u32 html_find(const struct html *page, const char *symbol, const char *object,
	      const char *file);
/* An element around @text, in which the functions of @frames are links. */
void html_frames(struct html *page, const char *tag, const char *text,
		 const struct profile_frames *frames);

/* These are about the function being written. */
void html_line_link(struct html *page, u32 id);
void html_callee_link(struct html *page, const char *name);
void html_target_link(struct html *page, const struct profile_target *target);
/* Source text, in which @callees are links. Either may be NULL. */
void html_source(struct html *page, const char *text,
		 const struct profile_strings *callees);
/* The callers of one call, in a <dl>. */
void html_callers(struct html *page, const struct profile_strings *stack);
/* Links to the places on the page that lead to the function. */
void html_links_back(struct html *page);
/* A line's source without its indentation, or else its first callee. */
void html_line_code(struct html *page, const struct profile_line *line);
/* A line's number, its code, its share and the cause of that. */
void html_blame(struct html *page, const struct profile_line *line);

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
/* Makes page->shown, before any link is written. The caller frees it. */
void html_find_shown(struct html *page);
/* Nothing, if the only function has a section. */
void html_function_table(struct html *page);
void html_tree(struct html *page);

#endif
