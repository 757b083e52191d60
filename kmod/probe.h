/* SPDX-License-Identifier: GPL-2.0-only */
/* The handlers of lines. */
#ifndef _LT_PROBE_H
#define _LT_PROBE_H

#include "function.h"

kprobe_pre_handler_t lt_probe_handler(const struct lt_site *site);
void lt_probe_stay_trap(struct kprobe *kp, struct pt_regs *regs,
			unsigned long flags);
void lt_probe_user(const struct lt_site *site, struct pt_regs *regs);

#endif
