// SPDX-License-Identifier: GPL-2.0-only
/*
 * What stamps cost. The subject's stamps have nothing between them, so with all costs at
 * zero, the least time of each row is a cost. calibrate.c explains before and after; the
 * reference is a quick stamp.
 */

#include "copy/copy.h"

#define RUNS 128

/* Stats remember what each pair of sites costs, so this must follow any change to that. */
static struct lt_stats *clear_stats(struct lt_target *subject)
{
	struct lt_stats *stats = lt_host_stats(&subject->fn.host);

	lt_stats_clear(stats);
	/* No call is kept as slow: unseen_cost() has no frame to unwind from. */
	stats->slow_floor_ticks = S64_MAX;
	return stats;
}

/* On one CPU, whose statistics then have all the runs. */
static const struct lt_row *run_often(struct lt_target *subject,
				      void (*run)(void))
{
	struct lt_stats *stats = clear_stats(subject);
	unsigned int i;

	for (i = 0; i < RUNS; i++)
		run();
	return stats->rows;
}

/* What a call of @run adds to a measured caller, and the core does not take off. */
static s64 unseen_cost(struct lt_target *subject, void (*run)(void))
{
	unsigned long flags, frame = (unsigned long)&flags;
	struct pt_regs regs = {};
	s64 least = S64_MAX, ticks;
	unsigned int i;

	OPTIMIZER_HIDE_VAR(run);
	for (i = 0; i < RUNS; i++) {
		local_irq_save(flags);
		if (!lt_core_enter(subject->fn.sites, frame)) {
			ticks = -lt_host_clock();
			run();
			ticks += lt_host_clock();
			ticks -= lt_host_top()->extra.sum_ticks[LT_SUM_COST];
			least = min(least, ticks);
			lt_core_leave(&subject->fn, frame, lt_host_clock(),
				      &regs);
		}
		local_irq_restore(flags);
	}
	return least;
}

struct costs {
	s64 quick, full_before, resume;
	s64 entry_after, return_before, return_after;
	s64 noise;
};

static void apply(struct lt_target *target, const struct costs *costs)
{
	struct lt_probe *probe;

	lt_for_each_probe(probe, target) {
		struct lt_site *site = probe->site;

		site->before_ticks =
			probe->kind & LT_KIND_POST ? costs->full_before : 0;
		site->after_ticks = site->room && probe->plain ?
					    costs->entry_after :
					    costs->quick;
	}
	target->fn.resume_ticks = costs->resume;
	target->fn.return_site->before_ticks = costs->return_before;
	target->fn.return_site->after_ticks = costs->return_after;
	target->noise_ticks = costs->noise;
}

static bool measure(struct lt_target *subject, void (*run)(void),
		    struct costs *costs)
{
	const struct lt_row *rows = run_often(subject, run);
	const struct lt_row *first = &rows[LT_SUBJECT_FIRST];
	struct lt_site *entry = subject->fn.sites;
	s64 quick = first->min_ticks;

	if (!lt_row_hits(first))
		return false;
	*costs = (struct costs){
		.quick = quick,
		.full_before = rows[LT_SUBJECT_SECOND].min_ticks - quick,
		.resume = rows[LT_SUBJECT_FULL].min_ticks - quick,
		.entry_after = rows[LT_SUBJECT_ENTRY].min_ticks,
		.return_before = rows[LT_SUBJECT_LAST].min_ticks - quick,
		.noise = div64_s64(first->total_ticks, lt_row_hits(first)) -
			 quick + quick / 8,
	};

	/* With no room, the first stamp takes its detour. */
	entry->room = 0;
	rows = run_often(subject, run);
	entry->room = LT_LOG_ROOM;
	lt_copy_costs.detour_ticks = rows[LT_SUBJECT_ENTRY].min_ticks -
				     costs->entry_after;

	apply(subject, costs);
	clear_stats(subject);
	costs->return_after = unseen_cost(subject, run) -
			      unseen_cost(subject, lt_calibration_idle);
	lt_copy_costs.call_ticks = costs->return_after;
	return true;
}

/* @run enters the copy of @subject. */
int lt_copy_calibrate(struct lt_session *session, struct lt_target *subject,
		      void (*run)(void))
{
	struct lt_target *target;
	struct costs costs;
	bool measured;

	lt_copy_costs = (struct lt_copy_costs){};
	lt_core_set_state(&subject->fn, true, false);
	preempt_disable();
	measured = measure(subject, run, &costs);
	preempt_enable();
	lt_core_set_state(&subject->fn, false, false);
	if (!measured)
		return -ENODATA;
	lt_for_each_of_type(target, session, &lt_copy_ops)
		apply(target, &costs);
	return 0;
}
