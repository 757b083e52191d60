// SPDX-License-Identifier: GPL-2.0-only
/* A function's source, with each line's time beside it. */
#include "format/html.h"
#include "format/rank.h"

#define COLUMNS 8
#define NR_HOTTEST 5
#define LEAST_HOT_SHARE 0.01
/* Folding fewer idle lines than this would save nothing. */
#define LEAST_FOLD 4

/* A row of the table: a line of the profile, or only source text. */
struct row {
	const struct profile_line *line;
	const struct profile_text *text;
};

static const char heading[] =
	"<thead><tr><th>Line<th colspan=2 class=text>Share<th>Total<th>Hits<th>Average<th>Max<th class=text>Source</thead>\n";

/* A line whose time is elsewhere may have run, so it always shows. */
static bool has_ran(const struct profile_line *line)
{
	return line && (line->hits || line->reason || line->times.total_ns);
}

static bool has_time(const struct profile_line *line)
{
	return has_ran(line) && !line->reason;
}

static double top_share(const struct profile_function *function)
{
	u32 id = profile_hottest(function);

	if (id == PROFILE_NONE)
		return 0;
	return profile_share(function, &function->lines[id]);
}

static void write_numbers(struct html *page, const struct profile_line *line,
			  double top)
{
	double share = profile_share(page->function, line);

	fputs("<td class=heat>", page->out);
	html_bar(page, &line->times, fraction(share, top));
	fprintf(page->out, "<td class=share>%s", show_share(share).text);
	html_times(page, &line->times, line->times.total_ns, line->hits,
		   line->hits_inexact);
}

/* Those that are @inlined, or the others. Returns the next separator. */
static const char *write_callees(struct html *page,
				 const struct profile_line *line, bool inlined,
				 const char *separator)
{
	for (u32 i = 0; i < line->callees.nr; i++) {
		const char *name = line->callees.items[i];

		if (profile_strings_have(&line->inlined, name) != inlined)
			continue;
		fputs(separator, page->out);
		html_callee_link(page, name);
		if (*callee_mark(line, name))
			fputs("<abbr title=\"may not have run\">?</abbr>",
			      page->out);
		separator = ", ";
	}
	return separator;
}

static void write_code(struct html *page, const struct profile_line *line)
{
	fputs("<td class=text>", page->out);
	html_source(page, line->source, &line->callees);
	if (!line->source && line->callees.nr) {
		fputs("<code class=callees>", page->out);
		write_callees(page, line, false,
			      write_callees(page, line, true, ""));
		fputs("</code>", page->out);
	}
	/* A short line that only works is not worth a remark. */
	if (profile_share(page->function, line) >= LEAST_HOT_SHARE ||
	    profile_work_ns(&line->times) <= line->times.total_ns / 2)
		html_verdict(page, &line->times);
	for (u32 i = 0; i < line->nr_targets; i++) {
		fputs("<span class=note>→ ", page->out);
		html_target_link(page, &line->targets[i]);
		fputs("</span>", page->out);
	}
	if (line->indirect && !line->nr_targets)
		html_tag(page, "span class=note", "a call through a pointer");
}

static void write_edges(struct html *page, u32 id, bool outward)
{
	const struct profile_function *function = page->function;
	const char *separator = "";

	fprintf(page->out, "<div><dt>%s</dt><dd>",
		outward ? "goes to" : "comes from");
	for (u32 i = 0; i < function->nr_edges; i++) {
		const struct profile_edge *edge = &function->edges[i];
		u32 other = outward ? edge->to : edge->from;

		if ((outward ? edge->from : edge->to) != id)
			continue;
		fputs(separator, page->out);
		if (other == PROFILE_NONE)
			fputs(outward ? "return" : "start", page->out);
		else
			html_line_link(page, other);
		fprintf(page->out, " (%s)", show_count(edge->count).text);
		separator = ", ";
	}
	fputs("</dd></div>", page->out);
}

static void write_detail(struct html *page, u32 id, bool hidden)
{
	const struct profile_line *line = &page->function->lines[id];

	html_detail_begin(page, COLUMNS, hidden);
	html_spread(page, &line->times, "Hits");
	fputs("<dl class=rest>", page->out);
	for (int inlined = 0; inlined < 2; inlined++) {
		if (inlined ? !line->inlined.nr :
			      line->callees.nr <= line->inlined.nr)
			continue;
		fprintf(page->out, "<div><dt>%s</dt><dd>",
			inlined ? "inlines" : "calls");
		write_callees(page, line, inlined, "");
		fputs("</dd></div>", page->out);
	}
	for (u32 i = 0; i < line->nr_targets; i++) {
		fputs("<div><dt>by pointer</dt><dd>", page->out);
		html_target_link(page, &line->targets[i]);
		fprintf(page->out, " (%s)</dd></div>",
			show_count(line->targets[i].count).text);
	}
	if (page->function->nr_edges) {
		write_edges(page, id, false);
		write_edges(page, id, true);
	}
	if (profile_is_noise(page->function, line))
		html_fact(page, "note", "too short to tell from the probes");
	fputs("</dl>", page->out);
	html_detail_end(page);
}

/* The row's own anchor has the line's id. Links use this one, with its number. */
static void begin_number(struct html *page, const struct profile_line *line)
{
	if (line->line)
		fprintf(page->out, "<th id=%s>",
			html_anchor(page, page->index, line->id).text);
	else
		fputs("<th>", page->out);
}

