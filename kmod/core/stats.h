/* SPDX-License-Identifier: GPL-2.0-only */
/* What the calls of one function add up to. Times are in ticks of the clock. */
#ifndef _LT_STATS_H
#define _LT_STATS_H

#include "histogram.h"
#include "measures.h"
#include "site.h"
#include "value.h"

#define LT_NR_SLOW 10
#define LT_STACK_DEPTH 16 /* of the callers of a slow call */
#define LT_MAX_FRAMES 48 /* of a stack below a line, or of a waker */
#define LT_NR_CALLEES 32
#define LT_COMM_SIZE 16
#define LT_NR_GROUPS 64
#define LT_NR_ERRORS 12

/* The nodes of the call tree that one function can have. */
#define LT_NR_NODES 64
#define LT_ROOT_NODE 0
#define LT_NO_NODE (LT_NR_NODES - 1) /* takes the calls that do not fit */

/* Nanoseconds are ticks * mult >> LT_CLOCK_SHIFT. */
#define LT_CLOCK_SHIFT 24

enum lt_counter {
	LT_COUNT_FILTERED,
	LT_COUNT_FILTERED_EARLY, /* the filtered calls that had no record */
	LT_COUNT_MISSED,
	LT_COUNT_WITHHELD, /* those missed due to a live patch or a debugger */
	LT_COUNT_PAUSED, /* those missed because a pause began in their midst */
	LT_COUNT_EARLIER, /* calls that may have begun before measuring did */
	LT_COUNT_WRAPPED, /* calls that ran in another tracer's trampoline */
	LT_COUNT_UNFINISHED, /* long calls that are in the rows, but not ended */
	LT_COUNT_CONTINUED, /* long calls with rows in results that were cleared */
	LT_COUNT_UNWOUND,
	LT_COUNT_CUT_SHORT, /* calls that ended at a tail jump */
	LT_COUNT_DEPARTED, /* calls that left a copy, and went on in the original */
	LT_COUNT_LOST_HITS, /* they came inside another probe's handler */
	LT_COUNT_LOST_PAIRS,
	LT_COUNT_OVERHEAD_TICKS, /* what its own probes added to counted calls */
	LT_NR_COUNTERS
};

/*
 * The hits of one row, or whole calls. Times have the probes' cost taken off and
 * are signed, so that hits which come out too short cancel those that are too long.
 */
struct lt_row {
	s64 total_ticks;
	/* The times that are within min and max, and in lt_scale.buckets. */
	s64 quick_from;
	u64 quick_span;
	s64 min_ticks;
	s64 max_ticks; /* below min_ticks while there are no hits */
	s64 sum_ticks[LT_NR_SUMS];
	u64 buckets[LT_NR_BUCKETS];
};

/*
 * Counts how often one site came straight after another, and keeps what follows
 * from that. Each site has room for one pair; its others are chained to that.
 */
struct lt_pair {
	u32 to; /* the second site's tag, or 0 while unused */
	u32 ends_hit_at; /* the same if a new hit starts there, else 0 */
	u32 row_offset; /* of that hit */
	u32 next; /* the index of the first site's next pair, or 0 */
	s64 cost_ticks;
	u64 count;
};

/* The root's calls and total are not kept: they are what the others leave. */
struct lt_node {
	u64 calls;
	s64 total_ticks;
	s64 children_ticks;
};

/* Where the calls through a pointer at a site went. */
struct lt_callee {
	u64 site;
	u64 address;
	u64 count; /* 0 while unused */
};

struct lt_site_counts {
	u64 unmatched_hits;
	u64 other_callees; /* calls from here whose callee did not fit */
};

/* Who made a call. Never a pointer: the task may be gone when this is read. */
struct lt_task {
	s32 tid;
	s32 pid;
	char comm[LT_COMM_SIZE];
};

/* The calls that had one value. In an array of these, the last takes the rest. */
struct lt_group {
	struct lt_value value;
	struct lt_row row;
};

enum lt_stack_state {
	LT_STACK_SLEEP = 1,
	LT_STACK_RUNQ,
	LT_STACK_WORK,
	LT_NR_STACK_STATES
};

