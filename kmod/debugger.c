// SPDX-License-Identifier: GPL-2.0-only
/*
 * A debugger saves the byte under each of its breakpoints, and puts it back
 * later. If that byte is our breakpoint and the session has ended by then, the
 * program dies of SIGTRAP. If the debugger came first, it takes our probe out with
 * its own. So a traced process gets no probes, and loses those that it has.
 *
 * A debugger must stop a process before it can change its code, and a task that
 * stops leaves its CPU. The worker takes the probes out while the debugger is
 * still reading symbols.
 */

#include <linux/hash.h>
#include <linux/irq_work.h>
#include <linux/sched/mm.h>
#include <linux/sched/signal.h>

#include "chain.h"
#include "debugger.h"
#include "session.h"
#include "uprobe.h"
#include "worker.h"

#define SUSPECT_BITS 12
#define TRACEE_BITS 8

/* Hashes of the mms that have been traced, to spare a search for the others. */
static DECLARE_BITMAP(suspects, 1 << SUSPECT_BITS);

/* Each pair of a tracer and an mm is passed to the worker once. */
static struct tracee {
	unsigned long key;
	pid_t tid; /* 0 once the worker has taken it */
} tracees[1 << TRACEE_BITS];

static struct irq_work wake_worker;
static bool watching;

static __always_inline void suspect(const struct mm_struct *mm)
{
	set_bit(hash_ptr(mm, SUSPECT_BITS), suspects);
}

static void ask_worker(struct irq_work *work)
{
	lt_worker_ask(LT_JOB_RELEASE_TRACEES);
}

/* The running task is traced, and is leaving its CPU. */
void lt_debugger_notice(void)
{
	unsigned long key = (unsigned long)rcu_access_pointer(current->parent) +
			    (unsigned long)current->mm + current->tgid;
	struct tracee *tracee = &tracees[hash_long(key, TRACEE_BITS)];

	/* Pairs with lt_debugger_start(). */
	if (!smp_load_acquire(&watching) || !current->mm)
		return;
	lt_chain_withhold_user();
	if (READ_ONCE(tracee->key) == key)
		return;
	suspect(current->mm);
	WRITE_ONCE(tracee->key, key);
	WRITE_ONCE(tracee->tid, current->pid);
	/* The run queue is locked, so nothing can be woken from here. */
	irq_work_queue(&wake_worker);
}
NOKPROBE_SYMBOL(lt_debugger_notice);

/* Whether a task that uses @mm is traced. If so, the report will name it. */
bool lt_debugger_has(struct mm_struct *mm)
{
	struct task_struct *process, *thread, *found = NULL;

	rcu_read_lock();
	if (current->mm == mm && current->ptrace) {
		found = current;
	} else if (test_bit(hash_ptr(mm, SUSPECT_BITS), suspects)) {
		for_each_process_thread(process,
					thread) if (thread->ptrace &&
						    READ_ONCE(thread->mm) == mm)
			found = thread;
	}
	if (found)
		lt_session_leave_out(found,
				     pid_alive(found) ?
					     rcu_dereference(found->parent) :
					     found);
	rcu_read_unlock();
	return found;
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

static void release(struct lt_session *session, pid_t tid)
{
	struct mm_struct *mm = get_mm_of(tid);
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
			release(lt_session, tid);
	}
}

/* Comes before the first uprobe, and after the scheduler's hooks. */
void lt_debugger_start(void)
{
	struct task_struct *process, *thread;

	bitmap_zero(suspects, 1 << SUSPECT_BITS);
	memset(tracees, 0, sizeof(tracees));
	init_irq_work(&wake_worker, ask_worker);
	/* The hook that sees this also sees the tables cleared. */
	smp_store_release(&watching, true);
	rcu_read_lock();
	for_each_process_thread(process, thread) if (thread->ptrace)
		suspect(READ_ONCE(thread->mm));
	rcu_read_unlock();
}

/* Comes after the scheduler's hooks are gone. */
void lt_debugger_stop(void)
{
	if (watching)
		irq_work_sync(&wake_worker);
	WRITE_ONCE(watching, false);
}
