// SPDX-License-Identifier: GPL-2.0-only
/* Lines that are slow for a known reason. */
#include <linux/completion.h>
#include <linux/delay.h>
#include <linux/interrupt.h>
#include <linux/io.h>
#include <linux/kthread.h>
#include <linux/mutex.h>
#include <linux/workqueue.h>

#include "fixture.h"
#include "timer.h"

static __always_inline void fix_long_way(int us)
{
	fix_delay(3 * us); /* @long_way */
}

static __always_inline void fix_short_way(int us)
{
	fix_delay(us);
}

static __always_inline void fix_both_ways(int us)
{
	fix_long_way(us);
	fix_short_way(us);
}

noinline int fix_two_ways(int i, int us)
{
	fix_both_ways(us); /* @both_ways */
	return fix_step(i) + 1;
}

static DECLARE_COMPLETION(io_done);

static enum hrtimer_restart fix_end_io(struct hrtimer *timer)
{
	complete(&io_done);
	fix_step(0);
	return HRTIMER_NORESTART;
}

static noinline void fix_await_io(int us)
{
	static struct hrtimer timer;

	timer_start(&timer, fix_end_io, ktime_get_ns() + us * NSEC_PER_USEC);
	wait_for_completion_io(&io_done);
	hrtimer_cancel(&timer);
}

static noinline void fix_io_and_nap(int us)
{
	fix_await_io(3 * us);
	usleep_range(us, us); /* @nap_after_io */
	fix_step(us);
}

noinline int fix_two_sleeps(int i, int us)
{
	fix_io_and_nap(us); /* @two_sleeps */
	return fix_step(i) + 1;
}

/* Only the eighth call sleeps. */
noinline int fix_stall(int i, int us)
{
	fix_delay(100);
	if (i == 7)
		fix_await_io(us); /* @stall */
	return fix_step(i) + 1;
}

static DEFINE_MUTEX(mutex);
static DECLARE_COMPLETION(held);

static noinline int fix_hold(void *us)
{
	mutex_lock(&mutex);
	complete(&held);
	usleep_range((long)us, (long)us);
	mutex_unlock(&mutex); /* @holder_unlocks */
	while (!kthread_should_stop())
		usleep_range(100, 100);
	return 0;
}

/* Returns the pid of the thread that held the mutex. */
noinline int fix_locked(int i, int us)
{
	struct task_struct *holder =
		kthread_run(fix_hold, (void *)(long)us, "holder");
	int pid;

	if (IS_ERR(holder))
		return PTR_ERR(holder);
	pid = holder->pid;
	wait_for_completion(&held);
	mutex_lock(&mutex); /* @locked */
	mutex_unlock(&mutex);
	kthread_stop(holder);
	return pid;
}

static int bother_us;

static enum hrtimer_restart fix_hard_work(struct hrtimer *timer)
{
	fix_delay(bother_us);
	return HRTIMER_NORESTART;
}

/* Takes @us, and as long again in a hard interrupt. */
static noinline void fix_be_interrupted(int us)
{
	static struct hrtimer timer;
	u64 start_ns = ktime_get_ns();

	bother_us = us;
	timer_start(&timer, fix_hard_work, start_ns + us * NSEC_PER_USEC / 2);
	fix_delay(2 * us - div_u64(ktime_get_ns() - start_ns, NSEC_PER_USEC));
	hrtimer_cancel(&timer);
}

static void fix_soft_work(unsigned long us)
{
	fix_be_interrupted(us);
	fix_delay(2 * us);
	fix_step(0); /* A tail call would have no frame here. */
}

/* Takes 2 @us, 3 @us in a softirq, and @us in a hard interrupt of that. */
static noinline void fix_raise_softirq(int us)
{
	static struct tasklet_struct tasklet;

	tasklet_init(&tasklet, fix_soft_work, us);
	local_bh_disable();
	tasklet_schedule(&tasklet);
	local_bh_enable();
	tasklet_kill(&tasklet);
	fix_delay(2 * us);
}

noinline int fix_bothered(int i, int us)
{
	fix_be_interrupted(us); /* @bothered_hard */
	fix_raise_softirq(us); /* @bothered_soft */
	return fix_step(i) + 1;
}

static DEFINE_RAW_SPINLOCK(spinlock);
static int spin_us;
static bool spinlock_is_held;

static void hold_spinlock(struct work_struct *work)
{
	raw_spin_lock(&spinlock);
	WRITE_ONCE(spinlock_is_held, true);
	fix_delay(spin_us);
	raw_spin_unlock(&spinlock);
}

/* Spins on a lock for @us, and then works for as long. It needs a second CPU. */
static noinline void fix_spin_and_work(int us)
{
	raw_spin_lock(&spinlock);
	raw_spin_unlock(&spinlock);
	fix_delay(us);
}

noinline int fix_spinning(int i, int us)
{
	static DECLARE_WORK(work, hold_spinlock);

	spin_us = us;
	spinlock_is_held = false;
	queue_work_on(!raw_smp_processor_id(), system_highpri_wq, &work);
	while (!READ_ONCE(spinlock_is_held))
		cond_resched();
	fix_spin_and_work(us); /* @spinning */
	return flush_work(&work);
}

/* Sleeps below a stack that spells out the bits of @way. */
static noinline int fix_descend(int way, int depth, int us)
{
	if (!depth) {
		usleep_range(us, us);
		return 0;
	}
	if (way & 1)
		return fix_descend(way >> 1, depth - 1, us) * fix_step(3);
	return fix_step(fix_descend(way >> 1, depth - 1, us)) ^ depth;
}

noinline int fix_many_stacks(int i, int depth)
{
	int result = fix_descend(i, depth, 2 * depth); /* @many_stacks */

	return fix_step(result) + 1;
}

struct fix_registers {
	u32 status;
};

int fix_use_device(struct fix_registers *device, struct fix_registers *memory);

noinline int fix_use_device(struct fix_registers *device,
			    struct fix_registers *memory)
{
	return fix_step(device != memory && memory->status) + 1;
}

/* Passes on the registers of QEMU's HPET, which nothing here reads. */
noinline int fix_reads_device(int i, int arg)
{
	struct fix_registers memory = { 42 };
	void __iomem *device = ioremap(0xfed00000, sizeof(memory));
	int result = fix_use_device((void __force *)device, &memory);

	iounmap(device);
	return device ? result : -ENOMEM;
}
