/* SPDX-License-Identifier: GPL-2.0-only */
/* Which calls count, by who makes them and where. */
#ifndef _LT_FILTER_H
#define _LT_FILTER_H

#include <linux/cpumask.h>

#include "control.h"

struct lt_filter {
	struct lt_control_filter asked;
	struct pid *pids[LT_MAX_PIDS];
	struct pid *ancestor;
	struct cgroup *cgroup;
	cpumask_var_t cpus;
	bool by_task;
};

int lt_filter_init(struct lt_filter *filter,
		   const struct lt_control_filter *asked, char *message);
void lt_filter_uninit(struct lt_filter *filter);
bool lt_filter_is_set(const struct lt_filter *filter);
bool lt_filter_passes(const struct lt_filter *filter);
bool lt_filter_has_mm(const struct lt_filter *filter, struct mm_struct *mm);
bool lt_filter_shuns_current(const struct lt_filter *filter);

#endif
