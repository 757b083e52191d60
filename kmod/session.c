// SPDX-License-Identifier: GPL-2.0-only
/* The session's way through its states, which session.h describes. */

#include <linux/cpu.h>
#include <linux/security.h>

#include "copy/copy.h"
#include "hooks.h"
#include "probes/kprobe.h"
#include "probes/uprobe.h"

#define MAX_MEMORY_BYTES SZ_2G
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

/* Measures the user's targets, or else the calibration code of one @type, if any. */
static void set_measuring(struct lt_session *session, bool users,
			  const struct lt_probe_ops *type)
{
	struct lt_target *target;

	lt_for_each_probed(target, session)
		lt_core_set_state(&target->fn,
				  target->plan->calibrates ?
					  target->ops == type :
					  users,
				  lt_livepatch_pauses(target));
}

static bool measures_with(const struct lt_session *session,
			  const struct lt_probe_ops *type)
{
	const struct lt_target *target;

	lt_for_each_target(target, session)
		if (target->ops == type)
			return true;
	return false;
}

static struct lt_target *own_calibration(const struct lt_session *session)
{
	return session->targets + session->nr_probed - LT_NR_CALIBRATION_PLANS;
}

/* Takes the CPUs' counts. A reader sees whole calls, and handlers need no lock. */
static void collect_counts(struct lt_session *session, enum lt_collect how)
{
	struct lt_target *target;

	if (how != LT_COLLECT_ADD)
		WRITE_ONCE(lt_counting_since_ns, U64_MAX);
	/* RCU does not wait for handlers on a CPU that is coming or going. */
	cpus_read_lock();
	if (session->has_copies && session->state == LT_STATE_RUNNING)
		lt_countdowns_settle();
	lt_for_each_probed(target, session) {
		if (lt_session_is_armed(session))
			lt_target_count_misses(target);
		lt_target_swap(target, how);
	}
	/* Handlers run with preemption off. */
	synchronize_rcu();
	cpus_read_unlock();
	lt_for_each_probed(target, session)
		lt_target_collect(target, how);
	if (how != LT_COLLECT_ADD)
		WRITE_ONCE(lt_counting_since_ns, ktime_get_ns());
}

void lt_session_collect(struct lt_session *session, enum lt_collect how)
{
	if (session->state != LT_STATE_RUNNING)
		return;
	collect_counts(session, how);
	lt_calibrate_check(session);
}

/* Starts the results anew from @now. */
void lt_session_clear(struct lt_session *session, u64 now)
{
	struct lt_target *target;

	lockdep_assert_held(&lt_lock);
	lt_for_each_target(target, session)
		lt_stats_clear(target->total);
	session->started_ns = ktime_get_real_ns() -
			      lt_clock_to_ns(lt_host_clock() - now);
	lt_pause_clear(session);
	session->start_ticks = now;
	session->stop_ticks = now;
	WRITE_ONCE(session->gave_way, false);
	WRITE_ONCE(lt_switches.kprobes_off, false);
	WRITE_ONCE(lt_switches.ftrace_off, false);
	lt_slowdown_reset(false);
}

u64 lt_session_now(const struct lt_session *session)
{
	lockdep_assert_held(&lt_lock);
	return session->state == LT_STATE_RUNNING ? lt_host_clock() :
						    session->stop_ticks;
}

int lt_session_reset(struct lt_session *session)
{
	if (!session)
		return -ESRCH;
	/* Before it begins there are only the counts of calibration. */
	if (session->state != LT_STATE_ARMING) {
		lt_pause_update(session);
		lt_session_clear(session, lt_host_clock());
		collect_counts(session, LT_COLLECT_RESET);
	}
	return 0;
}

/* The table's plans, and then the module's own. */
static const struct lt_plan *plan_at(const struct lt_session *session,
				     unsigned int i)
{
	const struct lt_table *table = session->table;

	if (i < table->nr_plans)
		return &table->plans[i];
	i -= table->nr_plans;
	if (session->has_copies && !i--)
		return &lt_copy_calibration_plan;
	return &lt_calibration_plans[i];
}

static unsigned int count_plans(const struct lt_session *session)
{
	return session->table->nr_plans + session->has_copies +
	       (session->only_copies ? 0 : LT_NR_CALIBRATION_PLANS);
}

