/* SPDX-License-Identifier: GPL-2.0-only */
/* The one session, its targets, and what each file of the module does for them. */
#ifndef _LT_SESSION_H
#define _LT_SESSION_H

#include <linux/miscdevice.h>
#include <linux/mutex.h>
#include <linux/workqueue.h>

#include "control.h"
#include "core/call.h"
#include "core/guard.h"
#include "worker.h"

/* Writes the reason to @message, of LT_MESSAGE_SIZE bytes, and gives @err. */
#define lt_fail(message, err, ...) \
	(snprintf(message, LT_MESSAGE_SIZE, __VA_ARGS__), (err))

/* Which calls count, by who makes them and where. */
struct lt_filter {
	struct lt_control_filter asked;
	struct pid *pids[LT_MAX_PIDS];
	struct pid *ancestor;
	struct cgroup *cgroup;
	cpumask_var_t cpus;
	bool by_task;
};

/* A probed function: one of the user's, or code that is there for calibration. */
struct lt_target {
	struct lt_function fn;
	const struct lt_plan *plan;
	const struct lt_probe_ops *ops;
	void *probes; /* one for each site; see lt_for_each_probe() */
	unsigned long *bases; /* of each code; in a program, file offsets */
	struct lt_stats *total;
	struct file *file; /* of a program, while it is armed */
	struct inode *inode; /* while this is set, writes to file are denied */
	loff_t file_bytes;
	s64 noise_ticks;
	bool gone; /* its module was unloaded */
	char patch[LT_NAME_SIZE]; /* the live patch that has replaced it */
};

/*
 * A session goes from ARMING, through lt_session_begin(), to RUNNING, and from
 * either to STOPPED or OVERLOADED. Then its results are final, and the worker
 * takes its probes out. A RUNNING session may be paused; see pause.c. The results stay until the next session or the module's
 * exit. A session that fails or is stopped while the worker arms it is destroyed.
 *
 * lt_lock covers lt_session and all that hangs from it, with two exceptions. The
 * core writes the live statistics, the records and lt_cpu. And the worker changes
 * the probes under lt_probes_lock alone, because that can take minutes; readers
 * keep away from the probes while the session is ARMING. Each function asserts the
 * lock that it needs.
 */
struct lt_session {
	enum lt_state state;
	struct file *holder; /* stops it when closed; NULL once detached */
	char owner[LT_NAME_SIZE];
	pid_t owner_pid;
	struct lt_table *table;
	size_t table_bytes;
	struct lt_target
		*targets; /* the user's, and then those for calibration */
	unsigned int nr_targets; /* of the user's */
	unsigned int nr_probed; /* of all */
	struct lt_filter filter;
	struct lt_guard guard; /* written by the guard's work alone */
	char stub_name[LT_NAME_SIZE];
	u32 first_sample,
		sample; /* --sample, and what the guard has made of it */
	bool has_copies;
	bool only_copies; /* so it has no kprobes, not even for calibration */
	bool gave_way; /* see struct lt_results */
	bool has_probes; /* under lt_probes_lock */
	bool paused; /* the same: the probes are off, or going off */
	spinlock_t left_out_lock;
	struct lt_left_out left_out[LT_MAX_LEFT_OUT];
	unsigned int nr_left_out;
	unsigned int maxactive;
	bool stacks;
	bool follows;
	u64 paused_since_ns; /* what the last gap does not have yet; or 0 */
	u64 nr_gaps;
	struct lt_gap gaps[LT_NR_GAPS];
	u64 started_ns; /* since 1970 */
	u64 start_ticks;
	u64 stop_ticks;
};

#define lt_for_each_target(t, s) \
	for (t = (s)->targets; t < (s)->targets + (s)->nr_targets; t++)
#define lt_for_each_probed(t, s) \
	for (t = (s)->targets; t < (s)->targets + (s)->nr_probed; t++)

/* What becomes of the counts so far, and of the calls in flight. */
enum lt_collect {
	LT_COLLECT_ADD, /* they join the total */
	LT_COLLECT_LAST, /* the same, and the caller will then clear the total */
	LT_COLLECT_RESET, /* they are dropped, and so are the calls in flight */
};

extern struct mutex lt_lock;
extern struct workqueue_struct *lt_wq;
extern struct lt_session *lt_session;
extern struct lt_control_status lt_status; /* can be read without the lock */
extern unsigned int lt_maxactive;
extern unsigned int lt_max_overhead;
extern struct miscdevice lt_device;

