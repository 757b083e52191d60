// SPDX-License-Identifier: GPL-2.0-only
/* The text report's table of lines, and the branches between them. */

#include <limits.h>

#include "format/page.h"

#define BAR_COLUMNS 6
/* total, share, bar, average and max, with the spaces before them */
#define TIMES_COLUMNS (9 + 7 + 1 + BAR_COLUMNS + 9 + 8)
#define WARM_SHARE 0.05
#define DESCRIBED_COLUMNS 72

struct table {
	struct page *page;
	const struct profile_function *fn;
	int row_columns;
	int hits_columns;
	int source_at; /* the column in which the source starts */
	int least_indent;
	u32 hottest;
	bool inexact; /* some hits end in a mark, which gets a column */
};

/* Indentation is narrowed, since there are few columns to spare. */
static int indent_of(const char *source)
{
	int columns = 0;

	for (; *source == ' ' || *source == '\t'; source++)
		columns += *source == '\t' ? 4 : 1;
	return columns / 2;
}

static bool is_target(const struct profile_line *line, const char *name)
{
	for (u32 i = 0; i < line->nr_targets; i++)
		if (!strcmp(line->targets[i].name, name))
			return true;
	return false;
}

/* Names for as long as there is room, and a count of the rest. */
struct names {
	struct page text;
	size_t room;
	u32 left_out;
};

static void add_name(struct names *names, const char *name)
{
	const char *so_far = names->text.words;

	if (so_far && (names->left_out ||
		       strlen(so_far) + strlen(name) + strlen(", , +10 more") >
			       names->room))
		names->left_out++;
	else
		page_join(&names->text, ", ", "%s", name);
}

/* The callees that @shown does not name, real calls first; or NULL. */
static char *other_callees(const struct profile_line *line, const char *shown,
			   bool inlined_too, size_t room)
{
	struct names names = { .room = room };

	for (u32 i = 0; i < line->nr_targets; i++) {
		__autofree char *target =
			xasprintf("%s (%s)", line->targets[i].name,
				  show_count(line->targets[i].count).text);

		add_name(&names, target);
	}
	if (line->indirect && !line->nr_targets)
		add_name(&names, "(a pointer)");
	for (int inlined = 0; inlined <= inlined_too; inlined++) {
		for (u32 i = 0; i < line->callees.nr; i++) {
			const char *name = line->callees.items[i];
			__autofree char *marked =
				xasprintf("%s%s", name,
					  callee_mark(line, name));

			if (profile_strings_have(&line->inlined, name) ==
				    inlined &&
			    !text_mentions(shown, name) &&
			    !is_target(line, name))
				add_name(&names, marked);
		}
	}
	if (names.left_out)
		page_add(&names.text, ", +%u more", names.left_out);
	return names.text.words;
}

static const char *own_text(const struct profile_line *line)
{
	if (line->source)
		return unindented(line->source);
	return line->label ?: line->outside ? "(all other lines)" : "";
}

static bool mentions_a_callee(const struct profile_line *line, const char *text)
{
	for (u32 i = 0; i < line->callees.nr; i++)
		if (text_mentions(text, line->callees.items[i]))
			return true;
	return false;
}

void text_describe(struct page *page, const struct profile_line *line)
{
	const char *text = own_text(line);
	__autofree char *callees = NULL;

	if (line->nr_targets || line->indirect ||
	    !mentions_a_callee(line, text))
		callees = other_callees(line, text, !*text, DESCRIBED_COLUMNS);
	page_add(page, "%s", text);
	if (callees)
		page_add(page, "%s-> %s", *text ? "  " : "", callees);
}

/* A line with no hits of its own ran if the line that has its time did. */
static bool ran(const struct profile_function *fn,
		const struct profile_line *line)
{
	if (line->has & HAS_HITS)
		return line->hits || line->times.total_ns;
	if (line->charged_to == PROFILE_NONE)
		return true;
	line = &fn->lines[line->charged_to];
	return line->hits || !(line->has & HAS_HITS);
}

