/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * What the core needs from the kernel: a clock, state for each CPU, and records.
 *
 * Events keep the core's locking rule because kprobes never nests its handlers and
 * runs them with preemption off, and the other callers run with interrupts off. A copy
 * in an interrupt may come amid the usual way through a kprobe, but is of another
 * function, and ends before that goes on. The hooks of an interrupt may run inside a handler, so they only charge a call.
 */
#ifndef _LT_HOST_H
#define _LT_HOST_H

#include <linux/hash.h>
#include <linux/jump_label.h>
#include <linux/list_bl.h>
#include <linux/percpu.h>
#include <linux/sched.h>

#include "arch.h"

#define lt_calloc(n, size) kvcalloc(n, size, GFP_KERNEL | __GFP_NOWARN)

/*
 * Each CPU adds to its live statistics. A reader swaps the two, waits for the
 * handlers to finish, and moves the idle ones into the function's total.
 */
struct lt_stats_buffers {
	struct lt_stats *live;
	struct lt_stats *idle;
};

struct lt_host_function {
	struct lt_stats_buffers __percpu *buffers;
	const struct lt_filter *filter; /* or NULL */
};

/* A task's time off the CPU. */
struct lt_wait {
	u64 off_ticks;
	u64 woken_ticks; /* 0 while it sleeps */
	bool for_io;
	u16 waker; /* its stack */
	s32 waker_pid;
	/* From the moment at which it became runnable; see throttle.c. */
	bool throttled;
	const void *group;
	u64 group_ticks;
};

/*
 * While a task runs, its chain of calls hangs from lt_cpu.top; while it does not,
 * from the table in sched.c. So one CPU at a time writes a record.
 */
struct lt_host_call {
	struct task_struct *owner; /* only ever compared */
	int irq_count;
	u32 number; /* in the pool */
	u32 next_free;
	/* For the newest call of a task that is off the CPU. */
	struct hlist_bl_node parked;
	struct lt_wait wait;
	/* For stacks.c. */
	union lt_stack_key waiting_in;
	unsigned long bias; /* a program's addresses, less their file offsets */
};

struct lt_cpu {
	struct lt_call *top;
	struct lt_call *stamped; /* the same, or lt_no_call, which has no room */
	struct lt_call *spare; /* a free record */
	s64 spent_ticks; /* in probes, for the guard */
};

DECLARE_PER_CPU(struct lt_cpu, lt_cpu);
DECLARE_STATIC_KEY_FALSE(lt_clock_is_slow);
extern struct lt_call lt_no_call;
extern bool lt_pool_has_spares;
extern u64 lt_counting_since_ns;

#define lt_host_assert_exclusive() \
	WARN_ON_ONCE(IS_ENABLED(CONFIG_PROVE_LOCKING) && preemptible())
#define lt_host_top() __this_cpu_read(lt_cpu.top)
#define lt_host_stats(fn) __this_cpu_read((fn)->buffers->live)
#define lt_host_spend(ticks) __this_cpu_add(lt_cpu.spent_ticks, ticks)
#define lt_host_accepts(fn) lt_filter_passes((fn)->filter)
#define lt_host_take_spare() this_cpu_xchg(lt_cpu.spare, NULL)
#define lt_host_result(context) regs_return_value(context)
#define lt_host_allow_interrupts(flags) local_irq_restore(flags)
#define lt_host_task_id() (current->pid)
/* Whether the task can have no call from before the results were last cleared. */
#define lt_host_task_is_new() \
	(current->start_time > READ_ONCE(lt_counting_since_ns))

static __always_inline u64 lt_host_clock(void)
{
	if (static_branch_unlikely(&lt_clock_is_slow))
		return ktime_get_mono_fast_ns();
	return lt_arch_cycles();
}

static __always_inline unsigned long lt_host_block_interrupts(void)
{
	unsigned long flags;

	local_irq_save(flags);
	return flags;
}

static __always_inline void lt_host_set_top(struct lt_call *call)
{
	struct lt_call *stamped = call ?: &lt_no_call;

	barrier(); /* An interrupt must find the record whole. */
	__this_cpu_write(lt_cpu.top, call);
	__this_cpu_write(lt_cpu.stamped, stamped);
}

/* Which interrupt, if any. Each trap counts as an NMI, so NMIs are left out. */
static __always_inline unsigned int lt_context(int count)
{
	return (count & (HARDIRQ_MASK | SOFTIRQ_OFFSET)) -
	       ((count & NMI_MASK) >> NMI_SHIFT << HARDIRQ_SHIFT);
}

/* An interrupt has another key than the task that it interrupts. */
static __always_inline unsigned long lt_host_task_key(void)
{
	return (unsigned long)current ^
	       lt_context(irq_count()) >> SOFTIRQ_SHIFT;
}

static __always_inline bool lt_host_is_current(const struct lt_host_call *call)
{
	return call->owner == current;
}

/* Whether @call leads to the running code, rather than being interrupted. */
static __always_inline bool lt_host_is_running(const struct lt_host_call *call)
{
	return lt_host_is_current(call) &&
	       lt_context(call->irq_count) == lt_context(irq_count());
}

/* A new name may be half written, but it always ends. */
static __always_inline void lt_task_describe(struct lt_task *to,
					     const struct task_struct *task)
{
	to->tid = task->pid;
	to->pid = task->tgid;
	__builtin_memcpy(to->comm, task->comm, sizeof(to->comm));
}

static __always_inline void lt_host_claim(struct lt_host_call *call,
					  struct lt_task *task)
{
	call->irq_count = irq_count();
	call->owner = current;
	lt_task_describe(task, current);
}

struct lt_call *lt_host_take_record(void);
void lt_pool_push(struct lt_call *call);

static __always_inline void lt_host_put_record(struct lt_call *call)
{
	if (unlikely(!lt_pool_has_spares ||
		     this_cpu_cmpxchg(lt_cpu.spare, NULL, call)))
		lt_pool_push(call);
}

struct lt_hit;

bool lt_host_argument(const struct lt_hit *hit, unsigned int value, u64 *start);
bool lt_host_read(const struct lt_function *fn, void *to, u64 address,
		  unsigned int size);
u64 lt_host_hash(u64 number);
bool lt_filter_passes(const struct lt_filter *filter);
void lt_host_describe_slow(struct lt_slow_call *slow,
			   const struct lt_call *call,
			   const struct lt_site *site, void *context);
/* Room for a call of --follow, or NULL if the reader has fallen behind. */
struct lt_slow_call *lt_host_follow_begin(const struct lt_function *fn);
void lt_host_follow_end(struct lt_slow_call *slow);

#endif
