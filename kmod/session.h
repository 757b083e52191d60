/* SPDX-License-Identifier: GPL-2.0-only */
/* The one session. */
#ifndef _LT_SESSION_H
#define _LT_SESSION_H

#include <linux/mutex.h>
#include <linux/workqueue.h>

#include "filter.h"
#include "function.h"
#include "guard.h"
#include "ruler.h"
#include "slow.h"

#define LT_DEFAULT_ACTIVE 4096
#define LT_DEFAULT_OVERHEAD 25
#define LT_OWNER_SIZE 64
#define LT_MAX_LEFT_OUT 8U

/* A process that got no uprobes: it is traced, or else it also reads the file. */
struct lt_left_out {
	struct lt_task task;
	struct lt_task tracer; /* all zero if there is none */
};

/*
 * A session goes from ARMING, through lt_session_begin(), to RUNNING, and from
 * either to STOPPED or OVERLOADED. Then its results are final, and the worker
 * takes its probes out. The results stay until the next session or the module's
 * exit. A session that fails or is stopped while the worker arms it is destroyed.
 *
 * lt_lock covers lt_session and all that hangs from it, with two exceptions. The
 * probe path writes the live tallies, the records and lt_cpu. And the worker
 * changes the probes under lt_probes_lock alone, because that can take minutes;
 * readers keep away from the sites while the session is ARMING.
 */
struct lt_session {
	enum lt_state state;
	struct file *holder; /* stops it when closed; NULL once detached */
	char owner[LT_OWNER_SIZE];
	pid_t owner_pid;
	char *text;
	size_t text_bytes;
	struct lt_plan *plan;
	struct lt_filter filter;
	struct lt_guard guard;
	bool has_probes; /* under lt_probes_lock */
	spinlock_t left_out_lock;
	struct lt_left_out left_out[LT_MAX_LEFT_OUT];
	unsigned int nr_left_out; /* one too many if there were more */
	unsigned int maxactive;
	unsigned int nr_registered;
	size_t memory_bytes;
	s64 ruler_bare_ticks;
	u64 started_ns; /* since 1970 */
	u64 start_ticks;
	u64 stop_ticks;
	struct kprobe **batch; /* has room for every site */
	/* The plan's, then the kernel's rulers, then NULL. */
	struct lt_function *functions[LT_MAX_FUNCTIONS + LT_MAX_RULERS +
				      LT_NR_KERNEL_RULERS + 1];
};

#define lt_for_each_function(fn, session)      \
	for (fn = (session)->functions[0]; fn; \
	     fn = (session)->functions[fn->index + 1])

extern struct mutex lt_lock;
extern struct workqueue_struct *lt_wq;
extern struct lt_session *lt_session;
extern struct lt_control_status lt_status; /* can be read without the lock */
extern unsigned int lt_maxactive;
extern unsigned int lt_max_overhead;

static inline bool lt_session_is_armed(const struct lt_session *session)
{
	return session && (session->state == LT_STATE_ARMING ||
			   session->state == LT_STATE_RUNNING);
}

bool lt_session_may_probe(void);
void lt_session_arm_job(void);
void lt_session_disarm_job(void);
void lt_session_leave_out(const struct lt_left_out *process);

/* All of these need lt_lock. */
int lt_session_arm(struct lt_control_arm *request, char *text,
		   struct file *holder);
int lt_session_blame(const struct lt_function *fn, int err);
int lt_session_begin(struct lt_session *session);
void lt_session_collect(struct lt_session *session);
int lt_session_reset(struct lt_session *session);
void lt_session_stop(struct lt_session *session, enum lt_state state);
void lt_session_destroy(void);
u64 lt_session_now(const struct lt_session *session);

#endif
