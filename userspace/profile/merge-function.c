// SPDX-License-Identifier: GPL-2.0-only
/* Adds one run of a function to the sum of others. */

#include "profile/merge.h"

#define MAX_WARNINGS 20

#define add(to, from, field) \
	((to)->field = profile_sum((to)->field, (from)->field))
#define keep_max(to, from, field) \
	((to)->field = max((to)->field, (from)->field))
#define swap(a, b)                         \
	do {                               \
		__auto_type swapped = (a); \
		(a) = (b);                 \
		(b) = swapped;             \
	} while (0)
#define move_last(to, from, list)                  \
	(*array_add((to)->list, (to)->nr_##list) = \
		 (from)->list[--(from)->nr_##list])

void merge_warning(struct profile_strings *warnings, const char *text)
{
	if (warnings->nr < MAX_WARNINGS)
		profile_strings_add(warnings, text);
	else if (!profile_strings_have(warnings, text))
		profile_strings_add(warnings,
				    "The merged profiles have more warnings.");
}

/* Returns whether one side timed the line and the other could not. */
static bool merge_line(struct profile_line *to, struct profile_line *from)
{
	bool uneven = (to->reason && !from->reason && from->times.total_ns) ||
		      (from->reason && !to->reason && to->times.total_ns);

	/* Any run may take a way on which the line is merged with another. */
	uneven &= !same_text(to->reason ?: from->reason, "merged");

	/* A run that never reached a line may not know where it is charged. */
	if (!to->hits && (from->hits || (from->reason && !to->reason))) {
		swap(to->reason, from->reason);
		to->charged_to = from->charged_to;
	}
	profile_times_add(&to->times, to->hits, &from->times, from->hits);
	add(to, from, hits);
	to->hits_inexact |= from->hits_inexact;
	keep_max(to, from, noise_ns);
	if (!to->source)
		swap(to->source, from->source);
	for (u32 i = 0; i < from->callees.nr; i++)
		profile_strings_add(&to->callees, from->callees.items[i]);
	for (u32 i = 0; i < from->nr_targets; i++)
		profile_target_add(to,
				   from->targets[i].other ?
					   NULL :
					   from->targets[i].name,
				   from->targets[i].object,
				   from->targets[i].count);
	return uneven;
}

static int check_rows(const struct profile_function *a,
		      const struct profile_function *b)
{
	bool same = a->nr_lines == b->nr_lines;

	if (a->sparse != b->sparse || a->nodebug != b->nodebug ||
	    !same_text(a->line_range, b->line_range))
		return fail(
			"%s was planned otherwise than in the profiles before it (--sparse, --lines or debug information); arm one plan everywhere",
			a->name);
	for (u32 i = 0; same && i < a->nr_lines; i++) {
		const struct profile_line *x = &a->lines[i], *y = &b->lines[i];

		/* Without build IDs, the text is all there is to go by. */
		same = x->line == y->line && same_text(x->file, y->file) &&
		       same_text(x->label, y->label) &&
		       (a->build_id || !x->source || !y->source ||
			same_text(x->source, y->source));
	}
	if (!same)
		return fail(
			"%s has other lines than in the profiles before it, so it is another build or plan; keep them apart",
			a->name);
	return 0;
}

static void merge_counts(struct profile_function *to,
			 struct profile_function *from)
{
	to->has = (to->has & from->has) | ((to->has | from->has) & HAS_ERRORS);
	profile_times_add(&to->times, to->calls, &from->times, from->calls);
	add(to, from, calls);
	add(to, from, in_flight);
	add(to, from, missed);
	add(to, from, filtered);
	add(to, from, unwound);
	add(to, from, self_ns);
	add(to, from, earlier);
	add(to, from, unmatched_hits);
	add(to, from, unexplained_calls);
	if (to->taken_off_ns || from->taken_off_ns)
		to->taken_off_ns =
			profile_sum(to->taken_off_ns ?: to->overhead_ns,
				    from->taken_off_ns ?: from->overhead_ns);
	add(to, from, overhead_ns);
	keep_max(to, from, noise_ns);
	keep_max(to, from, probes.jump);
	keep_max(to, from, probes.trap);
	keep_max(to, from, probes.ftrace);
	keep_max(to, from, probes.uprobe);
	keep_max(to, from, probes.stamp);
	keep_max(to, from, probes.refused);
	keep_max(to, from, probes.changed);
	to->gone |= from->gone;
}

int merge_function(struct profile_function *to, struct profile_function *from,
		   bool redacted)
{
	if (check_rows(to, from) || merge_causes(to, from, redacted))
		return -1;
	merge_counts(to, from);
	for (u32 i = 0; i < to->nr_lines; i++)
		if (merge_line(&to->lines[i], &from->lines[i]))
			merge_warning(
				&to->warnings,
				"Some runs timed a line that others charged to its neighbour.");
	for (u32 i = 0; i < from->warnings.nr; i++)
		merge_warning(&to->warnings, from->warnings.items[i]);
	while (from->nr_edges)
		move_last(to, from, edges);
	while (from->nr_slowest)
		move_last(to, from, slowest);
	while (from->nr_oldest)
		move_last(to, from, oldest);
	if (!to->nr_context) {
		swap(to->context, from->context);
		swap(to->nr_context, from->nr_context);
	}
	/* This folds the edges and trims the lists, which bounds their size. */
	profile_finish_function(to);
	return 0;
}
