// SPDX-License-Identifier: GPL-2.0-only

#include <unistd.h>

#include "collect/watch/tasks.h"
#include "util/child.h"

#define MAX_PROC_BYTES (1 << 20)

enum task_state {
	TASK_RUNNABLE, /* on a CPU or queued: its first event will tell */
	TASK_ON_CPU,
	TASK_ASLEEP,
	TASK_QUEUED,
	TASK_ENDED, /* a cgroup's events go on until it has left the CPU */
	TASK_OUTSIDER, /* it has woken one of ours, and only has a name */
};

struct task {
	struct task *next;
	u32 pid, tid, name;
	enum task_state state;
	u64 since_ns;
	u64 read_ns; /* when /proc was read; or 0 after its first event */
	struct sum_key sleep; /* the one that it is in, or is about to begin */
};

static bool is_alive(const struct task *task)
{
	return task && task->state < TASK_ENDED;
}

static struct task *find_task(const struct tasks *tasks, u32 tid)
{
	struct task *task = tasks->buckets[tid % TASK_BUCKETS];

	while (task && task->tid != tid)
		task = task->next;
	return task;
}

static struct task *get_task(struct tasks *tasks, u32 tid)
{
	struct task **bucket = &tasks->buckets[tid % TASK_BUCKETS];
	struct task *task = find_task(tasks, tid);

	if (task)
		return task;
	task = xcalloc(1, sizeof(*task));
	*task = (struct task){ *bucket, .tid = tid, .state = TASK_OUTSIDER };
	*bucket = task;
	return task;
}

static char *read_proc(u32 tid, const char *name)
{
	__autofree char *path =
		xasprintf("/proc/%u/task/%u/%s", tid, tid, name);

	return file_read(path, MAX_PROC_BYTES, NULL);
}

static u32 text_number(struct tasks *tasks, const char *text)
{
	return text ? blobs_number(&tasks->sums.blobs, text, strlen(text)) : 0;
}

static u32 chain_number(struct tasks *tasks, const struct event *event)
{
	return blobs_number(&tasks->sums.blobs, event->chain,
			    event->depth * sizeof(*event->chain));
}

static u32 read_name(struct tasks *tasks, u32 tid)
{
	__autofree char *comm = read_proc(tid, "comm");

	return comm && *comm ? blobs_number(&tasks->sums.blobs, comm,
					    strlen(comm) - strlen("\n")) :
			       0;
}

static struct task *begin_task(struct tasks *tasks, u32 pid, u32 tid, u32 name,
			       u64 ns)
{
	struct task *task = get_task(tasks, tid);

	tasks->nr_seen++;
	tasks->nr_alive += !is_alive(task);
	*task = (struct task){ task->next, pid,		  tid,
			       name,	   TASK_RUNNABLE, .since_ns = ns };
	return task;
}

/* Only root may read a stack, but the task's owner may read its innermost function. */
static u32 read_stack(struct tasks *tasks, u32 tid)
{
	__autofree char *text = read_proc(tid, "stack");

	if (!text)
		text = read_proc(tid, "wchan");
	return same_text(text, "0") ? 0 : text_number(tasks, text);
}

void tasks_add_existing(struct tasks *tasks, u32 tid)
{
	u32 name = read_name(tasks, tid), pid;
	__autofree char *status = read_proc(tid, "status");
	const char *state = status ? strstr(status, "\nState:\t") : NULL;
	const char *tgid = status ? strstr(status, "\nTgid:\t") : NULL;
	struct task *task;
	char letter;

	if (!state || !tgid)
		return;
	letter = state[strlen("\nState:\t")];
	pid = atoi(tgid + strlen("\nTgid:\t"));
	if (letter == 'Z' || letter == 'X' || pid == (u32)getpid())
		return;
	task = begin_task(tasks, pid, tid, name, tasks->start_ns);
	/* The stack of a running task means nothing, and some kernels warn of it. */
	if (letter != 'R') {
		task->state = TASK_ASLEEP;
		task->sleep = (struct sum_key){
			.chain_kind = CHAIN_TEXT,
			.chain = read_stack(tasks, tid),
			.sleep = letter == 'D' ? 'D' : 'S',
		};
	}
	task->read_ns = monotonic_ns();
}

