/* SPDX-License-Identifier: GPL-2.0-only */
/* A call's log: the sites that it passed, and when. */
#ifndef _LT_LOG_H
#define _LT_LOG_H

#include "call.h"

/*
 * Between the sites stand notes, whose step no site has. An enum lt_sum plus one
 * adds its ticks to that sum. LT_LOG_TARGET has an address in place of ticks:
 * where the indirect call at the site before it went.
 */
#define LT_LOG_TARGET (LT_NR_SUMS + 1)

/* Past the limit there is room for each note, a site and a cost, twice over. */
#define LT_LOG_LIMIT (LT_LOG_SIZE - 2 * (LT_LOG_TARGET + 2))

static __always_inline void lt_log_start(struct lt_call *call, u32 step)
{
	call->log[0].step = step;
	call->pos = call->log + 1;
	call->limit = call->log + LT_LOG_LIMIT;
}

static __always_inline void lt_log_push(struct lt_call *call, u32 step,
					u64 ticks)
{
	struct lt_entry *entry = call->pos;

	entry->ticks = ticks;
	entry->step = step;
	call->pos = entry + 1;
}

void lt_log_add_sums(struct lt_call *call);

/* Unless the call then ends, lt_log_resume() must follow. */
static __always_inline void lt_log_add(struct lt_call *call, u32 step,
				       u64 ticks)
{
	if (unlikely(!call->limit))
		lt_log_add_sums(call);
	lt_log_push(call, step, ticks);
}

/* Of a call whose return is in the log. */
static __always_inline s64 lt_log_raw_ticks(const struct lt_call *call)
{
	return call->pos[-1].ticks - call->start_ticks;
}

static __always_inline bool lt_log_is_note(u32 step)
{
	return step <= LT_LOG_TARGET;
}

/* Time before the first line goes to the first line. */
static __always_inline unsigned int lt_log_first_row(const struct lt_call *call)
{
	const struct lt_entry *entry = call->log;

	if (likely(call->row != LT_NONE))
		return call->row;
	while (++entry < call->pos)
		if (!lt_log_is_note(entry->step))
			return lt_step_site(call->fn, entry->step)->row;
	return call->fn->nr_rows;
}

void lt_log_fold_target(struct lt_tally *tally, const struct lt_step *first,
			const struct lt_entry *entry);

/*
 * Adds the log's steps, and the hits that end in it, to @tally. Returns the
 * corrected time of all the hits that the call has ended.
 */
static __always_inline s64 lt_log_fold(struct lt_call *call,
				       struct lt_tally *tally)
{
	const struct lt_entry *entry = call->log, *end = call->pos;
	struct lt_step *first = (void *)tally + entry->step;
	struct lt_row *row = &tally->rows[lt_log_first_row(call)];
	u64 start = entry->ticks - call->rare.hit_ticks;
	s64 total = call->rare.folded_ticks;

	while (++entry < end) {
		struct lt_step *step = first;

		if (unlikely(step->to != entry->step)) {
			if (entry->step == LT_LOG_TARGET) {
				lt_log_fold_target(tally, first, entry);
				continue;
			}
			if (lt_log_is_note(entry->step)) {
				row->sum_ticks[entry->step - 1] += entry->ticks;
				if (entry->step - 1 == LT_SUM_COST)
					start += entry->ticks;
				continue;
			}
			step = lt_tally_step(tally, first, entry->step);
		}
		step->count++;
		start += step->cost_ticks;
		row->sum_ticks[LT_SUM_COST] += step->cost_ticks;
		if (likely(step->row)) {
			s64 ticks = entry->ticks - start;

			total += ticks;
			lt_row_add(row, ticks);
			start = entry->ticks;
			row = step->row;
		}
		first = (void *)tally + step->to;
	}
	return total;
}

void lt_log_resume(struct lt_call *call, u64 since);
void lt_log_sum(const struct lt_call *call, s64 *row_ticks);
s64 lt_log_cost(const struct lt_call *call);
void lt_log_drop_stage(struct lt_call *call);
u64 lt_log_last_ticks(const struct lt_call *call);
unsigned int lt_log_peek(const struct lt_call *call,
			 const struct lt_function *fn, u64 now, u64 *since);

#endif
