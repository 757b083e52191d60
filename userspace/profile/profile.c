// SPDX-License-Identifier: GPL-2.0-only

#include <sys/utsname.h>
#include <err.h>

#include "profile/schema.h"

/* A wrong line number must not drag a whole file into the profile. */
#define MAX_CONTEXT_LINES 5000
#define MAX_SOURCE_BYTES 1000UL

struct profile *profile_new(void)
{
	return xcalloc(1, sizeof(struct profile));
}

void profile_free(struct profile *profile)
{
	if (profile)
		schema_clear(&profile_schema, profile);
	free(profile);
}

void profile_function_clear(struct profile_function *function)
{
	schema_clear(&function_schema, function);
}

void profile_node_clear(struct profile_node *node)
{
	schema_clear(&node_schema, node);
}

bool profile_strings_have(const struct profile_strings *list, const char *text)
{
	for (u32 i = 0; i < list->nr; i++)
		if (!strcmp(list->items[i], text))
			return true;
	return false;
}

void profile_strings_add(struct profile_strings *list, const char *text)
{
	if (!profile_strings_have(list, text))
		*array_add(list->items, list->nr) = xstrdup(text);
}

void profile_strings_addf(struct profile_strings *list, const char *fmt, ...)
{
	va_list args;

	va_start(args, fmt);
	if (vasprintf(array_add(list->items, list->nr), fmt, args) < 0)
		errx(EXIT_FAILURE, "out of memory");
	va_end(args);
}

void profile_strings_clear(struct profile_strings *list)
{
	while (list->nr)
		free(list->items[--list->nr]);
	free(list->items);
	list->items = NULL;
}

void profile_target_add(struct profile_line *line, const char *name,
			const char *object, u64 count)
{
	for (u32 i = 0; i < line->nr_targets; i++) {
		struct profile_target *target = &line->targets[i];

		if (target->other ? !name :
				    same_text(target->name, name) &&
					    same_text(target->object, object)) {
			target->count = profile_sum(target->count, count);
			return;
		}
	}
	*array_add(line->targets, line->nr_targets) = (struct profile_target){
		.name = xstrdup(name ?: "others"),
		.object = xstrdup(object),
		.count = count,
		.other = !name,
	};
	if (name)
		profile_strings_add(&line->callees, name);
}

void profile_histogram_add(struct profile_times *times, u32 bucket, u64 count)
{
	if (!times->histogram)
		times->histogram = xcalloc(LT_NR_BUCKETS, sizeof(u64));
	times->histogram[bucket] = profile_sum(times->histogram[bucket], count);
}

void profile_times_add(struct profile_times *to, u64 to_count,
		       const struct profile_times *from, u64 from_count)
{
	if (!(from->has & HAS_TOTAL) || (!from_count && !from->total_ns))
		return;
	if (!(to->has & HAS_TOTAL) || (!to_count && !to->total_ns)) {
		schema_clear(&times_schema, to);
		schema_copy(&times_schema, to, from);
		return;
	}
	to->has &= from->has & ~HAS_PERCENTILES;
	to->total_ns = profile_sum(to->total_ns, from->total_ns);
	to->recursive_ns = profile_sum(to->recursive_ns, from->recursive_ns);
	to->raw_ns = profile_sum(to->raw_ns, from->raw_ns);
	for_each_measure(m)
		to->measure_ns[m] = to->has & HAS_MEASURE(m) ?
					    profile_sum(to->measure_ns[m],
							from->measure_ns[m]) :
					    0;
	to->max_ns = max(to->max_ns, from->max_ns);
	to->min_ns = min(to->min_ns, from->min_ns);
	if (!from->histogram) {
		free(to->histogram);
		to->histogram = NULL;
	}
	for (u32 i = 0; to->histogram && i < LT_NR_BUCKETS; i++)
		profile_histogram_add(to, i, from->histogram[i]);
}

static char *copy_line(const char *text)
{
	size_t len = min(strcspn(text, "\n"), MAX_SOURCE_BYTES);

	while (len && isspace((u8)text[len - 1]))
		len--;
	return xstrndup(text, len);
}

/* Gives @text to the rows of line @number; returns whether there are any. */
static bool set_rows(struct profile_function *fn, const char *file, u32 number,
		     const char *text)
{
	bool found = false;

	for (u32 i = 0; i < fn->nr_lines; i++) {
		if (fn->lines[i].line != number ||
		    !same_text(fn->lines[i].file, file))
			continue;
		free(fn->lines[i].source);
		fn->lines[i].source = copy_line(text);
		found = true;
	}
	return found;
}

