// SPDX-License-Identifier: GPL-2.0-only
/* The text report's reasons: stacks, waits, distributions and single calls. */

#include "format/page.h"
#include "format/rank.h"
#include "profile/stacks.h"

#define NOTABLE_SHARE 0.02
#define MAX_NOTABLE 5
#define STACKS_SHARE 0.05
#define MAX_WITH_STACKS 3
#define PERCENTILE_COLUMNS 18
#define LEAST_SOURCE_COLUMNS 10
#define MAX_SLOWEST 3
#define MAX_SLOW_LINES 3
#define MAX_FRAMES 6
#define MAX_FINE_BUCKETS 16
#define BUCKETS_PER_DOUBLING 4
#define BAR_COLUMNS 50

/* The lines that deserve a closer look, hottest first. */
static const struct profile_line **
notable_lines(struct page *page, const struct profile_function *fn, u32 *nr)
{
	bool all = page->options->all;
	const struct profile_line **lines =
		rank_lines(fn, all ? 0 : NOTABLE_SHARE, nr);

	if (fn->nr_lines == 1)
		*nr = 0;
	if (!all)
		*nr = min(*nr, (u32)MAX_NOTABLE);
	return lines;
}

void text_line_stacks(struct page *page, const struct profile_function *fn)
{
	bool all = page->options->all;
	u32 nr, drawn = 0;
	__autofree const struct profile_line **lines =
		rank_lines(fn, all ? 0 : STACKS_SHARE, &nr);

	for (u32 i = 0; i < nr && (all || drawn < MAX_WITH_STACKS); i++) {
		const struct profile_line *line = lines[i];

		if (!profile_stacks_have_frames(&line->stacks))
			continue;
		putc('\n', page->out);
		page_add(page, "  Stacks below %s%s  ",
			 line->line ? "line " : "",
			 show_row(fn, line->id).text);
		text_describe(page, line);
		page_line(page, STYLE_BOLD);
		text_stacks(page, &line->stacks, &line->times, 4);
		drawn++;
	}
}

/* The columns of "Work or wait". */
struct wait_columns {
	u32 measures; /* their HAS_MEASURE() bits */
	bool working;
	bool percentiles;
};

static void find_columns(struct wait_columns *columns,
			 const struct profile_times *t)
{
	for_each_measure(m)
		if (fraction(t->measure_ns[m], t->total_ns) >=
		    LEAST_SHOWN_SHARE)
			columns->measures |= HAS_MEASURE(m);
	columns->working |= t->has & HAS_MEASURES &&
			    fraction(profile_work_ns(t), t->total_ns) >=
				    LEAST_SHOWN_SHARE;
	columns->percentiles |= !!(t->has & HAS_PERCENTILES);
}

static void add_cell(struct page *page, const char *heading, const char *text)
{
	page_add(page, " %*s", (int)max(strlen(heading), strlen("100.0%")) + 1,
		 text);
}

static void add_part(struct page *page, const char *heading, bool known, u64 ns,
		     u64 total_ns)
{
	add_cell(page, heading,
		 known ? show_share(fraction(ns, total_ns)).text : "-");
}

static void add_waits(struct page *page, const struct wait_columns *columns,
		      const char *row, double share,
		      const struct profile_times *t)
{
	bool known = t->has & HAS_PERCENTILES;

	page_add(page, "  %6s %6s", row, show_share(share).text);
	if (columns->working)
		add_part(page, "working", t->has & HAS_MEASURES,
			 profile_work_ns(t), t->total_ns);
	for_each_measure(i) {
		enum lt_sum m = measure_at(i);

		if (columns->measures & HAS_MEASURE(m))
			add_part(page, measures[m].heading,
				 t->has & HAS_MEASURE(m), t->measure_ns[m],
				 t->total_ns);
	}
	if (columns->percentiles)
		page_add(page, " %8s %8s",
			 known ? show_time(t->p50_ns).text : "-",
			 known ? show_time(t->p99_ns).text : "-");
	page_add(page, "  ");
}

