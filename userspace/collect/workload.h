/* SPDX-License-Identifier: GPL-2.0-only */
/* What record measures alongside: a command, or just the passing of time. */
#ifndef LT_WORKLOAD_H
#define LT_WORKLOAD_H

#include "collect/collector.h"
#include "util/child.h"

#define FOREVER_NS UINT64_MAX

struct workload {
	/* Set by the caller: */
	char **command; /* or NULL */
	u64 left_ns; /* of measuring, or FOREVER_NS */
	const struct lt_control_filter *filter;
	bool continuous; /* measuring goes on between workload_measure() calls */

	struct child child;
	u64 seen_ns; /* when the last of those returned */
	bool started;
	enum collector_state state; /* as it was last seen */
	bool over; /* there is nothing more to measure */
	int signal; /* that made it so, or 0 */
};

/* Says that measuring has begun, and starts the command. @collector may be NULL. */
int workload_start(struct workload *workload, struct collector *collector);

/* Lets @collector measure for up to @limit_ns. It can fail only in starting @workload. */
int workload_measure(struct workload *workload, struct collector *collector,
		     u64 limit_ns);

/* Notices what has happened since, and returns whether it is over. */
bool workload_is_over(struct workload *workload);

/* Measuring has ended early, which is no reason to cut the command short. */
void workload_outlast(struct workload *workload);

/* Ends the command if it still runs. Returns the tool's exit status. */
int workload_finish(struct workload *workload);

#endif
