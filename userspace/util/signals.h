/* SPDX-License-Identifier: GPL-2.0-only */
/* The signals that end a measurement: SIGINT, SIGTERM and SIGHUP. */
#ifndef LT_SIGNALS_H
#define LT_SIGNALS_H

#include <signal.h>

#include "util/util.h"

/* Until they are held, they end the tool with word that nothing was measured. */
void signals_abandon(void);

/*
 * Between these two they do not end the tool: like SIGCHLD, they wait for
 * signals_wait(). The tool must have one thread.
 */
void signals_hold(void);
void signals_release(void);

/* Returns a held signal, or -1 once @timeout_ns have passed. */
int signals_wait(siginfo_t *info, u64 timeout_ns);

/* Whether one of them is held and waiting. It stays so. */
bool signals_pending(void);

/* For a new child: lets them through, with any that has come since the fork. */
void signals_unblock(void);

#endif