static inline bool lt_session_is_armed(const struct lt_session *session)
{
	return session && (session->state == LT_STATE_ARMING ||
			   session->state == LT_STATE_RUNNING);
}

/* session.c */
bool lt_session_may_probe(void);
int lt_session_arm(struct lt_control_arm *request, struct lt_table *table,
		   struct file *holder);
void lt_session_arm_job(void);
int lt_session_blame(const struct lt_target *target, int err);
int lt_session_start_hooks(struct lt_session *session);
void lt_session_stop_hooks(struct lt_session *session);
void lt_session_measure(struct lt_session *session, bool on);
int lt_session_begin(struct lt_session *session);
void lt_session_collect(struct lt_session *session, enum lt_collect how);
void lt_session_clear(struct lt_session *session, u64 now);
int lt_session_reset(struct lt_session *session);
u64 lt_session_now(const struct lt_session *session);
void lt_session_stop(struct lt_session *session, enum lt_state state);
void lt_session_disarm_job(void);
void lt_session_destroy(void);
void lt_session_module_going(struct lt_session *session, const char *name);
void lt_session_leave_out(const struct lt_left_out *process);

/* target.c: memory, and the moving of counts from CPUs to readers. */
size_t lt_target_bytes(const struct lt_session *session,
		       const struct lt_plan *plan);
int lt_target_init(const struct lt_session *session, struct lt_target *target,
		   const struct lt_plan *plan);
void lt_target_uninit(struct lt_target *target);
void lt_target_count_misses(struct lt_target *target);
void lt_target_swap(struct lt_target *target, enum lt_collect how);
void lt_target_collect(struct lt_target *target, enum lt_collect how);

/* host.c */
void lt_clock_choose(void);
u64 lt_clock_to_ns(s64 ticks);
s64 lt_clock_from_ns(u64 ns);
size_t lt_pool_bytes(unsigned int maxactive, const struct lt_shape *largest);
int lt_pool_init(unsigned int maxactive, const struct lt_shape *largest);
void lt_pool_clear(void);
void lt_pool_uninit(void);
const struct lt_call *lt_pool_next(const struct lt_target *target,
				   const struct lt_call *call);

/* filter.c */
int lt_filter_init(struct lt_filter *filter,
		   const struct lt_control_filter *asked, char *message);
void lt_filter_uninit(struct lt_filter *filter);
bool lt_filter_has_mm(const struct lt_filter *filter, struct mm_struct *mm);
bool lt_filter_shuns_current(const struct lt_filter *filter);

/* calibrate.c: what each kind of probe costs on this machine. */
#define LT_NR_CALIBRATION_PLANS 2
extern struct lt_plan lt_calibration_plans[LT_NR_CALIBRATION_PLANS];
void lt_calibrate_plan(struct lt_plan *plan, struct lt_plan_site *sites,
		       unsigned int nr, enum lt_probe_type type);
void lt_calibrate_init(void);
void lt_calibrate_prepare(struct lt_session *session, s64 trap_ticks);
s64 lt_calibrate_run(void);
int lt_calibrate(struct lt_session *session, const struct lt_probe_ops *ops);
void lt_calibrate_check(struct lt_session *session);

/* guard.c stops a session that costs too much, as slowdown.c measures it. */
void lt_guard_start(struct lt_session *session);
void lt_guard_stop(void);
void lt_slowdown_init(void);
void lt_slowdown_start(const struct lt_target *calibration);
void lt_slowdown_sample(int cpu, s64 spent_ticks, u64 period_ns);
void lt_slowdown_stop(void);
void lt_slowdown_reset(bool new_session);
unsigned int lt_slowdown_percent(bool lately);

/* pause.c */
void lt_pause_job(void);
void lt_pause_update(struct lt_session *session);
void lt_pause_end_gap(struct lt_session *session);
void lt_pause_clear(struct lt_session *session);

/* follow.c */
size_t lt_follow_bytes(const struct lt_session *session);
int lt_follow_init(const struct lt_shape *largest);
void lt_follow_uninit(void);
int lt_follow_read(struct file *file, void __user *to);

/* device.c, results.c, debugfs.c and helper.c */
int lt_open_as_admin(struct inode *inode, struct file *file);
ssize_t lt_results_read(struct file *file, char __user *to, size_t len,
			loff_t *pos, bool clear);
void lt_results_name_callers(const struct lt_target *target,
			     struct lt_slow_call *slow, char *names,
			     size_t *used);
void lt_debugfs_create(struct dentry *dir);
int lt_helper_plan(const char *path, const char *targets, void **table,
		   u32 *bytes);

#endif
