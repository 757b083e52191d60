// SPDX-License-Identifier: GPL-2.0-only

#include "stats.h"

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

/* A site that cannot be probed makes more pairs than the plan's @nr_pairs. */
struct lt_layout lt_stats_layout(u32 nr_sites, u32 nr_rows, u32 nr_pairs)
{
	struct lt_layout l = { .nr_sites = nr_sites,
			       .nr_rows = nr_rows,
			       .nr_pairs = 2 * nr_sites + 3 + nr_pairs };

	l.pairs_offset = lt_row_offset(nr_rows + 1);
	l.sites_offset = l.pairs_offset + l.nr_pairs * sizeof(struct lt_pair);
	l.slow_offset = l.sites_offset +
			nr_sites * sizeof(struct lt_site_counts);
	l.slow_bytes = sizeof(struct lt_slow_call) +
		       (nr_rows + 1) * sizeof(s64);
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

/* The index that the next chained pair would get. */
static nokprobe_inline u32 pairs_used(const struct lt_stats *stats)
{
	return stats->layout.nr_sites + 2 + stats->nr_chained;
}

void lt_stats_clear(struct lt_stats *stats)
{
	const size_t start = offsetof(struct lt_stats, slow_floor_ticks);
	unsigned int i;

	row_clear(&stats->whole);
	for (i = 0; i <= stats->layout.nr_rows; i++)
		row_clear(&stats->rows[i]);
	memset(lt_stats_pairs(stats), 0,
	       pairs_used(stats) * sizeof(struct lt_pair));
	memset(lt_stats_sites(stats), 0,
	       stats->layout.nr_sites * sizeof(struct lt_site_counts));
	memset(lt_stats_at(stats, start), 0, lt_row_offset(0) - start);
	stats->slow_floor_ticks = S64_MIN;
}
NOKPROBE_SYMBOL(lt_stats_clear);

/* @stats has @layout->bytes, all zero. */
void lt_stats_init(struct lt_stats *stats, const struct lt_layout *layout)
{
	stats->layout = *layout;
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
	if (pairs_used(stats) == stats->layout.nr_pairs) {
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
	for (i = 0; i <= to->layout.nr_rows; i++)
		row_merge(&to->rows[i], &from->rows[i]);
	for (i = 0; i < to->layout.nr_sites; i++) {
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

	for (i = 0; i < stats->layout.nr_sites; i++)
		hits += lt_stats_sites(stats)[i].unmatched_hits;
	return hits;
}
