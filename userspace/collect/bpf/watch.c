// SPDX-License-Identifier: GPL-2.0-only
/* The thread that reads the events, guards against overload, and notices changes. */

#include <sched.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <time.h>
#include <unistd.h>

#include "collect/bpf/session.h"
#include "collect/module/policy.h"
#include "object/patched.h"
#include "util/child.h"

#define LOOK_NS (SECOND_NS / LT_LOOKS_PER_SECOND)

struct load {
	s64 seen_ns;
	u64 seen_dropped;
	unsigned int permille;
};

/* For each CPU, and last for the tool's own reading. */
static struct load *loads;
static u64 reading_ns, looks;
static volatile sig_atomic_t suspending;

static u64 clock_ns(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec * SECOND_NS + now.tv_nsec;
}

static u64 read_events(struct session *s)
{
	u64 start_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID), ns;

	s->real_offset_ns = clock_ns(CLOCK_REALTIME) - monotonic_ns();
	ns = replay_events(s);
	reading_ns += clock_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns;
	return ns;
}

/* A hit for which there was no room has had its cost all the same. */
static bool is_overloaded(struct session *s)
{
	u64 now_ns = monotonic_ns(), period_ns = now_ns - s->guard.look_ns;
	u32 nr_cpus = s->programs.nr_cpus, worst = 0;

	for (u32 cpu = 0; cpu <= nr_cpus; cpu++) {
		u64 dropped = cpu < nr_cpus ?
				      READ_ONCE(programs_ring(&s->programs, cpu)
							->dropped) :
				      0;
		s64 spent_ns = cpu < nr_cpus ? s->spent_ns[cpu] :
					       (s64)reading_ns;
		struct load *load = &loads[cpu];
		s64 ns = max_t(s64, spent_ns - load->seen_ns, 0) +
			 (dropped - load->seen_dropped) *
				 s->costs->of[KIND_STEPPED].after;

		*load = (struct load){
			spent_ns, dropped,
			lt_guard_smooth(load->permille,
					1000 * ns / (period_ns + 1))
		};
		if (load->permille > worst) {
			worst = load->permille;
			s->guard.cpu = cpu < nr_cpus ? cpu :
						       (u32)sched_getcpu();
		}
	}
	return lt_guard_judge(&s->guard, worst, now_ns);
}

static int guard_arming(struct session *s)
{
	read_events(s);
	if (monotonic_ns() - s->guard.look_ns < LOOK_NS || !is_overloaded(s))
		return 0;
	return fail(
		"overload: the probes took %u%% of CPU %u while they were being armed, and the limit is %u%%; try --sparse or --lines A-B, or raise --max-overhead",
		s->guard.percent, s->guard.cpu, s->guard.limit);
}

static u64 count_fired(const struct session *s)
{
	return probe_set_hits(&s->lines) + probe_set_hits(&s->fulls) +
	       probe_set_hits(&s->returns);
}

/* The kernel's count is read first, so while probes fire the result is never too high. */
void watch_read(struct session *s)
{
	u64 fired = s->attached ? count_fired(s) : 0, dropped = 0, ns;

	/* An event that is being written holds up the time, but not for long. */
	for (u64 now_ns = monotonic_ns(); (ns = read_events(s)) < now_ns &&
					  monotonic_ns() - now_ns < SECOND_NS;)
		usleep(1000);
	s->stop_ns = max(s->stop_ns, ns);
	for (u32 cpu = 0; cpu < s->programs.nr_cpus; cpu++)
		dropped += READ_ONCE(programs_ring(&s->programs, cpu)->dropped);
	s->lost_events = dropped + READ_ONCE(s->programs.shared->dropped);
	s->unseen_hits =
		max(s->unseen_hits,
		    profile_less(fired, s->hits + dropped + s->hits_before));
}

int watch_attach(struct session *s)
{
	loads = loads ?: xcalloc(s->programs.nr_cpus + 1, sizeof(*loads));
	s->guard.look_ns = s->guard.calm_ns = monotonic_ns();
	if (programs_attach_hooks(&s->programs))
		return -1;
	subjects_adopt_all(s);
	if (points_enable(s))
		return -1;
	costs_apply(s);
	if (costs_settle(s, guard_arming))
		return -1;
	costs_apply(s);
	s->attached = true;
	return 0;
}

static void watch_detach(struct session *s)
{
	s->attached = false;
	points_disable(s);
	subjects_release(s);
	programs_detach_hooks(&s->programs);
}

/* Hits before a program is attached to its probe are not lost, so they are left out. */
void watch_measure(struct session *s, bool on)
{
	u64 unseen = s->unseen_hits;

	watch_read(s);
	if (on) {
		s->hits_before += s->unseen_hits - unseen;
		s->unseen_hits = unseen;
		lt_unmatched_reset();
	}
	session_for_each(t, s)
		lt_core_set_state(&t->fn, on, t->patch);
}

void watch_update_gap(struct session *s)
{
	u64 now_ns = clock_ns(CLOCK_REALTIME);
	struct profile_gap *gap = &s->gaps.gaps[s->gaps.nr_gaps - s->paused];

	if (!s->paused || now_ns < gap->end_ns)
		return;
	gap->total_ns += gap->other ? now_ns - gap->end_ns : 0;
	gap->end_ns = now_ns;
}

static void notice_patch(struct target *t)
{
	for (u32 i = 0; i < t->plan->nr_codes && !t->patch; i++)
		t->patch = livepatch_find(t->plan->object,
					  t->plan->codes[i].symbol,
					  t->plan->codes[i].position);
	lt_core_set_state(&t->fn, t->fn.measuring, t->patch);
}

