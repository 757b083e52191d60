/* SPDX-License-Identifier: GPL-2.0-only */
/* Tasks of -p that sleep in a target already, in a call that no probe will see. */
#ifndef LT_STUCK_H
#define LT_STUCK_H

#include "kmod/control.h"
#include "plan/plan.h"
#include "profile/profile.h"

/*
 * Looks for such tasks, tells the user, and remembers them. Call it before arming:
 * some kernels warn when a stack with a return probe in it is read.
 */
void stuck_find(const struct plan *plan,
		const struct lt_control_filter *filter);

/* Adds them to the functions of a @profile of that plan. */
void stuck_describe(struct profile *profile);

#endif