static bool is_shown(const struct table *t, const struct profile_line *line)
{
	return t->page->options->all || ran(t->fn, line);
}

static void measure(struct table *t)
{
	t->row_columns = strlen("line");
	t->hits_columns = strlen("hits");
	t->least_indent = INT_MAX;
	for (u32 i = 0; i < t->fn->nr_lines; i++) {
		const struct profile_line *line = &t->fn->lines[i];

		if (!is_shown(t, line))
			continue;
		t->row_columns = max(t->row_columns,
				     text_columns(show_row(t->fn, i).text));
		t->hits_columns =
			max(t->hits_columns,
			    text_columns(show_count(line->hits).text));
		t->inexact |= line->hits_inexact && line->has & HAS_HITS;
		if (line->source && indent_of(line->source))
			t->least_indent =
				min(t->least_indent, indent_of(line->source));
	}
	t->source_at = 2 + t->row_columns + 2 + t->hits_columns + t->inexact +
		       TIMES_COLUMNS + 2;
	t->hottest = profile_hottest(t->fn);
}

static void add_times(struct table *t, const struct profile_line *line)
{
	const struct profile_times *times = &line->times;
	double share = profile_share(t->fn, line);
	__autofree char *average =
		xasprintf("%s%s", profile_is_noise(t->fn, line) ? "~" : "",
			  show_time(profile_average_ns(times, line->hits)).text);

	page_add(t->page, " %8s %6s ", show_time(times->total_ns).text,
		 show_share(share).text);
	page_bar(t->page, share, BAR_COLUMNS);
	page_add(t->page, " %8s %7s", average,
		 times->has & HAS_MAX ? show_time(times->max_ns).text : "-");
}

static void add_numbers(struct table *t, const struct profile_line *line)
{
	bool marked = line->hits_inexact && line->has & HAS_HITS;
	__autofree char *charge = NULL;
	__autofree char *fitted = NULL;

	page_add(t->page, "%c %*s  %*s%*s", line->id == t->hottest ? '>' : ' ',
		 t->row_columns, show_row(t->fn, line->id).text,
		 t->hits_columns + marked, show_hits(line).text,
		 t->inexact - marked, "");
	if (profile_is_timed(line) && ran(t->fn, line)) {
		add_times(t, line);
		return;
	}
	if (line->reason && (line->hits || !(line->has & HAS_HITS)))
		charge = line_charge(t->fn, line->id);
	fitted = text_fit(charge, TIMES_COLUMNS - 2);
	page_add(t->page, "  %s", fitted);
}

static enum style style_of(const struct table *t,
			   const struct profile_line *line)
{
	if (line->id == t->hottest)
		return STYLE_HOT;
	if (profile_share(t->fn, line) >= WARM_SHARE)
		return STYLE_WARM;
	return profile_is_timed(line) && line->hits ? STYLE_PLAIN : STYLE_DIM;
}

static void print_row(struct table *t, const struct profile_line *line)
{
	const char *text = own_text(line);
	enum style style = style_of(t, line);
	bool all = t->page->options->all;
	bool matters = all || style == STYLE_HOT || style == STYLE_WARM;
	int indent = line->source ? indent_of(line->source) : 0, columns;
	__autofree char *callees = NULL;
	__autofree char *shown = NULL;
	size_t room;

	indent = min(max(indent - t->least_indent, 0), 8);
	columns = PAGE_COLUMNS - t->source_at - indent;
	shown = *text ? text_fit(text, columns) : xstrdup("");
	room = columns - strlen("  -> ");
	callees = other_callees(line, shown, matters || !*text,
				all	? SIZE_MAX :
				matters ? 2 * room :
					  room);
	add_numbers(t, line);
	page_add(t->page, "  %*s%s", indent, "", shown);
	if (callees && !*text && strlen(callees) <= room) {
		page_add(t->page, "-> %s", callees);
		page_line(t->page, style);
		return;
	}
	page_line(t->page, style);
	if (callees)
		page_add(t->page, "-> %s", callees);
	page_paragraph(t->page, matters ? style : STYLE_DIM,
		       t->source_at + indent + (*text ? 2 : 0), 3);
}

