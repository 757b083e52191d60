// SPDX-License-Identifier: GPL-2.0-only
/*
 * Calibration finds the least that a hit can cost. Hits typically cost more: the
 * CPU slows down, its sibling is busy, a hypervisor takes it away. So a timer on
 * the CPU with the most hits runs the ruler now and then, and the mean of those
 * runs is compared with the quickest before the session.
 *
 * Sampling takes a small fixed share of what the probes take, so a session with
 * few hits has no samples, and the mean is weighted as the hits are.
 */

#include <linux/hrtimer.h>

#include "call.h"
#include "compat.h"
#include "ruler.h"
#include "slowdown.h"

#define WARM_UP_RUNS 1
#define TIMED_RUNS 3
#define MAX_SAMPLES_PER_PERIOD 128
#define ENOUGH_SAMPLES 8
#define RECENT_SAMPLES 512

/* The share of the probes' time: more at first, to get a mean soon. */
#define EARLY_SAMPLES 64
#define EARLY_SHARE 16
#define SHARE 64

struct mean {
	u64 ticks;
	u64 samples;
};

/* The lock is taken in the timer, and elsewhere with interrupts off. */
static DEFINE_RAW_SPINLOCK(lock);
static struct mean recent, overall;
static s64 least_ticks;

static struct hrtimer timer;
static const struct kprobe *first_probe;
static s64 budget_ticks;
static u64 interval_ns;
static unsigned int samples_left;

static void add_sample(u64 ticks)
{
	raw_spin_lock(&lock);
	if (recent.samples == RECENT_SAMPLES) {
		recent.ticks /= 2;
		recent.samples /= 2;
	}
	recent.ticks += ticks;
	recent.samples++;
	overall.ticks += ticks;
	overall.samples++;
	raw_spin_unlock(&lock);
}

static enum hrtimer_restart take_sample(struct hrtimer *unused)
{
	s64 spent_ticks = __this_cpu_read(lt_cpu.spent_ticks);
	unsigned long missed = READ_ONCE(first_probe->nmissed);
	u64 start = lt_clock(), warm, end;

	lt_ruler_repeat(WARM_UP_RUNS);
	warm = lt_clock();
	/* Inside a handler the ruler's hits are lost, and records are in use. */
	if (READ_ONCE(first_probe->nmissed) != missed)
		goto next;
	lt_ruler_repeat(TIMED_RUNS);
	end = lt_clock();
	add_sample(end - warm);
	/* The interrupted line is not to have this time. */
	__this_cpu_write(lt_cpu.spent_ticks, spent_ticks);
	lt_call_waste(end - start);
next:
	hrtimer_forward_now(&timer, interval_ns);
	return --samples_left ? HRTIMER_RESTART : HRTIMER_NORESTART;
}

static void start_timer(void *unused)
{
	hrtimer_start(&timer, interval_ns / 2, HRTIMER_MODE_REL_PINNED_HARD);
}

/* Spreads over the next @period_ns the samples that @spent_ticks pay for. */
void lt_slowdown_sample(int cpu, s64 spent_ticks, u64 period_ns)
{
	/* Pairs with lt_slowdown_start(). */
	s64 run_ticks = smp_load_acquire(&least_ticks);
	s64 sample_ticks = (WARM_UP_RUNS + TIMED_RUNS) * run_ticks;
	bool early = READ_ONCE(overall.samples) < EARLY_SAMPLES;
	s64 samples;

	if (!sample_ticks)
		return;
	budget_ticks += spent_ticks / (early ? EARLY_SHARE : SHARE);
	samples = div64_s64(budget_ticks, sample_ticks);
	if (!samples)
		return;
	budget_ticks -= samples * sample_ticks;
	hrtimer_cancel(&timer);
	samples_left = min_t(s64, samples, MAX_SAMPLES_PER_PERIOD);
	interval_ns = div_u64(period_ns, samples_left);
	smp_call_function_single(cpu, start_timer, NULL, true);
}

void lt_slowdown_stop(void)
{
	hrtimer_cancel(&timer);
}

void lt_slowdown_reset(void)
{
	raw_spin_lock_irq(&lock);
	overall = (struct mean){};
	raw_spin_unlock_irq(&lock);
}

/* Drops all that is known of the last session, whose timer has been stopped. */
void lt_slowdown_forget(void)
{
	raw_spin_lock_irq(&lock);
	recent = (struct mean){};
	overall = recent;
	raw_spin_unlock_irq(&lock);
	WRITE_ONCE(least_ticks, 0);
}

/* Lets samples be taken. The ruler's probes have settled, and are not measuring. */
void lt_slowdown_start(const struct lt_function *ruler)
{
	first_probe = &ruler->sites[1].kp;
	/* Whoever sees this also sees the probe. */
	smp_store_release(&least_ticks, max(lt_ruler_least_ticks(), 1LL));
}

/* 0 if there are too few samples to tell. */
static unsigned int percent_of(const struct mean *mean)
{
	u64 percent = 0;

	raw_spin_lock_irq(&lock);
	if (mean->samples >= ENOUGH_SAMPLES)
		percent = div64_u64(100 * mean->ticks,
				    mean->samples * TIMED_RUNS * least_ticks);
	raw_spin_unlock_irq(&lock);
	return min_t(u64, percent, U16_MAX);
}

/* Over the last few seconds of a busy session; never below 100. */
unsigned int lt_slowdown_recent(void)
{
	return max(percent_of(&recent), 100U);
}

/* Since the session began or was reset; 0 if unknown. */
unsigned int lt_slowdown_overall(void)
{
	return percent_of(&overall);
}

void lt_slowdown_init(void)
{
	hrtimer_setup(&timer, take_sample, CLOCK_MONOTONIC,
		      HRTIMER_MODE_REL_PINNED_HARD);
}
