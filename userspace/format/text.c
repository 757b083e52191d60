// SPDX-License-Identifier: GPL-2.0-only
/* The text report: its order, its headers and its conclusions. */

#include "format/answer.h"
#include "format/text-drill.h"

/* A part of the time that is named even if it is not the largest. */
#define LARGE_SHARE 0.2

/* Among this many hits, one that outweighs all the others is an outlier. */
#define MANY_HITS 10

static void print_run(struct page *page, const struct profile *profile)
{
	if (profile->runs > 1)
		page_join(page, ", ", "%s runs merged",
			  show_count(profile->runs).text);
	if (profile->duration_ns)
		page_join(page, ", ", "%s %s%s",
			  profile->runs > 1 ? "measured for" : "Measured for",
			  show_time(profile->duration_ns).text,
			  profile->running ? " so far" : "");
	if (profile->start_ns)
		page_join(page, " ", "from %s",
			  show_date(profile->start_ns).text);
	if (profile->host)
		page_join(page, " ", "on %s", profile->host);
	if (profile->release)
		page_join(page, ", ", "Linux %s", profile->release);
	if (profile->cpus)
		page_join(page, ", ", "%u CPU%s", profile->cpus,
			  plural(profile->cpus));
	page_paragraph(page, STYLE_PLAIN, 0, 2);
	if (profile->command) {
		page_add(page, "Command: %s", profile->command);
		page_line(page, STYLE_PLAIN);
	}
}

static void print_filters(struct page *page, const struct profile_filters *f)
{
	page_add(page, "Only calls");
	if (f->pids)
		page_add(page, " by process %s", f->pids);
	if (f->comms)
		page_add(page, " by tasks named %s", f->comms);
	if (f->own)
		page_add(page, " by the command and its children");
	if (f->cpus)
		page_add(page, " on CPU %s", f->cpus);
	if (f->cgroup)
		page_add(page, " in cgroup %s", f->cgroup);
	if (f->within)
		page_add(page, " within %s", f->within);
	if (f->slower_than_ns)
		page_add(page, " slower than %s",
			 show_time(f->slower_than_ns).text);
	page_paragraph(page, STYLE_PLAIN, 0, 2);
}

static void print_header(struct page *page, const struct profile *profile)
{
	const struct profile_filters *f = &profile->filters;

	print_run(page, profile);
	if (profile->redacted)
		page_add(page, REDACTED_LEGEND);
	page_paragraph(page, STYLE_PLAIN, 0, 2);
	if (f->pids || f->comms || f->own || f->cpus || f->cgroup ||
	    f->within || f->slower_than_ns)
		print_filters(page, f);
	if (profile->sample)
		page_add(page,
			 "One call in %s was timed. The others count as filtered out, and totals are not scaled up.",
			 show_count(profile->sample).text);
	page_paragraph(page, STYLE_PLAIN, 0, 2);
	page_warnings(page, 0, &profile->warnings);
}

static void print_title(struct page *page, const struct profile_function *fn)
{
	putc('\n', page->out);
	page_add(page, "%s", fn->name);
	if (fn->object)
		page_add(page, "  [%s]", fn->object);
	if (fn->file)
		page_add(page, "  %s", fn->file);
	if (fn->file && fn->line)
		page_add(page, ":%u", fn->line);
	page_paragraph(page, STYLE_BOLD, 0, 4);
}

static void add_count(struct page *page, u64 count, const char *what)
{
	if (count)
		page_join(page, ", ", "%s %s", show_count(count).text, what);
}

void text_calls(struct page *page, const struct profile_function *fn)
{
	const struct profile_times *t = &fn->times;

	for (u32 i = 0; i < fn->conditions.nr; i++)
		page_add(page, "%s %s", i ? " and" : "Only calls with",
			 fn->conditions.items[i]);
	page_paragraph(page, STYLE_PLAIN, 2, 2);
	if (!fn->calls) {
		page_add(page, "%s", text_why_no_calls(fn));
		page_paragraph(page, STYLE_WARM, 2, 0);
	} else {
		page_add(page, "%s call%s in %s: average %s",
			 show_count(fn->calls).text, plural(fn->calls),
			 show_time(profile_outer_ns(t)).text,
			 show_time(profile_average_ns(t, fn->calls)).text);
		if (t->has & HAS_PERCENTILES)
			page_add(page, ", p50 %s, p99 %s",
				 show_time(t->p50_ns).text,
				 show_time(t->p99_ns).text);
		if (t->has & HAS_MAX)
			page_add(page, ", max %s", show_time(t->max_ns).text);
		page_paragraph(page, STYLE_PLAIN, 2, 2);
	}
	add_count(page, fn->in_flight, "in flight");
	add_count(page, fn->filtered, "filtered out");
	add_count(page, fn->missed, "missed");
	add_count(page, fn->unmatched_hits, "hits outside the counted calls");
	add_count(page, fn->unwound,
		  "unwound by a throw, a longjmp or an exit");
	page_paragraph(page, fn->missed ? STYLE_WARM : STYLE_PLAIN, 2, 2);
	if (t->recursive_ns) {
		page_add(
			page,
			"It recurses: a line's total counts nested calls again, and its share does not.");
		page_paragraph(page, STYLE_PLAIN, 2, 2);
	}
}