/* The host numbers the stacks. It gives 0 for one that it could not keep. */
union lt_stack_key {
	struct {
		u16 state; /* enum lt_stack_state */
		u16 row;
		u16 stack;
		u16 waker;
	};
	u64 all; /* 0 while unused */
};

struct lt_stack_sum {
	union lt_stack_key key;
	s64 ticks;
	u64 count;
	u64 waker_pid; /* 0 if there were several */
};

/* The sums that a call has room for, and a function. */
#define LT_CALL_STACKS 128
#define LT_FUNCTION_STACKS 2048

/*
 * The time in each stack. A key can be in only one set of a few sums, and when that is
 * full, its smallest goes. The rows' own times then tell how much is missing.
 */
struct lt_stack_sums {
	u32 size;
	u16 used; /* by any sum */
	u16 lossy; /* it has had to drop samples */
	struct lt_stack_sum sums[];
};

#define lt_stack_sums_bytes(size) \
	(sizeof(struct lt_stack_sums) + (size) * sizeof(struct lt_stack_sum))

/* After the time of each row come its values, and then its stacks. */
struct lt_slow_call {
	s64 total_ticks;
	s64 measure_ticks[LT_NR_MEASURES];
	u64 kept_ns; /* the time of day */
	s64 age_ticks; /* how long before that the call began */
	struct lt_task task;
	u32 cpu;
	u32 depth;
	u64 stack[LT_STACK_DEPTH];
	s64 row_ticks[];
};

/* What a function's statistics must have room for. */
struct lt_shape {
	u32 nr_sites, nr_rows, nr_pairs;
	u8 nr_values;
	u8 has_groups, has_errors, has_stacks;
};

/* Where the arrays of its statistics are. */
struct lt_layout {
	struct lt_shape shape;
	u32 max_pairs;
	u32 pairs_offset, sites_offset;
	u32 errors_offset, groups_offset, stacks_offset;
	u32 slow_offset, slow_bytes, bytes;
};

/*
 * One block of memory with no pointers in it, so the module hands it to the tool
 * as it is. It has one writer at a time, and nothing in it is atomic.
 *
 * After the rows, of which the last takes time that is in no row, come the pairs,
 * the counts of each site, the errors, the groups, the stacks and the slowest calls.
 */
struct lt_stats {
	struct lt_layout layout;
	u32 generation; /* a call counts only if it starts and ends in one */
	u32 period; /* rises whenever the results are cleared */
	u32 taken; /* by a call, if these are pending statistics */
	struct lt_row whole;

	/* All from here to the rows starts as zero. */
	s64 slow_floor_ticks; /* a call must be above this to be kept */
	u32 nr_slow;
	u32 nr_chained; /* pairs besides each site's first */
	s64 counters[LT_NR_COUNTERS];
	struct lt_node nodes[LT_NR_NODES];
	struct lt_callee callees[LT_NR_CALLEES];
	struct lt_row rows[];
};

/* Short times find their buckets in a table, which also covers some below 0. */
#define LT_QUICK_MIN (-1024)
#define LT_QUICK_MAX 3071

extern struct lt_scale {
	u64 mult;
	s64 ceiling_ticks; /* the longest time that a histogram tells apart */
	u8 buckets[LT_QUICK_MAX - LT_QUICK_MIN + 1];
} lt_scale;

/* A site's name in a log. It is also the offset of the site's first pair. */
static __always_inline u32 lt_site_tag(u32 site)
{
	return (site + 1) * sizeof(struct lt_pair);
}

/* The return counts as one more site, after the plan's. */
static __always_inline u32 lt_tag_site(u32 tag)
{
	return tag / sizeof(struct lt_pair) - 1;
}

static __always_inline u32 lt_row_offset(u32 row)
{
	return offsetof(struct lt_stats, rows) + row * sizeof(struct lt_row);
}

static __always_inline u32 lt_offset_row(u32 offset)
{
	return (offset - lt_row_offset(0)) / sizeof(struct lt_row);
}

#define lt_stats_at(stats, offset) ((void *)(stats) + (offset))

/* The first pair takes the counts that find no room. */
static __always_inline struct lt_pair *lt_stats_pairs(const struct lt_stats *s)
{
	return lt_stats_at(s, s->layout.pairs_offset);
}

