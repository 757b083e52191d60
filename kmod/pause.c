// SPDX-License-Identifier: GPL-2.0-only
/*
 * For --on-overload pause: the guard says whether it wants a pause, and the worker
 * follows. The probes stay registered, because that is what takes long, but they and
 * the hooks are off. A call in flight would miss hits, so it is dropped.
 */

#include <linux/cpu.h>

#include "hooks.h"
#include "probes/probe.h"

static struct lt_gap *last_gap(struct lt_gap *gaps, u64 nr)
{
	return &gaps[min_t(u64, nr, LT_NR_GAPS) - 1];
}

static void begin_gap(struct lt_session *session, u64 now_ns)
{
	if (session->nr_gaps++ < LT_NR_GAPS)
		*last_gap(session->gaps, session->nr_gaps) =
			(struct lt_gap){ now_ns };
	session->paused_since_ns = now_ns;
	WRITE_ONCE(lt_status.paused, true);
}

/* Brings the gap that is open, if any, up to now. */
void lt_pause_update(struct lt_session *session)
{
	u64 now_ns = ktime_get_real_ns();
	struct lt_gap *gap;

	lockdep_assert_held(&lt_lock);
	if (!session->paused_since_ns)
		return;
	/* The time of day can be set back. */
	now_ns = max(now_ns, session->paused_since_ns);
	gap = last_gap(session->gaps, session->nr_gaps);
	gap->paused_ns += now_ns - session->paused_since_ns;
	gap->end_ns = now_ns;
	session->paused_since_ns = now_ns;
}

void lt_pause_end_gap(struct lt_session *session)
{
	lt_pause_update(session);
	session->paused_since_ns = 0;
	WRITE_ONCE(lt_status.paused, false);
}

/* The results start anew, maybe in the midst of a gap. */
void lt_pause_clear(struct lt_session *session)
{
	session->nr_gaps = 0;
	if (session->paused_since_ns)
		begin_gap(session, session->paused_since_ns);
}

/* No handler or hook may be able to start or end a call. */
static void drop_calls(struct lt_session *session)
{
	struct lt_target *target;
	unsigned int i;

	lt_for_each_target(target, session) {
		const struct lt_call *call = NULL;

		while ((call = lt_pool_next(target, call))) {
			target->total->counters[LT_COUNT_MISSED]++;
			target->total->counters[LT_COUNT_PAUSED]++;
		}
		for (i = 0; i < target->fn.nr_pending; i++) {
			lt_stats_clear(target->fn.pending[i]);
			target->fn.pending[i]->taken = 0;
		}
	}
	lt_pool_clear();
}

static void pause_session(struct lt_session *session)
{
	unsigned int type;

	mutex_lock(&lt_lock);
	if (session->state == LT_STATE_RUNNING && !session->paused_since_ns)
		begin_gap(session, ktime_get_real_ns());
	lt_session_measure(session, false);
	mutex_unlock(&lt_lock);

	WRITE_ONCE(session->paused, true);
	for (type = LT_NR_PROBE_TYPES; type--;)
		lt_probe_types[type]->pause(session);
	lt_slowdown_stop();
	lt_session_stop_hooks(session);

	mutex_lock(&lt_lock);
	if (session->state == LT_STATE_RUNNING)
		drop_calls(session);
	mutex_unlock(&lt_lock);
}

static void resume_session(struct lt_session *session)
{
	int err = lt_session_start_hooks(session);
	unsigned int type;
	bool relapsed;

	WRITE_ONCE(session->paused, false);
	for (type = 0; type < LT_NR_PROBE_TYPES && !err; type++)
		err = lt_probe_types[type]->resume(session);

	relapsed = READ_ONCE(session->guard.wants_pause);
	mutex_lock(&lt_lock);
	if (err && session->state == LT_STATE_RUNNING) {
		pr_err("stopped: cannot go on after a pause (error %d)\n",
		       -err);
		lt_session_stop(session, LT_STATE_OVERLOADED);
	} else if (session->state == LT_STATE_RUNNING && !relapsed) {
		lt_pause_end_gap(session);
		lt_session_measure(session, true);
	}
	mutex_unlock(&lt_lock);
	if (relapsed && !err)
		pause_session(session);
}

/* The guard asks again if it has changed its mind meanwhile. */
void lt_pause_job(void)
{
	struct lt_session *session = lt_session;
	bool wanted = READ_ONCE(session->guard.wants_pause);

	lockdep_assert_held(&lt_probes_lock);
	if (session->has_probes && wanted != session->paused)
		(wanted ? pause_session : resume_session)(session);
	lt_worker_done(LT_JOB_PAUSE);
}
