// SPDX-License-Identifier: GPL-2.0-only
/* Starts and stops the hooks that hooks.h describes. */

#include <linux/tracepoint.h>

#include "hooks.h"

s64 lt_hook_ticks __read_mostly;

static struct lt_hook *const lists[] = { lt_sched_hooks, lt_irq_hooks };

#define for_each_hook(hook, i)                  \
	for (i = 0; i < ARRAY_SIZE(lists); i++) \
		for (hook = lists[i]; hook->name; hook++)

static void match_tracepoint(struct tracepoint *tracepoint, void *data)
{
	struct lt_hook *hook = data;

	if (!strcmp(hook->name, tracepoint->name))
		hook->tracepoint = tracepoint;
}

/* These tracepoints are not exported, but they can be listed. */
struct tracepoint *lt_hooks_find(const char *name)
{
	struct lt_hook hook = { name };

	for_each_kernel_tracepoint(match_tracepoint, &hook);
	return hook.tracepoint;
}

size_t lt_hooks_bytes(const struct lt_session *session)
{
	return lt_sched_bytes(session->maxactive) +
	       (session->stacks ? lt_stacks_bytes() : 0);
}

/* lt_hooks_stop() must follow, even after a failure. */
int lt_hooks_start(const struct lt_session *session)
{
	int err = lt_sched_init(session->maxactive);
	struct lt_hook *hook;
	unsigned int i;

	lockdep_assert_held(&lt_probes_lock);
	if (err)
		return err;
	lt_throttle_reset();
	for_each_hook(hook, i) {
		if (hook->for_stacks && !session->stacks)
			continue;
		hook->tracepoint = lt_hooks_find(hook->name);
		if (!hook->tracepoint)
			return -ENOENT;
		err = tracepoint_probe_register(hook->tracepoint,
						hook->callback, NULL);
		if (err)
			return err;
		hook->registered = true;
	}
	return session->stacks ? lt_stacks_start_sampling() : 0;
}

void lt_hooks_stop(void)
{
	struct lt_hook *hook;
	unsigned int i;

	lockdep_assert_held(&lt_probes_lock);
	lt_stacks_stop_sampling();
	for_each_hook(hook, i) {
		if (hook->registered)
			tracepoint_probe_unregister(hook->tracepoint,
						    hook->callback, NULL);
		hook->registered = false;
	}
	tracepoint_synchronize_unregister();
	lt_sched_uninit();
}
