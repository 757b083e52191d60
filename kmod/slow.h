/* SPDX-License-Identifier: GPL-2.0-only */
/* The slowest calls. */
#ifndef _LT_SLOW_H
#define _LT_SLOW_H

#include <linux/sched.h>

#define LT_NR_SLOW 10
#define LT_STACK_DEPTH 16

struct lt_call;
struct lt_site;
struct lt_tally;

/* Who made a call. Never a pointer: the task may be gone when this is read. */
struct lt_task {
	pid_t tid;
	pid_t pid;
	char comm[TASK_COMM_LEN];
};

/* A new name may be half written, but it always ends. */
static __always_inline void lt_task_describe(struct lt_task *to,
					     const struct task_struct *task)
{
	to->tid = task->pid;
	to->pid = task->tgid;
	__builtin_memcpy(to->comm, task->comm, TASK_COMM_LEN);
}

struct lt_slow {
	s64 total_ticks;
	s64 sleep_ticks;
	s64 runq_ticks;
	u64 kept_ns; /* the time of day */
	s64 age_ticks; /* how long before that the call began */
	struct lt_task task;
	u32 cpu;
	u32 depth;
	/* In a program: the return address alone, as an offset in the file. */
	unsigned long stack[LT_STACK_DEPTH];
	s64 row_ticks[];
};

static inline size_t lt_slow_bytes(unsigned int nr_rows)
{
	return sizeof(struct lt_slow) + (nr_rows + 1) * sizeof(s64);
}

struct lt_slow *lt_slow_at(const struct lt_tally *tally, unsigned int i);
void lt_slow_keep(struct lt_tally *tally, struct lt_call *call, s64 total_ticks,
		  const struct lt_site *site, struct pt_regs *regs);
void lt_slow_merge(struct lt_tally *to, const struct lt_tally *from);

#endif
