/* SPDX-License-Identifier: GPL-2.0-only */
/* What the engines that run the core share: their results, and uprobes' calibration. */
#ifndef LT_RESULTS_H
#define LT_RESULTS_H

#include "collect/collector.h"
#include "collect/namer.h"

/* results.c: reads what kmod/control.h describes, which is aligned as by malloc(). */
int results_parse(struct counts *counts, const void *data, size_t bytes,
		  struct frame_namer *namer);
/* The same for the calls of --follow. Returns how many there were. */
int results_follow(struct follower *follower, const struct plan *plan,
		   const struct lt_batch *batch, bool stacks,
		   struct frame_namer *namer);

/* calibration.c. The code must run once it has its probes, and before measuring. */
void calibration_plan(struct plan_function *fn);
void calibration_run(void);

#endif
