// SPDX-License-Identifier: GPL-2.0-only
/* Escaping, bars and histograms: what the page's sections are made of. */
#include "format/html.h"

#define LEAST_NAMED_SHARE 0.1

void html_text(struct html *page, const char *text)
{
	static const char *const entities[] = { "&amp;", "&lt;", "&gt;",
						"&quot;" };

	text_escape(page->out, text, "&<>\"", entities);
}

static __printf(3, 0) void write_tag(struct html *page, const char *tag,
				     const char *fmt, va_list args)
{
	__autofree char *text = xvasprintf(fmt, args);

	fprintf(page->out, "<%s>", tag);
	html_text(page, text);
	fprintf(page->out, "</%.*s>", (int)strcspn(tag, " "), tag);
}

void html_tag(struct html *page, const char *tag, const char *fmt, ...)
{
	va_list args;

	va_start(args, fmt);
	write_tag(page, tag, fmt, args);
	va_end(args);
}

void html_fact(struct html *page, const char *term, const char *fmt, ...)
{
	va_list args;

	fprintf(page->out, "<div><dt>%s</dt>", term);
	va_start(args, fmt);
	write_tag(page, "dd", fmt, args);
	va_end(args);
	fputs("</div>\n", page->out);
}

void html_warnings(struct html *page, const struct profile_strings *warnings)
{
	for (u32 i = 0; i < warnings->nr; i++)
		html_tag(page, "p class=warning", "%s", warnings->items[i]);
}

static void bar_part(struct html *page, const char *kind, double length)
{
	if (length >= 0.0005)
		fprintf(page->out, "<i class=%s style=width:%.1f%%></i>", kind,
			100 * length);
}

/* The time of measure @m, without those that are parts of it. */
static u64 own_ns(const struct profile_times *times, enum lt_sum m)
{
	u64 ns = times->measure_ns[m];

	for_each_measure(part)
		if (measures[part].whole == m)
			ns = profile_less(ns, times->measure_ns[part]);
	return ns;
}

void html_bar(struct html *page, const struct profile_times *times,
	      double length)
{
	double left = times->total_ns ? fraction(profile_work_ns(times),
						 times->total_ns) :
					1;

	fputs("<span class=bar>", page->out);
	bar_part(page, "work", length * left);
	left = 1 - left;
	for_each_measure(i) {
		enum lt_sum m = measure_at(i);
		double part =
			min(fraction(own_ns(times, m), times->total_ns), left);

		bar_part(page, measures[m].name, length * part);
		left -= part;
	}
	fputs("</span>", page->out);
}

/* Has no share if @total_ns is 0. */
static void legend_item(struct html *page, const char *kind, const char *name,
			bool part, u64 ns, u64 total_ns)
{
	if (!ns)
		return;
	fprintf(page->out, "<span><i class=%s></i>%s%s", kind,
		part ? "of which " : "", name);
	if (total_ns)
		fprintf(page->out, " <b>%s</b>",
			show_share(fraction(ns, total_ns)).text);
	fputs("</span> ", page->out);
}

void html_legend(struct html *page, const struct profile_times *times,
		 bool shares)
{
	u64 total_ns = shares ? times->total_ns : 0;

	if (!(times->has & HAS_MEASURES) || !times->total_ns)
		return;
	fputs("<p class=legend>", page->out);
	legend_item(page, "work", "working", false, profile_work_ns(times),
		    total_ns);
	for_each_measure(i) {
		enum lt_sum m = measure_at(i);

		legend_item(page, measures[m].name, show_measure(m).text,
			    shares && measures[m].whole != LT_SUM_TOTAL,
			    times->measure_ns[m], total_ns);
	}
	fputs("</p>\n", page->out);
}

void html_times(struct html *page, const struct profile_times *times,
		u64 total_ns, u64 count, bool inexact)
{
	bool timed = times->has & HAS_TOTAL;

	fprintf(page->out, "<td>%s<td>%s%s<td>%s<td>%s",
		timed ? show_time(total_ns).text : "", show_count(count).text,
		inexact ? "?" : "",
		timed && count ?
			show_time(profile_average_ns(times, count)).text :
			"",
		times->has & HAS_MAX ? show_time(times->max_ns).text : "");
}

