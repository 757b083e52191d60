/* SPDX-License-Identifier: GPL-2.0-only */
/* What the engines that run the core share: their results, and uprobes' calibration. */
#ifndef LT_RESULTS_H
#define LT_RESULTS_H

#include "collect/collector.h"
#include "collect/namer.h"

/* Tells the user what is about to be armed. */
void results_announce(const struct plan *plan);

/* Reads what kmod/control.h describes, which is aligned as by malloc(). */
int results_parse(struct counts *counts, const void *data, size_t bytes,
		  struct frame_namer *namer);
/* Hands @nr of struct lt_followed_call to @follower. */
void results_hand_on(struct follower *follower, const struct plan *plan,
		     const void *calls, u32 nr, u32 call_bytes, bool stacks,
		     const struct stats_context *context);
/* The same for a batch. Returns how many there were. */
int results_follow(struct follower *follower, const struct plan *plan,
		   const struct lt_batch *batch, bool stacks,
		   struct frame_namer *namer);

/* calibration.c. The code must run once it has its probes, and before measuring. */
void calibration_plan(struct plan_function *fn);
void calibration_run(void);

#endif
