/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The copy engine in the kernel. The tool has rewritten the targets, and loaded the
 * copies in a stub module. An ftrace hook leads each call to a gate, which asks
 * lt_copy_enter() whether it is to run the copy or the original.
 */
#ifndef _LT_COPY_H
#define _LT_COPY_H

#include "copy/unit.h"
#include "probes/probe.h"

/* What lies in a struct lt_copy_point. */
struct lt_point {
	/* NULL while nothing is measured, and for good once its session has ended. */
	struct lt_probe *probe;
	struct lt_function
		*fn; /* the probe's, if its body is exclusive; or NULL */
	long __percpu *residents;
	unsigned long start; /* of its body's copy */
	struct lt_point *sites; /* of its body */
	u32 nr_sites;
	u8 role;
	u8 countdown; /* LT_NR_COUNTDOWNS if it has none */
	bool usual; /* a gate that only has to call lt_core_enter() */
	bool leads;
};

struct lt_stamp {
	struct lt_probe probe;
	atomic_long_t missed;
};

/* What the sites' own costs do not say. */
extern struct lt_copy_costs {
	s64 detour_ticks; /* from a quick stamp's look at the clock to the module's */
	s64 call_ticks; /* of a gate and a return that start and end no call */
} lt_copy_costs;

/* stamps.c: what the copies call. */
DECLARE_PER_CPU(s64[LT_NR_COUNTDOWNS], lt_countdowns);
void lt_copy_enter(struct lt_point *gate, struct pt_regs *regs);
void lt_copy_leave(struct lt_point *point, struct pt_regs *regs);
void lt_copy_hit(struct lt_point *points, struct pt_regs *regs);
void lt_countdowns_reset(const u32 *sample);
void lt_countdown_assign(unsigned int index, struct lt_function *fn);
void lt_countdowns_settle(void);

/* copy.c: a session's copies. */
extern struct lt_plan lt_copy_calibration_plan;
void lt_copy_init(void);
void lt_copy_hooks_stopped(struct lt_session *session);
void lt_copy_module_coming(const struct module *module);
void lt_copy_module_going(const struct module *module);
void lt_copy_livepatch_event(const struct module *patch, unsigned long event);

/* costs.c */
int lt_copy_calibrate(struct lt_session *session, struct lt_target *subject,
		      void (*run)(void));

/* inspect.c: what the tool needs to make copies. */
int lt_copy_describe(struct lt_control_copying __user *user);
int lt_copy_inspect(struct lt_control_inspect __user *user);
const char *lt_copy_obstacle(void);

/* stubs.c: a stub stays until the last call has left it. */
struct lt_stub {
	struct list_head list;
	struct module *module;
	struct lt_unit *unit;
	long __percpu *residents; /* calls that are in its copies */
	unsigned long loaded_jiffies;
	enum {
		LT_STUB_NEW,
		LT_STUB_IN_USE,
		LT_STUB_DRAINING,
		LT_STUB_EMPTY,
		LT_STUB_DONE
	} state;
};

struct lt_stub *lt_stub_claim(const char *name);
long lt_stub_residents(const struct lt_stub *stub);
void lt_stub_release(struct lt_stub *stub, bool empty);
void lt_stubs_warn_of_patch(const struct module *patch, bool replaces_target);
bool lt_stubs_exist(void);
void lt_stubs_uninit(void);

/* redirect.c: the ftrace hooks. */
struct lt_redirect;

#ifdef LT_COMPAT_CAN_COPY
struct lt_redirect *lt_redirect_start(const struct lt_unit *unit,
				      const struct lt_unit_body *bodies,
				      unsigned int nr, bool direct);
int lt_redirect_stop(struct lt_redirect *redirect);
void lt_redirect_synchronize(void);
#else
#define lt_redirect_start(unit, bodies, nr, direct) ERR_PTR(-EOPNOTSUPP)
#define lt_redirect_stop(redirect) 0
#define lt_redirect_synchronize() ((void)0)
#endif

#endif
