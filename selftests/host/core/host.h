/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A host for the core in one thread of a test program. The test sets the clock,
 * and says which task is running on which CPU.
 */
#ifndef _LT_HOST_H
#define _LT_HOST_H

#define NR_HOST_CPUS 2
#define NR_TASKS 3

struct lt_host_function {
	struct lt_stats *stats[NR_HOST_CPUS];
	bool accepts; /* the filter's answer */
};

struct lt_host_call {
	unsigned int task;
};

extern struct host {
	u64 now;
	unsigned int cpu, task;
	struct lt_call *top[NR_TASKS];
	unsigned int nr_free; /* records; a test may lower it */
	s64 spent_ticks;
	u64 arguments[LT_MAX_VALUES], result;
	const void *memory; /* all that can be read */
	size_t memory_bytes;
} host;

#define lt_host_assert_exclusive() ((void)0)
#define lt_host_clock() (host.now)
#define lt_host_top() (host.top[host.task])
#define lt_host_set_top(call) (host.top[host.task] = (call))
#define lt_host_stats(fn) ((fn)->stats[host.cpu])
#define lt_host_spend(ticks) (host.spent_ticks += (ticks))
#define lt_host_accepts(fn) ((fn)->accepts)
#define lt_host_task_id() (host.task + 1)
#define lt_host_task_key() (host.task + 1UL)
#define lt_host_task_is_new() false
#define lt_host_is_current(call) ((call)->task == host.task)
#define lt_host_is_running(call) lt_host_is_current(call)
#define lt_host_take_spare() lt_host_take_record()
#define lt_host_block_interrupts() 0
#define lt_host_allow_interrupts(flags) ((void)(flags))
#define lt_host_result(context) (host.result)
#define lt_host_argument(hit, value, start) \
	(*(start) = host.arguments[value], true)
#define lt_host_hash(number) ((number)*0x9e3779b97f4a7c15ULL >> 8)
#define lt_host_describe_slow(slow, call, site, context) \
	((slow)->cpu = host.cpu)
#define lt_host_follow_begin(fn) NULL
#define lt_host_follow_end(slow) ((void)0)

static inline void lt_host_claim(struct lt_host_call *call,
				 struct lt_task *task)
{
	call->task = host.task;
	task->tid = lt_host_task_id();
}

static inline bool lt_host_read(const struct lt_function *fn, void *to,
				u64 address, unsigned int size)
{
	u64 offset = address - (uintptr_t)host.memory;

	return offset < host.memory_bytes &&
	       size <= host.memory_bytes - offset &&
	       memcpy(to, host.memory + offset, size);
}

struct lt_call *lt_host_take_record(void);
void lt_host_put_record(struct lt_call *call);

#endif
