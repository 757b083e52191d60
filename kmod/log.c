// SPDX-License-Identifier: GPL-2.0-only

#include "log.h"

void lt_log_add_sums(struct lt_call *call)
{
	struct lt_call_rare *rare = &call->rare;
	unsigned int sum;

	call->limit = call->log + LT_LOG_LIMIT;
	for (sum = 0; sum < LT_NR_SUMS; sum++) {
		s64 news = rare->sum_ticks[sum] - rare->logged_ticks[sum];

		if (news) {
			rare->logged_ticks[sum] += news;
			lt_log_push(call, sum + 1, news);
		}
	}
}
NOKPROBE_SYMBOL(lt_log_add_sums);

/* @first is the first step from the site that @entry follows. */
void lt_log_fold_target(struct lt_tally *tally, const struct lt_step *first,
			const struct lt_entry *entry)
{
	lt_tally_add_target(tally, &tally->fn->sites[first - tally->steps],
			    entry->ticks, 1);
}
NOKPROBE_SYMBOL(lt_log_fold_target);

/* Where a walk over a log has got to. */
struct walk {
	const struct lt_site *site;
	u64 ticks;
	unsigned int row;
	s64 cost_ticks;
	s64 hit_ticks;
	s64 hit_raw_ticks;
};

/* Sees what lt_log_fold() sees, but needs no tally. */
static __always_inline void walk_log(const struct lt_call *call, struct walk *w,
				     s64 *row_ticks)
{
	const struct lt_entry *entry = call->log;

	*w = (struct walk){
		.site = lt_step_site(call->fn, entry->step),
		.ticks = entry->ticks,
		.row = lt_log_first_row(call),
		.hit_ticks = call->rare.hit_ticks,
		.hit_raw_ticks = call->rare.hit_raw_ticks,
	};
	while (++entry < call->pos) {
		const struct lt_site *to = NULL;
		s64 raw = 0, cost = 0;

		if (!lt_log_is_note(entry->step)) {
			to = lt_step_site(call->fn, entry->step);
			cost = w->site->after_ticks + to->before_ticks;
			raw = entry->ticks - w->ticks;
		} else if (entry->step - 1 == LT_SUM_COST) {
			cost = entry->ticks;
		}
		w->cost_ticks += cost;
		w->hit_ticks += raw - cost;
		w->hit_raw_ticks += raw;
		if (row_ticks)
			row_ticks[w->row] += raw - cost;
		if (!to)
			continue;
		if (lt_site_starts_hit(w->site, to)) {
			w->row = to->row;
			w->hit_ticks = 0;
			w->hit_raw_ticks = 0;
		}
		w->site = to;
		w->ticks = entry->ticks;
	}
}

/* Adds the log's corrected time to @row_ticks, by row. */
void lt_log_sum(const struct lt_call *call, s64 *row_ticks)
{
	struct walk w;

	walk_log(call, &w, row_ticks);
}
NOKPROBE_SYMBOL(lt_log_sum);

/* What probes have added to the call since it started. */
s64 lt_log_cost(const struct lt_call *call)
{
	struct walk w;

	walk_log(call, &w, NULL);
	return call->rare.folded_cost_ticks + w.cost_ticks +
	       call->rare.sum_ticks[LT_SUM_COST] -
	       call->rare.logged_ticks[LT_SUM_COST];
}
NOKPROBE_SYMBOL(lt_log_cost);

/*
 * Where a piece of the log goes, or NULL. With --slower-than, a call that may
 * yet turn out fast keeps its pieces in a stage of its own.
 */
static nokprobe_inline struct lt_tally *choose_tally(struct lt_call *call,
						     s64 total_ticks)
{
	struct lt_function *fn = call->fn;
	struct lt_tally *tally = this_cpu_read(fn->banks->live);
	unsigned int i;

	if (call->generation != tally->generation || call->rare.lost)
		return NULL;
	if (call->rare.stage)
		return call->rare.stage;
	if (!fn->slower_than_ticks || total_ticks >= fn->slower_than_ticks ||
	    call->rare.spilled)
		return tally;
	for (i = 0; i < fn->nr_stages; i++) {
		tally = fn->stages[i];
		if (!test_bit(0, &tally->taken) &&
		    !test_and_set_bit_lock(0, &tally->taken)) {
			call->rare.stage = tally;
			return tally;
		}
	}
	call->rare.lost = true;
	return NULL;
}

