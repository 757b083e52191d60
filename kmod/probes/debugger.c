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
 * the tracer leaves: it holds for all threads, and for the processes that they
 * fork, until each runs exec().
 */

#include <linux/irq_work.h>
#include <linux/sched/signal.h>
#include <linux/sched/task.h>

#include "probes/uprobe.h"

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

static void describe(struct lt_left_out *names, struct task_struct *task)
{
	rcu_read_lock();
	lt_task_describe(&names->task, task);
	lt_task_describe(&names->tracer, pid_alive(task) ?
						 rcu_dereference(task->parent) :
						 task);
	rcu_read_unlock();
}
NOKPROBE_SYMBOL(describe);

/* The slot's names are set, and task->mm cannot change. */
static void add_tracee(struct task_struct *task)
{
	struct tracee *tracee = slot_of(task->mm);

	/* Whoever finds the entry also sees its names. */
	smp_store_release(&tracee->mm_id, lt_arch_mm_id(task->mm));
	/* The filter that the worker runs must find the entry. */
	smp_store_release(&tracee->tid, task->pid);
	/* The run queue may be locked, so nothing can be woken from here. */
	irq_work_queue(&wake_worker);
}
NOKPROBE_SYMBOL(add_tracee);

static void ask_worker(struct irq_work *work)
{
	lt_worker_ask(LT_JOB_RELEASE_TRACEES);
}

static void notice(struct task_struct *task)
{
	/* Pairs with lt_debugger_start(). */
	if (!smp_load_acquire(&watching) || !task->mm ||
	    lt_debugger_has_had(task->mm))
		return;
	describe(&slot_of(task->mm)->names, task);
	add_tracee(task);
}
NOKPROBE_SYMBOL(notice);

/* The traced @task leaves its CPU. */
void lt_debugger_notice(struct task_struct *task)
{
	/* A child of vfork() has its parent's memory until late in exec(). */
	if (!task->vfork_done && !task->in_execve)
		notice(task);
}
NOKPROBE_SYMBOL(lt_debugger_notice);

/* @child has a copy of whatever breakpoints @parent has not yet lost. */
void lt_debugger_fork(struct task_struct *parent, struct task_struct *child)
{
	if (child->mm == parent->mm || !child->mm ||
	    !lt_debugger_has_had(parent->mm))
		return;
	slot_of(child->mm)->names = slot_of(parent->mm)->names;
	add_tracee(child);
}
NOKPROBE_SYMBOL(lt_debugger_fork);

/* A process that sits at a debugger's prompt does not stop again. */
static bool find_evicted(const struct mm_struct *mm, struct lt_left_out *names)
{
	struct task_struct *task;
	bool found = false;

	if (!READ_ONCE(slot_of(mm)->mm_id))
		return false;
	rcu_read_lock();
	for_each_process(task) {
		found = task->ptrace && READ_ONCE(task->mm) == mm;
		if (found) {
			describe(names, task);
			break;
		}
	}
	rcu_read_unlock();
	return found;
}

/* For the filter of uprobes. If the answer is yes, the report will say so. */
bool lt_debugger_keeps_out(const struct mm_struct *mm)
{
	struct lt_left_out names;

	/* A program that starts under a debugger has not stopped yet. */
	if (mm == current->mm && current->ptrace)
		notice(current);
	if (lt_debugger_has_had(mm))
		names = slot_of(mm)->names;
	else if (mm == current->mm || !find_evicted(mm, &names))
		return false;
	lt_session_leave_out(&names);
	return true;
}

/* A task that still has memory, or NULL. */
static struct task_struct *get_task(pid_t tid)
{
	struct task_struct *task;

	rcu_read_lock();
	task = pid_task(find_vpid(tid), PIDTYPE_PID);
	if (task && READ_ONCE(task->mm))
		get_task_struct(task);
	else
		task = NULL;
	rcu_read_unlock();
	return task;
}

/* Sets the bit of each function whose breakpoints @tracee has. */
static void find_functions(struct tracee *tracee, unsigned long *found)
{
	pid_t tid = xchg(&tracee->tid, 0);
	const struct lt_target *target;
	struct task_struct *task;

	task = tid ? get_task(tid) ?: get_task(tracee->names.task.pid) : NULL;
	if (!task)
		return;
	lt_for_each_target(target, lt_session)
		if (target->ops == &lt_uprobe_ops &&
		    lt_uprobe_is_in(target, task))
			__set_bit(target->fn.index, found);
	put_task_struct(task);
}

/* Refiltering holds up every fork(), so all new tracees share one round. */
void lt_debugger_release_job(void)
{
	DECLARE_BITMAP(functions, LT_MAX_FUNCTIONS) = {};
	unsigned int i;

	lt_worker_done(LT_JOB_RELEASE_TRACEES);
	/* Only the worker ends the watch, and until then the session stays. */
	if (!watching)
		return;
	for (i = 0; i < ARRAY_SIZE(tracees); i++)
		find_functions(&tracees[i], functions);
	for_each_set_bit(i, functions, lt_session->nr_targets)
		lt_uprobe_refilter(&lt_session->targets[i], false);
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
		if (thread->mm) {
			describe(&slot_of(thread->mm)->names, thread);
			add_tracee(thread);
		}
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