/* With nearly all the measures, there is no room left for the percentiles. */
static void print_wait_heading(struct page *page, struct wait_columns *columns,
			       const char *row)
{
	page_add(page, "  %6s %6s", row, "share");
	if (columns->working)
		add_cell(page, "working", "working");
	for_each_measure(i) {
		enum lt_sum m = measure_at(i);

		if (columns->measures & HAS_MEASURE(m))
			add_cell(page, measures[m].heading,
				 measures[m].heading);
	}
	if (strlen(page->words) + PERCENTILE_COLUMNS > PAGE_COLUMNS)
		columns->percentiles = false;
	if (columns->percentiles)
		page_add(page, " %8s %8s", "p50", "p99");
	page_line(page, STYLE_DIM);
}

static void print_wait_notes(struct page *page,
			     const struct wait_columns *columns)
{
	for_each_measure(m) {
		if (!(columns->measures & HAS_MEASURE(m)))
			continue;
		if (measure_is_estimate(m))
			page_join(page, " ",
				  "'%s' is an estimate from samples.",
				  measures[m].heading);
		if (measures[m].whole != LT_SUM_TOTAL)
			page_join(page, " ", "'%s' is a part of '%s'.",
				  measures[m].heading,
				  measures[measures[m].whole].heading);
	}
	page_paragraph(page, STYLE_DIM, 4, 0);
}

void text_waits(struct page *page, const struct profile_function *fn)
{
	struct wait_columns columns = {};
	u32 nr;
	__autofree const struct profile_line **lines =
		notable_lines(page, fn, &nr);

	find_columns(&columns, &fn->times);
	for (u32 i = 0; i < nr; i++)
		find_columns(&columns, &lines[i]->times);
	if (!columns.measures && !columns.working && !columns.percentiles)
		return;
	page_heading(page, 2,
		     columns.measures || columns.working ? "Work or wait" :
							   "Percentiles");
	print_wait_heading(page, &columns, fn->nodebug ? "row" : "line");
	for (u32 i = 0; i < nr; i++) {
		const struct profile_line *line = lines[i];

		add_waits(page, &columns, show_row(fn, line->id).text,
			  profile_share(fn, line), &line->times);
		/* A few letters of the source would be of no use. */
		if (text_columns(page->words) + LEAST_SOURCE_COLUMNS <=
		    PAGE_COLUMNS)
			text_describe(page, line);
		page_line(page, STYLE_PLAIN);
	}
	add_waits(page, &columns, "call", 1, &fn->times);
	page_line(page, STYLE_PLAIN);
	print_wait_notes(page, &columns);
}

static void draw_histogram(struct page *page, const u64 *histogram)
{
	u64 counts[LT_NR_BUCKETS] = {}, most = 0;
	u32 used = 0, step = 1, next = 0;

	for (u32 i = 0; i < LT_NR_BUCKETS; i++)
		used += !!histogram[i];
	if (used > MAX_FINE_BUCKETS && !page->options->all)
		step = BUCKETS_PER_DOUBLING;
	for (u32 i = 0; i < LT_NR_BUCKETS; i++) {
		u64 *count = &counts[i - i % step];

		*count = profile_sum(*count, histogram[i]);
		most = max(most, *count);
	}
	for (u32 i = 0; i < LT_NR_BUCKETS; i += step) {
		if (!counts[i])
			continue;
		if (next && next != i) {
			page_add(page, "%14s", ":");
			page_line(page, STYLE_DIM);
		}
		next = i + step;
		page_add(page, "    %7s - %7s  %*s ",
			 show_time(lt_bucket_start_ns(i)).text,
			 show_time(lt_bucket_start_ns(next)).text,
			 (int)strlen(show_count(most).text),
			 show_count(counts[i]).text);
		/* A rare mode is what people look for, so it gets a mark. */
		page_bar(page,
			 max(fraction(counts[i], most), 1.0 / BAR_COLUMNS),
			 BAR_COLUMNS);
		page_line(page, STYLE_PLAIN);
	}
}

void text_histograms(struct page *page, const struct profile_function *fn)
{
	u32 nr;
	__autofree const struct profile_line **lines =
		notable_lines(page, fn, &nr);

	if (!page->options->histograms)
		return;
	if (fn->times.histogram) {
		page_heading(page, 2, "Histogram of whole calls");
		draw_histogram(page, fn->times.histogram);
	}
	for (u32 i = 0; i < nr; i++) {
		const struct profile_line *line = lines[i];

		if (!line->times.histogram)
			continue;
		putc('\n', page->out);
		page_add(page, "  Histogram of %s%s  ",
			 line->line ? "line " : "",
			 show_row(fn, line->id).text);
		text_describe(page, line);
		page_line(page, STYLE_BOLD);
		draw_histogram(page, line->times.histogram);
	}
}

