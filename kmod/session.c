// SPDX-License-Identifier: GPL-2.0-only

#include <linux/cpu.h>
#include <linux/file.h>
#include <linux/security.h>

#include "arm.h"
#include "cost.h"
#include "debugger.h"
#include "kprobe.h"
#include "livepatch.h"
#include "message.h"
#include "pool.h"
#include "sched.h"
#include "selftest.h"
#include "session.h"
#include "slowdown.h"
#include "stray.h"
#include "switches.h"
#include "uprobe.h"
#include "worker.h"

#define MAX_MEMORY_BYTES SZ_2G
#define MIN_STAGES 64
#define MAX_SLOWER_THAN_NS (24ULL * 3600 * NSEC_PER_SEC)

DEFINE_MUTEX(lt_lock);
struct workqueue_struct *lt_wq;
struct lt_session *lt_session;
struct lt_control_status lt_status;

static void set_state(struct lt_session *session, enum lt_state state)
{
	lockdep_assert_held(&lt_lock);
	session->state = state;
	WRITE_ONCE(lt_status.state, state);
}

enum measured {
	MEASURE_NOTHING,
	MEASURE_KERNEL_RULERS,
	MEASURE_USER_RULER,
	MEASURE_TARGETS,
};

static enum measured role_of(const struct lt_function *fn)
{
	if (!fn->plan->ruler)
		return MEASURE_TARGETS;
	return fn->user ? MEASURE_USER_RULER : MEASURE_KERNEL_RULERS;
}

static void set_measuring(struct lt_session *session, enum measured measured)
{
	struct lt_function *fn;

	lt_for_each_function(fn, session) {
		/* A handler that sees this also sees the sites' costs. */
		smp_store_release(&fn->measuring, role_of(fn) == measured);
	}
}

/* Moves the CPUs' counts into the totals, or throws both away. */
static void collect(struct lt_session *session, bool reset)
{
	struct lt_function *fn;

	lockdep_assert_held(&lt_lock);
	/* RCU does not wait for handlers on a CPU that is coming or going. */
	cpus_read_lock();
	lt_for_each_function(fn, session) {
		if (lt_session_is_armed(session))
			lt_function_count_misses(fn);
		lt_function_swap(fn, reset);
	}
	/* Handlers run with preemption off. */
	synchronize_rcu();
	cpus_read_unlock();
	lt_for_each_function(fn, session)
		lt_function_collect(fn, reset);
}

void lt_session_collect(struct lt_session *session)
{
	if (session->state != LT_STATE_RUNNING)
		return;
	collect(session, false);
	lt_cost_check(session);
}

static void restart_clock(struct lt_session *session)
{
	session->started_ns = ktime_get_real_ns();
	session->start_ticks = lt_clock();
	session->stop_ticks = session->start_ticks;
	WRITE_ONCE(lt_switches.kprobes_off, false);
	WRITE_ONCE(lt_switches.ftrace_off, false);
	lt_slowdown_reset();
}

u64 lt_session_now(const struct lt_session *session)
{
	return session->state == LT_STATE_RUNNING ? lt_clock() :
						    session->stop_ticks;
}

int lt_session_reset(struct lt_session *session)
{
	if (!session)
		return -ESRCH;
	/* Before it begins there is nothing to zero but the rulers. */
	if (session->state != LT_STATE_ARMING) {
		restart_clock(session);
		lt_stray_count_from(U64_MAX);
		collect(session, true);
		lt_stray_count_from(ktime_get_ns());
	}
	return 0;
}

/* Gives the plan of function @i of the session, or NULL after the last. */
static const struct lt_plan_function *plan_at(const struct lt_plan *plan,
					      unsigned int i)
{
	if (i < plan->nr_functions)
		return &plan->functions[i];
	i -= plan->nr_functions;
	return i < LT_NR_KERNEL_RULERS ? lt_ruler_plan(i) : NULL;
}

static unsigned int nr_stages(const struct lt_session *session,
			      const struct lt_plan_function *plan)
{
	if (plan->ruler || !session->filter.asked.slower_than_ns)
		return 0;
	return min(session->maxactive, MIN_STAGES + 2 * num_online_cpus());
}

static void set_conditions(struct lt_session *session, struct lt_function *fn)
{
	unsigned int i;

	if (fn->plan->ruler)
		return;
	if (lt_filter_is_set(&session->filter))
		fn->filter = &session->filter;
	fn->slower_than_ticks =
		lt_clock_from_ns(session->filter.asked.slower_than_ns);
	if (fn->plan->within != LT_NONE) {
		fn->scope = BIT(fn->plan->within);
		return;
	}
	for (i = 0; i < session->plan->nr_functions && !fn->plan->scope; i++)
		if (session->plan->functions[i].scope)
			fn->scope |= BIT(i);
}

