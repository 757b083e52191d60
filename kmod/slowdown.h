/* SPDX-License-Identifier: GPL-2.0-only */
/* What hits cost during a session, as a percentage of their calibrated cost. */
#ifndef _LT_SLOWDOWN_H
#define _LT_SLOWDOWN_H

#include "function.h"

void lt_slowdown_init(void);
void lt_slowdown_forget(void);
void lt_slowdown_start(const struct lt_function *ruler);
void lt_slowdown_sample(int cpu, s64 spent_ticks, u64 period_ns);
void lt_slowdown_stop(void);
void lt_slowdown_reset(void);
unsigned int lt_slowdown_recent(void);
unsigned int lt_slowdown_overall(void);

#endif
