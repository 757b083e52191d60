// SPDX-License-Identifier: GPL-2.0-only

#include <fnmatch.h>

#include "format/plumbing.h"

/* clang-format off */
static const char *const patterns[] = {
	/* The scheduler, its tracepoints, and the way into it after an interrupt */
	"schedule*", "__schedule*", "*io_schedule*", "preempt_schedule*",
	"*cond_resched*", "context_switch", "*trace*_sched_*", "*irqentry_exit*",
	"*sysvec_*", "*common_interrupt",
	/* Generic ways to wait */
	"*wait_bit*", "*wait_on_bit*", "bit_wait*", "wait_on_page_bit*",
	"*wait_for_common*", "wait_for_completion*", "wait_woken",
	/* Generic ways to wake */
	"*wake_up*", "*wake_*function", "ttwu_*", "*_wake", "folio_wake_*",
	"complete", "complete_all", "complete_*_flags", "pollwake", "__pollwake",
	"ep_poll_callback", "sock_def_readable",
	/* Releasing a lock */
	"*unlock*", "up", "up_read", "up_write", "__up", "__up_*",
	/* The end of I/O, inside the completion handler of whoever asked for it */
	"*end_page_writeback", "folio_end_*", "*end_buffer_*", "end_bio_bh_io_sync",
};
/* clang-format on */

static bool is_plumbing(const char *function)
{
	/* A clone has a suffix, as in rwsem_wake.isra.0. */
	__autofree char *name = xstrndup(function, strcspn(function, "."));

	for (size_t i = 0; i < ARRAY_SIZE(patterns); i++)
		if (!fnmatch(patterns[i], name, 0))
			return true;
	return false;
}

struct profile_frames frames_without_plumbing(const struct profile_frames *all)
{
	u32 first = 0;

	/* Whatever is inlined into plumbing is plumbing too. */
	for (u32 i = 0; i < all->nr; i++) {
		if (is_plumbing(all->items[i].function))
			first = min(i + 1, all->nr - 1);
		else if (!all->items[i].inlined)
			break;
	}
	return first ? (struct profile_frames){ all->items + first,
						all->nr - first } :
		       *all;
}

struct profile_frames stack_without_plumbing(const struct profile_stack *stack)
{
	if (profile_stack_state(stack) == STATE_WORK)
		return stack->frames;
	return frames_without_plumbing(&stack->frames);
}
