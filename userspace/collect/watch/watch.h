/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Watches where the elapsed time of some tasks goes, for "linetimes why". It needs no
 * plan and no module, only perf events and /proc.
 */
#ifndef LT_WATCH_H
#define LT_WATCH_H

#include "collect/workload.h"

/*
 * Watches the workload's command, or else the processes, names or cgroup of its filter,
 * until the workload is over. The profile's answer has stacks, but no findings yet.
 */
struct profile *watch_workload(struct workload *workload,
			       struct debug_files debug_files);

/* Private to this folder: gives @answer the stacks of what the tasks have summed up. */
struct tasks;
void watch_add_stacks(struct profile_answer *answer, struct tasks *tasks,
		      struct debug_files debug_files);

#endif
