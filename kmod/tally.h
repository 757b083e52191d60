/* SPDX-License-Identifier: GPL-2.0-only */
/* What the calls of one function add up to. */
#ifndef _LT_TALLY_H
#define _LT_TALLY_H

#include "clock.h"
#include "function.h"
#include "histogram.h"
#include "slow.h"

#define LT_NR_TARGETS 32

/* Time inside a hit that no site measures. */
enum lt_sum {
	LT_SUM_COST, /* of nested calls' probes, and of our slow paths */
	LT_SUM_SLEEP,
	LT_SUM_RUNQ,
	LT_SUM_RECURSIVE,
	LT_NR_SUMS
};

/*
 * The hits of one row, or whole calls. The corrected total is signed, so that
 * hits which come out below zero cancel those which come out too long.
 */
struct lt_row {
	s64 total_ticks;
	s64 min_ticks;
	s64 max_ticks; /* at most lt_clock_ceiling; below 0 with no hits */
	s64 longest_ticks;
	s64 sum_ticks[LT_NR_SUMS]; /* here LT_SUM_COST includes the sites' */
	u64 buckets[LT_NR_BUCKETS];
};

/*
 * Counts one pair of consecutive sites, and remembers what follows from it. The
 * first pair seen from site N is steps[N]; its others hang from that.
 */
struct lt_step {
	u32 to; /* the second site's step, or 0 while unused */
	u32 other; /* an index in steps[], or 0 */
	s64 cost_ticks;
	u64 count;
	struct lt_row *row; /* if a new hit starts, its row */
};

struct lt_node {
	u64 calls;
	s64 total_ticks;
	s64 self_ticks;
};

struct lt_target {
	const struct lt_site *site;
	unsigned long address;
	u64 count;
};

struct lt_site_counts {
	u64 unmatched_hits;
	u64 other_targets; /* calls from here whose target did not fit */
};

/* Has one writer at a time, so nothing in it is atomic. */
struct lt_tally {
	struct lt_function *fn;
	struct lt_row *rows; /* one more than the plan's, for time in no row */
	struct lt_site_counts *site_counts;
	void *slow;
	unsigned long taken; /* for a stage: bit 0, by a call */
	u32 generation;

	struct lt_row whole;
	s64 slow_floor_ticks; /* a call must be above this to be kept */
	u32 nr_slow;
	u32 nr_steps;
	u64 filtered;
	u64 filtered_early; /* the part of filtered that had no record */
	u64 missed;
	u64 withheld; /* the part of missed due to a live patch or a debugger */
	u64 earlier; /* calls that may have begun before measuring did */
	u64 wrapped; /* calls that ran in a trampoline's frame */
	s64 unfinished; /* calls whose folded pieces are here, but not their end */
	u64 unwound;
	u64 cut_short;
	u64 lost_steps;
	s64 overhead_ticks;
	struct lt_node nodes[LT_NR_NODES];
	struct lt_target targets[LT_NR_TARGETS];
	struct lt_step spare_step; /* stands in when steps[] is full */
	struct lt_step steps[];
};

static __always_inline u32 lt_step_offset(unsigned int site_id)
{
	return offsetof(struct lt_tally, steps) +
	       site_id * sizeof(struct lt_step);
}

static __always_inline struct lt_site *
lt_step_site(const struct lt_function *fn, u32 offset)
{
	return &fn->sites[(offset - lt_step_offset(0)) / sizeof(struct lt_step)];
}

/* The pairs that start at site number @from. */
#define lt_for_each_step(step, tally, from)                  \
	for (step = &(tally)->steps[from]; step && step->to; \
	     step = step->other ? &(tally)->steps[step->other] : NULL)

/* Returns the time as the histogram takes it. */
static __always_inline s64 lt_row_widen(struct lt_row *row, s64 ticks)
{
	row->longest_ticks = max(row->longest_ticks, ticks);
	ticks = clamp_t(s64, ticks, 0, lt_clock_ceiling);
	row->min_ticks = min(row->min_ticks, ticks);
	row->max_ticks = max(row->max_ticks, ticks);
	return ticks;
}

static __always_inline void lt_row_add(struct lt_row *row, s64 ticks)
{
	row->total_ticks += ticks;
	if (unlikely(ticks < row->min_ticks || ticks > row->max_ticks)) {
		/* The shortest lines come out below zero half of the time. */
		if (likely(ticks < 0 && !row->min_ticks)) {
			row->buckets[0]++;
			return;
		}
		ticks = lt_row_widen(row, ticks);
	}
	row->buckets[lt_clock_bucket(ticks)]++;
}

u64 lt_row_hits(const struct lt_row *row);

unsigned int lt_tally_nr_steps(const struct lt_plan_function *plan);
size_t lt_tally_bytes(const struct lt_plan_function *plan);
struct lt_tally *lt_tally_create(struct lt_function *fn, int node);
void lt_tally_clear(struct lt_tally *tally);
void lt_tally_merge(struct lt_tally *to, struct lt_tally *from);
struct lt_step *lt_tally_step(struct lt_tally *tally, struct lt_step *first,
			      u32 to);
void lt_tally_add_target(struct lt_tally *tally, const struct lt_site *site,
			 unsigned long address, u64 count);

#endif