/* A module that is loaded again has no probes, which looks as if they were off. */
static void notice_changes(struct session *s)
{
	u32 live[LT_MAX_FUNCTIONS] = {}, entries_off = 0, lines_off = 0;

	if (!s->attached)
		return;
	for (struct point *p = s->points; p < s->points + s->nr_points; p++) {
		enum point_kind kind =
			p->program ? p->kind :
				     point_kind(p->address, p->insn,
						p->kind == KIND_FTRACE);
		const struct lt_function *fn = p->probes[0]->site->fn;

		if (kind != KIND_OFF) {
			p->changed |= kind != p->kind;
			for (u32 i = 0; i < p->nr_probes; i++)
				live[p->probes[i]->site->fn->index]++;
		} else if (p->kind != KIND_OFF && !target_of(fn)->gone) {
			*(p->kind == KIND_FTRACE ? &entries_off : &lines_off) |=
				BIT(fn->index);
		}
	}
	session_for_each(t, s) {
		if (t->plan->in_program || t->gone)
			continue;
		notice_patch(t);
		t->gone = !live[t->fn.index] &&
			  strcmp(t->plan->object, "kernel") &&
			  !file_has("/sys/kernel/debug/kprobes/enabled", "0") &&
			  !file_has("/proc/sys/kernel/ftrace_enabled", "0");
		s->kprobes_off |= !t->gone && lines_off & BIT(t->fn.index);
		s->ftrace_off |= !t->gone && entries_off & BIT(t->fn.index);
	}
}

/* The kernel can take long, and a report must not wait for it. */
static void detach_unlocked(struct session *s)
{
	s->attached = false;
	pthread_mutex_unlock(&s->lock);
	watch_detach(s);
	pthread_mutex_lock(&s->lock);
}

static void pause_session(struct session *s)
{
	u64 now_ns = clock_ns(CLOCK_REALTIME);

	watch_read(s);
	replay_drop_calls(LT_COUNT_PAUSED);
	session_for_each(t, s)
		lt_core_set_state(&t->fn, false, t->patch);
	profile_gap_add(&s->gaps, &(struct profile_gap){ .start_ns = now_ns,
							 .end_ns = now_ns });
	s->paused = true;
	detach_unlocked(s);
}

/* A load that is back at once only makes the pause longer. */
static void resume_session(struct session *s)
{
	if (watch_attach(s)) {
		lt_guard_decide(&s->guard, true);
		detach_unlocked(s);
		return;
	}
	watch_measure(s, true);
	watch_update_gap(s);
	s->paused = false;
}

/* Measuring ends first, so that no call is seen with half its probes. */
static void end_session(struct session *s, enum lt_state state,
			const char *because)
{
	notice_changes(s);
	watch_measure(s, false);
	watch_update_gap(s);
	s->paused = false;
	s->state = state;
	s->ended_because = because;
}

/* The guard cannot watch from a stopped tool, and a debugger would save a probe as code. */
static const char *reason_to_end(const struct session *s)
{
	if (suspending)
		return "linetimes was suspended";
	if (s->has_program && subjects_check_tracers(&s->settings.filter))
		return "a debugger or another tracer attached to a measured process";
	return NULL;
}

static void look(struct session *s)
{
	const char *because = reason_to_end(s);
	bool overloaded = is_overloaded(s);

	if (because || (overloaded && !s->guard.pauses)) {
		end_session(s, because ? LT_STATE_STOPPED : LT_STATE_OVERLOADED,
			    because);
		detach_unlocked(s);
		return;
	}
	if (++looks % LT_SMOOTHING == 0)
		notice_changes(s);
	if (!s->guard.pauses)
		return;
	lt_guard_decide(&s->guard, overloaded);
	if (s->guard.wants_pause == s->paused)
		return;
	s->guard.changed_ns = s->guard.look_ns;
	(s->paused ? resume_session : pause_session)(s);
	s->guard.changed_ns = s->guard.look_ns = monotonic_ns();
}

static void on_suspend(int sig)
{
	suspending = true;
}

static void *watch(void *session)
{
	struct session *s = session;

	pthread_mutex_lock(&s->lock);
	while (s->state == LT_STATE_RUNNING) {
		read_events(s);
		if (monotonic_ns() - s->guard.look_ns >= LOOK_NS)
			look(s);
		pthread_mutex_unlock(&s->lock);
		stream_wait(&s->programs, s->wake_fd, LOOK_NS / 1000000);
		pthread_mutex_lock(&s->lock);
	}
	pthread_mutex_unlock(&s->lock);
	signal(SIGTSTP, s->old_suspend);
	if (suspending)
		kill(getpid(), SIGTSTP);
	suspending = false;
	return NULL;
}

int watch_start(struct session *s)
{
	s->wake_fd = eventfd(0, EFD_CLOEXEC);
	if (s->wake_fd < 0)
		return fail("eventfd: %m");
	s->old_suspend = signal(SIGTSTP, SIG_IGN);
	if (s->old_suspend != SIG_IGN)
		signal(SIGTSTP, on_suspend);
	if (!thread_start(&s->thread, watch, s))
		return 0;
	signal(SIGTSTP, s->old_suspend);
	close(s->wake_fd);
	s->wake_fd = -1;
	return -1;
}

void watch_stop(struct session *s)
{
	pthread_mutex_lock(&s->lock);
	if (s->state == LT_STATE_RUNNING)
		end_session(s, LT_STATE_STOPPED, NULL);
	pthread_mutex_unlock(&s->lock);
	if (s->wake_fd >= 0) {
		eventfd_write(s->wake_fd, 1);
		pthread_join(s->thread, NULL);
		close(s->wake_fd);
		s->wake_fd = -1;
	}
	watch_detach(s);
	free(loads);
	loads = NULL;
	reading_ns = 0;
}
