/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Follows each task from event to event, and charges the time in between to the sums:
 *
 *	on a CPU --switch out--> asleep --waking--> queued --switch in--> on a CPU
 *
 * A preempted task is queued at once. An event that does not fit a task's state shows
 * that others were lost, and the time since the last one is then charged to nothing.
 */
#ifndef LT_TASKS_H
#define LT_TASKS_H

#include "collect/watch/maps.h"
#include "collect/watch/sums.h"

#define TASK_BUCKETS 4096

struct tasks {
	const struct events *events;
	struct task *buckets[TASK_BUCKETS];
	struct sums sums;
	struct maps maps;
	u64 start_ns; /* earlier events are ignored */
	u64 last_exit_ns;
	u64 switches;
	u32 nr_seen, nr_alive;
	bool outgrew_filter;
};

/* Adds a task that exists already, in the state that /proc shows. */
void tasks_add_existing(struct tasks *tasks, u32 tid);
/* For events_read(), with the tasks as its context. */
void tasks_take(const struct event *event, void *context);

/* The IDs of the @nr_alive tasks, for the caller to free. */
u32 *tasks_alive(const struct tasks *tasks);
/* Frees what is known of wakers, and of tasks that ended before @ns; of all at UINT64_MAX. */
void tasks_prune(struct tasks *tasks, u64 ns);
/* Charges the task's time from its last event until @ns. */
void tasks_finish(struct tasks *tasks, u32 tid, u64 ns);
void tasks_release(struct tasks *tasks);

#endif
