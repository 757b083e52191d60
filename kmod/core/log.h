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

/*
 * The pair in @stats that leads to @entry, which is made if it is new. A site's most
 * frequent pair moves to the front, where lt_log_walk() finds it without this.
 */
static noinline struct lt_pair *lt_pair_get(const struct lt_function *fn,
					    struct lt_stats *stats,
					    u32 from_tag,
					    const struct lt_entry *entry)
{
	u32 to_tag = entry->tag;
	struct lt_pair *pair = lt_stats_find_pair(stats, from_tag, to_tag);
	struct lt_pair *first = lt_stats_at(lt_stats_pairs(stats), from_tag);
	struct lt_pair was_first = *first;

	if (!pair->to)
		*pair = lt_pair_of(fn, from_tag, to_tag);
	if (pair->count <= first->count)
		return pair;
	*first = *pair;
	*pair = was_first;
	pair->next = first->next;
	first->next = was_first.next;
	return first;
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

/* Takes @walk along @pair to a site at @ticks. With @fold, @row has the time. */
static __always_inline void lt_walk_pair(struct lt_walk *walk,
					 struct lt_pair *pair, bool ends_hit,
					 u64 ticks, bool fold,
					 struct lt_row *row, s64 *row_ticks)
{
	s64 cost_ticks = pair->cost_ticks, hit_ticks;

	walk->site_ticks = ticks;
	walk->hit_ticks += cost_ticks;
	if (fold) {
		row->sum_ticks[LT_SUM_COST] += cost_ticks;
		pair->count++;
	}
	if (!ends_hit)
		return;
	/* These two spare the compiler a register, and the loop an instruction. */
	OPTIMIZER_HIDE_VAR(walk->hit_ticks);
	hit_ticks = ticks - walk->hit_ticks;
	OPTIMIZER_HIDE_VAR(hit_ticks);
	if (fold)
		lt_row_add(row, hit_ticks);
	if (row_ticks)
		row_ticks[lt_offset_row(walk->at.row_offset)] += hit_ticks;
	walk->total_ticks += hit_ticks;
	walk->at.row_offset = pair->row_offset;
	walk->row_ticks = ticks;
	walk->hit_ticks += hit_ticks;
}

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
	struct lt_pair *pair = fold ? pairs + walk.at.tag : NULL;

	/* Or the compiler works it out again for each entry. */
	OPTIMIZER_HIDE_VAR(pairs);
	for (;; entry++) {
		struct lt_row *row =
			fold ? lt_stats_at(stats, walk.at.row_offset) : NULL;
		u32 tag = entry->tag,
		    from = fold ? (void *)pair - pairs : walk.at.tag;

		if (fold && likely(pair->ends_hit_at == tag)) {
			lt_walk_pair(&walk, pair, true, entry->ticks, true, row,
				     row_ticks);
		} else if (fold && pair->to == tag) {
			lt_walk_pair(&walk, pair, false, entry->ticks, true,
				     row, row_ticks);
		} else if (tag == LT_NOTE_END) {
			walk.at.tag = from;
			return walk;
		} else if (lt_tag_site(tag) > fn->layout.shape.nr_sites) {
			if (tag == LT_NOTE_SUM + LT_SUM_COST)
				walk.hit_ticks += entry->ticks;
			if (fold)
				lt_fold_note(stats, row, from, entry);
			continue;
		} else if (fold) {
			pair = lt_pair_get(fn, stats, from, entry);
			lt_walk_pair(&walk, pair, pair->ends_hit_at,
				     entry->ticks, true, row, row_ticks);
		} else {
			struct lt_pair made = lt_pair_of(fn, from, tag);

			lt_walk_pair(&walk, &made, made.ends_hit_at,
				     entry->ticks, false, NULL, row_ticks);
		}
		walk.at.tag = tag;
		pair = fold ? pairs + tag : NULL;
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
