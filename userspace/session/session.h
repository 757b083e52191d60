/* SPDX-License-Identifier: GPL-2.0-only */
/* Arms a plan in the module, and fetches what it measured. */
#ifndef LT_SESSION_H
#define LT_SESSION_H

#include "session/device.h"
#include "session/plans.h"
#include "session/snapshot.h"

/* All zero is the default. */
struct session_settings {
	struct lt_control_filter filter;
	unsigned int maxactive;
	unsigned int max_overhead; /* percent */
};

/*
 * Loads the module if need be, and returns the device once measuring has begun.
 * Closing it ends the session. After a failure, @blamed is the index of the function
 * that caused it, or PROFILE_NONE.
 */
int session_begin(const struct plan_text *plan,
		  const struct session_settings *settings, u32 *blamed);

/* Stops any session. A signal ends the wait for its probes, and is no failure. */
int session_stop(int fd);

/* The results so far, with the source text that the compile directory has. */
int session_read(struct snapshot *snapshot);

#endif
