/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The thread that puts probes in and takes them out.
 *
 * kprobes waits for grace periods where no signal reaches it, and one task that
 * its cgroup throttles can make those last for minutes. So no user's task does
 * this work: it asks for a job, and may stop waiting for it. The thread also
 * never has a fatal signal, with which uprobes cannot get at a process's pages
 * and leaves its breakpoints there for good.
 */
#ifndef _LT_WORKER_H
#define _LT_WORKER_H

#include <linux/mutex.h>

/* Pending jobs run in this order. */
enum lt_job {
	LT_JOB_SELFTEST,
	LT_JOB_ARM,
	LT_JOB_DISARM,
	LT_JOB_PAUSE,
	LT_JOB_RELEASE_TRACEES,
	LT_NR_JOBS
};

/*
 * Held while a job runs. It covers the probes' registration, and keeps a target's
 * module from going away. It nests outside lt_lock.
 */
extern struct mutex lt_probes_lock;

void lt_worker_ask(enum lt_job job);
bool lt_worker_has(enum lt_job job);
void lt_worker_done(enum lt_job job);
bool lt_worker_is_busy(void);
int lt_worker_wait(long timeout);
int lt_worker_wait_killable(void);
void lt_worker_wait_unless_stuck(void);
int lt_worker_init(void);
void lt_worker_uninit(void);

#endif