static void set_conditions(struct lt_session *session, struct lt_target *target)
{
	const struct lt_filter *filter = &session->filter;
	struct lt_function *fn = &target->fn;
	const struct lt_target *other;

	fn->has_filter = filter->by_task || filter->asked.cpus[0];
	fn->host.filter = fn->has_filter ? filter : NULL;
	fn->slower_than_ticks = lt_clock_from_ns(filter->asked.slower_than_ns);
	fn->follows = session->follows;
	fn->is_scope = target->plan->is_scope;
	if (target->plan->within != LT_NONE)
		fn->within = &session->targets[target->plan->within].fn;
	/* The callers of any other have been sampled. */
	if (session->sample > 1 && !fn->within && !fn->is_scope)
		fn->sample = session->sample;
	lt_for_each_target(other, session)
		fn->needs_scope |= other->plan->is_scope && !fn->is_scope;
}

/* Works out the memory before it takes any. */
static int allocate_targets(struct lt_session *session, char *message)
{
	size_t limit = min_t(size_t, MAX_MEMORY_BYTES,
			     si_mem_available() * PAGE_SIZE / 2);
	unsigned int nr = count_plans(session);
	struct lt_shape largest = { .has_stacks = session->stacks };
	unsigned int i, nr_sites = 0;
	size_t bytes = session->table_bytes;
	const struct lt_plan *plan;
	int err = 0;

	for (i = 0; i < nr; i++) {
		plan = plan_at(session, i);
		bytes += lt_target_bytes(session, plan);
		largest.nr_rows = max(largest.nr_rows, plan->nr_rows);
		largest.nr_values =
			max_t(u32, largest.nr_values, plan->nr_values);
		nr_sites += plan->calibrates ? 0 : plan->nr_sites;
	}
	bytes += lt_pool_bytes(session->maxactive, &largest) +
		 lt_hooks_bytes(session) + lt_follow_bytes(session);
	if (bytes > limit)
		return lt_fail(
			message, -E2BIG,
			"this needs %zu MiB, and the limit here is %zu MiB: measure fewer functions or lines, or lower maxactive",
			bytes >> 20, limit >> 20);
	WRITE_ONCE(lt_status.sites, nr_sites);
	session->targets = lt_calloc(nr, sizeof(*session->targets));
	if (!session->targets)
		return -ENOMEM;
	for (i = 0; i < nr && !err; i++) {
		plan = plan_at(session, i);
		session->nr_probed++;
		session->nr_targets += !plan->calibrates;
		err = lt_target_init(session, &session->targets[i], plan);
	}
	if (!err && session->stacks)
		err = lt_stacks_init();
	if (!err && session->follows)
		err = lt_follow_init(&largest);
	return err ?: lt_pool_init(session->maxactive, &largest);
}

/* Returns @err. If that is an error, the tool learns that @target was its cause. */
int lt_session_blame(const struct lt_target *target, int err)
{
	if (err && !target->plan->calibrates)
		lt_status.blamed = target->fn.index + 1;
	return err;
}

/* Not left to the worker, which a security module may keep from the user's files. */
static int open_targets(struct lt_session *session,
			struct lt_control_arm *request)
{
	struct lt_target *t;
	int err = 0;

	lt_for_each_target(t, session)
		set_conditions(session, t);
	lt_for_each_probed(t, session)
		if (!err && t->ops->open)
			err = lt_session_blame(
				t, t->ops->open(t, request->fds[t->fn.index],
						request->message));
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
			lt_session->table->plans[0].name, lt_session->owner);
	if (lt_session && lt_session->holder)
		return lt_fail(
			message, -EBUSY,
			"%s has yet to read its results for %s: wait for it, or end it",
			lt_session->owner, lt_session->table->plans[0].name);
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
	if (request->sample > LT_MAX_SAMPLE)
		return lt_fail(message, -EINVAL, "--sample must be at most %d",
			       LT_MAX_SAMPLE);
	if (request->filter.slower_than_ns > MAX_SLOWER_THAN_NS)
		return lt_fail(message, -EINVAL,
			       "--slower-than must be at most 24 hours");
	return 0;
}