void lt_log_drop_stage(struct lt_call *call)
{
	lt_tally_clear(call->rare.stage);
	clear_bit_unlock(0, &call->rare.stage->taken);
}
NOKPROBE_SYMBOL(lt_log_drop_stage);

/* Folds a full log, and starts it again from its last site. */
static void spill(struct lt_call *call)
{
	struct lt_call_rare *rare = &call->rare;
	struct lt_tally *tally;
	struct walk w;
	s64 own_ticks;

	walk_log(call, &w, call->row_ticks);
	rare->folded_cost_ticks += w.cost_ticks;
	tally = choose_tally(call, w.ticks - call->start_ticks -
					   rare->folded_cost_ticks);
	if (tally)
		rare->folded_ticks = lt_log_fold(call, tally);
	if (tally && !rare->stage && !rare->unfinished) {
		rare->unfinished = true;
		tally->unfinished++;
	}
	rare->hit_ticks = w.hit_ticks;
	rare->hit_raw_ticks = w.hit_raw_ticks;
	rare->spilled = true;

	own_ticks = rare->folded_cost_ticks - rare->nested_cost_ticks;
	__this_cpu_add(lt_cpu.spent_ticks, own_ticks - rare->guarded_ticks);
	rare->guarded_ticks = own_ticks;

	if (w.site->row != LT_NONE)
		call->row = w.row;
	call->log[0].ticks = w.ticks;
	call->log[0].step = w.site->step;
	call->pos = call->log + 1;
}
NOKPROBE_SYMBOL(spill);

/* Ends a slow path that began at @since, and takes its time off the clock. */
void lt_log_resume(struct lt_call *call, u64 since)
{
	struct lt_call_rare *rare = lt_call_rare(call);
	s64 ticks;

	if (call->pos >= call->log + LT_LOG_LIMIT)
		spill(call);
	ticks = lt_clock() - since + call->fn->resume_ticks;
	rare->sum_ticks[LT_SUM_COST] += ticks;
	rare->logged_ticks[LT_SUM_COST] += ticks;
	lt_log_push(call, LT_SUM_COST + 1, ticks);
}
NOKPROBE_SYMBOL(lt_log_resume);

/* When the call last passed a site. */
u64 lt_log_last_ticks(const struct lt_call *call)
{
	const struct lt_entry *entry = call->pos - 1;

	while (lt_log_is_note(entry->step))
		entry--;
	return entry->ticks;
}
NOKPROBE_SYMBOL(lt_log_last_ticks);

/*
 * The row that a call of @fn was in at @now, or LT_NONE, and when it entered it.
 * The call may be running, or even ending, so nothing in the record is trusted.
 * It may also have gone on logging after its session stopped.
 */
unsigned int lt_log_peek(const struct lt_call *call,
			 const struct lt_function *fn, u64 now, u64 *since)
{
	const struct lt_entry *entry, *end = READ_ONCE(call->pos);
	unsigned int row = READ_ONCE(call->row);
	const struct lt_site *from = NULL;

	/* A torn value only misstates one age. */
	*since = data_race(call->log[0].ticks - call->rare.hit_raw_ticks);
	for (entry = call->log; entry < end; entry++) {
		u32 step = READ_ONCE(entry->step);
		const struct lt_site *to;

		if (lt_log_is_note(step) || step >= fn->return_site->step)
			continue;
		if (from && READ_ONCE(entry->ticks) > now)
			break;
		to = lt_step_site(fn, step);
		if (from && lt_site_starts_hit(from, to)) {
			row = to->row;
			*since = READ_ONCE(entry->ticks);
		} else if (row == LT_NONE) {
			row = to->row;
		}
		from = to;
	}
	return row < fn->nr_rows ? row : LT_NONE;
}
