/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The core turns an engine's events into statistics. It knows no kind of probe and
 * no registers, and it also runs in user space. call.c describes the events.
 *
 * Its host provides host.h: the clock, a chain of calls and statistics for each CPU
 * or thread, and free records. The host also keeps the core's one locking rule:
 * events do not nest, and a task stays on its CPU during one. So the core takes no
 * lock. Each entry point checks that with lt_host_assert_exclusive().
 *
 * There is one exception. An interrupt may charge the newest call in the midst of
 * the usual way through an entry, a hit or a return. The other ways keep it out.
 */
#ifndef _LT_CALL_H
#define _LT_CALL_H

#include "stats.h"

#include <host.h>

#define LT_LOG_SIZE 128
/* The rest is for each note, a site and a cost, twice over. */
#define LT_LOG_ROOM (LT_LOG_SIZE - 2 * (LT_NR_SUMS + 4))
#define LT_MAX_PARTS 3 /* that one call can be inside at once */

/* A measured function. The host fills it in, and may have any number of them. */
struct lt_function {
	struct lt_host_function host;
	struct lt_site *sites;
	struct lt_site *return_site; /* follows the others */
	struct lt_layout layout;
	u32 index;
	s64 slower_than_ticks;
	s64 resume_ticks; /* what a slow path costs after it last reads the clock */
	/* Its calls end at sites, not at a return hook, and may be left unseen. */
	bool in_program;

	/* Which calls count; see lt_core_set_state() for the rest. */
	const struct lt_function *within; /* a drill's caller, or NULL */
	u32 sample; /* one call in this many is timed, unless it is 0 */
	bool has_open_site; /* a call with no record would start again there */
	bool is_scope; /* the target of --within */
	bool needs_scope;
	bool has_filter; /* lt_host_accepts() must agree */
	bool tests_result; /* so a call is known to count only once it has ended */
	bool follows; /* the host wants each call that counts */
	bool measuring; /* while false, no call starts or ends */
	bool paused; /* new calls count as missed */
	bool counts_all; /* it is measuring, and a call that ends is simply counted */
	bool gated; /* any of these may keep a call from starting */

	/* If it has values, all its calls must start at lt_core_hit(). */
	const struct lt_expr *values;
	const struct lt_test *tests;
	u8 nr_tests;
	u8 grouped_value; /* that of --by, if the shape has groups */
	u8 result_bytes; /* if the shape has errors; else 0 */

	/* These hold long calls until it is known whether they count. */
	struct lt_stats **pending;
	u32 nr_pending;

	/* For each node, 1 + its parent's index * LT_NR_NODES + node; or 0. */
	u32 node_parents[LT_NR_NODES];
};

struct lt_entry {
	u64 ticks;
	u32 tag; /* of a site; or a note, which log.h describes */
};

/* How far a walk over a call's log has come. */
struct lt_walk {
	struct lt_position at; /* the last site, and the row that has the time */
	u64 site_ticks; /* when it passed that site */
	u64 row_ticks; /* when it entered that row */
	u64 hit_ticks; /* the same, moved on by what probes have cost since */
	s64 total_ticks; /* of the hits that have ended */
};

/* An interrupt that a call is waiting for. */
struct lt_interruption {
	u64 start_ticks; /* or 0 */
	s64 charged_ticks; /* what the call had been charged by then */
};

/* What most calls never need. It is all zero in a free record. */
struct lt_call_extra {
	s64 sum_ticks[LT_NR_SUMS];
	s64 logged_ticks[LT_NR_SUMS]; /* how much of each sum is in the log */
	s64 handed_ticks[LT_NR_SUMS]; /* and how much the parent has */
	s64 nested_cost_ticks; /* the part of LT_SUM_COST that callees caused */
	s64 entry_cost_ticks; /* the part that calibration does not cover */
	s64 children_ticks;
	u64 callers; /* bit N % 64 for each function N that is open below it */
	u32 node;
	bool in_scope; /* a target of --within has called it */

	/* For a call whose log has been full, and so was folded early. */
	bool spilled;
	bool lost; /* it needed pending statistics, and none were free */
	/* The first and last periods whose statistics have pieces, plus 1; or 0. */
	u32 first_period, last_period;
	struct lt_stats *pending;
	struct lt_walk walk;
	s64 spent_ticks; /* the own cost that the host has been told */

	bool rejected; /* it was not drawn, or its result has failed a test */
	bool skipped_callee; /* a call that it made got no record */
	bool handoff; /* its next call goes to a part of the same function */
	bool tailed; /* it has made a tail jump, whose return will be seen */
	bool on_signal_stack;
	u8 nr_parts;
	unsigned long outer_frames[LT_MAX_PARTS];
	unsigned long entry_frame; /* if a trampoline has moved it; or 0 */
};

/*
 * The record of one call in flight. A task's records form a chain, newest first,
 * and the calls of an interrupt join the chain of the task that it interrupts.
 *
 * A hit belongs to the record that has its function and its frame address. That is
 * nearly always the newest, and then the hit only appends its site and the time to
 * the log. The log is folded into the statistics when the call ends, so a filter
 * or a reset takes or leaves a whole call.
 */
