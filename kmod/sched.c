// SPDX-License-Identifier: GPL-2.0-only
/*
 * When a task leaves the CPU, its chain of calls is parked in a hash table until
 * it comes back, and the wait is split at its wakeup. A task in no measured
 * function finds lt_cpu.top, and nearly always its bucket, empty.
 */

#include <linux/sched/signal.h>
#include <linux/sched/task_stack.h>

#include "hooks.h"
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

static noinline void park(struct task_struct *task, unsigned int state,
			  bool runnable)
{
	struct hlist_bl_head *head = bucket(task);
	struct lt_call *call;
	u64 now;

	if (lt_debugger_has_had(task->mm))
		lt_core_end_calls(LT_END_PROBES);
	if (state == TASK_DEAD)
		lt_core_end_calls(LT_END_TASK);
	call = lt_host_top();
	if (call && call->stacks && state != TASK_DEAD)
		lt_stacks_wait_begins(call);
	lt_host_set_top(NULL);
	if (!call || state == TASK_DEAD)
		return;

	now = lt_host_clock();
	call->host.wait = (struct lt_wait){ now, runnable ? now : 0,
					    .for_io = task->in_iowait };
	if (runnable)
		lt_throttle_begin(&call->host.wait, task);
	hlist_bl_lock(head);
	hlist_bl_add_head(&call->host.parked, head);
	hlist_bl_unlock(head);
}
NOKPROBE_SYMBOL(park);

static noinline void unpark(struct hlist_bl_head *head,
			    struct task_struct *task)
{
	struct lt_call *call;
	struct lt_wait *wait;
	s64 sleep_ticks;
	u64 now;

	hlist_bl_lock(head);
	call = find(head, task);
	if (call)
		hlist_bl_del(&call->host.parked);
	hlist_bl_unlock(head);
	if (!call)
		return;

	now = lt_host_clock();
	wait = &call->host.wait;
	wait->woken_ticks = wait->woken_ticks ?: now;
	sleep_ticks = wait->woken_ticks - wait->off_ticks;
	lt_call_charge(call, LT_SUM_SLEEP, sleep_ticks);
	lt_call_charge(call, LT_SUM_IOWAIT, wait->for_io ? sleep_ticks : 0);
	lt_call_charge(call, LT_SUM_RUNQ, now - wait->woken_ticks);
	lt_call_charge(call, LT_SUM_THROTTLED,
		       lt_throttle_end(wait, task, now));
	lt_host_set_top(call);
	/* This stands for park() and the wakeup too, which do about as much. */
	lt_host_spend(3 * (lt_host_clock() - now));
	if (call->stacks)
		lt_stacks_wait_ends(call, now);
	if (lt_debugger_has_had(task->mm))
		lt_core_end_calls(LT_END_PROBES);
}
NOKPROBE_SYMBOL(unpark);

static void on_switch(void *data, bool preempt, struct task_struct *prev,
		      LT_COMPAT_SWITCH_ARGS(struct task_struct *next))
{
	unsigned int state = lt_compat_task_state(prev);
	bool runnable = preempt || state == TASK_RUNNING;
	struct hlist_bl_head *head = bucket(next);

	lt_hook_spend();
	lt_switches_look();
	lt_throttle_switch(runnable ? prev : NULL, next);
	if (unlikely(prev->ptrace))
		lt_debugger_notice(prev);
	if (unlikely(lt_host_top()))
		park(prev, state, runnable);
	/* The run queues' locks order this after the task's own park(). */
	if (unlikely(!hlist_bl_empty(head)))
		unpark(head, next);
}
NOKPROBE_SYMBOL(on_switch);

/* Locks the bucket, and gives the task's wait if it is asleep in a call. */
static nokprobe_inline struct lt_wait *lock_sleeper(struct task_struct *task)
{
	struct lt_call *call;

	hlist_bl_lock(bucket(task));
	call = find(bucket(task), task);
	return call && !call->host.wait.woken_ticks ? &call->host.wait : NULL;
}

/* This one runs in the waker. sched_wakeup often runs on the CPU of the task. */
static void on_waking(void *data, struct task_struct *task)
{
	struct lt_wait *wait;
	unsigned long flags;
	u16 waker;
	s32 pid;

	lt_hook_spend();
	if (likely(hlist_bl_empty(bucket(task))))
		return;
	local_irq_save(flags);
	wait = lock_sleeper(task);
	hlist_bl_unlock(bucket(task));
	if (wait) {
		/* Not under the lock, which every CPU's switches may need. */
		waker = lt_stacks_waker(&pid);
		wait = lock_sleeper(task);
		if (wait) {
			wait->waker = waker;
			wait->waker_pid = pid;
		}
		hlist_bl_unlock(bucket(task));
	}
	local_irq_restore(flags);
}
NOKPROBE_SYMBOL(on_waking);

static void on_wakeup(void *data, struct task_struct *task)
{
	struct lt_wait *wait;
	unsigned long flags;

	lt_hook_spend();
	if (likely(hlist_bl_empty(bucket(task))))
		return;
	/* A task that wakes itself comes here with interrupts on. */
	local_irq_save(flags);
	wait = lock_sleeper(task);
	if (wait) {
		wait->woken_ticks = lt_host_clock();
		lt_throttle_begin(wait, task);
	}
	hlist_bl_unlock(bucket(task));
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

struct lt_hook lt_sched_hooks[] = { { "sched_switch", on_switch },
				    { "sched_waking", on_waking,
				      .for_stacks = true },
				    { "sched_wakeup", on_wakeup },
				    { "sched_process_exit", on_exit },
				    { "sched_process_exec", on_exec },
				    { "sched_process_fork", on_fork },
				    {} };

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
	check_trace_callback_type_sched_switch(on_switch);
	check_trace_callback_type_sched_waking(on_waking);
	check_trace_callback_type_sched_wakeup(on_wakeup);
	check_trace_callback_type_sched_process_exit(on_exit);
	check_trace_callback_type_sched_process_exec(on_exec);
	check_trace_callback_type_sched_process_fork(on_fork);

	parked_bits = table_bits(maxactive);
	parked = lt_calloc(1, lt_sched_bytes(maxactive));
	return parked ? 0 : -ENOMEM;
}

void lt_sched_uninit(void)
{
	kvfree(parked);
	parked = NULL;
}
