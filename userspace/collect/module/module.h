/* SPDX-License-Identifier: GPL-2.0-only */
/* The engine that is linetimes.ko. Its session can outlive the tool. */
#ifndef LT_MODULE_H
#define LT_MODULE_H

#include "collect/collector.h"
#include "collect/namer.h"

/* The session that any process has begun. Closing this does not stop it. */
struct collector *module_attach(struct debug_files debug_files);
/* Lets the session of module_collector.start() go on after it is closed. */
int module_detach(struct collector *collector);
/* Drops the counts, and the calls in flight too. */
int module_reset(struct collector *collector);

/* table.c: @plan as kmod/table.h describes it, to be freed. */
void *table_build(const struct plan *plan, size_t *bytes);
bool table_needs_calibration(const struct plan *plan);

/* results.c: reads what kmod/control.h describes, which is aligned as by malloc(). */
int results_parse(struct counts *counts, const void *data, size_t bytes,
		  struct frame_namer *namer);
/* The same for the calls of --follow. Returns how many there were. */
int results_follow(struct follower *follower, const struct plan *plan,
		   const struct lt_batch *batch, bool stacks,
		   struct frame_namer *namer);

/* calibration.c. The code must run after LT_IOC_ARM and before LT_IOC_BEGIN. */
void calibration_plan(struct plan_function *fn);
void calibration_run(void);

#endif