static void add_kind(struct page *page, u64 count, const char *kind)
{
	if (count)
		page_add(page, "%s %llu %s%s",
			 strchr(page->words, '\0')[-1] == ':' ? "" : ",", count,
			 kind, plural(count));
}

void text_cost(struct page *page, const struct profile_function *fn)
{
	struct shown added = show_time((double)fn->overhead_ns / fn->calls);

	if (!fn->taken_off_ns)
		page_add(page, "at least %s to a call (taken off)", added.text);
	else
		page_add(page, "%s to a call (%s taken off)", added.text,
			 show_time((double)fn->taken_off_ns / fn->calls).text);
}

static void print_probes(struct page *page, const struct profile_function *fn)
{
	const struct profile_probes *p = &fn->probes;

	if (p->jump || p->trap || p->ftrace)
		page_add(page, "Probes: %llu jump%s, %llu trap%s", p->jump,
			 plural(p->jump), p->trap, plural(p->trap));
	else if (p->uprobe || p->stamp || p->refused)
		page_add(page, "Probes:");
	add_kind(page, p->ftrace, "ftrace hook");
	add_kind(page, p->uprobe, "uprobe");
	add_kind(page, p->stamp, "stamp");
	add_kind(page, p->refused, "refused site");
	if (fn->sparse)
		page_join(page, " ", "(--sparse)");
	if (fn->line_range)
		page_join(page, " ", "(--lines %s)", fn->line_range);
	if (fn->has & HAS_OVERHEAD && fn->calls) {
		page_add(page, "%s added ", page->words ? "; they" : "Probes");
		text_cost(page, fn);
	}
	page_paragraph(page, STYLE_PLAIN, 2, 2);
}

const char *text_why_no_calls(const struct profile_function *fn)
{
	if (fn->in_flight)
		return "No calls have returned yet.";
	if (fn->earlier)
		return "No calls began while this was measured, but one was under way: see the warning.";
	if (fn->filtered)
		return "No calls passed the filters. Loosen them; the work is often done by another task than the one that asks for it.";
	if (fn->missed)
		return "No calls were measured, because all were missed.";
	if (fn->object && strchr(fn->object, '/'))
		return "No calls. Did the workload reach this function while it was measured? The program may run another copy of this file, or a copy of the function that is inlined in its caller.";
	return "No calls. Did the workload reach this function while it was measured? A cache may have answered first, or the callers may use an inlined copy. Measure for longer, or measure a caller to see which way it goes.";
}

/* Of a measure that has most of the time. A part of it may say more. */
static void add_measure(struct page *page, const struct profile_times *times,
			enum lt_sum m)
{
	enum lt_sum part = m;

	for_each_measure(other)
		if (measures[other].whole == m &&
		    profile_is_mostly(times, other))
			part = other;
	if (times->measure_ns[part] > times->total_ns / 2)
		page_add(page, ", mostly %s", show_measure(part).text);
	else
		page_add(page, ", mostly %s, and most of that %s",
			 show_measure(m).text, show_measure(part).text);
}

void text_verdict(struct page *page, const struct profile_times *times)
{
	if (!(times->has & HAS_MEASURES) || !times->total_ns)
		return;
	for_each_measure(m) {
		if (measures[m].whole == LT_SUM_TOTAL &&
		    profile_is_mostly(times, m)) {
			add_measure(page, times, m);
			return;
		}
	}
	if (times->total_ns - profile_work_ns(times) >= times->total_ns / 2)
		return;
	page_add(page, ", mostly working");
	for_each_measure(m) {
		double share = fraction(times->measure_ns[m], times->total_ns);

		if (measures[m].whole == LT_SUM_TOTAL && share >= LARGE_SHARE)
			page_add(page, ", %s %s", show_share(share).text,
				 measures[m].words);
	}
}