static void print_notes(struct table *t)
{
	const struct profile_function *fn = t->fn;
	bool noise = false, numbered = false, conditional = false;
	u32 hidden = 0;

	for (u32 i = 0; i < fn->nr_lines; i++) {
		noise |= profile_is_noise(fn, &fn->lines[i]);
		conditional |= fn->lines[i].conditional.nr &&
			       is_shown(t, &fn->lines[i]);
		numbered |= !!fn->lines[i].line;
		hidden += !is_shown(t, &fn->lines[i]);
	}
	if (noise)
		page_join(t->page, " ",
			  "~ is too small to tell from the noise.");
	if (t->inexact)
		page_join(t->page, " ", INEXACT_LEGEND);
	if (t->inexact && t->page->options->all)
		page_join(t->page, " ",
			  "0 hits mean that none of a line's own code ran.");
	if (conditional)
		page_join(t->page, " ", "A callee with ? may not have run.");
	if (hidden)
		page_join(t->page, " ", "--all adds %u %s%s with no hits.",
			  hidden, numbered ? "line" : "row", plural(hidden));
	if (numbered && !profile_has_source(fn))
		page_join(t->page, " ", "-s DIR adds the source text.");
	if (fn->nodebug)
		page_join(
			t->page, " ",
			"Without debug information, a row runs from one call to the next.");
	page_paragraph(t->page, STYLE_DIM, 2, 0);
}

void text_lines(struct page *page, const struct profile_function *fn)
{
	struct table t = { .page = page, .fn = fn };

	if (!fn->nr_lines)
		return;
	measure(&t);
	putc('\n', page->out);
	page_add(page, "  %*s  %*s %*s %6s %*s %8s %7s  %s", t.row_columns,
		 fn->nodebug ? "row" : "line", t.hits_columns, "hits",
		 8 + t.inexact, "total", "share", BAR_COLUMNS, "", "average",
		 "max", fn->nodebug ? "call site" : "source, -> callees");
	page_line(page, STYLE_BOLD);
	for (u32 i = 0; i < fn->nr_lines; i++)
		if (is_shown(&t, &fn->lines[i]))
			print_row(&t, &fn->lines[i]);
	print_notes(&t);
}

/* Adds the @nr edges that leave one line. */
static void add_branch(struct page *page, const struct profile_function *fn,
		       const struct profile_edge *edges, u32 nr)
{
	page_add(page, "%s ->",
		 edges->from == PROFILE_NONE ? "start" :
					       show_row(fn, edges->from).text);
	for (u32 i = 0; i < nr; i++)
		page_add(page, "%s %s (%s)", i ? "," : "",
			 edges[i].to == PROFILE_NONE ?
				 "return" :
				 show_row(fn, edges[i].to).text,
			 show_count(edges[i].count).text);
}

void text_branches(struct page *page, const struct profile_function *fn)
{
	u32 printed = 0, nr;

	if (fn->nr_lines < 2 || !fn->nr_edges)
		return;
	page_heading(page, 2, "Branches taken");
	for (u32 i = 0; i < fn->nr_edges; i += nr) {
		for (nr = 1; i + nr < fn->nr_edges; nr++)
			if (fn->edges[i + nr].from != fn->edges[i].from)
				break;
		if (nr == 1 && !page->options->all)
			continue;
		add_branch(page, fn, &fn->edges[i], nr);
		page_paragraph(page, STYLE_PLAIN, 4, 4);
		printed++;
	}
	if (!printed) {
		page_add(page,
			 "Every call took the same path; --all lists it.");
		page_paragraph(page, STYLE_PLAIN, 4, 0);
	}
}