/* Works out the memory before it takes any. */
static int allocate(struct lt_session *session, struct lt_control_arm *request)
{
	size_t limit = min_t(size_t, MAX_MEMORY_BYTES,
			     si_mem_available() * PAGE_SIZE / 2);
	size_t bytes = session->text_bytes + session->plan->bytes;
	unsigned int i, nr_sites = 0, nr_rows = 0, nr_own = 0;
	const struct lt_plan_function *plan;

	for (i = 0; (plan = plan_at(session->plan, i)); i++) {
		bytes += lt_function_bytes(plan, nr_stages(session, plan)) +
			 lt_kprobe_bytes(plan,
					 plan->ruler ? 1 : session->maxactive);
		nr_rows = max(nr_rows, plan->nr_rows);
		nr_sites += plan->nr_sites;
		nr_own += plan->ruler ? 0 : plan->nr_sites;
	}
	bytes += lt_pool_bytes(session->maxactive, nr_rows) +
		 lt_sched_bytes(session->maxactive);
	if (bytes > limit)
		return lt_fail(
			request->message, -E2BIG,
			"this needs %zu MiB, and the limit here is %zu MiB: measure fewer functions or lines, or lower maxactive",
			bytes >> 20, limit >> 20);
	session->memory_bytes = bytes;
	WRITE_ONCE(lt_status.sites, nr_own);

	session->batch = lt_calloc(nr_sites, sizeof(*session->batch));
	if (!session->batch)
		return -ENOMEM;
	for (i = 0; (plan = plan_at(session->plan, i)); i++) {
		struct lt_function *fn;

		fn = lt_function_create(plan, i, nr_stages(session, plan));
		if (!fn)
			return -ENOMEM;
		session->functions[i] = fn;
		set_conditions(session, fn);
		lt_livepatch_apply(fn);
	}
	return lt_pool_init(session->maxactive, nr_rows);
}

/* Returns @err. If that is an error, the tool learns that @fn was its cause. */
int lt_session_blame(const struct lt_function *fn, int err)
{
	if (err && !fn->plan->ruler)
		lt_status.blamed = fn->index + 1;
	return err;
}

/* A security module may not let the worker read the user's files. */
static int check_programs(struct lt_session *session,
			  struct lt_control_arm *request)
{
	struct lt_function *fn;
	int err = 0;

	lt_for_each_function(fn, session) {
		if (err || !fn->user)
			continue;
		fn->file = fget(request->fds[fn->index]);
		err = lt_session_blame(fn, lt_uprobe_locate(fn, fn->bases,
							    request->message));
	}
	return err;
}

bool lt_session_may_probe(void)
{
	return !security_locked_down(LOCKDOWN_KPROBES);
}

static int check_request(struct lt_control_arm *request)
{
	char *message = request->message;

	if (lt_session_is_armed(lt_session))
		return lt_fail(
			message, -EBUSY,
			"%s is being measured already, by %s: end that first, with 'linetimes stop'",
			lt_session->plan->functions[0].name, lt_session->owner);
	if (lt_session && lt_session->holder)
		return lt_fail(
			message, -EBUSY,
			"%s has yet to read its results for %s: wait for it, or end it",
			lt_session->owner, lt_session->plan->functions[0].name);
	if (!lt_session_may_probe())
		return lt_fail(
			message, -EPERM,
			"the kernel's lockdown (confidentiality) forbids probes");
	request->maxactive = request->maxactive ?: lt_maxactive;
	request->max_overhead = request->max_overhead ?: lt_max_overhead;
	if (request->maxactive > LT_MAX_ACTIVE)
		return lt_fail(message, -EINVAL, "maxactive must be 1 to %d",
			       LT_MAX_ACTIVE);
	if (request->max_overhead > 100)
		return lt_fail(message, -EINVAL,
			       "max_overhead must be 1 to 100");
	if (request->filter.slower_than_ns > MAX_SLOWER_THAN_NS)
		return lt_fail(message, -EINVAL,
			       "--slower-than must be at most 24 hours");
	return 0;
}

