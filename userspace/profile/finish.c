// SPDX-License-Identifier: GPL-2.0-only
/* Brings a profile into the one form that the formats rely on. */

#include <math.h>

#include "profile/schema.h"
#include "profile/stacks.h"

/* qsort() must not be given the NULL of an empty array. */
#define sort(array, nr, order) \
	((nr) ? qsort(array, nr, sizeof(*(array)), order) : (void)0)

/*
 * The harmonic mean of a bucket's ends is equally wrong for both, and so within
 * 1/9 of any time in it. The middle would be 12.5 % above the lower end.
 */
static u64 bucket_ns(u32 bucket)
{
	double low = lt_bucket_start_ns(bucket);
	double high = lt_bucket_start_ns(bucket + 1) - 1;

	return low == high ? low : round(2 * low * high / (low + high));
}

static u64 percentile_ns(const struct profile_times *times, double count,
			 int percent)
{
	double seen = 0;
	u32 bucket;
	u64 ns;

	for (bucket = 0; bucket < LT_NR_BUCKETS - 1; bucket++) {
		seen += times->histogram[bucket];
		if (seen * 100 >= count * percent)
			break;
	}
	ns = bucket_ns(bucket);
	if (times->has & HAS_MIN)
		ns = max(ns, times->min_ns);
	if (times->has & HAS_MAX)
		ns = min(ns, times->max_ns);
	return ns;
}

static void finish_times(struct profile_times *times, u64 hits)
{
	double count = 0;

	times->has |= HAS_TOTAL;
	if (!hits)
		times->has &= ~(HAS_MIN | HAS_MAX | HAS_PERCENTILES);
	for (u32 i = 0; times->histogram && i < LT_NR_BUCKETS; i++)
		count += times->histogram[i];
	if (!count) {
		free(times->histogram);
		times->histogram = NULL;
		return;
	}
	times->p50_ns = percentile_ns(times, count, 50);
	times->p99_ns = percentile_ns(times, count, 99);
	times->has |= HAS_PERCENTILES;
}

static int most_called_first(const void *pa, const void *pb)
{
	const struct profile_target *a = pa, *b = pb;

	return compare(b->count, a->count) ?: strcmp(a->name, b->name);
}

static void finish_line(struct profile_line *line, u32 id)
{
	bool counted = line->hits || !line->reason ||
		       !strcmp(line->reason, "sparse");

	line->id = id;
	if (!line->reason)
		line->charged_to = PROFILE_NONE;
	line->has = (counted ? HAS_HITS : 0) |
		    (line->charged_to != PROFILE_NONE ? HAS_CHARGE : 0);
	/* Time that was measured is never thrown away. */
	if (line->reason && !line->times.total_ns) {
		free(line->times.histogram);
		line->times = (struct profile_times){};
	} else {
		finish_times(&line->times, line->hits);
	}
	sort(line->targets, line->nr_targets, most_called_first);
	for (u32 i = 0; i < line->stacks.nr; i++)
		line->stacks.items[i].id = PROFILE_NONE;
	profile_stacks_finish(&line->stacks, PROFILE_MAX_STACKS);
}

static void finish_groups(struct profile_groups *groups)
{
	profile_groups_finish(groups, PROFILE_MAX_GROUPS);
	for (u32 i = 0; i < groups->nr; i++)
		finish_times(&groups->items[i].times, groups->items[i].calls);
}

/* The start comes first and the return last. */
static int edge_order(const void *pa, const void *pb)
{
	const struct profile_edge *a = pa, *b = pb;

	return compare(a->from + 1, b->from + 1) ?: compare(a->to, b->to);
}

static void finish_edges(struct profile_function *fn)
{
	u32 nr = 0;

	sort(fn->edges, fn->nr_edges, edge_order);
	for (u32 i = 0; i < fn->nr_edges; i++) {
		struct profile_edge *edge = &fn->edges[i];

		if (nr && !edge_order(edge, &fn->edges[nr - 1]))
			fn->edges[nr - 1].count =
				profile_sum(fn->edges[nr - 1].count,
					    edge->count);
		else if (edge->count)
			fn->edges[nr++] = *edge;
	}
	fn->nr_edges = nr;
}

static int slowest_first(const void *pa, const void *pb)
{
	const struct profile_slow_call *a = pa, *b = pb;

	return compare(b->times.total_ns, a->times.total_ns) ?:
		       compare(a->start_ns, b->start_ns);
}

static int oldest_first(const void *pa, const void *pb)
{
	const struct profile_open_call *a = pa, *b = pb;

	return compare(b->age_ns, a->age_ns) ?:
					       compare(a->task.tid, b->task.tid);
}

