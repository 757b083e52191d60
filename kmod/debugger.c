// SPDX-License-Identifier: GPL-2.0-only
/*
 * A debugger saves the byte under each of its breakpoints, and puts it back
 * later. If that byte is our breakpoint and the session has ended by then, the
 * program dies of SIGTRAP. If the debugger came first, it takes our probe out with
 * its own. So a traced process gets no probes, and loses those that it has.
 *
 * A debugger must stop a process before it can change its code, and a task that
 * stops leaves its CPU. The worker takes the probes out while the debugger is
 * still reading symbols. They go one by one, so the verdict must not change when
 * the tracer leaves: it holds for all threads, until the process runs exec().
 */

#include <linux/irq_work.h>
#include <linux/sched/mm.h>
#include <linux/sched/signal.h>

#include "debugger.h"
#include "session.h"
#include "uprobe.h"
#include "worker.h"
#include "x86.h"

/*
 * By the address space's id. One that loses its slot to another comes back when
 * it next stops. Writers take no lock, so a race can mix up two entries' names.
 */
static struct tracee {
	u64 mm_id;
	pid_t tid; /* 0 once the worker has taken it */
	struct lt_left_out names;
} tracees[512];

static struct irq_work wake_worker;
static bool watching;

static __always_inline struct tracee *slot_of(const struct mm_struct *mm)
{
	return &tracees[lt_arch_mm_id(mm) % ARRAY_SIZE(tracees)];
}

/* @mm may be NULL. */
bool lt_debugger_has_had(const struct mm_struct *mm)
{
	/* Pairs with lt_debugger_start(). */
	if (!smp_load_acquire(&watching) || !mm)
		return false;
	/* Pairs with add_tracee(). */
	return smp_load_acquire(&slot_of(mm)->mm_id) == lt_arch_mm_id(mm);
}
NOKPROBE_SYMBOL(lt_debugger_has_had);

static void add_tracee(struct task_struct *task, const struct mm_struct *mm)
{
	struct tracee *tracee = slot_of(mm);

	rcu_read_lock();
	lt_task_describe(&tracee->names.task, task);
	lt_task_describe(&tracee->names.tracer,
			 pid_alive(task) ? rcu_dereference(task->parent) :
					   task);
	rcu_read_unlock();
	/* Whoever finds the entry also sees its names. */
	smp_store_release(&tracee->mm_id, lt_arch_mm_id(mm));
}
NOKPROBE_SYMBOL(add_tracee);

static void ask_worker(struct irq_work *work)
{
	lt_worker_ask(LT_JOB_RELEASE_TRACEES);
}

/* The running @task is traced. */
void lt_debugger_notice(struct task_struct *task)
{
	/* Pairs with lt_debugger_start(). */
	if (!smp_load_acquire(&watching) || !task->mm ||
	    lt_debugger_has_had(task->mm))
		return;
	add_tracee(task, task->mm);
	WRITE_ONCE(slot_of(task->mm)->tid, task->pid);
	/* The run queue may be locked, so nothing can be woken from here. */
	irq_work_queue(&wake_worker);
}
NOKPROBE_SYMBOL(lt_debugger_notice);

/* For the filter of uprobes. If the answer is yes, the report will say so. */
bool lt_debugger_keeps_out(const struct mm_struct *mm)
{
	if (!lt_debugger_has_had(mm)) {
		/* A program that starts under a debugger has not stopped yet. */
		if (mm != current->mm || !current->ptrace)
			return false;
		lt_debugger_notice(current);
	}
	lt_session_leave_out(&slot_of(mm)->names);
	return true;
}

static struct mm_struct *get_mm_of(pid_t tid)
{
	struct task_struct *task;
	struct mm_struct *mm;

	rcu_read_lock();
	task = pid_task(find_vpid(tid), PIDTYPE_PID);
	mm = task ? get_task_mm(task) : NULL;
	rcu_read_unlock();
	return mm;
}

static void release(struct lt_session *session, const struct tracee *tracee,
		    pid_t tid)
{
	struct mm_struct *mm = get_mm_of(tid) ?:
						get_mm_of(tracee->names.task.pid);
	struct lt_function *fn;

	if (!mm)
		return;
	lt_for_each_function(fn, session)
		if (fn->user && !fn->plan->ruler && lt_uprobe_may_be_in(fn, mm))
			lt_uprobe_refilter(fn);
	mmput(mm);
}

void lt_debugger_release_job(void)
{
	struct tracee *tracee;
	pid_t tid;

	lt_worker_done(LT_JOB_RELEASE_TRACEES);
	/* Only the worker ends the watch, and until then the session stays. */
	if (!watching)
		return;
	for (tracee = tracees; tracee < tracees + ARRAY_SIZE(tracees);
	     tracee++) {
		tid = xchg(&tracee->tid, 0);
		if (tid)
			release(lt_session, tracee, tid);
	}
}

/* Comes before the first uprobe, and after the scheduler's hooks. */
void lt_debugger_start(void)
{
	struct task_struct *process, *thread;

	memset(tracees, 0, sizeof(tracees));
	init_irq_work(&wake_worker, ask_worker);
	/* The hook that sees this also sees the table cleared. */
	smp_store_release(&watching, true);
	rcu_read_lock();
	for_each_process_thread(process, thread) {
		if (!thread->ptrace)
			continue;
		task_lock(thread);
		if (thread->mm)
			add_tracee(thread, thread->mm);
		task_unlock(thread);
	}
	rcu_read_unlock();
}

/* Comes after the scheduler's hooks and the uprobes are gone. */
void lt_debugger_stop(void)
{
	if (watching)
		irq_work_sync(&wake_worker);
	WRITE_ONCE(watching, false);
}