u32 profile_last_line(const struct profile_function *fn, const char *file)
{
	u32 last = 0;

	for (u32 i = 0; i < fn->nr_lines; i++)
		if (same_text(fn->lines[i].file, file))
			last = max(last, fn->lines[i].line);
	return last;
}

void profile_set_source(struct profile_function *fn, const char *file,
			const char *text)
{
	u32 first = fn->line ?: UINT32_MAX, last = profile_last_line(fn, file);

	while (!file && fn->nr_context)
		free(fn->context[--fn->nr_context].source);
	for (u32 i = 0; i < fn->nr_lines; i++)
		if (same_text(fn->lines[i].file, file))
			first = min(first, fn->lines[i].line ?: first);
	if (!strncmp(text, "\xef\xbb\xbf", 3))
		text += 3;
	for (u32 number = 1; number <= last && *text; number++) {
		if (number >= first && !set_rows(fn, file, number, text) &&
		    !file && fn->nr_context < MAX_CONTEXT_LINES)
			*array_add(fn->context, fn->nr_context) =
				(struct profile_text){ number,
						       copy_line(text) };
		text = strchrnul(text, '\n');
		text += !!*text;
	}
}

bool profile_has_source(const struct profile_function *function)
{
	for (u32 i = 0; i < function->nr_lines; i++)
		if (function->lines[i].source)
			return true;
	return false;
}

double profile_share(const struct profile_function *function,
		     const struct profile_line *line)
{
	u64 whole_ns = profile_outer_ns(&function->times);

	if (!whole_ns)
		return 0;
	return min((double)profile_outer_ns(&line->times) / whole_ns, 1.0);
}

u32 profile_hottest(const struct profile_function *function)
{
	u32 hottest = PROFILE_NONE;
	u64 most_ns = 0;

	if (function->unexplained_calls)
		return PROFILE_NONE;
	for (u32 i = 0; i < function->nr_lines; i++) {
		u64 ns = profile_outer_ns(&function->lines[i].times);

		if (ns > most_ns) {
			most_ns = ns;
			hottest = i;
		}
	}
	return hottest;
}

bool profile_may_hide(const struct profile_function *function, u32 id,
		      const struct profile_line *line)
{
	return function->probes.refused &&
	       same_text(line->reason, "unprobeable") &&
	       (line->charged_to == id || line->charged_to == PROFILE_NONE);
}

bool profile_is_noise(const struct profile_function *function,
		      const struct profile_line *line)
{
	u64 noise_ns = line->noise_ns ?: function->noise_ns;

	return profile_is_timed(line) && line->hits &&
	       line->times.total_ns / line->hits < noise_ns;
}

void profile_set_host(struct profile *profile)
{
	struct utsname names;

	uname(&names);
	profile->host = xstrdup(names.nodename);
	profile->release = xstrdup(names.release);
}

#define MEASURE_ROW(id, name, whole, heading, words) \
	{ #name, heading, words, LT_SUM_##whole },
const struct measure measures[LT_NR_MEASURES] = { LT_MEASURES(MEASURE_ROW) };

u64 profile_work_ns(const struct profile_times *times)
{
	u64 ns = times->total_ns;

	for_each_measure(m)
		if (measures[m].whole == LT_SUM_TOTAL)
			ns = profile_less(ns, times->measure_ns[m]);
	return ns;
}

bool profile_has_lines(const struct profile *profile)
{
	for (u32 i = 0; i < profile->nr_functions; i++)
		if (profile->functions[i].has & HAS_LINES)
			return true;
	return false;
}

bool profile_has_call_tree(const struct profile *profile)
{
	if (!profile_has_lines(profile))
		return profile->nr_tree;
	for (u32 i = 0; i < profile->nr_tree; i++)
		if (profile->tree[i].depth > 1)
			return true;
	return false;
}

u64 profile_gap_ns(const struct profile_gap *gap)
{
	return gap->other ? gap->total_ns :
			    profile_less(gap->end_ns, gap->start_ns);
}

void profile_gap_add(struct profile *profile, const struct profile_gap *gap)
{
	struct profile_gap *last;

	if (profile->nr_gaps < PROFILE_MAX_GAPS) {
		*array_add(profile->gaps, profile->nr_gaps) = *gap;
		return;
	}
	last = &profile->gaps[profile->nr_gaps - 1];
	last->total_ns = profile_sum(profile_gap_ns(last), profile_gap_ns(gap));
	last->start_ns = min(last->start_ns, gap->start_ns);
	last->end_ns = max(last->end_ns, gap->end_ns);
	last->other = true;
}

u64 profile_paused_ns(const struct profile *profile)
{
	u64 ns = 0;

	for (u32 i = 0; i < profile->nr_gaps; i++)
		ns = profile_sum(ns, profile_gap_ns(&profile->gaps[i]));
	return ns;
}
