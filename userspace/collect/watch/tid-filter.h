/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A tracepoint filter that lets some tasks through. The kernel tests it at every event
 * of the machine, so it is a few ranges of IDs, which may take in other tasks too. One
 * range holds the IDs that the kernel will hand out next, for tasks not yet created.
 */
#ifndef LT_TID_FILTER_H
#define LT_TID_FILTER_H

#include "util/util.h"

#define TID_FILTER_RANGES 16

struct tid_range {
	u32 first, last;
};

struct tid_filter {
	struct tid_range ranges[TID_FILTER_RANGES];
	u32 nr;
};

void tid_filter_make(struct tid_filter *filter, const u32 *tids, size_t nr);
/* Whether it has @tid, and for a task that is @newest also the IDs soon to come. */
bool tid_filter_suits(const struct tid_filter *filter, u32 tid, bool newest);
/* As the kernel takes it, for that @field of an event. The caller frees it. */
char *tid_filter_text(const struct tid_filter *filter, const char *field);

#endif