static void free_session(struct lt_session *session)
{
	while (session->nr_probed)
		lt_target_uninit(&session->targets[--session->nr_probed]);
	kvfree(session->targets);
	lt_filter_uninit(&session->filter);
	kvfree(session->table);
	kfree(session);
}

/* All that can be refused without giving up the last session's results. */
static int prepare_session(struct lt_session *session,
			   struct lt_control_arm *request)
{
	int err = check_request(request);
	const char *fault;
	unsigned int i;

	if (err)
		return err;
	fault = lt_table_load(session->table, session->table_bytes);
	if (fault)
		return lt_fail(
			request->message, -EINVAL,
			"the plan's table is refused, since %s: install the tool and the module of one release",
			fault);
	session->only_copies = true;
	for (i = 0; i < session->table->nr_plans; i++) {
		bool copied = session->table->plans[i].type == LT_COPIES;

		session->has_copies |= copied;
		session->only_copies &= copied;
	}
	memcpy(session->stub_name, request->stub, sizeof(request->stub) - 1);
	session->first_sample = request->sample;
	session->sample = request->sample;
	session->maxactive = request->maxactive;
	session->stacks = request->stacks;
	session->follows = request->follows;
	session->guard.pauses = request->pauses;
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
 * Takes over @table, which is @request->table_bytes long, and has the worker arm
 * it. The worker must not be busy. After a failure here, @request->message says
 * why; after one there, lt_status does.
 */
int lt_session_arm(struct lt_control_arm *request, struct lt_table *table,
		   struct file *holder)
{
	struct lt_session *session = kzalloc(sizeof(*session), GFP_KERNEL);
	int err;

	lockdep_assert_held(&lt_lock);
	request->message[0] = '\0';
	lt_status.blamed = 0;
	if (!session) {
		kvfree(table);
		return explain(request->message, -ENOMEM);
	}
	session->table = table;
	session->table_bytes = request->table_bytes;
	session->holder = holder;
	session->owner_pid = current->tgid;
	spin_lock_init(&session->left_out_lock);
	snprintf(session->owner, sizeof(session->owner), "%s (pid %d)",
		 current->comm, task_tgid_nr(current));
	err = prepare_session(session, request);
	if (err) {
		free_session(session);
		return explain(request->message, err);
	}

