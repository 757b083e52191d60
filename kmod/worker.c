// SPDX-License-Identifier: GPL-2.0-only

#include <linux/kthread.h>

#include "probes/kprobe.h"
#include "probes/uprobe.h"

#define STUCK_AFTER (2 * HZ)

DEFINE_MUTEX(lt_probes_lock);

static DECLARE_WAIT_QUEUE_HEAD(jobs_changed);
static struct task_struct *thread;
static unsigned long jobs;

/* Each calls lt_worker_done() at the point from which it may be asked again. */
static void (*const handlers[LT_NR_JOBS])(void) = {
	[LT_JOB_SELFTEST] = lt_selftest_job,
	[LT_JOB_ARM] = lt_session_arm_job,
	[LT_JOB_DISARM] = lt_session_disarm_job,
	[LT_JOB_PAUSE] = lt_pause_job,
	[LT_JOB_RELEASE_TRACEES] = lt_debugger_release_job,
};

static int worker_run(void *unused)
{
	for (;;) {
		enum lt_job job;

		wait_event_idle(jobs_changed,
				READ_ONCE(jobs) || kthread_should_stop());
		if (!READ_ONCE(jobs))
			return 0;
		job = __ffs(READ_ONCE(jobs));
		/* Taking probes out is urgent, and putting them in is not. */
		set_user_nice(current, job > LT_JOB_ARM ? MIN_NICE : 0);
		mutex_lock(&lt_probes_lock);
		handlers[job]();
		mutex_unlock(&lt_probes_lock);
	}
}

void lt_worker_ask(enum lt_job job)
{
	/* Ordered, so that the job sees what it is asked to work on. */
	if (!test_and_set_bit(job, &jobs))
		wake_up_all(&jobs_changed);
}

bool lt_worker_has(enum lt_job job)
{
	return test_bit(job, &jobs);
}

void lt_worker_done(enum lt_job job)
{
	if (test_and_clear_bit(job, &jobs))
		wake_up_all(&jobs_changed);
}

/* Whether it has a job that somebody may be waiting for. */
bool lt_worker_is_busy(void)
{
	/* Pairs with lt_worker_done(), which follows the job's results. */
	return smp_load_acquire(&jobs) & ~BIT(LT_JOB_RELEASE_TRACEES);
}

/* Returns -EINTR after any signal, and otherwise 0, even if it is still busy. */
int lt_worker_wait(long timeout)
{
	if (wait_event_interruptible_timeout(jobs_changed, !lt_worker_is_busy(),
					     timeout) < 0)
		return -EINTR;
	return 0;
}

int lt_worker_wait_killable(void)
{
	if (wait_event_killable(jobs_changed, !lt_worker_is_busy()))
		return -EINTR;
	return 0;
}

/* For a task that may be dying: waits for as long as the thread gets anywhere. */
void lt_worker_wait_unless_stuck(void)
{
	u64 runtime_ns;

	do {
		runtime_ns = READ_ONCE(thread->se.sum_exec_runtime);
	} while (!wait_event_timeout(jobs_changed, !lt_worker_is_busy(),
				     STUCK_AFTER) &&
		 runtime_ns != READ_ONCE(thread->se.sum_exec_runtime));
}

int lt_worker_init(void)
{
	thread = kthread_run(worker_run, NULL, KBUILD_MODNAME);
	return PTR_ERR_OR_ZERO(thread);
}

/* Lets it finish its jobs first. */
void lt_worker_uninit(void)
{
	wait_event_idle(jobs_changed, !READ_ONCE(jobs));
	kthread_stop(thread);
}
