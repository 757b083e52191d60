/* SPDX-License-Identifier: GPL-2.0-only */
/* Who ended some sleeps: one entry for each task, from however many stacks it did. */
#ifndef LT_WAKERS_H
#define LT_WAKERS_H

#include "format/page.h"

struct waker {
	const struct profile_waker *first; /* the one that names it */
	bool several_pids;
	bool several_names; /* of kworkers, which count as one task */
	u64 ns; /* of the sleeps that it ended */
	/* The longest stack of the function from which it ended the most time. */
	struct profile_frames frames;
	u64 from_ns; /* that time */
	u32 nr_functions; /* from which it ended any */
};

/* The @nr known wakers of @stacks, the longest first. The caller frees the array. */
struct waker *wakers_of(const struct profile_stack *const *stacks,
			u32 nr_stacks, u32 *nr);

/* Adds "backup (pid 134)", "an interrupt" or the like. */
void waker_name(struct page *page, const struct waker *waker);
/* Adds "woken by ... from f <- g", for a waker of some of @whole_ns. */
void waker_describe(struct page *page, const struct waker *waker, u64 whole_ns,
		    u32 max_frames);

#endif