/* The lines whose times cannot be told apart, because probes were refused. */
struct stretch {
	u32 first, last;
	u32 nr_hidden; /* those among them that have no probes */
};

static struct stretch stretch_of(const struct profile_function *fn, u32 id)
{
	const struct profile_line *own = &fn->lines[id];
	struct stretch stretch = { own->line, own->line, 0 };

	for (u32 i = 0; own->line && i < fn->nr_lines; i++) {
		const struct profile_line *line = &fn->lines[i];

		if (!line->line || !profile_may_hide(fn, id, line))
			continue;
		stretch.nr_hidden++;
		if (!same_text(line->file, own->file))
			continue;
		stretch.first = min(stretch.first, line->line);
		stretch.last = max(stretch.last, line->line);
	}
	return stretch;
}

void text_blame(struct page *page, const struct profile_function *fn,
		const struct profile_line *line)
{
	struct stretch stretch = stretch_of(fn, line->id);

	if (stretch.first != stretch.last && !line->file)
		page_add(page, "lines %u to %u take", stretch.first,
			 stretch.last);
	else
		page_add(page, "%s%s takes", line->line ? "line " : "",
			 show_row(fn, line->id).text);
	page_add(page, " %s, %s a call",
		 show_share(profile_share(fn, line)).text,
		 show_time((double)line->times.total_ns / (fn->calls ?: 1))
			 .text);
	text_cause(page, &line->stacks, &line->times);
	if (profile_is_noise(fn, line))
		page_add(page, " (within the noise)");
}

void text_hidden_lines(struct page *page, const struct profile_function *fn,
		       u32 id)
{
	struct stretch stretch = stretch_of(fn, id);

	if (stretch.nr_hidden)
		page_add(page,
			 "The time of line %s may be anywhere in lines %u to %u: the kernel refused the probes of %u of them.",
			 show_row(fn, id).text, stretch.first, stretch.last,
			 stretch.nr_hidden);
}

void text_blame_details(struct page *page, const struct profile_function *fn,
			u32 id, enum style style, int indent)
{
	const struct profile_line *line = &fn->lines[id];

	text_describe(page, line);
	page_paragraph(page, style ?: STYLE_DIM, indent, 2);
	text_hidden_lines(page, fn, id);
	page_paragraph(page, style, indent, 2);
	if (line->hits >= MANY_HITS &&
	    line->times.max_ns > line->times.total_ns / 2)
		page_add(page, "One hit of %s is most of that time.",
			 show_time(line->times.max_ns).text);
	page_paragraph(page, STYLE_PLAIN, indent, 2);
}

static void print_hottest(struct page *page, const struct profile_function *fn)
{
	u32 id = profile_hottest(fn);

	if (id == PROFILE_NONE || fn->nr_lines == 1)
		return;
	putc('\n', page->out);
	page_add(page, "Hottest: ");
	text_blame(page, fn, &fn->lines[id]);
	page_paragraph(page, STYLE_HOT, 2, 9);
	text_blame_details(page, fn, id, STYLE_HOT, 11);
}

static void print_function(struct page *page, const struct profile_function *fn)
{
	print_title(page, fn);
	text_calls(page, fn);
	print_probes(page, fn);
	page_warnings(page, 2, &fn->warnings);
	if (fn->calls) {
		print_hottest(page, fn);
		text_lines(page, fn);
		text_line_stacks(page, fn);
		text_waits(page, fn);
		text_groups(page, fn);
		text_branches(page, fn);
		text_histograms(page, fn);
		text_slowest(page, fn);
	}
	text_oldest(page, fn);
}

int format_text(const struct profile *profile,
		const struct format_options *options, FILE *out)
{
	struct page page = { .out = out, .options = options };
	bool lines = profile_has_lines(profile);
	bool summaries = !profile->nr_drill || options->all;

	print_header(&page, profile);
	if (text_answer(&page, profile))
		return 0;
	if (!profile->nr_functions && !profile->nr_tree)
		page_heading(&page, 0, "No calls were recorded.");
	if (profile->nr_drill)
		text_drill(&page, profile);
	if (summaries && profile->nr_functions > lines)
		text_functions(&page, profile);
	for (u32 i = 0; i < profile->nr_functions; i++) {
		const struct profile_function *fn = &profile->functions[i];

		if (text_drill_hides(&page, profile, fn))
			continue;
		if (fn->has & HAS_LINES)
			print_function(&page, fn);
		else
			page_warnings(&page, 2, &fn->warnings);
	}
	if (summaries && profile_has_call_tree(profile))
		text_tree(&page, profile);
	if (profile->nr_trace)
		text_trace(&page, profile);
	return 0;
}
