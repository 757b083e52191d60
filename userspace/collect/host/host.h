/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * What the core needs, when it runs in the tool. One thread replays all the events,
 * and the clock stands at the time of the event, so the core's own work takes none.
 */
#ifndef _LT_HOST_H
#define _LT_HOST_H

struct lt_call;
struct lt_hit;
struct lt_function;

struct lt_host_function {
	struct lt_stats *stats;
	struct lt_expr values[LT_MAX_VALUES];
	struct lt_test tests[LT_MAX_TESTS];
};

struct lt_host_call {
	struct lt_call *next_free;
	u64 return_address; /* or 0 */
	u64 bias; /* a program's addresses, less their file offsets */
	union lt_stack_key waiting_in;
	u8 context;
};

/* A task that has had calls lately. */
struct traced_task {
	u64 address;
	struct traced_task *next;
	struct lt_call *top;
	u8 context;
	u64 irq_began_ns,
		irq_ns; /* of hard interrupts, since its last sample */
	/* While it is off the CPU: */
	u64 off_ns, woken_ns;
	u16 waker;
	s32 waker_pid;
};

/* What only the engine knows of the event that it is replaying. */
struct lt_host_ops {
	bool (*accepts)(void); /* NULL if it has no filters */
	bool (*argument)(const struct lt_hit *hit, unsigned int value,
			 u64 *start);
	bool (*read)(const struct lt_function *fn, void *to, u64 address,
		     unsigned int size);
	void (*describe_slow)(struct lt_slow_call *slow,
			      const struct lt_call *call,
			      const struct lt_site *site);
};

extern struct lt_host {
	struct lt_host_ops ops;
	u64 now;
	struct traced_task *task;
	s64 *spent_ticks; /* of the CPU, or of the thread */
	struct lt_call *free;
	const struct lt_task *names; /* of the task, at a start */
	u64 result;
} lt_host;

#define lt_host_assert_exclusive() ((void)0)
#define lt_host_clock() (lt_host.now)
#define lt_host_top() (lt_host.task->top)
#define lt_host_set_top(call) (lt_host.task->top = (call))
#define lt_host_stats(fn) ((fn)->stats)
#define lt_host_spend(ticks) (*lt_host.spent_ticks += (ticks))
#define lt_host_task_id() 0
#define lt_host_task_key() (lt_host.task->address ^ lt_host.task->context)
#define lt_host_task_is_new() false
#define lt_host_is_current(call) true
#define lt_host_is_running(call) ((call)->context == lt_host.task->context)
#define lt_host_take_spare() lt_host_take_record()
#define lt_host_block_interrupts() 0
#define lt_host_allow_interrupts(flags) ((void)(flags))
#define lt_host_result(context) (lt_host.result)
#define lt_host_accepts(fn) lt_host.ops.accepts()
#define lt_host_argument lt_host.ops.argument
#define lt_host_read lt_host.ops.read
#define lt_host_describe_slow(slow, call, site, context) \
	lt_host.ops.describe_slow(slow, call, site)
#define lt_host_follow_end(slow) ((void)(slow))

/* These are macros, because the core has not yet said what a record is. */
#define lt_host_take_record()                                 \
	({                                                    \
		struct lt_call *taken = lt_host.free;         \
		if (taken)                                    \
			lt_host.free = taken->host.next_free; \
		taken;                                        \
	})
#define lt_host_put_record(call) \
	((call)->host.next_free = lt_host.free, lt_host.free = (call))

static inline void lt_host_claim(struct lt_host_call *call,
				 struct lt_task *task)
{
	call->context = lt_host.task->context;
	*task = *lt_host.names;
}

u64 lt_host_hash(u64 number);
struct lt_slow_call *lt_host_follow_begin(const struct lt_function *fn);

#endif