static __always_inline struct lt_site_counts *
lt_stats_sites(const struct lt_stats *s)
{
	return lt_stats_at(s, s->layout.sites_offset);
}

static __always_inline struct lt_slow_call *
lt_stats_slow(const struct lt_stats *s, u32 i)
{
	return lt_stats_at(s, s->layout.slow_offset + i * s->layout.slow_bytes);
}

static __always_inline struct lt_value *
lt_slow_values(const struct lt_shape *shape, const struct lt_slow_call *slow)
{
	return (void *)&slow->row_ticks[shape->nr_rows + 1];
}

static __always_inline struct lt_stack_sums *
lt_slow_stacks(const struct lt_shape *shape, const struct lt_slow_call *slow)
{
	return (void *)&lt_slow_values(shape, slow)[shape->nr_values];
}

/* These three are there only if the shape has them. */
static __always_inline struct lt_group *
lt_stats_errors(const struct lt_stats *s)
{
	return lt_stats_at(s, s->layout.errors_offset);
}

static __always_inline struct lt_group *
lt_stats_groups(const struct lt_stats *s)
{
	return lt_stats_at(s, s->layout.groups_offset);
}

static __always_inline struct lt_stack_sums *
lt_stats_stacks(const struct lt_stats *s)
{
	return lt_stats_at(s, s->layout.stacks_offset);
}

#define lt_for_each_pair(pair, stats, from_site)                               \
	for (pair = &lt_stats_pairs(stats)[(from_site) + 1]; pair && pair->to; \
	     pair = pair->next ? &lt_stats_pairs(stats)[pair->next] : NULL)

static __always_inline u64 lt_bucket_of_ticks(s64 ticks)
{
	ticks = min(ticks, lt_scale.ceiling_ticks);
	return lt_bucket_of_fixed(max_t(s64, ticks, 0) * lt_scale.mult,
				  LT_CLOCK_SHIFT);
}

static __always_inline void lt_row_widen(struct lt_row *row, s64 low, s64 high)
{
	row->min_ticks = min(row->min_ticks, low);
	row->max_ticks = max(row->max_ticks, high);
	low = max_t(s64, row->min_ticks, LT_QUICK_MIN);
	high = min_t(s64, row->max_ticks, LT_QUICK_MAX);
	row->quick_from = low;
	row->quick_span = low <= high ? high - low + 1 : 0;
}

static __always_inline void lt_row_add(struct lt_row *row, s64 ticks)
{
	row->total_ticks += ticks;
	if (__builtin_expect((u64)ticks - row->quick_from < row->quick_span,
			     1)) {
		row->buckets[lt_scale.buckets[ticks - LT_QUICK_MIN]]++;
		return;
	}
	if (ticks < row->min_ticks || ticks > row->max_ticks)
		lt_row_widen(row, ticks, ticks);
	row->buckets[lt_bucket_of_ticks(ticks)]++;
}

void lt_stats_set_scale(u64 mult);
struct lt_layout lt_stats_layout(struct lt_shape shape);
void lt_stats_init(struct lt_stats *stats, const struct lt_layout *layout);
void lt_stats_clear(struct lt_stats *stats);
void lt_stats_merge(struct lt_stats *to, const struct lt_stats *from);
u64 lt_row_hits(const struct lt_row *row);
struct lt_pair *lt_stats_find_pair(struct lt_stats *stats, u32 from, u32 to);
void lt_stats_add_callee(struct lt_stats *stats, struct lt_callee callee);
struct lt_slow_call *lt_stats_add_slow(struct lt_stats *stats, s64 total_ticks);
struct lt_row *lt_groups_find(struct lt_group *groups, u32 nr,
			      const struct lt_value *value);
void lt_stack_sums_add(struct lt_stack_sums *to,
		       const struct lt_stack_sum *sum);
void lt_stack_sums_merge(struct lt_stack_sums *to,
			 const struct lt_stack_sums *from);
void lt_stack_sums_clear(struct lt_stack_sums *sums);
u64 lt_stats_unmatched_hits(const struct lt_stats *stats);

#endif
