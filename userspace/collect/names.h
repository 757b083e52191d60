/* SPDX-License-Identifier: GPL-2.0-only */
/* The addresses and the stacks in an engine's results, as names and frames. */
#ifndef LT_NAMES_H
#define LT_NAMES_H

#include "collect/collector.h"
#include "collect/namer.h"

/*
 * Gives @context its names, from the last parts of the results, which must outlive
 * it. Without --stacks, @table is NULL.
 */
void names_open(struct stats_context *context,
		const struct lt_stack_table *table, const char *names,
		size_t names_bytes, struct frame_namer *namer);
void names_close(struct stats_context *context);

#endif
