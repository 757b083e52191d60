/* SPDX-License-Identifier: GPL-2.0-only */
/* Stops a session whose probes take too much of a CPU. */
#ifndef _LT_GUARD_H
#define _LT_GUARD_H

#include <linux/types.h>

struct lt_session;

/* Written by the guard's work alone, and final once it has tripped. */
struct lt_guard {
	unsigned int limit; /* percent */
	u64 last_ticks;
	u64 calm_ticks; /* when the probes were last within the limit */
	unsigned int cpu; /* the worst of late, and its percentage */
	unsigned int percent;
	unsigned int looks;
	bool tripped;
};

void lt_guard_start(struct lt_session *session);
void lt_guard_stop(void);

#endif
