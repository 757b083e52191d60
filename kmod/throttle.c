// SPDX-License-Identifier: GPL-2.0-only
/*
 * When a cgroup has used up its quota, the scheduler takes the group's entity off the
 * run queue, and leaves the group's tasks queued on it. No tracepoint says so, but it
 * shows in any of those tasks.
 *
 * The other tasks of the group may be waiting already. So each group that has been
 * seen like this gets a clock, which runs until one of its tasks runs again, and a wait
 * is throttled for as long as the clocks above its task have run meanwhile.
 */

#include "hooks.h"

#define CLOCK_BITS 9

/*
 * An entity belongs to one CPU, whose run queue is locked whenever its clock is used.
 * Two that share a slot spoil each other's clocks, but not the bounds of the result.
 */
static struct clock {
	const struct sched_entity *group; /* only ever compared */
	u64 started_ticks; /* 0 while it stands */
	u64 total_ticks;
} clocks[1 << CLOCK_BITS];

/* Until a group has been throttled, there are no clocks to look at. */
static bool any_clock __read_mostly;

void lt_throttle_reset(void)
{
	memset(clocks, 0, sizeof(clocks));
	any_clock = false;
}

/* The groups above it may only be empty. */
static nokprobe_inline const struct sched_entity *
throttled_group(const struct task_struct *task)
{
	const struct sched_entity *se = &task->se;

	if (!se->on_rq)
		return NULL;
	while (se && se->on_rq)
		se = se->parent;
	return se;
}

static nokprobe_inline u64 read_clock(const struct sched_entity *group,
				      bool runs, u64 now)
{
	struct clock *slot = &clocks[hash_ptr(group, CLOCK_BITS)];
	struct clock clock = data_race(*slot); /* See above. */

	if (clock.group != group && !runs)
		return 0;
	if (clock.group != group)
		clock = (struct clock){ group };
	if (clock.started_ticks)
		clock.total_ticks += now - clock.started_ticks;
	clock.started_ticks = runs ? now : 0;
	data_race(*slot = clock); /* The same. */
	return clock.total_ticks;
}

/* Starts or stops the clocks above a runnable task, and returns their sum. */
static u64 read_clocks(const struct task_struct *task, u64 now)
{
	const struct sched_entity *se, *throttled = throttled_group(task);
	u64 ticks = 0;

	if (throttled && !READ_ONCE(any_clock))
		WRITE_ONCE(any_clock, true);
	if (!READ_ONCE(any_clock))
		return 0;
	for (se = task->se.parent; se; se = se->parent)
		ticks += read_clock(se, se == throttled, now);
	return ticks;
}
NOKPROBE_SYMBOL(read_clocks);

/* For every context switch. @runnable is the task that leaves, unless it sleeps. */
void lt_throttle_switch(struct task_struct *runnable, struct task_struct *next)
{
	if (runnable && unlikely(throttled_group(runnable)))
		read_clocks(runnable, lt_host_clock());
	if (unlikely(READ_ONCE(any_clock)) && next->se.parent)
		read_clocks(next, lt_host_clock());
}
NOKPROBE_SYMBOL(lt_throttle_switch);

/* @task has become runnable, at @wait->woken_ticks. */
void lt_throttle_begin(struct lt_wait *wait, struct task_struct *task)
{
	wait->throttled = throttled_group(task) ||
			  lt_compat_task_is_throttled(task);
	wait->group = task->se.parent;
	wait->group_ticks = read_clocks(task, wait->woken_ticks);
}
NOKPROBE_SYMBOL(lt_throttle_begin);

/* A task that has moved to another CPU has other clocks, so only its start counts. */
s64 lt_throttle_end(const struct lt_wait *wait, struct task_struct *task,
		    u64 now)
{
	s64 ticks = 0, whole = now - wait->woken_ticks;

	if (wait->group == task->se.parent)
		ticks = read_clocks(task, now) - wait->group_ticks;
	if (ticks > 0)
		return min(ticks, whole);
	return wait->throttled ? whole : 0;
}
NOKPROBE_SYMBOL(lt_throttle_end);
