// SPDX-License-Identifier: GPL-2.0-only

#include <sys/prctl.h>

#include "collect/workload.h"
#include "util/progress.h"
#include "util/signals.h"

/* How soon the tool sees that the guard or another tool has ended a session. */
#define POLL_NS 250000000ULL
/* How long a command gets to end after a signal. */
#define GRACE_NS 3000000000ULL

int workload_start(struct workload *w, struct collector *collector)
{
	w->started = true;
	signals_hold();
	if (w->command && w->left_ns == FOREVER_NS)
		progress_say("measuring until %s ends", w->command[0]);
	else if (w->left_ns != FOREVER_NS)
		progress_say("measuring for %g s", w->left_ns / 1e9);
	else
		progress_say("measuring; press Ctrl-C for the report");
	if (!w->command)
		return 0;
	/* An orphan of the command must stay a descendant of ours. */
	if (w->filter->own && prctl(PR_SET_CHILD_SUBREAPER, 1))
		return fail("--own: cannot adopt the command's orphans: %m");
	return child_start(&w->child, w->command,
			   collector ? collector->ops->adopt : NULL, collector);
}

static bool all_processes_gone(const struct lt_control_filter *filter)
{
	for (u32 i = 0; i < filter->nr_pids; i++)
		if (!kill(filter->pids[i], 0) || errno != ESRCH)
			return false;
	return filter->nr_pids;
}

static void wait_for_news(struct workload *w, u64 timeout_ns)
{
	w->signal = child_poll(&w->child, timeout_ns) ?: w->signal;
	if (w->command)
		w->over |= !w->child.running;
	else
		w->over |= all_processes_gone(w->filter);
	w->over |= w->signal;
}

bool workload_is_over(struct workload *w)
{
	if (w->started)
		wait_for_news(w, 0);
	return w->over;
}

void workload_outlast(struct workload *w)
{
	u64 start_ns = monotonic_ns();

	while (w->command && !w->over && monotonic_ns() - start_ns < w->left_ns)
		wait_for_news(w, POLL_NS);
	w->over = true;
}

static void outlast_session(struct workload *w, enum collector_state state)
{
	if (w->command)
		progress_say("%s; the report follows when %s ends",
			     state == COLLECTOR_OVERLOADED ?
				     "overload: the probes are disarmed" :
				     "the session was stopped",
			     w->command[0]);
	workload_outlast(w);
}

static void spend(struct workload *w, u64 ns)
{
	if (w->left_ns != FOREVER_NS)
		w->left_ns -= min(ns, w->left_ns);
	w->over |= !w->left_ns;
}

/* Returns whether the session goes on, and tells the user of each pause. */
static bool goes_on(struct workload *w, enum collector_state state)
{
	if (state == COLLECTOR_PAUSED && w->state != state)
		progress_say("overload: measuring is paused");
	else if (state == COLLECTOR_RUNNING && w->state == COLLECTOR_PAUSED)
		progress_say("measuring again");
	w->state = state;
	if (state == COLLECTOR_BLIND)
		return !w->continuous;
	return state == COLLECTOR_PAUSED || state == COLLECTOR_RUNNING;
}

int workload_measure(struct workload *w, struct collector *collector,
		     u64 limit_ns)
{
	enum collector_state state;
	u64 now_ns, start_ns;

	if (!w->started && workload_start(w, collector))
		return -1;
	start_ns = monotonic_ns();
	/* What the caller does between two calls is measuring time too. */
	if (w->continuous && w->seen_ns)
		spend(w, start_ns - w->seen_ns);
	limit_ns = min(limit_ns, w->left_ns);
	now_ns = start_ns;
	do {
		wait_for_news(w, min(limit_ns - (now_ns - start_ns), POLL_NS));
		now_ns = monotonic_ns();
		state = collector->ops->state(collector);
	} while (goes_on(w, state) && !w->over && now_ns - start_ns < limit_ns);
	spend(w, now_ns - start_ns);
	w->seen_ns = now_ns;
	if (!w->over && !goes_on(w, state))
		outlast_session(w, state);
	return 0;
}

/* Another signal cuts the wait short. */
static void give_grace(struct child *child)
{
	u64 start_ns = monotonic_ns();

	while (child->running && monotonic_ns() - start_ns < GRACE_NS)
		if (child_poll(child, POLL_NS))
			break;
}

int workload_finish(struct workload *w)
{
	struct child *child = &w->child;

	child_poll(child, 0);
	if (w->signal)
		give_grace(child);
	if (!child->running)
		return child->status;
	kill(child->pid, SIGTERM);
	give_grace(child);
	if (child->running)
		progress_say(
			"%s (process %d) did not end on SIGTERM; it runs on",
			w->command[0], child->pid);
	else if (child->status != 128 + SIGTERM)
		return child->status;
	/* To end the command after -d is what was asked for, and no failure. */
	return w->signal ? 128 + w->signal : 0;
}
