// SPDX-License-Identifier: GPL-2.0-only
/*
 * Calibration finds the least that a hit can cost. Hits typically cost more: the
 * CPU slows down, its sibling is busy, a hypervisor takes it away. So a timer on
 * the CPU with the most hits runs the calibration code at times, and the mean of those
 * runs is compared with the quickest before the session.
 *
 * Sampling takes a small fixed share of what the probes take, so a session with
 * few hits has no samples, and the mean is weighted as the hits are.
 */

#include "probes/probe.h"

#define TIMED_RUNS 3 /* after one that warms the caches */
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
static const struct lt_probe *first_probe;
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
	unsigned long missed = lt_kprobe_ops.missed(first_probe);
	u64 start = lt_host_clock(), warm, end;
	unsigned int i;

	lt_calibration_outer();
	warm = lt_host_clock();
	/* Inside a handler these hits are lost, and records are in use. */
	if (lt_kprobe_ops.missed(first_probe) != missed)
		goto next;
	for (i = 0; i < TIMED_RUNS; i++)
		lt_calibration_outer();
	end = lt_host_clock();
	add_sample(end - warm);
	/* The interrupted line is not to have this time. */
	__this_cpu_write(lt_cpu.spent_ticks, spent_ticks);
	lt_core_waste(end - start);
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
	s64 sample_ticks = (1 + TIMED_RUNS) * run_ticks;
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

/* For a @new_session, the last one's timer has been stopped. */
void lt_slowdown_reset(bool new_session)
{
	raw_spin_lock_irq(&lock);
	overall = (struct mean){};
	if (new_session) {
		recent = overall;
		WRITE_ONCE(least_ticks, 0);
	}
	raw_spin_unlock_irq(&lock);
}

/* Lets samples be taken. The probes of @calibration have settled, and do not measure. */
void lt_slowdown_start(const struct lt_target *calibration)
{
	first_probe = lt_probe_at(calibration, 1);
	/* Whoever sees this also sees the probe. */
	smp_store_release(&least_ticks, max(lt_calibrate_run(), 1LL));
}

/*
 * What hits cost, as a percentage of their calibrated cost: @lately, or since the
 * results were cleared. It is 0 if there are too few samples to tell.
 */
unsigned int lt_slowdown_percent(bool lately)
{
	const struct mean *mean = lately ? &recent : &overall;
	u64 percent = 0;

	raw_spin_lock_irq(&lock);
	if (mean->samples >= ENOUGH_SAMPLES)
		percent = div64_u64(100 * mean->ticks,
				    mean->samples * TIMED_RUNS * least_ticks);
	raw_spin_unlock_irq(&lock);
	return min_t(u64, percent, U16_MAX);
}

void lt_slowdown_init(void)
{
	hrtimer_setup(&timer, take_sample, CLOCK_MONOTONIC,
		      HRTIMER_MODE_REL_PINNED_HARD);
}
