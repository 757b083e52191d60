/* SPDX-License-Identifier: GPL-2.0-only */
/* The handlers. */
#ifndef _LT_PROBE_H
#define _LT_PROBE_H

#include "function.h"

kprobe_pre_handler_t lt_probe_handler(const struct lt_site *site);
int lt_probe_entry(struct kretprobe_instance *ri, struct pt_regs *regs);
int lt_probe_return(struct kretprobe_instance *ri, struct pt_regs *regs);
void lt_probe_stay_trap(struct kprobe *kp, struct pt_regs *regs,
			unsigned long flags);
void lt_probe_user(const struct lt_site *site, struct pt_regs *regs);

/* What a kretprobe's instance carries from the entry to the return. */
struct lt_probe_data {
	struct lt_function *fn;
	unsigned long frame;
};

#endif
