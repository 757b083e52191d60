/* SPDX-License-Identifier: GPL-2.0-only */
/* From the chains of the sums to frames, which hold no addresses. */
#ifndef LT_CHAINS_H
#define LT_CHAINS_H

#include "collect/collector.h"
#include "collect/watch/tasks.h"

struct chains;

struct chains *chains_create(const struct tasks *tasks,
			     struct debug_files debug_files);
void chains_destroy(struct chains *chains);

/* Whether the kernel has hidden the addresses of its symbols from this user. */
bool chains_lack_symbols(const struct chains *chains);

/* Whether @key is of a task that only waits for work. It needs no debug files. */
bool chains_is_idle(struct chains *chains, const struct sum_key *key);

/* These leave out the way into the kernel. Free only the array of the result. */
struct profile_frames chains_frames(struct chains *chains,
				    const struct sum_key *key);
struct profile_frames chains_waker_frames(struct chains *chains,
					  const struct sum_key *key,
					  bool is_interrupt);

#endif