static void draw_histogram(struct html *page, const u64 *counts,
			   const char *unit)
{
	u32 first = LT_NR_BUCKETS, last = 0, label_every;
	u64 most = 0;

	for (u32 i = 0; i < LT_NR_BUCKETS; i++) {
		if (!counts[i])
			continue;
		first = min(first, i);
		last = i;
		most = max(most, counts[i]);
	}
	if (!most)
		return;

	/* Whole powers of two, and enough of them to show a scale. */
	first = first < 4 ? 0 : (first - 2) & ~3U;
	last = min(max(last + 2, first + 15) | 3, LT_NR_BUCKETS - 1U);
	label_every = 4 * (1 + (last - first) / 32);

	fprintf(page->out,
		"<figure><figcaption>%s by duration; the tallest bar is %s</figcaption><div class=histogram>",
		unit, show_count(most).text);
	for (u32 i = first; i <= last; i++) {
		struct shown start = show_time(lt_bucket_start_ns(i));

		fputs("<span>", page->out);
		if (counts[i])
			fprintf(page->out,
				"<i role=img title=\"%s to %s: %s\" style=height:%.0f%%></i>",
				start.text,
				show_time(lt_bucket_start_ns(i + 1)).text,
				show_count(counts[i]).text,
				100 * fraction(counts[i], most));
		if ((i - first) % label_every == 0)
			html_tag(page, "small", "%s", start.text);
		fputs("</span>", page->out);
	}
	fputs("</div></figure>\n", page->out);
}

static void time_fact(struct html *page, const char *term, bool known, u64 ns)
{
	if (known)
		html_fact(page, term, "%s", show_time(ns).text);
}

void html_spread(struct html *page, const struct profile_times *times,
		 const char *unit)
{
	u32 has = times->has;

	if (times->histogram)
		draw_histogram(page, times->histogram, unit);
	fputs("<dl>", page->out);
	time_fact(page, "minimum", has & HAS_MIN, times->min_ns);
	time_fact(page, "median", has & HAS_PERCENTILES, times->p50_ns);
	time_fact(page, "99th percentile", has & HAS_PERCENTILES,
		  times->p99_ns);
	time_fact(page, "maximum", has & HAS_MAX, times->max_ns);
	time_fact(page, "total", has & HAS_TOTAL, times->total_ns);
	for_each_measure(i) {
		enum lt_sum m = measure_at(i);

		time_fact(page, show_measure(m).text, times->measure_ns[m],
			  times->measure_ns[m]);
	}
	time_fact(page, "in recursion", times->recursive_ns,
		  times->recursive_ns);
	time_fact(page, "total with probes", has & HAS_RAW, times->raw_ns);
	fputs("</dl>\n", page->out);
}

void html_detail_begin(struct html *page, int columns, bool hidden)
{
	fprintf(page->out, "<tr class=detail%s><td colspan=%d><div>",
		hidden ? " hidden" : "", columns);
}

void html_detail_end(struct html *page)
{
	fputs("</div></tr>\n", page->out);
}

char *html_line_title(const struct profile_line *line)
{
	if (line->line && line->file)
		return xasprintf("%s:%u", basename(line->file), line->line);
	if (line->line)
		return xasprintf("%u", line->line);
	return xstrdup(line->label ?: line->outside ? "other lines" : "?");
}

void html_line_code(struct html *page, const struct profile_line *line)
{
	const char *callee = line->callees.nr ? line->callees.items[0] : NULL;
	__autofree char *marked =
		callee ? xasprintf("%s%s", callee, callee_mark(line, callee)) :
			 NULL;

	html_source(page, unindented(line->source) ?: marked, &line->callees);
}

static void add_parts(struct page *text, const struct profile_times *times)
{
	for_each_measure(m) {
		double share = fraction(times->measure_ns[m], times->total_ns);

		if (measures[m].whole == LT_SUM_TOTAL &&
		    share >= LEAST_NAMED_SHARE)
			page_add(text, ", %s %s", show_share(share).text,
				 show_measure(m).text);
	}
}

void html_verdict(struct html *page, const struct profile_times *times)
{
	struct page text = {};

	text_verdict(&text, times);
	if (!text.words)
		add_parts(&text, times);
	if (text.words)
		html_tag(page, "span class=\"note verdict\"", "%s",
			 text.words + strlen(", "));
	free(text.words);
}
