// SPDX-License-Identifier: GPL-2.0-only

#include "stats.h"

#define STACK_WAYS 16

struct lt_scale lt_scale;

/* Only while no statistics are in use. */
void lt_stats_set_scale(u64 mult)
{
	s64 ticks;

	lt_scale.mult = mult;
	lt_scale.ceiling_ticks = (LT_HISTOGRAM_MAX_NS << LT_CLOCK_SHIFT) / mult;
	for (ticks = LT_QUICK_MIN; ticks <= LT_QUICK_MAX; ticks++)
		lt_scale.buckets[ticks - LT_QUICK_MIN] =
			lt_bucket_of_ticks(ticks);
}

struct lt_layout lt_stats_layout(struct lt_shape s)
{
	/* A site that cannot be probed makes more pairs than the plan has. */
	struct lt_layout l = { s,
			       .max_pairs = 2 * s.nr_sites + 3 + s.nr_pairs };

	l.pairs_offset = lt_row_offset(s.nr_rows + 1);
	l.sites_offset = l.pairs_offset + l.max_pairs * sizeof(struct lt_pair);
	l.errors_offset = l.sites_offset +
			  s.nr_sites * sizeof(struct lt_site_counts);
	l.groups_offset = l.errors_offset + s.has_errors * (LT_NR_ERRORS + 1) *
						    sizeof(struct lt_group);
	l.stacks_offset = l.groups_offset + s.has_groups * (LT_NR_GROUPS + 1) *
						    sizeof(struct lt_group);
	l.slow_offset = l.stacks_offset +
			s.has_stacks * lt_stack_sums_bytes(LT_FUNCTION_STACKS);
	l.slow_bytes = sizeof(struct lt_slow_call) +
		       (s.nr_rows + 1) * sizeof(s64) +
		       s.nr_values * sizeof(struct lt_value) +
		       s.has_stacks * lt_stack_sums_bytes(LT_CALL_STACKS);
	l.bytes = l.slow_offset + LT_NR_SLOW * l.slow_bytes;
	return l;
}

/* Only these buckets can be in use, and most rows have few. */
#define for_each_used_bucket(i, row)                    \
	for (i = lt_bucket_of_ticks((row)->min_ticks);  \
	     (row)->min_ticks <= (row)->max_ticks &&    \
	     i <= lt_bucket_of_ticks((row)->max_ticks); \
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
	row->min_ticks = S64_MAX;
	row->max_ticks = S64_MIN;
}

static nokprobe_inline void row_merge(struct lt_row *to,
				      const struct lt_row *from)
{
	unsigned int i;

	to->total_ticks += from->total_ticks;
	lt_row_widen(to, from->min_ticks, from->max_ticks);
	for (i = 0; i < LT_NR_SUMS; i++)
		to->sum_ticks[i] += from->sum_ticks[i];
	for_each_used_bucket(i, from)
		to->buckets[i] += from->buckets[i];
}

static nokprobe_inline bool row_is_used(const struct lt_row *row)
{
	return row->min_ticks <= row->max_ticks;
}

static nokprobe_inline bool values_equal(const struct lt_value *a,
					 const struct lt_value *b)
{
	return a->number == b->number && a->form == b->form &&
	       (a->form < LT_TEXT || !memcmp(a->text, b->text, LT_TEXT_SIZE));
}

/*
 * The row for @value, to which the caller must add. If all @nr groups are in use, the
 * one with the least time joins the rest, so a value that comes late can still stand out.
 */
struct lt_row *lt_groups_find(struct lt_group *groups, u32 nr,
			      const struct lt_value *value)
{
	struct lt_group *group, *least = groups, *rest = groups + nr;

	for (group = groups; group < rest && row_is_used(&group->row);
	     group++) {
		if (values_equal(&group->value, value))
			return &group->row;
		if (group->row.total_ticks < least->row.total_ticks)
			least = group;
	}
	if (group == rest) {
		row_merge(&rest->row, &least->row);
		row_clear(&least->row);
		group = least;
	}
	group->value = *value;
	return &group->row;
}
NOKPROBE_SYMBOL(lt_groups_find);

static nokprobe_inline void groups_merge(struct lt_group *to,
					 const struct lt_group *from, u32 nr)
{
	unsigned int i;

	for (i = 0; i < nr && row_is_used(&from[i].row); i++)
		row_merge(lt_groups_find(to, nr, &from[i].value), &from[i].row);
	row_merge(&to[nr].row, &from[nr].row);
}