void profile_finish_function(struct profile_function *fn)
{
	/* Probes look for these, so an empty list is a result. */
	if (fn->has & HAS_PROBES)
		fn->has |= HAS_LINES | HAS_SLOWEST;
	if (fn->nr_lines || fn->nr_edges)
		fn->has |= HAS_LINES;
	if (fn->nr_slowest)
		fn->has |= HAS_SLOWEST;
	if (fn->errors.nr)
		fn->has |= HAS_ERRORS;

	finish_times(&fn->times, fn->calls);
	for (u32 i = 0; i < fn->nr_lines; i++)
		finish_line(&fn->lines[i], i);
	finish_edges(fn);
	finish_groups(&fn->groups);
	finish_groups(&fn->errors);

	sort(fn->slowest, fn->nr_slowest, slowest_first);
	while (fn->nr_slowest > PROFILE_MAX_LISTED)
		schema_clear(&slow_call_schema, &fn->slowest[--fn->nr_slowest]);
	for (u32 i = 0; i < fn->nr_slowest; i++)
		profile_stacks_finish(&fn->slowest[i].stacks,
				      PROFILE_MAX_STACKS);
	sort(fn->oldest, fn->nr_oldest, oldest_first);
	while (fn->nr_oldest > PROFILE_MAX_LISTED)
		schema_clear(&open_call_schema, &fn->oldest[--fn->nr_oldest]);
}

/* Roots first, then by parent; so a node comes before its children. */
static int sibling_order(const void *pa, const void *pb, void *nodes)
{
	u32 i = *(const u32 *)pa, j = *(const u32 *)pb;
	const struct profile_node *tree = nodes, *a = &tree[i], *b = &tree[j];

	if (a->parent != b->parent)
		return compare(a->parent + 1, b->parent + 1);
	return compare(b->total_ns, a->total_ns) ?: compare(i, j);
}

/* Sets each depth, and returns the sizes of the subtrees; 0 if too deep. */
static u32 *measure_tree(struct profile_node *tree, u32 nr)
{
	u32 *sizes = xcalloc(nr, sizeof(*sizes));

	for (u32 i = 0; i < nr; i++)
		tree[i].depth = tree[i].parent == PROFILE_NONE ?
					1 :
					tree[tree[i].parent].depth + 1;
	for (u32 i = nr; i--;) {
		u32 parent = tree[i].parent;

		sizes[i] += tree[i].depth <= PROFILE_MAX_DEPTH;
		if (parent == PROFILE_NONE)
			continue;
		sizes[parent] += sizes[i];
		if (!sizes[i])
			tree[parent].self_ns += tree[i].self_ns;
	}
	return sizes;
}

/* Returns whether anything was too deep to keep. */
static bool finish_tree(struct profile *profile)
{
	struct profile_node *old = profile->tree;
	u32 nr = profile->nr_tree, parent = PROFILE_NONE, at = 0;
	__autofree u32 *sizes = measure_tree(old, nr);
	__autofree u32 *order = xcalloc(nr, sizeof(*order));
	__autofree u32 *places = xcalloc(nr, sizeof(*places));

	profile->tree = NULL;
	profile->nr_tree = 0;
	for (u32 i = 0; i < nr; i++) {
		order[i] = i;
		if (sizes[i])
			(void)array_add(profile->tree, profile->nr_tree);
	}
	qsort_r(order, nr, sizeof(*order), sibling_order, old);

	for (u32 n = 0; n < nr; n++) {
		struct profile_node node = old[order[n]];

		if (!sizes[order[n]]) {
			schema_clear(&node_schema, &node);
			continue;
		}
		if (node.parent != parent) {
			parent = node.parent;
			at = places[parent] + 1;
		}
		if (parent != PROFILE_NONE)
			node.parent = places[parent];
		node.end = at + sizes[order[n]];
		places[order[n]] = at;
		profile->tree[at] = node;
		at = node.end;
	}
	free(old);
	return profile->nr_tree < nr;
}

static bool finish_trace(struct profile *profile)
{
	u32 nr = profile->nr_trace;

	profile->nr_trace = 0;
	for (u32 i = 0; i < nr; i++) {
		if (profile->trace[i].depth > PROFILE_MAX_DEPTH)
			schema_clear(&call_schema, &profile->trace[i]);
		else
			profile->trace[profile->nr_trace++] = profile->trace[i];
	}
	return profile->nr_trace < nr;
}

static void finish_answer(struct profile_answer *answer)
{
	profile_stacks_finish(&answer->stacks, PROFILE_MAX_ANSWER_STACKS);
	profile_stacks_finish(&answer->idle, PROFILE_MAX_STACKS);
	for (u32 i = 0; i < answer->nr_findings; i++)
		for (u32 j = 0; j < answer->findings[i].nr_lines; j++)
			profile_stacks_finish(
				&answer->findings[i].lines[j].stacks,
				PROFILE_MAX_ANSWER_STACKS);
}

void profile_finish(struct profile *profile)
{
	profile->version = PROFILE_VERSION;
	finish_answer(&profile->answer);
	for (u32 i = 0; i < profile->nr_functions; i++)
		profile_finish_function(&profile->functions[i]);
	if (finish_tree(profile))
		profile_strings_addf(
			&profile->warnings,
			"the tree ends at its limit of %d levels; deeper calls count as self time there",
			PROFILE_MAX_DEPTH);
	if (finish_trace(profile))
		profile_strings_addf(
			&profile->warnings,
			"the trace leaves out calls below its limit of %d levels",
			PROFILE_MAX_DEPTH);
}
