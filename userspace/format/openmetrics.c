// SPDX-License-Identifier: GPL-2.0-only
/*
 * Metrics that are valid both as OpenMetrics and in the older text format that
 * node_exporter reads. The two name counters differently, so there are none.
 */

#include <err.h>
#include <stddef.h>

#include "format/format.h"
#include "util/intern.h"

/* Every fourth power of two from 1 us to 69 s; these are ends of buckets. */
#define FIRST_BOUND_NS (1ULL << 10)
#define LAST_BOUND_NS (1ULL << 36)

/* A function or a line, with the labels that tell it from all others. */
struct series {
	const char *labels;
	const struct profile_function *fn;
	const struct profile_line *line; /* or NULL */
	const struct profile_times *times;
};

struct metrics {
	FILE *out;
	struct intern labels;
	struct series *series;
	u32 nr_series;
};

enum owner {
	OF_FUNCTION,
	OF_CALLS,
	OF_HITS
};

#define IN_FUNCTION(field) offsetof(struct profile_function, field)
#define IN_TIMES(field) offsetof(struct profile_times, field)
#define MEASURE_GAUGE(what, owner, id, name, words)        \
	{ what "_" #name "_seconds", "Time " words, owner, \
	  IN_TIMES(measure_ns[LT_SUM_##id]), HAS_MEASURE(LT_SUM_##id) },
#define CALL_GAUGE(id, name, whole, heading, words) \
	MEASURE_GAUGE("call", OF_CALLS, id, name, words)
#define LINE_GAUGE(id, name, whole, heading, words) \
	MEASURE_GAUGE("line", OF_HITS, id, name, words)

static const struct gauge {
	const char *name;
	const char *help;
	enum owner owner;
	size_t offset;
	u32 has;
} gauges[] = {
	{ "calls_in_flight", "Calls that have not returned", OF_FUNCTION,
	  IN_FUNCTION(in_flight), HAS_BOOKS },
	{ "calls_missed", "Calls that could not be measured", OF_FUNCTION,
	  IN_FUNCTION(missed), HAS_BOOKS },
	{ "calls_filtered", "Calls that the filters left out", OF_FUNCTION,
	  IN_FUNCTION(filtered), HAS_BOOKS },
	{ "call_self_seconds", "Time outside other measured calls", OF_FUNCTION,
	  IN_FUNCTION(self_ns), 0 },
	{ "call_max_seconds", "The longest call", OF_CALLS, IN_TIMES(max_ns),
	  HAS_MAX },
	/* clang-format off */
	LT_MEASURES(CALL_GAUGE)
	{ "line_max_seconds", "The longest hit", OF_HITS, IN_TIMES(max_ns),
	  HAS_MAX },
	LT_MEASURES(LINE_GAUGE)
	/* clang-format on */
};

static void print_label(FILE *out, const char *key, const char *value)
{
	static const char *const escapes[] = { "\\\"", "\\\\" };

	if (!value)
		return;
	fprintf(out, "%s%s=\"", ftell(out) ? "," : "", key);
	text_escape(out, value, "\"\\", escapes);
	putc('"', out);
}

static char *labels_of(const struct profile_function *fn,
		       const struct profile_line *line)
{
	char *labels;
	size_t len;
	FILE *out = xopen_memstream(&labels, &len);

	print_label(out, "function", fn->name);
	print_label(out, "object", fn->object);
	print_label(out, "file", fn->file);
	print_label(out, "build_id", fn->build_id);
	if (line) {
		print_label(out, "line", show_row(fn, line->id).text);
		print_label(out, "site", line->line ? NULL : line->label);
	}
	if (fclose(out))
		errx(EXIT_FAILURE, "out of memory");
	return labels;
}

/* node_exporter drops a series whose labels it has seen before. */
static void add_series(struct metrics *m, const struct profile_function *fn,
		       const struct profile_line *line)
{
	__autofree char *labels = labels_of(fn, line);
	u32 number = intern(&m->labels, "%s", labels);

	if (number != m->nr_series)
		number = intern(&m->labels, "%s,twin=\"%u\"", labels,
				m->nr_series);
	*array_add(m->series, m->nr_series) = (struct series){
		.labels = m->labels.texts[number],
		.fn = fn,
		.line = line,
		.times = line ? &line->times : &fn->times,
	};
}

static struct shown seconds(u64 ns)
{
	struct shown shown;

	snprintf(shown.text, sizeof(shown.text), "%llu.%09llu", ns / SECOND_NS,
		 ns % SECOND_NS);
	return shown;
}

static void print_family(FILE *out, const char *name, const char *type,
			 const char *help)
{
	fprintf(out, "# HELP linetimes_%s %s.\n# TYPE linetimes_%s %s\n", name,
		help, name, type);
}

static void print_sum(FILE *out, const char *name, const struct series *s,
		      u64 count)
{
	fprintf(out, "linetimes_%s_count{%s} %llu\n", name, s->labels, count);
	fprintf(out, "linetimes_%s_sum{%s} %s\n", name, s->labels,
		seconds(s->times->total_ns).text);
}

static void print_calls(FILE *out, const struct series *s)
{
	const u64 *histogram = s->times->histogram;
	u64 count = 0;
	u32 bucket = 0;

	for (u64 ns = FIRST_BOUND_NS; histogram && ns <= LAST_BOUND_NS;
	     ns *= 4) {
		while (lt_bucket_start_ns(bucket) < ns)
			count = profile_sum(count, histogram[bucket++]);
		fprintf(out,
			"linetimes_call_seconds_bucket{%s,le=\"%s\"} %llu\n",
			s->labels, seconds(ns).text, min(count, s->fn->calls));
	}
	fprintf(out, "linetimes_call_seconds_bucket{%s,le=\"+Inf\"} %llu\n",
		s->labels, s->fn->calls);
	print_sum(out, "call_seconds", s, s->fn->calls);
}

static void print_hits(FILE *out, const struct series *s)
{
	if (s->times->has & HAS_PERCENTILES) {
		fprintf(out, "linetimes_line_seconds{%s,quantile=\"0.5\"} %s\n",
			s->labels, seconds(s->times->p50_ns).text);
		fprintf(out,
			"linetimes_line_seconds{%s,quantile=\"0.99\"} %s\n",
			s->labels, seconds(s->times->p99_ns).text);
	}
	print_sum(out, "line_seconds", s, s->line->hits);
}

static void print_gauge_family(FILE *out, const struct gauge *gauge)
{
	__autofree char *help = NULL;

	for_each_measure(m)
		if (gauge->has == HAS_MEASURE(m) && measure_is_estimate(m))
			help = xasprintf("%s, estimated from samples",
					 gauge->help);
	print_family(out, gauge->name, "gauge", help ?: gauge->help);
}

static void print_gauge(struct metrics *m, const struct gauge *gauge)
{
	bool of_times = gauge->owner != OF_FUNCTION, first = true;

	for (u32 i = 0; i < m->nr_series; i++) {
		const struct series *s = &m->series[i];
		const void *owner = of_times ? (void *)s->times : s->fn;
		u32 has = of_times ? s->times->has : s->fn->has;
		u64 value = *(const u64 *)(owner + gauge->offset);

		if ((gauge->owner == OF_HITS) != !!s->line || gauge->has & ~has)
			continue;
		if (first)
			print_gauge_family(m->out, gauge);
		first = false;
		fprintf(m->out, "linetimes_%s{%s} ", gauge->name, s->labels);
		if (strstr(gauge->name, "_seconds"))
			fprintf(m->out, "%s\n", seconds(value).text);
		else
			fprintf(m->out, "%llu\n", value);
	}
}

static void print_inexact(struct metrics *m)
{
	bool first = true;

	for (u32 i = 0; i < m->nr_series; i++) {
		const struct series *s = &m->series[i];

		if (!s->line || !s->line->hits_inexact)
			continue;
		if (first)
			print_family(
				m->out, "line_hits_inexact", "gauge",
				"The line may have run more or less often than its count says");
		first = false;
		fprintf(m->out, "linetimes_line_hits_inexact{%s} 1\n",
			s->labels);
	}
}

/* Values that differ only in control characters come out alike, and are twins. */
static void print_group(struct metrics *m, const char *name,
			const struct series *function, const char *by,
			const struct profile_group *group)
{
	struct series series = { .times = &group->times };
	u32 known = m->labels.nr, number;
	__autofree char *labels = NULL;
	size_t len;
	FILE *out = xopen_memstream(&labels, &len);

	fputs(function->labels, out);
	print_label(out, "by", by);
	print_label(out, by ? "value" : "error", group->value);
	print_label(out, "other", group->other ? "true" : NULL);
	if (fclose(out))
		out_of_memory();
	number = intern(&m->labels, "%s", labels);
	if (number != known)
		number = intern(&m->labels, "%s,value_twin=\"%u\"", labels,
				known);
	series.labels = m->labels.texts[number];
	print_sum(m->out, name, &series, group->calls);
}

static void print_groups(struct metrics *m, bool errors)
{
	const char *name = errors ? "error_seconds" : "group_seconds";
	const char *help = errors ?
				   "The time of a call that failed" :
				   "The time of a call, for each value of --by";
	bool first = true;

	for (u32 i = 0; i < m->nr_series && !m->series[i].line; i++) {
		const struct profile_function *fn = m->series[i].fn;
		const struct profile_groups *groups = errors ? &fn->errors :
							       &fn->groups;

		for (u32 j = 0; j < groups->nr; j++) {
			if (first)
				print_family(m->out, name, "summary", help);
			first = false;
			print_group(m, name, &m->series[i],
				    errors ? NULL : fn->by, &groups->items[j]);
		}
	}
}

static void print_session(FILE *out, const struct profile *profile)
{
	if (profile->duration_ns) {
		print_family(out, "measured_seconds", "gauge",
			     "How long the session has measured");
		fprintf(out, "linetimes_measured_seconds %s\n",
			seconds(profile->duration_ns).text);
	}
	print_family(out, "overloaded", "gauge",
		     "Whether the overload guard disarmed the probes");
	fprintf(out, "linetimes_overloaded %d\n",
		!!profile->overload.limit_percent);
	if (profile->nr_gaps) {
		print_family(out, "paused_seconds", "gauge",
			     "How long the overload guard has paused measuring");
		fprintf(out, "linetimes_paused_seconds %s\n",
			seconds(profile_paused_ns(profile)).text);
	}
}

int format_openmetrics(const struct profile *profile,
		       const struct format_options *options, FILE *out)
{
	struct metrics m = { .out = out };
	u32 nr_functions = profile->nr_functions;

	for (u32 i = 0; i < nr_functions; i++)
		add_series(&m, &profile->functions[i], NULL);
	for (u32 i = 0; i < nr_functions; i++) {
		const struct profile_function *fn = &profile->functions[i];

		for (u32 id = 0; id < fn->nr_lines; id++)
			if (profile_is_timed(&fn->lines[id]))
				add_series(&m, fn, &fn->lines[id]);
	}

	print_session(out, profile);
	print_family(out, "call_seconds", "histogram", "The time of a call");
	for (u32 i = 0; i < nr_functions; i++)
		print_calls(out, &m.series[i]);
	print_family(out, "line_seconds", "summary",
		     "The time of a hit on a line");
	for (u32 i = nr_functions; i < m.nr_series; i++)
		print_hits(out, &m.series[i]);
	for (size_t i = 0; i < ARRAY_SIZE(gauges); i++)
		print_gauge(&m, &gauges[i]);
	print_inexact(&m);
	print_groups(&m, false);
	print_groups(&m, true);
	fputs("# EOF\n", out);
	intern_release(&m.labels);
	free(m.series);
	return 0;
}