void lt_stack_sums_add(struct lt_stack_sums *to, const struct lt_stack_sum *sum)
{
	u32 first = hash_long(sum->key.all, 16) * STACK_WAYS & (to->size - 1);
	struct lt_stack_sum *set = &to->sums[first], *least = set, *s;

	for (s = set; s < set + STACK_WAYS && s->key.all; s++) {
		if (s->key.all == sum->key.all) {
			s->ticks += sum->ticks;
			s->count += sum->count;
			if (s->waker_pid != sum->waker_pid)
				s->waker_pid = 0;
			return;
		}
		if (s->ticks < least->ticks)
			least = s;
	}
	if (s == set + STACK_WAYS) {
		s = least;
		to->lossy |= s->key.state == LT_STACK_WORK;
	}
	*s = *sum;
	to->used = true;
}
NOKPROBE_SYMBOL(lt_stack_sums_add);

void lt_stack_sums_merge(struct lt_stack_sums *to,
			 const struct lt_stack_sums *from)
{
	unsigned int set, i;

	for (set = 0; from->used && set < from->size; set += STACK_WAYS)
		for (i = set; i < set + STACK_WAYS && from->sums[i].key.all;
		     i++)
			lt_stack_sums_add(to, &from->sums[i]);
	to->lossy |= from->lossy;
}
NOKPROBE_SYMBOL(lt_stack_sums_merge);

void lt_stack_sums_clear(struct lt_stack_sums *sums)
{
	unsigned int set, i;

	for (set = 0; sums->used && set < sums->size; set += STACK_WAYS)
		for (i = set; i < set + STACK_WAYS && sums->sums[i].key.all;
		     i++)
			sums->sums[i].key.all = 0;
	sums->used = false;
	sums->lossy = false;
}
NOKPROBE_SYMBOL(lt_stack_sums_clear);

/* The index that the next chained pair would get. */
static nokprobe_inline u32 pairs_used(const struct lt_stats *stats)
{
	return stats->layout.shape.nr_sites + 2 + stats->nr_chained;
}

void lt_stats_clear(struct lt_stats *stats)
{
	const size_t start = offsetof(struct lt_stats, slow_floor_ticks);
	const struct lt_shape *shape = &stats->layout.shape;
	unsigned int i;

	row_clear(&stats->whole);
	for (i = 0; i <= shape->nr_rows; i++)
		row_clear(&stats->rows[i]);
	for (i = 0; shape->has_errors && i <= LT_NR_ERRORS; i++)
		row_clear(&lt_stats_errors(stats)[i].row);
	for (i = 0; shape->has_groups && i <= LT_NR_GROUPS; i++)
		row_clear(&lt_stats_groups(stats)[i].row);
	if (shape->has_stacks)
		lt_stack_sums_clear(lt_stats_stacks(stats));
	memset(lt_stats_pairs(stats), 0,
	       pairs_used(stats) * sizeof(struct lt_pair));
	memset(lt_stats_sites(stats), 0,
	       shape->nr_sites * sizeof(struct lt_site_counts));
	memset(lt_stats_at(stats, start), 0, lt_row_offset(0) - start);
	stats->slow_floor_ticks = S64_MIN;
}
NOKPROBE_SYMBOL(lt_stats_clear);

/* @stats has @layout->bytes, all zero. */
void lt_stats_init(struct lt_stats *stats, const struct lt_layout *layout)
{
	stats->layout = *layout;
	if (layout->shape.has_stacks)
		lt_stats_stacks(stats)->size = LT_FUNCTION_STACKS;
	lt_stats_clear(stats);
}

/* The pair of two tags. If its "to" is 0, it is new and the caller fills it in. */
struct lt_pair *lt_stats_find_pair(struct lt_stats *stats, u32 from, u32 to)
{
	struct lt_pair *pairs = lt_stats_pairs(stats);
	struct lt_pair *pair = lt_stats_at(pairs, from);

	while (pair->to != to && pair->next)
		pair = &pairs[pair->next];
	if (pair->to == to || !pair->to)
		return pair;
	if (pairs_used(stats) == stats->layout.max_pairs) {
		stats->counters[LT_COUNT_LOST_PAIRS]++;
		pairs->to = 0;
		return pairs;
	}
	pair->next = pairs_used(stats);
	stats->nr_chained++;
	return &pairs[pair->next];
}
NOKPROBE_SYMBOL(lt_stats_find_pair);

