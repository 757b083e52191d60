/* SPDX-License-Identifier: GPL-2.0-only */
/* The record of one call in flight. */
#ifndef _LT_CALL_H
#define _LT_CALL_H

#include <linux/percpu.h>
#include <linux/sched.h>
#include <linux/list_bl.h>

#include "tally.h"

#define LT_LOG_SIZE 128
#define LT_MAX_PARTS 3 /* that one call can be inside at once */

struct lt_entry {
	u64 ticks;
	u32 step; /* of a site; or a note, which log.h describes */
};

/* What most calls never touch. It is zero in a free record. */
struct lt_call_rare {
	s64 sum_ticks[LT_NR_SUMS];
	s64 logged_ticks[LT_NR_SUMS]; /* how much of each sum is in the log */
	s64 handed_ticks[LT_NR_SUMS]; /* and how much the parent has */
	s64 nested_cost_ticks; /* the part of LT_SUM_COST that callees caused */
	s64 children_ticks;
	s64 entry_cost_ticks; /* the part that calibration does not cover */

	/* Of the pieces of the log that have been folded. */
	s64 folded_ticks; /* the hits that ended in them */
	s64 folded_cost_ticks;
	s64 guarded_ticks; /* the own cost that the guard knows of */
	s64 hit_ticks; /* the hit that goes on, so far */
	s64 hit_raw_ticks;
	struct lt_tally *stage;
	bool spilled;
	bool unfinished; /* those pieces are in the function's totals */
	bool lost; /* it needed a stage and none was free */

	u32 direct_callers; /* its callers in the same interrupt context */
	bool skipped_callee; /* a call that it made got no record */
	bool handoff;
	bool tailed;
	bool on_signal_stack;
	u8 nr_parts;
	unsigned long outer_frames[LT_MAX_PARTS];
	unsigned long entry_frame; /* if a trampoline has moved it; or 0 */
};

/*
 * A task's calls in flight form a chain, newest first. Calls made by interrupts
 * join the chain of the task that they borrow. While the task runs, its chain
 * hangs from lt_cpu.top; while it does not, from the table in sched.c. So a
 * record is written by one CPU at a time, with preemption off, and takes no
 * lock. Readers of the calls in flight look at it racily.
 *
 * A hit belongs to the record of its function that has its frame address. That
 * is nearly always the newest, so a hit costs the same however many there are.
 */
struct lt_call {
	unsigned long key; /* of the next two */
	unsigned long frame;
	struct lt_function *fn; /* NULL while free */
	struct lt_entry *pos;
	struct lt_entry *limit; /* NULL sends the next hit down the slow path */
	struct lt_call *parent;
	u64 start_ticks;
	u32 generation;
	u32 row; /* that the log starts in, or LT_NONE */
	u32 callers; /* a bit for each function that is open below this call */
	u32 node;
	int irq_count;
	bool dirty; /* it has a parent, or rare is in use */
	struct task_struct *owner; /* only ever compared */
	struct lt_task task;

	/* For the newest call of a task that is off the CPU. */
	struct hlist_bl_node parked;
	u64 off_ticks;
	u64 woken_ticks; /* 0 while it sleeps */

	u32 number; /* in the pool */
	u32 next_free;
	struct lt_call_rare rare;
	struct lt_entry log[LT_LOG_SIZE];
	s64 row_ticks[]; /* of the folded pieces */
};

struct lt_cpu {
	struct lt_call *top;
	struct lt_call *spare;
	s64 spent_ticks; /* in probes, for the guard */
};

DECLARE_PER_CPU(struct lt_cpu, lt_cpu);

/* Which interrupt, if any. Each trap counts as an NMI, so NMIs are left out. */
static __always_inline unsigned int lt_context(int count)
{
	return (count & (HARDIRQ_MASK | SOFTIRQ_OFFSET)) -
	       ((count & NMI_MASK) >> NMI_SHIFT << HARDIRQ_SHIFT);
}

/* Whether @call leads to the running code, rather than being interrupted. */
static __always_inline bool lt_call_is_ours(const struct lt_call *call)
{
	return call->owner == current &&
	       lt_context(call->irq_count) == lt_context(irq_count());
}

static __always_inline struct lt_call_rare *lt_call_rare(struct lt_call *call)
{
	call->dirty = true;
	return &call->rare;
}

static __always_inline void lt_call_set_frame(struct lt_call *call,
					      const struct lt_function *fn,
					      unsigned long frame)
{
	call->frame = frame;
	call->key = lt_function_key(fn, frame);
}

/* Goes back from a part to the frame that called it. */
static __always_inline void lt_call_leave_part(struct lt_call *call)
{
	lt_call_set_frame(call, call->fn,
			  call->rare.outer_frames[--call->rare.nr_parts]);
}

/* Adds to the hit that @call is in. Its next site will log this. */
static __always_inline void lt_call_charge(struct lt_call *call,
					   enum lt_sum sum, s64 ticks)
{
	lt_call_rare(call)->sum_ticks[sum] += ticks;
	call->limit = NULL;
}

/* What a kretprobe's instance carries from the entry to the return. */
struct lt_call_data {
	struct lt_function *fn;
	unsigned long frame;
};

int lt_call_on_entry(struct kretprobe_instance *ri, struct pt_regs *regs);
int lt_call_on_return(struct kretprobe_instance *ri, struct pt_regs *regs);
struct lt_call *lt_call_begin(const struct lt_site *site, unsigned long frame);
void lt_call_end(struct lt_call *call, const struct lt_site *site,
		 struct pt_regs *regs, u64 now);
void lt_call_hand_up(struct lt_call *call);
void lt_call_waste(s64 ticks);
void lt_call_skip(s64 ticks);
void lt_call_withhold(struct lt_call *call);
bool lt_call_user_return(const struct lt_call *call, const struct lt_site *site,
			 struct pt_regs *regs, unsigned long *offset);

#endif