static void free_session(struct lt_session *session)
{
	unsigned int i;

	for (i = 0; session->functions[i]; i++) {
		lt_uprobe_put_file(session->functions[i]);
		lt_function_destroy(session->functions[i]);
	}
	kvfree(session->batch);
	lt_filter_uninit(&session->filter);
	lt_plan_free(session->plan);
	kvfree(session->text);
	kfree(session);
}

/* All that can be refused without giving up the last session's results. */
static int prepare(struct lt_session *session, struct lt_control_arm *request)
{
	char error[LT_ERROR_SIZE];
	int err;

	err = check_request(request);
	if (err)
		return err;
	err = lt_plan_parse(&session->plan, session->text, session->text_bytes,
			    error);
	if (err)
		return lt_fail(request->message, err, "plan: %s", error);
	session->maxactive = request->maxactive;
	session->guard.limit = request->max_overhead;
	return lt_filter_init(&session->filter, &request->filter,
			      request->message);
}

static int explain(char *message, int err)
{
	if (!err || message[0])
		return err;
	return lt_fail(message, err, "%s (error %d)",
		       err == -ENOMEM ? "out of memory" : "arming failed",
		       -err);
}

/*
 * Takes over @text, which is @request->plan_bytes long, and has the worker arm
 * it. The worker must not be busy. After a failure here, @request->message says
 * why; after one there, lt_status does.
 */
int lt_session_arm(struct lt_control_arm *request, char *text,
		   struct file *holder)
{
	struct lt_session *session = kzalloc(sizeof(*session), GFP_KERNEL);
	int err;

	request->message[0] = '\0';
	lt_status.blamed = 0;
	if (!session) {
		kvfree(text);
		return explain(request->message, -ENOMEM);
	}
	session->text = text;
	session->text_bytes = request->plan_bytes;
	session->holder = holder;
	session->owner_pid = current->tgid;
	spin_lock_init(&session->left_out_lock);
	snprintf(session->owner, sizeof(session->owner), "%s (pid %d)",
		 current->comm, task_tgid_nr(current));
	err = prepare(session, request);
	if (err) {
		free_session(session);
		return explain(request->message, err);
	}

	lt_session_destroy();
	lt_session = session;
	set_state(session, LT_STATE_ARMING);
	lt_clock_choose();
	err = allocate(session, request) ?: check_programs(session, request);
	if (err) {
		lt_session_destroy();
		return explain(request->message, err);
	}
	lt_status.error = 0;
	lt_status.message[0] = '\0';
	WRITE_ONCE(lt_status.phase, LT_PHASE_CHECKING);
	lt_worker_ask(LT_JOB_ARM);
	return 0;
}

static struct lt_function *kernel_ruler(const struct lt_session *session,
					unsigned int i)
{
	return session->functions[session->plan->nr_functions + i];
}

/* Whether any target is in a program, or any in the kernel. */
static bool has_targets(const struct lt_session *session, bool user)
{
	const struct lt_function *fn;

	lt_for_each_function(fn, session)
		if (!fn->plan->ruler && fn->user == user)
			return true;
	return false;
}

static int calibrate(struct lt_session *session, char *message)
{
	int err;

	WRITE_ONCE(lt_status.phase, LT_PHASE_CALIBRATING);
	mutex_lock(&lt_lock);
	set_measuring(session, MEASURE_KERNEL_RULERS);
	lt_ruler_least_ticks();
	set_measuring(session, MEASURE_USER_RULER);
	collect(session, false);
	err = lt_cost_calibrate(session, false);
	mutex_unlock(&lt_lock);
	if (err)
		return lt_fail(message, err, LT_PROBES_DO_NOT_FIRE);
	lt_slowdown_start(kernel_ruler(session, 0));
	return 0;
}

static int arm(struct lt_session *session, char *message)
{
	int err;

	session->has_probes = true;
	session->ruler_bare_ticks = lt_ruler_bare_ticks();
	err = lt_selftest_run(message) ?: lt_sched_init(session->maxactive);
	if (err)
		return err;
	if (has_targets(session, true))
		lt_debugger_start();
	lt_cost_guess(session, lt_clock_from_ns(lt_selftest_trap_ns()));
	lt_guard_start(session);
	return lt_arm(session, message) ?: calibrate(session, message);
}

static void disarm(struct lt_session *session)
{
	WRITE_ONCE(lt_status.phase, LT_PHASE_REMOVING);
	lt_guard_stop();
	lt_disarm(session);
	lt_sched_uninit();
	lt_debugger_stop();
	session->has_probes = false;
}

