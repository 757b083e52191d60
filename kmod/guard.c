// SPDX-License-Identifier: GPL-2.0-only
/*
 * Handlers add up what their hits cost by calibration. The guard scales that to
 * what hits cost now, and compares it with the time that has passed.
 */

#include "session.h"

#define LOOKS_PER_SECOND 8
#define PATIENCE_NS (5 * NSEC_PER_SEC)
/*
 * A paused session cannot see the load, so it has to try. If the load is back within
 * the length of the last pause, the guard gives up sooner and waits twice as long.
 */
#define FIRST_PAUSE_NS (5 * NSEC_PER_SEC)
#define LONGEST_PAUSE_NS (320 * NSEC_PER_SEC)
#define RELAPSE_PATIENCE_NS NSEC_PER_SEC
/* A percentage is the moving average of about this many looks. */
#define SMOOTHING 4

struct cpu_load {
	s64 seen_ticks;
	unsigned int permille;
};

static void guard_look(struct work_struct *work);

static DECLARE_DELAYED_WORK(look_work, guard_look);
static DEFINE_PER_CPU(struct cpu_load, loads);
static struct lt_session *guarded;

/* Returns the calibrated cost of the hits on @cpu since the last look. */
static s64 update_load(int cpu, u64 period_ticks, unsigned int cost_percent)
{
	s64 spent = READ_ONCE(per_cpu(lt_cpu.spent_ticks, cpu));
	struct cpu_load *load = per_cpu_ptr(&loads, cpu);
	s64 delta = max(spent - load->seen_ticks, 0LL);
	u64 permille = div64_u64(10 * delta * cost_percent, period_ticks + 1);

	load->seen_ticks = spent;
	load->permille =
		((SMOOTHING - 1) * load->permille + min(permille, 1000ULL)) /
		SMOOTHING;
	return delta;
}

static bool is_on_trial(const struct lt_guard *guard)
{
	return lt_clock_to_ns(guard->last_ticks - guard->changed_ticks) <
	       guard->pause_ns;
}

static bool is_overloaded(struct lt_guard *guard)
{
	unsigned int cost_percent = max(lt_slowdown_percent(true), 100U),
		     worst = 0;
	int cpu, busiest = 0;
	u64 now = lt_host_clock();
	s64 most_ticks = 0;

	for_each_possible_cpu(cpu) {
		s64 ticks =
			update_load(cpu, now - guard->last_ticks, cost_percent);

		if (ticks > most_ticks) {
			most_ticks = ticks;
			busiest = cpu;
		}
		if (per_cpu(loads.permille, cpu) > worst) {
			worst = per_cpu(loads.permille, cpu);
			guard->cpu = cpu;
		}
	}
	lt_slowdown_sample(busiest, guard->wants_pause ? 0 : most_ticks,
			   NSEC_PER_SEC / LOOKS_PER_SECOND);
	guard->percent = worst / 10;
	guard->last_ticks = now;
	if (guard->percent < guard->limit || guard->limit == 100)
		guard->calm_ticks = now;
	return lt_clock_to_ns(now - guard->calm_ticks) >=
	       (is_on_trial(guard) ? RELAPSE_PATIENCE_NS : PATIENCE_NS);
}

static void trip(struct lt_session *session)
{
	mutex_lock(&lt_lock);
	if (lt_session_is_armed(session)) {
		session->guard.tripped = true;
		lt_session_stop(session, LT_STATE_OVERLOADED);
		pr_info("stopped: probes took %u%% of CPU %u\n",
			session->guard.percent, session->guard.cpu);
	}
	mutex_unlock(&lt_lock);
}

static void check_costs(struct lt_session *session)
{
	/* A reader that holds the lock has just done this. */
	if (!mutex_trylock(&lt_lock))
		return;
	if (session->state == LT_STATE_RUNNING)
		lt_calibrate_check(session);
	mutex_unlock(&lt_lock);
}

/* The time that the worker takes to follow counts neither as a pause nor as a trial. */
static void decide_on_pause(struct lt_session *session, bool overloaded)
{
	struct lt_guard *guard = &session->guard;

	if (!guard->wants_pause && overloaded) {
		guard->pause_ns = is_on_trial(guard) ?
					  min_t(u64, 2 * guard->pause_ns,
						LONGEST_PAUSE_NS) :
					  FIRST_PAUSE_NS;
		WRITE_ONCE(guard->wants_pause, true);
		pr_info_ratelimited("paused: probes took %u%% of CPU %u\n",
				    guard->percent, guard->cpu);
	} else if (guard->wants_pause && !is_on_trial(guard)) {
		WRITE_ONCE(guard->wants_pause, false);
	}
	if (guard->wants_pause != READ_ONCE(session->paused))
		lt_worker_ask(LT_JOB_PAUSE);
	else if (!lt_worker_has(LT_JOB_PAUSE))
		return;
	guard->changed_ticks = guard->last_ticks;
}

static void guard_look(struct work_struct *work)
{
	bool overloaded = is_overloaded(&guarded->guard);

	if (guarded->guard.pauses &&
	    READ_ONCE(lt_status.state) == LT_STATE_RUNNING) {
		decide_on_pause(guarded, overloaded);
	} else if (overloaded) {
		trip(guarded);
		return;
	}
	if (++guarded->guard.looks % SMOOTHING == 0)
		check_costs(guarded);
	queue_delayed_work(lt_wq, &look_work, HZ / LOOKS_PER_SECOND);
}

/* Comes before any probe is enabled. */
void lt_guard_start(struct lt_session *session)
{
	int cpu;

	for_each_possible_cpu(cpu)
		per_cpu(loads, cpu) = (struct cpu_load){
			.seen_ticks = per_cpu(lt_cpu.spent_ticks, cpu),
		};
	session->guard.last_ticks = lt_host_clock();
	session->guard.calm_ticks = session->guard.last_ticks;
	guarded = session;
	lt_slowdown_reset(true);
	queue_delayed_work(lt_wq, &look_work, HZ / LOOKS_PER_SECOND);
}

/* Not under lt_lock, for which the guard may be waiting. */
void lt_guard_stop(void)
{
	lockdep_assert_held(&lt_probes_lock);
	cancel_delayed_work_sync(&look_work);
	lt_slowdown_stop();
}