	lt_session_destroy();
	lt_session = session;
	set_state(session, LT_STATE_ARMING);
	lt_clock_choose();
	err = allocate_targets(session, request->message) ?:
		      open_targets(session, request);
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

static int calibrate_kprobes(struct lt_session *session, char *message)
{
	int err;

	WRITE_ONCE(lt_status.phase, LT_PHASE_CALIBRATING);
	mutex_lock(&lt_lock);
	set_measuring(session, false, &lt_kprobe_ops);
	lt_calibrate_run();
	/* The tool runs its own calibration code before LT_IOC_BEGIN. */
	set_measuring(session, false, &lt_uprobe_ops);
	collect_counts(session, LT_COLLECT_ADD);
	err = lt_calibrate(session, &lt_kprobe_ops);
	mutex_unlock(&lt_lock);
	if (err)
		return lt_fail(message, err, LT_PROBES_DO_NOT_FIRE);
	lt_slowdown_start(own_calibration(session));
	return 0;
}

/* lt_session_stop_hooks() must follow, even after a failure. */
int lt_session_start_hooks(struct lt_session *session)
{
	int err = lt_hooks_start(session);

	if (!err && measures_with(session, &lt_uprobe_ops))
		lt_debugger_start();
	return err;
}

void lt_session_stop_hooks(struct lt_session *session)
{
	lt_hooks_stop();
	lt_debugger_stop();
	lt_copy_hooks_stopped(session);
}

static int arm_session(struct lt_session *session, char *message)
{
	unsigned int type;
	int err;

	lockdep_assert_held(&lt_probes_lock);
	session->has_probes = true;
	err = session->only_copies ? 0 : lt_selftest_run(message);
	if (err)
		return err;
	lt_calibrate_prepare(session, lt_clock_from_ns(lt_selftest_trap_ns()));
	err = lt_session_start_hooks(session);
	if (err)
		return err;
	lt_guard_start(session);
	for (type = 0; type < LT_NR_PROBE_TYPES && !err; type++)
		err = lt_probe_types[type]->arm(session, message);
	if (err || session->only_copies)
		return err;
	return calibrate_kprobes(session, message);
}

/* Uprobes go first, since kprobes may have to wait for a grace period. */
static void disarm_session(struct lt_session *session)
{
	unsigned int type;

	WRITE_ONCE(lt_status.phase, LT_PHASE_REMOVING);
	lt_guard_stop();
	for (type = LT_NR_PROBE_TYPES; type--;)
		lt_probe_types[type]->disarm(session);
	lt_session_stop_hooks(session);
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
	int err = arm_session(session, lt_status.message);

	mutex_lock(&lt_lock);
	if (lt_worker_has(LT_JOB_DISARM))
		err = explain_stop(&session->guard, lt_status.message);
	if (err) {
		set_measuring(session, false, NULL);
		mutex_unlock(&lt_lock);
		disarm_session(session);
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
	disarm_session(lt_session);
	lt_worker_done(LT_JOB_DISARM);
}

/* Lets calls of the user's targets start and end, or no longer. */
void lt_session_measure(struct lt_session *session, bool on)
{
	lockdep_assert_held(&lt_lock);
	if (on) {
		lt_unmatched_reset();
		WRITE_ONCE(lt_counting_since_ns, ktime_get_ns());
	}
	set_measuring(session, on, NULL);
}

/* Fails, and stops the session, if the tool has not run its calibration code. */
int lt_session_begin(struct lt_session *session)
{
	struct lt_target *target;

	if (session->state != LT_STATE_ARMING || lt_worker_has(LT_JOB_ARM))
		return -ESRCH;
	set_measuring(session, false, NULL);
	if (measures_with(session, &lt_uprobe_ops)) {
		collect_counts(session, LT_COLLECT_ADD);
		if (lt_calibrate(session, &lt_uprobe_ops)) {
			lt_session_stop(session, LT_STATE_STOPPED);
			return -ENODATA;
		}
	}
	lt_host_take_record(); /* the one that calibration borrowed */
	lt_for_each_target(target, session)
		lt_target_count_misses(target);
	lt_session_clear(session, lt_host_clock());
	if (measures_with(session, &lt_kprobe_ops))
		lt_switches_watch(own_calibration(session),
				  own_calibration(session) + 1);
	set_state(session, LT_STATE_RUNNING);
	lt_session_measure(session, true);
	return 0;
}

/* Measuring ends first, so that no call is seen with half its probes. */
void lt_session_stop(struct lt_session *session, enum lt_state state)
{
	lockdep_assert_held(&lt_lock);
	if (!lt_session_is_armed(session))
		return;
	if (!lt_worker_has(LT_JOB_ARM)) {
		set_measuring(session, false, NULL);
		WRITE_ONCE(lt_switches.trap, NULL);
		session->stop_ticks = lt_session_now(session);
		/* A handler that was past its check may yet use the statistics. */
		synchronize_rcu();
		lt_session_collect(session, LT_COLLECT_ADD);
		lt_pause_end_gap(session);
		set_state(session, state);
	}
	lt_worker_ask(LT_JOB_DISARM);
}

/* Its probes must be gone, or never have been put in. */
void lt_session_destroy(void)
{
	struct lt_session *session = lt_session;

	lockdep_assert_held(&lt_lock);
	if (!session)
		return;
	lt_session = NULL;
	lt_pool_uninit();
	lt_stacks_uninit();
	lt_follow_uninit();
	free_session(session);
	WRITE_ONCE(lt_status.state, LT_STATE_IDLE);
	WRITE_ONCE(lt_status.armed, 0);
	WRITE_ONCE(lt_status.blind, false);
}

void lt_session_module_going(struct lt_session *session, const char *name)
{
	struct lt_target *target;
	bool blind = true;

	lt_kprobe_module_going(session, name);
	lt_for_each_target(target, session) {
		target->gone |= !target->fn.in_program &&
				!strcmp(target->plan->object, name);
		blind &= target->gone;
	}
	if (blind)
		WRITE_ONCE(lt_status.blind, true);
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