static void add_sum(struct tasks *tasks, const struct task *task,
		    struct sum sum)
{
	sum.key.name = task->name;
	sum.pid = task->pid;
	sum.tid = task->tid;
	sums_add(&tasks->sums, &sum);
}

/* Charges the time until @ns to the task's state. @sum may have a waker. */
static void charge(struct tasks *tasks, struct task *task, u64 ns,
		   struct sum sum)
{
	if (task->state == TASK_ASLEEP)
		sum.key = task->sleep;
	sum.key.state = task->state == TASK_ASLEEP ? STATE_SLEEP :
			task->state == TASK_ON_CPU ? STATE_WORK :
						     STATE_RUNQ;
	sum.count = task->state != TASK_ON_CPU;
	sum.ns = profile_less(ns, task->since_ns);
	/* If it has moved before /proc was read, that showed a later state. */
	if (ns >= task->read_ns)
		add_sum(tasks, task, sum);
	task->since_ns = max(ns, task->since_ns);
	task->read_ns = 0;
}

static void enter_state(struct task *task, enum task_state state)
{
	task->state = state;
	if (state != TASK_ASLEEP)
		task->sleep = (struct sum_key){};
}

/* The task has caused an event, so it is on a CPU whatever was thought. */
static void see_running(struct task *task, u64 ns)
{
	if (task->state == TASK_ON_CPU)
		return;
	if (task->state != TASK_RUNNABLE || ns < task->read_ns)
		task->since_ns = ns;
	task->read_ns = 0;
	enter_state(task, TASK_ON_CPU);
}

static void take_sample(struct tasks *tasks, const struct task *task,
			const struct event *event)
{
	struct sum sum = { .key.state = STATE_WORK, .count = 1 };

	if (event->user_address) {
		struct file_place place =
			maps_find(&tasks->maps, task->pid, event->user_address);

		sum.key.chain_kind = CHAIN_PROGRAM;
		sum.key.chain =
			blobs_number(&tasks->sums.blobs, &place, sizeof(place));
	} else {
		sum.key.chain_kind = CHAIN_SAMPLED;
		sum.key.chain = chain_number(tasks, event);
	}
	add_sum(tasks, task, sum);
}

static u32 waker_name(struct tasks *tasks, const struct event *event)
{
	struct task *waker;

	if (event->name)
		return text_number(tasks, event->name);
	waker = get_task(tasks, event->by_tid);
	if (!waker->name)
		waker->name = read_name(tasks, waker->tid);
	return waker->name;
}

static void take_waking(struct tasks *tasks, struct task *task,
			const struct event *event)
{
	if (task->state != TASK_ASLEEP)
		return;
	task->sleep.waker_name = waker_name(tasks, event);
	task->sleep.waker_chain = chain_number(tasks, event);
	/* A task that has been reaped has the ID -1. */
	charge(tasks, task, event->ns,
	       (struct sum){ .waker_pid = event->by_pid == UINT32_MAX ?
						  0 :
						  event->by_pid });
	enter_state(task, TASK_QUEUED);
}

static void take_switch_in(struct tasks *tasks, struct task *task, u64 ns)
{
	if (task->state == TASK_ON_CPU)
		task->since_ns = ns;
	else
		charge(tasks, task, ns, (struct sum){});
	enter_state(task, TASK_ON_CPU);
}

static void take_fork(struct tasks *tasks, const struct task *parent,
		      const struct event *event)
{
	struct task *task = find_task(tasks, event->tid);

	/* It was created while the existing tasks were being listed. */
	if (is_alive(task) && event->ns < task->read_ns)
		return;
	begin_task(tasks, event->pid, event->tid, parent->name, event->ns);
	tasks->outgrew_filter |=
		!tid_filter_suits(&tasks->events->filter, event->tid, true);
}

/* Its samples so far are under the old name, and so must their time be. */
static void take_name(struct tasks *tasks, struct task *task,
		      const struct event *event)
{
	if (task->state == TASK_ON_CPU)
		charge(tasks, task, event->ns, (struct sum){});
	task->name = text_number(tasks, event->name);
}

