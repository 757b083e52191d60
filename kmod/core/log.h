/* SPDX-License-Identifier: GPL-2.0-only */
/* Reading a call's log: the one place that says which hit gets which time. */
#ifndef _LT_LOG_H
#define _LT_LOG_H

#include "call.h"

/* Between the sites of a log stand notes, whose tags are below any site's. */
enum lt_note {
	LT_NOTE_SUM = 1, /* plus an enum lt_sum: its ticks add to that */
	LT_NOTE_CALLEE = LT_NOTE_SUM +
			 LT_NR_SUMS, /* has an address for ticks */
	LT_NOTE_END,
};

/* Past the limit there is room for each note, a site and a cost, twice over. */
#define LT_LOG_LIMIT (LT_LOG_SIZE - 2 * (LT_NOTE_END + 2))

static __always_inline struct lt_pair lt_pair_of(const struct lt_function *fn,
						 u32 from_tag, u32 to_tag)
{
	const struct lt_site *from = &fn->sites[lt_tag_site(from_tag)];
	const struct lt_site *to = &fn->sites[lt_tag_site(to_tag)];
	bool new_row = to->flags & LT_SITE_FRESH || to->row != from->row;
	bool ends_hit = to == fn->return_site ||
			(new_row && from->row != LT_NONE &&
			 !(to->flags & LT_SITE_MARK));

	return (struct lt_pair){ to_tag, ends_hit ? to_tag : 0,
				 to->position.row_offset,
				 .cost_ticks = from->after_ticks +
					       to->before_ticks };
}

/* The pair in @stats, which is made if it is new. */
static noinline struct lt_pair *lt_pair_get(const struct lt_function *fn,
					    struct lt_stats *stats,
					    u32 from_tag, u32 to_tag)
{
	struct lt_pair *pair = lt_stats_find_pair(stats, from_tag, to_tag);

	if (!pair->to)
		*pair = lt_pair_of(fn, from_tag, to_tag);
	return pair;
}
NOKPROBE_SYMBOL(lt_pair_get);

static noinline void lt_fold_note(struct lt_stats *stats, struct lt_row *row,
				  u32 tag, const struct lt_entry *note)
{
	if (note->tag == LT_NOTE_CALLEE)
		lt_stats_add_callee(stats,
				    (struct lt_callee){ lt_tag_site(tag),
							note->ticks, 1 });
	else if (note->tag - LT_NOTE_SUM < LT_NR_SUMS)
		row->sum_ticks[note->tag - LT_NOTE_SUM] += note->ticks;
}
NOKPROBE_SYMBOL(lt_fold_note);

/*
 * Goes on with @walk over the entries from @entry to LT_NOTE_END. With @fold, which
 * is a constant, it adds the pairs and the hits that end to @stats. What those
 * remember of a pair then spares most entries all the tests. @row_ticks, unless it
 * is NULL, gets the time of each row.
 */
static __always_inline struct lt_walk
lt_log_walk(const struct lt_function *fn, const struct lt_entry *entry,
	    struct lt_walk walk, bool fold, struct lt_stats *stats,
	    s64 *row_ticks)
{
	void *pairs = fold ? lt_stats_pairs(stats) : NULL;
	struct lt_row *row = fold ? lt_stats_at(stats, walk.at.row_offset) :
				    NULL;

	for (;; entry++) {
		struct lt_pair *kept = fold ? pairs + walk.at.tag : NULL;
		u32 tag = entry->tag;
		u32 row_offset;
		bool ends_hit = true;
		s64 cost, ticks;

		if (!fold || unlikely(kept->ends_hit_at != tag)) {
			if (tag == LT_NOTE_END)
				return walk;
			if (lt_tag_site(tag) > fn->layout.nr_sites) {
				if (tag == LT_NOTE_SUM + LT_SUM_COST)
					walk.hit_ticks += entry->ticks;
				if (fold)
					lt_fold_note(stats, row, walk.at.tag,
						     entry);
				continue;
			}
			if (fold && kept->to != tag)
				kept = lt_pair_get(fn, stats, walk.at.tag, tag);
			ends_hit = fold ? kept->ends_hit_at :
					  lt_pair_of(fn, walk.at.tag, tag)
						   .ends_hit_at;
		}
		cost = fold ? kept->cost_ticks :
			      lt_pair_of(fn, walk.at.tag, tag).cost_ticks;
		row_offset = fold ? kept->row_offset :
				    lt_pair_of(fn, walk.at.tag, tag).row_offset;
		walk.at.tag = tag;
		walk.site_ticks = entry->ticks;
		walk.hit_ticks += cost;
		if (fold) {
			row->sum_ticks[LT_SUM_COST] += cost;
			kept->count++;
		}
		if (!ends_hit)
			continue;
		ticks = walk.site_ticks - walk.hit_ticks;
		if (fold) {
			lt_row_add(row, ticks);
			row = lt_stats_at(stats, row_offset);
		}
		if (row_ticks)
			row_ticks[lt_offset_row(walk.at.row_offset)] += ticks;
		walk.total_ticks += ticks;
		walk.at.row_offset = row_offset;
		walk.row_ticks = walk.site_ticks;
		walk.hit_ticks = walk.site_ticks;
	}
}

/* Where a walk over the log of @call starts. */
static __always_inline struct lt_walk lt_walk_start(const struct lt_call *call,
						    bool has_extra)
{
	u64 ticks = call->start_ticks;

	if (has_extra && call->extra.spilled)
		return call->extra.walk;
	return (struct lt_walk){ call->start, ticks, ticks, ticks, 0 };
}

/* What probes have added to the time of @call, as far as @walk has come. */
static __always_inline s64 lt_walk_cost(const struct lt_walk *walk,
					const struct lt_call *call)
{
	return walk->hit_ticks - call->start_ticks - walk->total_ticks;
}

#endif