static nokprobe_inline void pair_merge(struct lt_stats *stats, u32 from_site,
				       const struct lt_pair *from)
{
	struct lt_pair *to =
		lt_stats_find_pair(stats, lt_site_tag(from_site), from->to);

	*to = (struct lt_pair){ from->to,	  from->ends_hit_at,
				from->row_offset, to->next,
				from->cost_ticks, to->count + from->count };
}

/* When the table is full, the rarest callee joins its site's other ones. */
void lt_stats_add_callee(struct lt_stats *stats, struct lt_callee callee)
{
	struct lt_callee *c, *rarest = stats->callees;

	for (c = stats->callees; c < stats->callees + LT_NR_CALLEES; c++) {
		if (c->site == callee.site && c->address == callee.address) {
			c->count += callee.count;
			return;
		}
		if (c->count < rarest->count)
			rarest = c;
	}
	lt_stats_sites(stats)[rarest->site].other_callees += rarest->count;
	*rarest = callee;
}
NOKPROBE_SYMBOL(lt_stats_add_callee);

static nokprobe_inline struct lt_slow_call *
fastest(const struct lt_stats *stats)
{
	struct lt_slow_call *best = lt_stats_slow(stats, 0);
	unsigned int i;

	for (i = 1; i < stats->nr_slow; i++)
		if (lt_stats_slow(stats, i)->total_ticks < best->total_ticks)
			best = lt_stats_slow(stats, i);
	return best;
}

/* Makes room for a call that is above the floor. The caller fills in the rest. */
struct lt_slow_call *lt_stats_add_slow(struct lt_stats *stats, s64 total_ticks)
{
	struct lt_slow_call *slow =
		stats->nr_slow < LT_NR_SLOW ?
			lt_stats_slow(stats, stats->nr_slow++) :
			fastest(stats);

	slow->total_ticks = total_ticks;
	if (stats->nr_slow == LT_NR_SLOW)
		stats->slow_floor_ticks = fastest(stats)->total_ticks;
	return slow;
}
NOKPROBE_SYMBOL(lt_stats_add_slow);

void lt_stats_merge(struct lt_stats *to, const struct lt_stats *from)
{
	const struct lt_pair *pair;
	unsigned int i;

	for (i = 0; i < LT_NR_COUNTERS; i++)
		to->counters[i] += from->counters[i];
	row_merge(&to->whole, &from->whole);
	for (i = 0; i <= to->layout.shape.nr_rows; i++)
		row_merge(&to->rows[i], &from->rows[i]);
	for (i = 0; i < to->layout.shape.nr_sites; i++) {
		const struct lt_site_counts *counts = &lt_stats_sites(from)[i];

		lt_stats_sites(to)[i].unmatched_hits += counts->unmatched_hits;
		lt_stats_sites(to)[i].other_callees += counts->other_callees;
		lt_for_each_pair(pair, from, i)
			pair_merge(to, i, pair);
	}
	for (i = 0; i < LT_NR_NODES; i++) {
		to->nodes[i].calls += from->nodes[i].calls;
		to->nodes[i].total_ticks += from->nodes[i].total_ticks;
		to->nodes[i].children_ticks += from->nodes[i].children_ticks;
	}
	for (i = 0; i < LT_NR_CALLEES && from->callees[i].count; i++)
		lt_stats_add_callee(to, from->callees[i]);
	if (to->layout.shape.has_errors)
		groups_merge(lt_stats_errors(to), lt_stats_errors(from),
			     LT_NR_ERRORS);
	if (to->layout.shape.has_groups)
		groups_merge(lt_stats_groups(to), lt_stats_groups(from),
			     LT_NR_GROUPS);
	if (to->layout.shape.has_stacks)
		lt_stack_sums_merge(lt_stats_stacks(to), lt_stats_stacks(from));
	for (i = 0; i < from->nr_slow; i++) {
		const struct lt_slow_call *slow = lt_stats_slow(from, i);

		if (slow->total_ticks > to->slow_floor_ticks)
			memcpy((void *)lt_stats_add_slow(to, slow->total_ticks),
			       slow, to->layout.slow_bytes);
	}
}
NOKPROBE_SYMBOL(lt_stats_merge);

u64 lt_stats_unmatched_hits(const struct lt_stats *stats)
{
	unsigned int i;
	u64 hits = 0;

	for (i = 0; i < stats->layout.shape.nr_sites; i++)
		hits += lt_stats_sites(stats)[i].unmatched_hits;
	return hits;
}
