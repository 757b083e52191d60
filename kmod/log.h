/* SPDX-License-Identifier: GPL-2.0-only */
/* A call's log: the sites that it passed, and when. */
#ifndef _LT_LOG_H
#define _LT_LOG_H

#include "call.h"

/* Past the limit there is room for each sum, a site and a cost, twice over. */
#define LT_LOG_LIMIT (LT_LOG_SIZE - 2 * (LT_NR_SUMS + 2))

static __always_inline void lt_log_start(struct lt_call *call, u32 step)
{
	call->log[0].step = step;
	call->pos = call->log + 1;
	call->limit = call->log + LT_LOG_LIMIT;
}

static __always_inline void lt_log_push(struct lt_call *call, u32 step,
					u64 ticks)
{
	struct lt_entry *entry = call->pos;

	entry->ticks = ticks;
	entry->step = step;
	call->pos = entry + 1;
}

void lt_log_add_sums(struct lt_call *call);

/* Unless the call then ends, lt_log_resume() must follow. */
static __always_inline void lt_log_add(struct lt_call *call, u32 step,
				       u64 ticks)
{
	if (unlikely(!call->limit))
		lt_log_add_sums(call);
	lt_log_push(call, step, ticks);
}

void lt_log_resume(struct lt_call *call, u64 since);
s64 lt_log_fold(struct lt_call *call, struct lt_tally *tally);
void lt_log_sum(const struct lt_call *call, s64 *row_ticks);
s64 lt_log_cost(const struct lt_call *call);
void lt_log_drop_stage(struct lt_call *call);
u64 lt_log_last_ticks(const struct lt_call *call);
unsigned int lt_log_peek(const struct lt_call *call,
			 const struct lt_function *fn, u64 *since);

#endif
