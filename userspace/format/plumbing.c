// SPDX-License-Identifier: GPL-2.0-only

#include <fnmatch.h>

#include "format/plumbing.h"

/* clang-format off */
static const char *const plumbing[] = {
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
	NULL
};

/* The functions that sleep until there is work, and those that they get inlined into. */
static const struct {
	const char *name;
	const char *const *functions;
	bool uninterruptible; /* it may be */
} idle_waits[] = {
#define FUNCTIONS(...) .functions = (const char *const[]){ __VA_ARGS__, NULL }
	{ "in poll or select", FUNCTIONS("ep_poll", "do_epoll_*wait", "*_sys_epoll_*wait*",
		"poll_schedule_timeout", "do_poll", "do_sys_poll", "do_select") },
	{ "in accept", FUNCTIONS("inet_csk_accept", "inet_csk_wait_for_connect",
		"*_accept") },
	{ "on a futex", FUNCTIONS("*futex_wait*", "futex_do_wait") },
	{ "on a timer", FUNCTIONS("*nanosleep*", "common_nsleep*", "timerfd_read*") },
	{ "for a child", FUNCTIONS("do_wait", "kernel_wait4", "kernel_waitid") },
	{ "for a child", FUNCTIONS("wait_for_vfork_done", "kernel_clone", "_do_fork"),
		.uninterruptible = true },
	{ "for a signal", FUNCTIONS("*sigsuspend", "*sigtimedwait", "*_sys_pause",
		"signalfd_*", "do_signal_stop", "ptrace_stop", "do_freezer_trap",
		"get_signal", "do_task_dead") },
	{ "for input", FUNCTIONS("*pipe_read", "pipe_wait_readable", "wait_for_partner",
		"n_tty_read", "n_tty_wait_for_input", "sk_wait_data",
		"__skb_wait_for_more_packets", "unix_stream_data_wait",
		"unix_stream_read_generic", "eventfd_read", "*notify_read", "do_msgrcv",
		"wq_sleep", "*do_semtimedop", "fuse_dev_do_read", "devkmsg_read",
		"do_syslog", "syslog_print", "evdev_read") },
	{ "for completions", FUNCTIONS("io_cqring_wait*", "*_sys_io_uring_enter",
		"read_events") },
	{ IDLE_KTHREAD, FUNCTIONS("worker_thread", "rescuer_thread",
		"smpboot_thread_fn", "kthread_worker_fn", "svc_recv", "svc_get_next_xprt",
		"svc_*_wait_for_work", "io_wq*_worker", "io_sq_thread", "vhost_task_fn") },
};
/* clang-format on */

bool function_is_among(const char *function, const char *const *patterns)
{
	/* A clone has a suffix, as in rwsem_wake.isra.0. */
	__autofree char *name = xstrndup(function, strcspn(function, "."));

	for (; *patterns; patterns++)
		if (!fnmatch(*patterns, name, 0))
			return true;
	return false;
}

struct profile_frames frames_without_plumbing(const struct profile_frames *all)
{
	u32 first = 0;

	/* Whatever is inlined into plumbing is plumbing too. */
	for (u32 i = 0; i < all->nr; i++) {
		if (function_is_among(all->items[i].function, plumbing))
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

const char *idle_wait_name(const struct profile_frames *all,
			   bool uninterruptible)
{
	struct profile_frames frames = frames_without_plumbing(all);

	/* Further out, a read from a pipe would hide a page fault inside it. */
	for (u32 i = 0; i < frames.nr && (!i || frames.items[i - 1].inlined);
	     i++)
		for (size_t n = 0; n < ARRAY_SIZE(idle_waits); n++)
			if (uninterruptible <= idle_waits[n].uninterruptible &&
			    function_is_among(frames.items[i].function,
					      idle_waits[n].functions))
				return idle_waits[n].name;
	return NULL;
}
