/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * What a session learns from tracepoints and a timer: the time that its calls spend
 * off the CPU or interrupted, and where. These hooks run for the whole machine.
 */
#ifndef _LT_HOOKS_H
#define _LT_HOOKS_H

#include "session.h"

/* A list of these ends with one that has no name. */
struct lt_hook {
	const char *name;
	void *callback;
	bool for_stacks; /* only --stacks needs it */
	struct tracepoint *tracepoint;
	bool registered;
};

/* What a hook costs that finds nothing to do. One that does more times itself. */
extern s64 lt_hook_ticks;

static __always_inline void lt_hook_spend(void)
{
	this_cpu_add(lt_cpu.spent_ticks, lt_hook_ticks);
}

/* hooks.c */
struct tracepoint *lt_hooks_find(const char *name);
size_t lt_hooks_bytes(const struct lt_session *session);
int lt_hooks_start(const struct lt_session *session);
void lt_hooks_stop(void);

/* sched.c: following tasks on and off the CPU. */
extern struct lt_hook lt_sched_hooks[];
size_t lt_sched_bytes(unsigned int maxactive);
int lt_sched_init(unsigned int maxactive);
void lt_sched_uninit(void);

/* throttle.c: how much of a wait for a CPU is due to a cgroup's quota. */
#ifdef CONFIG_CFS_BANDWIDTH
void lt_throttle_reset(void);
void lt_throttle_switch(struct task_struct *runnable, struct task_struct *next);
void lt_throttle_begin(struct lt_wait *wait, struct task_struct *task);
s64 lt_throttle_end(const struct lt_wait *wait, struct task_struct *task,
		    u64 now);
#else
#define lt_throttle_reset() ((void)0)
#define lt_throttle_switch(runnable, next) ((void)0)
#define lt_throttle_begin(wait, task) ((void)0)
#define lt_throttle_end(wait, task, now) 0
#endif

/* irq.c */
extern struct lt_hook lt_irq_hooks[];
u64 lt_irq_clock(const struct lt_call *top, u64 now);
void lt_irq_idle_hook(void);

/* stacks.c. The first three are for sched.c, with interrupts off. */
void lt_stacks_wait_begins(struct lt_call *top);
u16 lt_stacks_waker(s32 *pid);
void lt_stacks_wait_ends(struct lt_call *top, u64 now);
size_t lt_stacks_bytes(void);
int lt_stacks_init(void);
int lt_stacks_start_sampling(void);
void lt_stacks_stop_sampling(void);
void lt_stacks_forget(const struct module *module);
void lt_stacks_export(struct lt_stack_table *to, char *names, size_t *used,
		      size_t size);
void lt_stacks_export_some(struct lt_stack_table *to,
			   const struct lt_stack_sums *sums, char *names,
			   size_t *used, size_t size);
void lt_stacks_uninit(void);

#endif
