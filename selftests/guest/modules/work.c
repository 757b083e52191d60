// SPDX-License-Identifier: GPL-2.0-only
/* What the targets spend their time on, and the contexts that call them. */
#include <linux/completion.h>
#include <linux/delay.h>
#include <linux/kthread.h>
#include <linux/sched.h>
#include <linux/smp.h>
#include <linux/workqueue.h>

#include "fixture.h"
#include "timer.h"

#define MAX_PARKED 4096
#define TICK_PERIOD_NS (5 * NSEC_PER_MSEC)

fix_fn *fix_pointer = fix_drill_leaf;

noinline int fix_step(int value)
{
	barrier();
	return value;
}

noinline void fix_rare(void)
{
	barrier();
}

/* Under lockdep and KASAN, reading the usual clock takes microseconds. */
static __always_inline u64 delay_clock_ns(void)
{
	return IS_ENABLED(CONFIG_LOCKDEP) ? ktime_get_mono_fast_ns() :
					    ktime_get_ns();
}

/* By the clock, so that interrupts do not make it longer. */
noinline void fix_delay(int us)
{
	u64 end_ns = delay_clock_ns() + us * NSEC_PER_USEC;

	while (delay_clock_ns() < end_ns)
		barrier();
}

noinline void fix_nap(int us)
{
	usleep_range(us, us);
}

static int rival_us;

static void rival_run(struct work_struct *work)
{
	fix_delay(rival_us);
	WRITE_ONCE(rival_us, 0);
}

static DECLARE_WORK(rival, rival_run);

/* Stay runnable while another task has this CPU. */
noinline void fix_give_way(int us)
{
	rival_us = us;
	queue_work_on(raw_smp_processor_id(), system_highpri_wq, &rival);
	while (READ_ONCE(rival_us))
		yield();
}

noinline void fix_change_cpu(void)
{
	int cpu = (raw_smp_processor_id() + 1) % num_online_cpus();

	set_cpus_allowed_ptr(current, cpumask_of(cpu));
	set_cpus_allowed_ptr(current, cpu_possible_mask);
}

static bool interrupted;

static enum hrtimer_restart interrupt_run(struct hrtimer *timer)
{
	fix_interrupted(0, true);
	WRITE_ONCE(interrupted, true);
	return HRTIMER_NORESTART;
}

noinline void fix_await_interrupt(int us)
{
	u64 start_ns = ktime_get_ns();
	static struct hrtimer timer;

	interrupted = false;
	timer_start(&timer, interrupt_run, start_ns + us * NSEC_PER_USEC / 3);
	while (!READ_ONCE(interrupted) ||
	       ktime_get_ns() < start_ns + us * NSEC_PER_USEC)
		barrier();
	hrtimer_cancel(&timer);
}

static DEFINE_PER_CPU(struct hrtimer, tick);
static atomic_t ticks;
static int tick_us;

static enum hrtimer_restart tick_run(struct hrtimer *timer)
{
	fix_tick(atomic_inc_return(&ticks), tick_us);
	hrtimer_forward_now(timer, TICK_PERIOD_NS);
	return HRTIMER_RESTART;
}

static void tick_start(void *first_ns)
{
	timer_start(this_cpu_ptr(&tick), tick_run, *(u64 *)first_ns);
}

/* From now on all CPUs call fix_tick() at the same moments, in interrupts. */
int fix_start_ticks(int i, int us)
{
	u64 first_ns = ktime_get_ns() + TICK_PERIOD_NS;

	fix_stop_ticks(0, 0);
	tick_us = us;
	on_each_cpu(tick_start, &first_ns, true);
	return 0;
}

/* Returns the number of calls that the timers have made. */
int fix_stop_ticks(int i, int arg)
{
	int cpu;

	if (!tick_us)
		return 0;
	for_each_online_cpu(cpu)
		hrtimer_cancel(per_cpu_ptr(&tick, cpu));
	tick_us = 0;
	return atomic_xchg(&ticks, 0);
}

static struct task_struct *parked[MAX_PARKED];
static int nr_parked;
static DECLARE_COMPLETION(arrived);

noinline void fix_await_release(void)
{
	complete(&arrived);
	for (;;) {
		set_current_state(TASK_IDLE);
		if (kthread_should_stop())
			break;
		schedule();
	}
	__set_current_state(TASK_RUNNING);
}

static int parked_run(void *unused)
{
	return fix_parked(0, 0);
}

/* Leave one more thread asleep in fix_parked(). Returns how many there are. */
int fix_park(int i, int arg)
{
	struct task_struct *task;

	if (nr_parked == MAX_PARKED)
		return -E2BIG;
	task = kthread_run(parked_run, NULL, "parked/%d", nr_parked);
	if (IS_ERR(task))
		return PTR_ERR(task);
	parked[nr_parked++] = task;
	wait_for_completion(&arrived);
	return nr_parked;
}

int fix_release(int i, int arg)
{
	while (nr_parked)
		kthread_stop(parked[--nr_parked]);
	return 0;
}