static void write_timed_line(struct html *page, const struct profile_line *line,
			     double top)
{
	__autofree char *title = html_line_title(line);
	double share = profile_share(page->function, line);

	fprintf(page->out, "<tr id=f%u-%u class=\"opens%s\" style=--heat:%.2f>",
		page->index, line->id,
		profile_is_noise(page->function, line) ? " noise" :
		top > 0 && share == top		       ? " hottest" :
							 "",
		fraction(share, top));
	begin_number(page, line);
	html_tag(page, HTML_BUTTON, "%s", title);
	write_numbers(page, line, top);
	write_code(page, line);
	fputs("</tr>\n", page->out);
	write_detail(page, line->id, true);
}

static void write_untimed_line(struct html *page,
			       const struct profile_line *line)
{
	__autofree char *title = html_line_title(line);
	__autofree char *why =
		line->reason ? line_charge(page->function, line->id) :
			       xstrdup(!(line->has & HAS_HITS) ?
					       "not counted" :
				       line->hits_inexact ?
					       "no hits, but may have run" :
					       "no hits");

	fprintf(page->out, "<tr id=f%u-%u%s>", page->index, line->id,
		has_ran(line) ? "" : " class=idle");
	begin_number(page, line);
	html_text(page, title);
	fputs("<td colspan=3 class=why>", page->out);
	if (line->reason && line->charged_to != PROFILE_NONE)
		html_link(page, page->index, line->charged_to, why);
	else
		html_text(page, why);
	fprintf(page->out, "<td>%s<td><td>",
		line->hits ? show_hits(line).text : "");
	write_code(page, line);
	fputs("</tr>\n", page->out);
}

static void write_row(struct html *page, const struct row *row, double top)
{
	if (row->text) {
		fprintf(page->out,
			"<tr class=\"idle context\"><th id=f%u-L%u>%u<td colspan=6><td class=text>",
			page->index, row->text->line, row->text->line);
		html_source(page, row->text->source, NULL);
		fputs("</tr>\n", page->out);
	} else if (has_time(row->line)) {
		write_timed_line(page, row->line, top);
	} else {
		write_untimed_line(page, row->line);
	}
}

static struct row *merge_rows(const struct profile_function *function, u32 nr)
{
	struct row *rows = xcalloc(nr, sizeof(*rows));
	u32 line = 0, text = 0;

	for (u32 i = 0; i < nr; i++) {
		if (line == function->nr_lines ||
		    (text < function->nr_context &&
		     (function->lines[line].file ||
		      function->context[text].line <
			      function->lines[line].line)))
			rows[i].text = &function->context[text++];
		else
			rows[i].line = &function->lines[line++];
	}
	return rows;
}

/* How many rows to fold away, from the first of @nr on. */
static u32 fold_length(struct html *page, const struct row *rows, u32 nr)
{
	u32 idle = 0;

	if (page->options->all || !page->function->calls)
		return 0;
	while (idle < nr && !has_ran(rows[idle].line))
		idle++;
	return idle >= LEAST_FOLD ? idle : 0;
}

void html_lines(struct html *page)
{
	const struct profile_function *function = page->function;
	u32 nr = function->nr_lines + function->nr_context;
	__autofree struct row *rows = merge_rows(function, nr);
	double top = top_share(function);

	fprintf(page->out,
		"<h3 id=f%u-lines>Lines <small>choose one for its histogram</small></h3>\n<div class=scroll><table class=lines>%s<tbody>",
		page->index, heading);
	for (u32 i = 0; i < nr;) {
		/* What follows a line that ran may be the rest of it. */
		bool keep = !i || has_ran(rows[i - 1].line);
		u32 folded = keep ? 0 : fold_length(page, rows + i, nr - i);

		if (!folded) {
			write_row(page, &rows[i++], top);
			continue;
		}
		fprintf(page->out,
			"<tr class=\"opens fold\"><td colspan=7><td class=text><" HTML_BUTTON
			">%u lines with no hits</button></tr>\n<tbody hidden>",
			folded);
		while (folded--)
			write_row(page, &rows[i++], top);
		fputs("<tbody>", page->out);
	}
	fputs("</table></div>\n", page->out);
	for (u32 i = 0; i < function->nr_lines; i++) {
		if (function->lines[i].hits &&
		    function->lines[i].hits_inexact) {
			html_tag(page, "p class=note", INEXACT_LEGEND);
			break;
		}
	}
	if (function->file && !function->nodebug &&
	    !profile_has_source(function))
		html_tag(page, "p class=note",
			 "These are the callees; -s DIR adds the source text.");
}

void html_hottest(struct html *page)
{
	const struct profile_function *function = page->function;
	double top = top_share(function);
	u32 nr;
	__autofree const struct profile_line **hot =
		rank_lines(function, LEAST_HOT_SHARE, &nr);

	/* A short function is its own summary, and a doubtful one has none. */
	if (!nr || !top || function->nr_lines <= 2 * NR_HOTTEST)
		return;

	fprintf(page->out,
		"<h3>Hottest lines</h3>\n<div class=scroll><table class=\"lines top\">%s",
		heading);
	for (u32 i = 0; i < nr && i < NR_HOTTEST; i++) {
		struct profile_line line = *hot[i];

		line.source = unindented(line.source);
		fprintf(page->out, "<tr%s><th>", i ? "" : " class=hottest");
		html_line_link(page, line.id);
		write_numbers(page, &line, top);
		write_code(page, &line);
		fputs("</tr>\n", page->out);
		if (!i)
			write_detail(page, line.id, false);
	}
	fputs("</table></div>\n", page->out);
}
