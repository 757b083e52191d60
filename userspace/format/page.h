/* SPDX-License-Identifier: GPL-2.0-only */
/* Laying out text for a terminal, and the sections of the text report. */
#ifndef LT_PAGE_H
#define LT_PAGE_H

#include "format/format.h"

#define PAGE_COLUMNS 100

enum style {
	STYLE_PLAIN,
	STYLE_BOLD,
	STYLE_DIM,
	STYLE_HOT,
	STYLE_WARM,
	STYLE_GOOD,
};

struct page {
	FILE *out;
	const struct format_options *options;
	char *words; /* what page_add() has gathered */
	bool uncut; /* lines may pass the margin */
};

/* Adds to the line or paragraph that one of the next two will print. */
__printf(2, 3) void page_add(struct page *page, const char *fmt, ...);
/* The same, after @separator unless this is the first part. */
__printf(3, 4) void page_join(struct page *page, const char *separator,
			      const char *fmt, ...);
/* Prints it, made printable, and cut at the margin. */
void page_line(struct page *page, enum style style);
/* Prints it after @indent columns, and wraps it with @hang more. */
void page_paragraph(struct page *page, enum style style, int indent, int hang);

void page_heading(struct page *page, int indent, const char *text);
void page_warnings(struct page *page, int indent,
		   const struct profile_strings *warnings);
/* Adds a bar of up to @columns, and pads it. */
void page_bar(struct page *page, double share, int columns);

static inline const char *plural(u64 count)
{
	return count == 1 ? "" : "s";
}

static inline double fraction(double part, double whole)
{
	return whole ? min(part / whole, 1.0) : 0;
}

/* Adds what a row is: its source text, or else its label and callees. */
void text_describe(struct page *page, const struct profile_line *line);
/* What probes added to a call of @fn, which has calls. */
void text_cost(struct page *page, const struct profile_function *fn);
/* Adds "line 14 takes 75.0%, 900 us a call, mostly asleep". */
void text_blame(struct page *page, const struct profile_function *fn,
		const struct profile_line *line);
/* Prints what line @id is, and what may be misleading about its time. */
void text_blame_details(struct page *page, const struct profile_function *fn,
			u32 id, enum style style, int indent);
/* Adds which lines without probes may have the time of line @id, if any may. */
void text_hidden_lines(struct page *page, const struct profile_function *fn,
		       u32 id);
/* Adds ", mostly asleep" or the like, if that is so. */
void text_verdict(struct page *page, const struct profile_times *times);
/* The same, or better: ", asleep in f until backup (pid 134) woke it from g". */
void text_cause(struct page *page, const struct profile_stacks *stacks,
		const struct profile_times *times);
/* Adds " (file.c:590)", if that is known. */
void text_place(struct page *page, const struct profile_frame *frame);

/*
 * Draws the stacks that matter as a tree, after @indent columns. Shares are of the
 * total of @times, or of the stacks' sum if that is NULL. They need belong to no line.
 */
void text_stacks(struct page *page, const struct profile_stacks *stacks,
		 const struct profile_times *times, int indent);
/* The same with only the largest stacks, and with no heading or counts. */
void text_stacks_briefly(struct page *page, const struct profile_stacks *stacks,
			 const struct profile_times *times, int indent);

/* The HTML report draws the same conclusions. */
const char *text_why_no_calls(const struct profile_function *fn);

void text_calls(struct page *page, const struct profile_function *fn);
void text_lines(struct page *page, const struct profile_function *fn);
void text_branches(struct page *page, const struct profile_function *fn);
void text_waits(struct page *page, const struct profile_function *fn);
void text_line_stacks(struct page *page, const struct profile_function *fn);
void text_groups(struct page *page, const struct profile_function *fn);
void text_histograms(struct page *page, const struct profile_function *fn);
void text_slowest(struct page *page, const struct profile_function *fn);
void text_oldest(struct page *page, const struct profile_function *fn);
void text_functions(struct page *page, const struct profile *profile);
void text_tree(struct page *page, const struct profile *profile);
void text_trace(struct page *page, const struct profile *profile);

#endif
