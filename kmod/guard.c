// SPDX-License-Identifier: GPL-2.0-only
/*
 * Handlers add up what their hits cost by calibration. The guard scales that to
 * what hits cost now, and compares it with the time that has passed.
 */

#include "session.h"

struct cpu_load {
	s64 seen_ticks;
	unsigned int permille;
};

static void guard_look(struct work_struct *work);

static DECLARE_DELAYED_WORK(look_work, guard_look);
static DEFINE_PER_CPU(struct cpu_load, loads);
static struct lt_session *guarded;
static u64 last_ticks;
static unsigned int looks;

/* Returns the calibrated cost of the hits on @cpu since the last look. */
static s64 update_load(int cpu, u64 period_ticks, unsigned int cost_percent)
{
	s64 spent = READ_ONCE(per_cpu(lt_cpu.spent_ticks, cpu));
	struct cpu_load *load = per_cpu_ptr(&loads, cpu);
	s64 delta = max(spent - load->seen_ticks, 0LL);
	u64 permille = div64_u64(10 * delta * cost_percent, period_ticks + 1);

	load->seen_ticks = spent;
	load->permille = lt_guard_smooth(load->permille, permille);
	return delta;
}

static bool is_overloaded(struct lt_guard *guard)
{
	unsigned int cost_percent = max(lt_slowdown_percent(true), 100U),
		     worst = 0;
	int cpu, busiest = 0;
	u64 now = lt_host_clock();
	s64 most_ticks = 0;

	for_each_possible_cpu(cpu) {
		s64 ticks = update_load(cpu, now - last_ticks, cost_percent);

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
			   NSEC_PER_SEC / LT_LOOKS_PER_SECOND);
	last_ticks = now;
	return lt_guard_judge(guard, worst, ktime_get_ns());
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

	if (!guard->wants_pause && overloaded)
		pr_info_ratelimited("paused: probes took %u%% of CPU %u\n",
				    guard->percent, guard->cpu);
	lt_guard_decide(guard, overloaded);
	if (guard->wants_pause != READ_ONCE(session->paused))
		lt_worker_ask(LT_JOB_PAUSE);
	else if (!lt_worker_has(LT_JOB_PAUSE))
		return;
	guard->changed_ns = guard->look_ns;
}

static bool thin_out(struct lt_session *session)
{
	struct lt_target *target;
	int cpu;

	if (!lt_guard_raise_sample(&session->guard, &session->sample))
		return false;
	lt_for_each_target(target, session)
		if (target->fn.sample)
			WRITE_ONCE(target->fn.sample, session->sample);
	for_each_possible_cpu(cpu)
		per_cpu(loads.permille, cpu) = 0;
	return true;
}

static void guard_look(struct work_struct *work)
{
	bool overloaded = is_overloaded(&guarded->guard) && !thin_out(guarded);

	if (guarded->guard.pauses &&
	    READ_ONCE(lt_status.state) == LT_STATE_RUNNING) {
		decide_on_pause(guarded, overloaded);
	} else if (overloaded) {
		trip(guarded);
		return;
	}
	if (++looks % LT_SMOOTHING == 0)
		check_costs(guarded);
	queue_delayed_work(lt_wq, &look_work, HZ / LT_LOOKS_PER_SECOND);
}

/* Comes before any probe is enabled. */
void lt_guard_start(struct lt_session *session)
{
	int cpu;

	for_each_possible_cpu(cpu)
		per_cpu(loads, cpu) = (struct cpu_load){
			.seen_ticks = per_cpu(lt_cpu.spent_ticks, cpu),
		};
	last_ticks = lt_host_clock();
	session->guard.calm_ns = ktime_get_ns();
	guarded = session;
	lt_slowdown_reset(true);
	queue_delayed_work(lt_wq, &look_work, HZ / LT_LOOKS_PER_SECOND);
}

/* Not under lt_lock, for which the guard may be waiting. */
void lt_guard_stop(void)
{
	lockdep_assert_held(&lt_probes_lock);
	cancel_delayed_work_sync(&look_work);
	lt_slowdown_stop();
}
