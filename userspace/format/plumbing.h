/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Every wait ends in the scheduler and every wake-up in try_to_wake_up(), so the
 * innermost frames of those stacks explain nothing. These leave them out. The results
 * point into their argument, and keep at least its outermost frame.
 */
#ifndef LT_PLUMBING_H
#define LT_PLUMBING_H

#include "profile/stacks.h"

struct profile_frames frames_without_plumbing(const struct profile_frames *all);
/* The same for a wait. A sample of running time keeps all its frames. */
struct profile_frames stack_without_plumbing(const struct profile_stack *stack);

#define IDLE_KTHREAD "in kernel threads"

/* "on a futex" or the like, if a sleep with these frames is a wait for work; or NULL. */
const char *idle_wait_name(const struct profile_frames *all,
			   bool uninterruptible);

/* Whether @function, less a suffix such as .isra.0, matches a shell pattern of the list. */
bool function_is_among(const char *function, const char *const *patterns);

#endif
