/* SPDX-License-Identifier: GPL-2.0-only */
/* Keeps uprobes out of processes that have been traced. */
#ifndef _LT_DEBUGGER_H
#define _LT_DEBUGGER_H

#include <linux/mm_types.h>

void lt_debugger_start(void);
void lt_debugger_stop(void);
void lt_debugger_notice(struct task_struct *task);
void lt_debugger_fork(struct task_struct *parent, struct task_struct *child);
bool lt_debugger_has_had(const struct mm_struct *mm);
bool lt_debugger_keeps_out(const struct mm_struct *mm);
void lt_debugger_release_job(void);

#endif
