/* SPDX-License-Identifier: GPL-2.0-only */
/* Probes in programs and libraries, and keeping them out of traced processes. */
#ifndef _LT_UPROBE_H
#define _LT_UPROBE_H

#include "probes/probe.h"

bool lt_uprobe_is_in(const struct lt_target *target, struct task_struct *task);
int lt_uprobe_refilter(struct lt_target *target, bool add);

void lt_debugger_start(void);
void lt_debugger_stop(void);
void lt_debugger_notice(struct task_struct *task);
void lt_debugger_fork(struct task_struct *parent, struct task_struct *child);
bool lt_debugger_has_had(const struct mm_struct *mm);
bool lt_debugger_keeps_out(const struct mm_struct *mm);
void lt_debugger_release_job(void);

/* Whether the task runs a copy of an instruction that has a uprobe. */
static __always_inline bool lt_uprobe_is_stepping(void)
{
#ifdef CONFIG_UPROBES
	return current->utask && current->utask->active_uprobe;
#else
	return false;
#endif
}

#endif
