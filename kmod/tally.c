// SPDX-License-Identifier: GPL-2.0-only

#include "tally.h"

/* A site that the kernel refuses makes pairs that the planner did not see. */
unsigned int lt_tally_nr_steps(const struct lt_plan_function *plan)
{
	return 2 * (plan->nr_sites + 1) + plan->steps;
}

size_t lt_tally_bytes(const struct lt_plan_function *plan)
{
	return lt_step_offset(lt_tally_nr_steps(plan)) +
	       (plan->nr_rows + 1) * sizeof(struct lt_row) +
	       plan->nr_sites * sizeof(struct lt_site_counts) +
	       LT_NR_SLOW * lt_slow_bytes(plan->nr_rows);
}

struct lt_tally *lt_tally_create(struct lt_function *fn, int node)
{
	struct lt_tally *tally;

	tally = kvzalloc_node(lt_tally_bytes(fn->plan),
			      GFP_KERNEL | __GFP_NOWARN, node);
	if (!tally)
		return NULL;
	tally->fn = fn;
	tally->rows = (void *)tally + lt_step_offset(fn->nr_steps);
	tally->site_counts = (void *)(tally->rows + fn->nr_rows + 1);
	tally->slow = tally->site_counts + fn->plan->nr_sites;
	lt_tally_clear(tally);
	return tally;
}

/* Only these buckets can be in use, and most rows have few. */
#define for_each_used_bucket(i, row)                                          \
	for (i = lt_clock_bucket((row)->min_ticks);                           \
	     (row)->max_ticks >= 0 && i <= lt_clock_bucket((row)->max_ticks); \
	     i++)

u64 lt_row_hits(const struct lt_row *row)
{
	unsigned int i;
	u64 hits = 0;

	for_each_used_bucket(i, row)
		hits += row->buckets[i];
	return hits;
}

static nokprobe_inline void row_clear(struct lt_row *row)
{
	unsigned int i;

	for_each_used_bucket(i, row)
		row->buckets[i] = 0;
	memset(row, 0, offsetof(struct lt_row, buckets));
	row->min_ticks = lt_clock_ceiling;
	row->max_ticks = -1;
}

static nokprobe_inline void row_merge(struct lt_row *to,
				      const struct lt_row *from)
{
	unsigned int i;

	to->total_ticks += from->total_ticks;
	to->min_ticks = min(to->min_ticks, from->min_ticks);
	to->max_ticks = max(to->max_ticks, from->max_ticks);
	to->longest_ticks = max(to->longest_ticks, from->longest_ticks);
	for (i = 0; i < LT_NR_SUMS; i++)
		to->sum_ticks[i] += from->sum_ticks[i];
	for_each_used_bucket(i, from)
		to->buckets[i] += from->buckets[i];
}

void lt_tally_clear(struct lt_tally *tally)
{
	const size_t start = offsetofend(struct lt_tally, whole);
	unsigned int i, nr_sites = lt_site_id(tally->fn->return_site);

	row_clear(&tally->whole);
	for (i = 0; i <= tally->fn->nr_rows; i++)
		row_clear(&tally->rows[i]);
	memset((void *)tally + start, 0,
	       lt_step_offset(tally->nr_steps) - start);
	memset(tally->site_counts, 0, nr_sites * sizeof(*tally->site_counts));
	tally->nr_steps = nr_sites + 1;
	tally->slow_floor_ticks = S64_MIN;
}
NOKPROBE_SYMBOL(lt_tally_clear);

/* Finds or makes the step to @to, in the list that starts at @first. */
struct lt_step *lt_tally_step(struct lt_tally *tally, struct lt_step *first,
			      u32 to)
{
	const struct lt_site *from_site, *to_site;
	struct lt_step *step = first;

	while (step->to != to && step->other)
		step = &tally->steps[step->other];
	if (likely(step->to == to))
		return step;

	if (step->to && tally->nr_steps == tally->fn->nr_steps) {
		tally->lost_steps++;
		step = &tally->spare_step;
	} else if (step->to) {
		step->other = tally->nr_steps++;
		step = &tally->steps[step->other];
	}
	from_site = &tally->fn->sites[first - tally->steps];
	to_site = lt_step_site(tally->fn, to);
	step->to = to;
	step->cost_ticks = from_site->after_ticks + to_site->before_ticks;
	step->row = lt_site_starts_hit(from_site, to_site) ?
			    &tally->rows[to_site->row] :
			    NULL;
	return step;
}
NOKPROBE_SYMBOL(lt_tally_step);

/* When the table is full, the rarest target joins its site's other ones. */
void lt_tally_add_target(struct lt_tally *tally, const struct lt_site *site,
			 unsigned long address, u64 count)
{
	struct lt_target *t, *rarest = tally->targets;

	for (t = tally->targets; t < tally->targets + LT_NR_TARGETS; t++) {
		if (t->site == site && t->address == address) {
			t->count += count;
			return;
		}
		if (t->count < rarest->count)
			rarest = t;
	}
	if (rarest->site)
		tally->site_counts[lt_site_id(rarest->site)].other_targets +=
			rarest->count;
	*rarest = (struct lt_target){ site, address, count };
}
NOKPROBE_SYMBOL(lt_tally_add_target);

void lt_tally_merge(struct lt_tally *to, struct lt_tally *from)
{
	const struct lt_function *fn = to->fn;
	const struct lt_step *step;
	unsigned int i;

	to->filtered += from->filtered;
	to->filtered_early += from->filtered_early;
	to->missed += from->missed;
	to->withheld += from->withheld;
	to->earlier += from->earlier;
	to->wrapped += from->wrapped;
	to->unfinished += from->unfinished;
	to->unwound += from->unwound;
	to->cut_short += from->cut_short;
	to->lost_steps += from->lost_steps;
	to->overhead_ticks += from->overhead_ticks;
	row_merge(&to->whole, &from->whole);
	for (i = 0; i <= fn->nr_rows; i++)
		row_merge(&to->rows[i], &from->rows[i]);
	for (i = 0; i < lt_site_id(fn->return_site); i++) {
		const struct lt_site_counts *counts = &from->site_counts[i];

		to->site_counts[i].unmatched_hits += counts->unmatched_hits;
		to->site_counts[i].other_targets += counts->other_targets;
		lt_for_each_step(step, from, i)
			lt_tally_step(to, &to->steps[i], step->to)->count +=
				step->count;
	}
	for (i = 0; i < LT_NR_NODES; i++) {
		to->nodes[i].calls += from->nodes[i].calls;
		to->nodes[i].total_ticks += from->nodes[i].total_ticks;
		to->nodes[i].self_ticks += from->nodes[i].self_ticks;
	}
	for (i = 0; i < LT_NR_TARGETS && from->targets[i].site; i++)
		lt_tally_add_target(to, from->targets[i].site,
				    from->targets[i].address,
				    from->targets[i].count);
	lt_slow_merge(to, from);
}
NOKPROBE_SYMBOL(lt_tally_merge);