/* An event that a task causes while it runs. */
static void take_action(struct tasks *tasks, struct task *task,
			const struct event *event)
{
	see_running(task, event->ns);
	switch (event->kind) {
	case EVENT_SAMPLE:
		take_sample(tasks, task, event);
		break;
	case EVENT_LEAVING:
		task->sleep.sleep = event->state;
		if (event->state != 'R')
			task->sleep.chain = chain_number(tasks, event);
		break;
	case EVENT_SWITCH_OUT:
		tasks->switches++;
		charge(tasks, task, event->ns, (struct sum){});
		enter_state(task, (task->sleep.sleep ?: event->state) == 'R' ?
					  TASK_QUEUED :
					  TASK_ASLEEP);
		break;
	case EVENT_FORK:
		take_fork(tasks, task, event);
		break;
	case EVENT_EXEC:
		charge(tasks, task, event->ns, (struct sum){});
		task->name = text_number(tasks, event->name);
		break;
	case EVENT_EXIT:
		charge(tasks, task, event->ns, (struct sum){});
		enter_state(task, TASK_ENDED);
		tasks->nr_alive--;
		tasks->last_exit_ns = event->ns;
		break;
	default:
		break;
	}
	maps_update(&tasks->maps, event);
}

/* The task that an event is from, if it is one to follow. It may be new. */
static struct task *task_of(struct tasks *tasks, const struct event *event)
{
	bool forks = event->kind == EVENT_FORK;
	u32 pid = forks ? event->by_pid : event->pid;
	u32 tid = forks ? event->by_tid : event->tid;
	struct task *task = find_task(tasks, tid);

	if (is_alive(task))
		return task;
	/* A thread that executes a program takes the ID of its dead leader. */
	if (task && task->state == TASK_ENDED && event->kind != EVENT_EXEC)
		return NULL;
	if (event->kind == EVENT_WAKING || tasks->events->whole_machine ||
	    (int)tid <= 0 || pid == (u32)getpid())
		return NULL;
	tasks->outgrew_filter |=
		!tid_filter_suits(&tasks->events->filter, tid, false);
	return begin_task(tasks, pid, tid, read_name(tasks, tid), event->ns);
}

void tasks_take(const struct event *event, void *context)
{
	struct tasks *tasks = context;
	struct task *task = event->ns < tasks->start_ns ? NULL :
							  task_of(tasks, event);

	if (!task)
		return;
	if (event->kind == EVENT_WAKING)
		take_waking(tasks, task, event);
	else if (event->kind == EVENT_SWITCH_IN)
		take_switch_in(tasks, task, event->ns);
	else if (event->kind == EVENT_NAME)
		take_name(tasks, task, event);
	else
		take_action(tasks, task, event);
}

u32 *tasks_alive(const struct tasks *tasks)
{
	u32 *tids = xcalloc(tasks->nr_alive, sizeof(*tids)), nr = 0;
	const struct task *task;

	for (u32 bucket = 0; bucket < TASK_BUCKETS; bucket++)
		for (task = tasks->buckets[bucket]; task; task = task->next)
			if (is_alive(task))
				tids[nr++] = task->tid;
	return tids;
}

void tasks_prune(struct tasks *tasks, u64 ns)
{
	for (u32 bucket = 0; bucket < TASK_BUCKETS; bucket++) {
		struct task **link = &tasks->buckets[bucket], *task;

		while ((task = *link)) {
			if (ns < UINT64_MAX &&
			    (is_alive(task) || task->since_ns >= ns)) {
				link = &task->next;
			} else {
				*link = task->next;
				free(task);
			}
		}
	}
}

void tasks_finish(struct tasks *tasks, u32 tid, u64 ns)
{
	struct task *task = find_task(tasks, tid);

	if (!is_alive(task))
		return;
	task->sleep.stuck = task->read_ns;
	charge(tasks, task, ns, (struct sum){});
}

void tasks_release(struct tasks *tasks)
{
	tasks_prune(tasks, UINT64_MAX);
	sums_release(&tasks->sums);
	maps_release(&tasks->maps);
}
