/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The perf events that show what some tasks do:
 *
 *  - a clock, which samples them while they run, and also reports their switches, forks,
 *    exits, names and mappings;
 *  - sched_switch, for the stack with which each leaves the CPU. Without tracefs the
 *    software event for context switches stands in, which lacks the kind of sleep;
 *  - sched_waking, for who ends each sleep. It fires in the waker, so it is open on all
 *    CPUs, behind a filter that spares the wake-ups of other tasks their call chains.
 */
#ifndef LT_EVENTS_H
#define LT_EVENTS_H

#include "collect/watch/rings.h"
#include "collect/watch/tid-filter.h"

/* Not a round number, so that it keeps in step with no timer. */
#define SAMPLE_PERIOD_NS 1003000

enum event_kind {
	EVENT_SAMPLE,
	EVENT_LEAVING, /* it comes just before EVENT_SWITCH_OUT */
	EVENT_SWITCH_OUT,
	EVENT_SWITCH_IN,
	EVENT_WAKING,
	EVENT_FORK,
	EVENT_EXIT,
	EVENT_NAME,
	EVENT_EXEC,
	EVENT_MAP,
};

struct mapping {
	u64 start, size, offset, inode;
	const char *path;
};

struct event {
	enum event_kind kind;
	u64 ns;
	u32 pid, tid; /* of the task that it is about; a waking has no @pid */
	u32 by_pid, by_tid; /* the waker, or the parent */
	const char *name; /* the task's new one, or that of an interrupt */
	const u64 *chain; /* kernel addresses, innermost first */
	u32 depth;
	u64 user_address; /* of a sample in user space */
	char state; /* on leaving: R, S or D as in ps, or 0 if that is not known */
	struct mapping mapping;
};

struct tracepoint {
	u32 id; /* or 0, if it cannot be used */
	u32 offset; /* of the one field that is read */
};

struct descriptors {
	int *items;
	size_t nr;
};

struct events {
	struct rings rings;
	struct descriptors fixed, filtered;
	struct tracepoint leaving, waking;
	struct tid_filter filter;
	bool user_only; /* the kernel may not be looked into */
	bool whole_machine; /* other tasks' events come too */
	bool misses_joiners; /* tasks that move into the cgroup are not seen */
	const char *no_wakers; /* why there are none; or NULL */
	u64 lost;
};

/* Finds out what this user may see. Close @events in any case. */
int events_open(struct events *events);
void events_close(struct events *events);

/* One of these three chooses the tasks. Those that they create are included. */
int events_add_command(struct events *events); /* the tool's next child */
int events_add_threads(struct events *events, const u32 *tids, size_t nr);
/* If the cgroup lacks the perf_event controller, this takes its present @tids. */
int events_add_cgroup(struct events *events, int fd, const u32 *tids,
		      size_t nr);

/* Sets the filter to these tasks and the next to be created. It may be repeated. */
int events_follow(struct events *events, const u32 *tids, size_t nr);
/* Not for a command, whose events start when it does. */
void events_enable(struct events *events);

/* Hands over the events up to @until_ns, the oldest first. */
void events_read(struct events *events, u64 until_ns,
		 void (*take)(const struct event *, void *), void *context);

#endif
