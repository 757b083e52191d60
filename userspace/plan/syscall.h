/* SPDX-License-Identifier: GPL-2.0-only */
/* Finds the function that does the work of a system call. */
#ifndef LT_SYSCALL_H
#define LT_SYSCALL_H

#include "plan/planner.h"

/*
 * If the @entry of a system call is a stub, this sets @worker to the function that
 * does its work, with @options. Free its name, and the @host, which its options refer
 * to. The function may have other callers, so count it only within @entry.
 */
bool syscall_find_worker(struct planner *planner, const char *entry,
			 const struct plan_options *options,
			 struct plan_target *worker, char **host);

#endif
