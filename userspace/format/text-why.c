// SPDX-License-Identifier: GPL-2.0-only
/* The text report's reasons: waits, distributions and single calls. */

#include "format/page.h"
#include "format/rank.h"

#define NOTABLE_SHARE 0.02
#define MAX_NOTABLE 5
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

static void add_part(struct page *page, const char *heading, bool known, u64 ns,
		     u64 total_ns)
{
	page_add(page, " %*s", (int)strlen(heading) + 1,
		 known ? show_share(fraction(ns, total_ns)).text : "-");
}

static void add_waits(struct page *page, const char *row, double share,
		      const struct profile_times *t)
{
	page_add(page, "  %6s %6s", row, show_share(share).text);
	add_part(page, "working", t->has & HAS_MEASURES, profile_work_ns(t),
		 t->total_ns);
	for_each_measure(m)
		add_part(page, measures[m].heading, t->has & HAS_MEASURE(m),
			 t->measure_ns[m], t->total_ns);
	if (t->has & HAS_PERCENTILES)
		page_add(page, " %8s %8s  ", show_time(t->p50_ns).text,
			 show_time(t->p99_ns).text);
	else
		page_add(page, " %8s %8s  ", "-", "-");
}

void text_waits(struct page *page, const struct profile_function *fn)
{
	u32 nr, has = fn->times.has;
	__autofree const struct profile_line **lines =
		notable_lines(page, fn, &nr);

	for (u32 i = 0; i < nr; i++)
		has |= lines[i]->times.has;
	if (!(has & (HAS_MEASURES | HAS_PERCENTILES)))
		return;
	page_heading(page, 2, "Work or wait");
	page_add(page, "  %6s %6s  working", fn->nodebug ? "row" : "line",
		 "share");
	for_each_measure(m)
		page_add(page, "  %s", measures[m].heading);
	page_add(page, " %8s %8s", "p50", "p99");
	page_line(page, STYLE_DIM);
	for (u32 i = 0; i < nr; i++) {
		const struct profile_line *line = lines[i];

		add_waits(page, show_row(fn, line->id).text,
			  profile_share(fn, line), &line->times);
		text_describe(page, line);
		page_line(page, STYLE_PLAIN);
	}
	add_waits(page, "call", 1, &fn->times);
	page_line(page, STYLE_PLAIN);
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
		page_add(page, ", CPU %u", call->cpu);
		text_verdict(page, &call->times);
		page_line(page, STYLE_PLAIN);
		print_slow_lines(page, fn, call);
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