struct lt_call {
	unsigned long
		key; /* fn and frame in one, so a hit needs one comparison */
	struct lt_entry *pos;
	struct lt_entry *limit; /* NULL sends the next hit down the slow path */
	/* For a stamp in the kernel, which asks nothing else: the hits that it may log. */
	long room;
	struct lt_function *fn; /* NULL while the record is free */
	unsigned long frame;
	struct lt_call *parent;
	struct lt_position start;
	u64 start_ticks;
	u32 generation;
	bool has_extra; /* it has a parent, or extra is in use */
	struct lt_task task;
	/* The host provides these two, if any function's shape needs them. */
	struct lt_value *values;
	struct lt_stack_sums *stacks; /* which the host also fills */
	struct lt_interruption irq, softirq;
	struct lt_host_call host;
	struct lt_call_extra extra;
	struct lt_entry log[LT_LOG_SIZE];
	s64 row_ticks[]; /* the time of each row, in the pieces that were folded */
};

/* An event at a site, with all that the core may need to know of it. */
struct lt_hit {
	const struct lt_site *site;
	unsigned long frame; /* 0 if it is not known at this site */
	u64 ticks;
	unsigned long callee; /* of a call through a pointer, if watched; or 0 */
	bool on_signal_stack;
	bool returns_to_site; /* at a tail jump: a site will see the return */
	void *context; /* for the host, which finds values and callers in it */
};

static inline size_t lt_call_bytes(u32 nr_rows)
{
	return sizeof(struct lt_call) + (nr_rows + 1) * sizeof(s64);
}

static __always_inline u32 lt_site_id(const struct lt_site *site)
{
	return lt_tag_site(site->position.tag);
}

/* Two keys could be equal by chance. Folding survives a hit in the wrong log. */
static __always_inline unsigned long lt_call_key(const struct lt_function *fn,
						 unsigned long frame)
{
	return frame + ((unsigned long)fn->index << 44);
}

static __always_inline void lt_log_push(struct lt_call *call, u32 tag,
					u64 ticks)
{
	struct lt_entry *entry = call->pos;

	entry->ticks = ticks;
	entry->tag = tag;
	call->pos = entry + 1;
}

/* The record for the usual hit of a plain site; if NULL, use lt_core_hit(). */
static __always_inline struct lt_call *lt_core_quick_call(unsigned long key)
{
	struct lt_call *call = lt_host_top();

	return likely(call && call->key == key && call->pos < call->limit) ?
		       call :
		       NULL;
}

static __always_inline struct lt_call_extra *lt_call_extra(struct lt_call *call)
{
	call->has_extra = true;
	return &call->extra;
}

/*
 * Adds to the hit that @call is in; its next site will log this. This is an event too.
 */
static __always_inline void lt_call_charge(struct lt_call *call,
					   enum lt_sum sum, s64 ticks)
{
	lt_call_extra(call)->sum_ticks[sum] += ticks;
	call->limit = NULL;
	call->room = 0;
}

/* A call that began inside the interrupt has an earlier call's start. */
static __always_inline s64 lt_interruption_length(
	const struct lt_interruption *irq, const struct lt_call *call, u64 now)
{
	return irq->start_ticks >= call->start_ticks ? now - irq->start_ticks :
						       0;
}

/*
 * A hard interrupt or a softirq begins or @ends on top of @call. Returns its length.
 * What the call is charged meanwhile is taken off, so the innermost counts: a hard
 * interrupt in a softirq, the probes of a measured function that runs in either, and
 * on PREEMPT_RT the time for which a softirq is off the CPU.
 */
static __always_inline s64 lt_call_interrupt(struct lt_call *call,
					     enum lt_sum sum, bool ends,
					     u64 now)
{
	struct lt_interruption *irq = sum == LT_SUM_IRQ ? &call->irq :
							  &call->softirq;
	const s64 *sums = call->extra.sum_ticks;
	s64 charged_ticks = sums[LT_SUM_SLEEP] + sums[LT_SUM_RUNQ] +
			    sums[LT_SUM_IRQ] + sums[LT_SUM_SOFTIRQ] +
			    sums[LT_SUM_COST];
	s64 ticks = ends ? lt_interruption_length(irq, call, now) : 0;

	if (ticks)
		lt_call_charge(call, sum,
			       ticks - (charged_ticks - irq->charged_ticks));
	*irq = (struct lt_interruption){ ends ? 0 : now, charged_ticks };
	return ticks;
}

/* Setting up. A record starts as zero; the return site is set like any other. */
void lt_call_init(struct lt_call *call);
/* The host of an inlined copy also passes the sites at its borders. */
static inline bool lt_site_needs_call(u16 flags, bool in_copy)
{
	return !in_copy && !(flags & (LT_SITE_START | LT_SITE_BACK));
}

void lt_site_init(struct lt_function *fn, u32 id, u16 flags, u16 row);
void lt_core_set_state(struct lt_function *fn, bool measuring, bool paused);

/* The events. */
int lt_core_enter(const struct lt_site *site, unsigned long frame);
bool lt_core_hit(struct lt_hit *hit);
int lt_core_leave(struct lt_function *fn, unsigned long frame, u64 now,
		  void *context);
void lt_core_unwind_to(unsigned long frame, bool on_signal_stack);
void lt_core_waste(s64 ticks);

enum lt_ending {
	LT_END_TASK, /* all of its calls count as unwound */
	LT_END_PROGRAM, /* the same for those in its program */
	LT_END_PROBES, /* its program loses them, so those calls count as missed */
};

void lt_core_end_calls(enum lt_ending ending);

/* For readers. */
u32 lt_call_peek(const struct lt_call *call, const struct lt_function *fn,
		 u64 now, struct lt_entry copy[LT_LOG_SIZE], u64 *since);

/* unmatched.c */
void lt_unmatched_reset(void);
void lt_unmatched_hit(const struct lt_site *site, unsigned long frame);
bool lt_unmatched_enters_part(const struct lt_function *fn);
u64 lt_unmatched_calls(const struct lt_function *fn,
		       const struct lt_stats *stats);

#endif