static void add_task(struct page *page, const struct profile_task *task)
{
	page_add(page, "  %s (pid %u", task->comm ?: "?", task->pid);
	if (task->tid && task->tid != task->pid)
		page_add(page, ", tid %u", task->tid);
	page_add(page, ")");
	if (task->host)
		page_add(page, " on %s", task->host);
}

static void print_slow_lines(struct page *page,
			     const struct profile_function *fn,
			     const struct profile_slow_call *call)
{
	u32 nr = call->nr_lines;
	__autofree struct profile_slow_line *lines = rank_slow_lines(call);

	if (!page->options->all)
		nr = min(nr, (u32)MAX_SLOW_LINES);
	for (u32 i = 0; i < nr && lines[i].total_ns; i++)
		page_join(page, ", ", "%s in %s%s",
			  show_time(lines[i].total_ns).text,
			  fn->lines[lines[i].id].line ? "line " : "",
			  show_row(fn, lines[i].id).text);
	page_paragraph(page, STYLE_PLAIN, 13, 2);
}

static bool same_stack(const struct profile_strings *a,
		       const struct profile_strings *b)
{
	for (u32 i = 0; a->nr == b->nr && i < a->nr; i++)
		if (strcmp(a->items[i], b->items[i]))
			return false;
	return a->nr == b->nr;
}

static void print_stack(struct page *page, const struct profile_strings *stack)
{
	u32 nr = page->options->all ? stack->nr :
				      min(stack->nr, (u32)MAX_FRAMES);

	for (u32 i = 0; i < nr; i++)
		page_add(page, "%s %s", i ? " <-" : "from", stack->items[i]);
	if (nr < stack->nr)
		page_add(page, " <- ...");
	page_paragraph(page, STYLE_DIM, 13, 2);
}

void text_slowest(struct page *page, const struct profile_function *fn)
{
	u32 nr = page->options->all ? fn->nr_slowest :
				      min(fn->nr_slowest, (u32)MAX_SLOWEST);

	if (!nr)
		return;
	page_heading(page, 2, "Slowest calls");
	for (u32 i = 0; i < nr; i++) {
		const struct profile_slow_call *call = &fn->slowest[i];

		page_add(page, "    %7s", show_time(call->times.total_ns).text);
		if (call->start_ns)
			page_add(page, "  at %s",
				 show_time_of_day(call->start_ns).text);
		add_task(page, &call->task);
		if (call->cpu != PROFILE_NONE)
			page_add(page, ", CPU %u", call->cpu);
		text_verdict(page, &call->times);
		page_paragraph(page, STYLE_PLAIN, 0, 15);
		for (u32 j = 0; j < call->nr_values; j++)
			page_join(page, ", ", "%s = %s", call->values[j].expr,
				  call->values[j].text);
		page_paragraph(page, STYLE_PLAIN, 13, 2);
		print_slow_lines(page, fn, call);
		text_stacks_briefly(page, &call->stacks, &call->times, 13);
		if (i && call->stack.nr &&
		    same_stack(&call->stack, &call[-1].stack)) {
			page_add(page, "from the same callers");
			page_paragraph(page, STYLE_DIM, 13, 0);
		} else {
			print_stack(page, &call->stack);
		}
	}
	if (nr < fn->nr_slowest) {
		page_add(page, "--all adds %u more.", fn->nr_slowest - nr);
		page_paragraph(page, STYLE_DIM, 4, 0);
	}
}

void text_oldest(struct page *page, const struct profile_function *fn)
{
	if (fn->nr_oldest)
		page_heading(page, 2, "Oldest calls still in flight");
	for (u32 i = 0; i < fn->nr_oldest; i++) {
		const struct profile_open_call *call = &fn->oldest[i];

		page_add(page, "    %7s", show_time(call->age_ns).text);
		add_task(page, &call->task);
		if (call->id != PROFILE_NONE) {
			page_add(page, ", for %s in %s%s  ",
				 show_time(call->line_ns).text,
				 fn->lines[call->id].line ? "line " : "",
				 show_row(fn, call->id).text);
			text_describe(page, &fn->lines[call->id]);
		}
		page_line(page, STYLE_PLAIN);
	}
}