static int explain_stop(const struct lt_guard *guard, char *message)
{
	if (!guard->tripped)
		return lt_fail(message, -ESRCH,
			       "the session was stopped before it began");
	return lt_fail(
		message, -EDQUOT,
		"overload: the probes took %u%% of CPU %u while they were being armed, and the limit is %u%%; try --sparse or --lines A-B, or raise --max-overhead",
		guard->percent, guard->cpu, guard->limit);
}

void lt_session_arm_job(void)
{
	struct lt_session *session = lt_session;
	int err = arm(session, lt_status.message);

	mutex_lock(&lt_lock);
	if (lt_worker_has(LT_JOB_DISARM))
		err = explain_stop(&session->guard, lt_status.message);
	if (err) {
		set_measuring(session, MEASURE_NOTHING);
		mutex_unlock(&lt_lock);
		disarm(session);
		mutex_lock(&lt_lock);
		lt_session_destroy();
		lt_status.error = explain(lt_status.message, err);
		lt_worker_done(LT_JOB_DISARM);
	}
	lt_worker_done(LT_JOB_ARM);
	mutex_unlock(&lt_lock);
}

void lt_session_disarm_job(void)
{
	disarm(lt_session);
	lt_worker_done(LT_JOB_DISARM);
}

static void watch_switches(const struct lt_session *session)
{
	const struct lt_site *trap = kernel_ruler(session, 0)->sites;

	while (!trap->place->nojump)
		trap++;
	lt_switches.hook = kernel_ruler(session, 1)->sites->kp.addr;
	if (!kprobe_ftrace(&kernel_ruler(session, 1)->sites->kp))
		lt_switches.hook = trap->kp.addr;
	/* Whoever sees this also sees the hook. */
	smp_store_release(&lt_switches.trap, trap->kp.addr);
}

/* Fails, and stops the session, if a program's ruler has not run. */
int lt_session_begin(struct lt_session *session)
{
	struct lt_function *fn;

	if (session->state != LT_STATE_ARMING || lt_worker_has(LT_JOB_ARM))
		return -ESRCH;
	set_measuring(session, MEASURE_NOTHING);
	if (has_targets(session, true)) {
		collect(session, false);
		if (lt_cost_calibrate(session, true)) {
			lt_session_stop(session, LT_STATE_STOPPED);
			return -ENODATA;
		}
	}
	lt_pool_pop(); /* the record that the ruler borrowed */
	lt_for_each_function(fn, session) {
		lt_function_count_misses(fn);
		fn->total->missed = 0;
		fn->lost_hits = 0;
	}
	lt_stray_init();
	restart_clock(session);
	if (has_targets(session, false))
		watch_switches(session);
	set_state(session, LT_STATE_RUNNING);
	set_measuring(session, MEASURE_TARGETS);
	return 0;
}

/* Measuring ends first, so that no call is seen with half its probes. */
void lt_session_stop(struct lt_session *session, enum lt_state state)
{
	if (!lt_session_is_armed(session))
		return;
	if (!lt_worker_has(LT_JOB_ARM)) {
		set_measuring(session, MEASURE_NOTHING);
		WRITE_ONCE(lt_switches.trap, NULL);
		session->stop_ticks = lt_session_now(session);
		/* A handler that was past its check may yet use the tally. */
		synchronize_rcu();
		lt_session_collect(session);
		set_state(session, state);
	}
	lt_worker_ask(LT_JOB_DISARM);
}

/* Its probes must be gone, or never have been put in. */
void lt_session_destroy(void)
{
	struct lt_session *session = lt_session;

	if (!session)
		return;
	lt_session = NULL;
	lt_pool_uninit();
	free_session(session);
	WRITE_ONCE(lt_status.state, LT_STATE_IDLE);
	WRITE_ONCE(lt_status.armed, 0);
}

/* For the filter of uprobes, which runs only while there is a session. */
void lt_session_leave_out(const struct lt_left_out *process)
{
	struct lt_session *session = lt_session;
	unsigned int i;

	if (lt_worker_has(LT_JOB_DISARM) ||
	    process->task.pid == session->owner_pid)
		return;
	spin_lock(&session->left_out_lock);
	for (i = 0; i < min(session->nr_left_out, LT_MAX_LEFT_OUT); i++)
		if (session->left_out[i].task.pid == process->task.pid)
			goto unlock;
	if (i < LT_MAX_LEFT_OUT)
		session->left_out[i] = *process;
	/* Readers take no lock, and see only whole entries. */
	smp_store_release(&session->nr_left_out, i + 1);
unlock:
	spin_unlock(&session->left_out_lock);
}
