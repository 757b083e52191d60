// SPDX-License-Identifier: GPL-2.0-only
/*
 * When a task leaves the CPU, its chain of calls is parked in a hash table until
 * it comes back, and the wait is split at its wakeup. A task in no measured
 * function finds lt_cpu.top, and nearly always its bucket, empty.
 */

#include <linux/sched/signal.h>
#include <linux/sched/task_stack.h>
#include <linux/tracepoint.h>

#include "probes/kprobe.h"
#include "probes/uprobe.h"

/* The bit locks are taken with interrupts off, and never by a probe. */
static struct hlist_bl_head *parked __read_mostly;
static unsigned int parked_bits __read_mostly;

static __always_inline struct hlist_bl_head *bucket(struct task_struct *task)
{
	return &parked[hash_ptr(task, parked_bits)];
}

static __always_inline struct lt_call *find(struct hlist_bl_head *head,
					    struct task_struct *task)
{
	struct hlist_bl_node *node;
	struct lt_call *call;

	hlist_bl_for_each_entry(call, node, head, host.parked)
		if (call->host.owner == task)
			return call;
	return NULL;
}

static nokprobe_inline void park(struct lt_call *call, bool runnable)
{
	struct hlist_bl_head *head = bucket(call->host.owner);

	call->host.off_ticks = lt_host_clock();
	call->host.woken_ticks = runnable ? call->host.off_ticks : 0;
	hlist_bl_lock(head);
	hlist_bl_add_head(&call->host.parked, head);
	hlist_bl_unlock(head);
}

static nokprobe_inline void unpark(struct hlist_bl_head *head,
				   struct task_struct *task)
{
	struct lt_call *call;
	u64 now, woken;

	hlist_bl_lock(head);
	call = find(head, task);
	if (call)
		hlist_bl_del(&call->host.parked);
	hlist_bl_unlock(head);
	if (!call)
		return;

	now = lt_host_clock();
	woken = call->host.woken_ticks ?: now;
	lt_call_charge(call, LT_SUM_SLEEP, woken - call->host.off_ticks);
	lt_call_charge(call, LT_SUM_RUNQ, now - woken);
	__this_cpu_write(lt_cpu.top, call);
	if (lt_debugger_has_had(task->mm))
		lt_core_end_calls(LT_END_PROBES);
}

static void on_switch(void *data, bool preempt, struct task_struct *prev,
		      LT_COMPAT_SWITCH_ARGS(struct task_struct *next))
{
	struct hlist_bl_head *head = bucket(next);

	lt_switches_look();
	if (unlikely(prev->ptrace))
		lt_debugger_notice(prev);
	if (unlikely(__this_cpu_read(lt_cpu.top))) {
		unsigned int state = lt_compat_task_state(prev);
		struct lt_call *call;

		if (lt_debugger_has_had(prev->mm))
			lt_core_end_calls(LT_END_PROBES);
		if (state == TASK_DEAD)
			lt_core_end_calls(LT_END_TASK);
		call = this_cpu_xchg(lt_cpu.top, NULL);
		if (call && state != TASK_DEAD)
			park(call, preempt || state == TASK_RUNNING);
	}
	/* The run queues' locks order this after the task's own park(). */
	if (unlikely(!hlist_bl_empty(head)))
		unpark(head, next);
}
NOKPROBE_SYMBOL(on_switch);

static void on_wakeup(void *data, struct task_struct *task)
{
	struct hlist_bl_head *head = bucket(task);
	struct lt_call *call;
	unsigned long flags;

	if (likely(hlist_bl_empty(head)))
		return;
	/* A task that wakes itself comes here with interrupts on. */
	local_irq_save(flags);
	hlist_bl_lock(head);
	call = find(head, task);
	if (call && !call->host.woken_ticks)
		call->host.woken_ticks = lt_host_clock();
	hlist_bl_unlock(head);
	local_irq_restore(flags);
}
NOKPROBE_SYMBOL(on_wakeup);

/* Comes before the parent can learn of the exit, unlike the last switch. */
static void end_program(bool stack_is_valid)
{
	struct lt_call *call;
	unsigned long flags;

	local_irq_save(flags);
	call = __this_cpu_read(lt_cpu.top);
	if (call && stack_is_valid && call->fn->in_program &&
	    call->fn->measuring) {
		unsigned long sp = user_stack_pointer(task_pt_regs(current));

		lt_core_unwind_to(sp, on_sig_stack(sp - 1));
	}
	lt_core_end_calls(LT_END_PROGRAM);
	local_irq_restore(flags);
}
NOKPROBE_SYMBOL(end_program);

static void on_exit(void *data, LT_COMPAT_EXIT_ARGS(struct task_struct *task))
{
	end_program(true);
}
NOKPROBE_SYMBOL(on_exit);

static void on_exec(void *data, struct task_struct *task, pid_t old_pid,
		    struct linux_binprm *bprm)
{
	end_program(false);
}
NOKPROBE_SYMBOL(on_exec);

static void on_fork(void *data, struct task_struct *parent,
		    struct task_struct *child)
{
	lt_debugger_fork(parent, child);
}
NOKPROBE_SYMBOL(on_fork);

static struct hook {
	const char *name;
	void *callback;
	struct tracepoint *tracepoint;
	bool registered;
} hooks[] = {
	{ "sched_switch", on_switch },	   { "sched_wakeup", on_wakeup },
	{ "sched_process_exit", on_exit }, { "sched_process_exec", on_exec },
	{ "sched_process_fork", on_fork },
};

/* The scheduler's tracepoints are not exported, but they can be listed. */
static void match_tracepoint(struct tracepoint *tracepoint, void *data)
{
	struct hook *hook;

	for (hook = hooks; hook < hooks + ARRAY_SIZE(hooks); hook++)
		if (!strcmp(hook->name, tracepoint->name))
			hook->tracepoint = tracepoint;
}

static unsigned int table_bits(unsigned int maxactive)
{
	return clamp(order_base_2(maxactive) + 1, 8, 18);
}

size_t lt_sched_bytes(unsigned int maxactive)
{
	return sizeof(*parked) << table_bits(maxactive);
}

int lt_sched_init(unsigned int maxactive)
{
	struct hook *hook;
	int err;

	check_trace_callback_type_sched_switch(on_switch);
	check_trace_callback_type_sched_wakeup(on_wakeup);
	check_trace_callback_type_sched_process_exit(on_exit);
	check_trace_callback_type_sched_process_exec(on_exec);
	check_trace_callback_type_sched_process_fork(on_fork);

	parked_bits = table_bits(maxactive);
	parked = lt_calloc(1, lt_sched_bytes(maxactive));
	if (!parked)
		return -ENOMEM;
	for_each_kernel_tracepoint(match_tracepoint, NULL);
	for (hook = hooks; hook < hooks + ARRAY_SIZE(hooks); hook++) {
		err = hook->tracepoint ?
			      tracepoint_probe_register(hook->tracepoint,
							hook->callback, NULL) :
			      -ENOENT;
		if (err) {
			lt_sched_uninit();
			return err;
		}
		hook->registered = true;
	}
	return 0;
}

void lt_sched_uninit(void)
{
	struct hook *hook;

	if (!parked)
		return;
	for (hook = hooks; hook < hooks + ARRAY_SIZE(hooks); hook++) {
		if (hook->registered)
			tracepoint_probe_unregister(hook->tracepoint,
						    hook->callback, NULL);
		hook->registered = false;
	}
	tracepoint_synchronize_unregister();
	kvfree(parked);
	parked = NULL;
}
