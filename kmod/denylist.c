// SPDX-License-Identifier: GPL-2.0-only
/*
 * Functions that kprobes accepts although a probe's own path runs through
 * them. Also built into the tool, so that the planner refuses them first.
 */

#include "denylist.h"

static const char *const prefixes[] = {
	/* The clocks that a handler may read. */
	"ktime_get_mono_fast_ns",
	"ktime_get_real_fast_ns",
	"read_tsc",
	"read_hpet",
	"acpi_pm_read",
	"kvm_clock_get_cycles",
	"kvm_clock_read",
	"pvclock_clocksource_read",
	"read_hv_clock_",
	"xen_clocksource_",
	/* What runs around a handler, outside kprobes' guard for recursion. */
	"preempt_schedule",
	"preempt_count_",
	"dynamic_preempt_schedule",
	"rcu_is_watching",
	"__rcu_read_lock",
	"__rcu_read_unlock",
	"ftrace_ops_",
	"arch_ftrace_ops_",
	"rethook_",
	"arch_rethook_",
	"objpool_",
	/* The thunks of mitigations, which the handler of a trap runs too. */
	"__x86_indirect_",
	"__x86_return_thunk",
	"call_depth_return_thunk",
	"its_return_thunk",
	"entry_untrain_ret",
	"retbleed_return_thunk",
	"retbleed_untrain_ret",
	"srso_alias_",
	"srso_return_thunk",
	"srso_safe_ret",
	"srso_untrain_ret",
	/* What runs while a task's calls in flight move off or onto the CPU. */
	"__traceiter_sched_switch",
	"__SCT__",
	"__switch_to",
};

bool lt_denylist_has(const char *object, const char *symbol)
{
	unsigned int i;

	if (strcmp(object, "kernel"))
		return !strcmp(object, "linetimes");
	/* Its calls start in one task and end in another. */
	if (!strcmp(symbol, "__schedule"))
		return true;
	for (i = 0; i < ARRAY_SIZE(prefixes); i++)
		if (!strncmp(symbol, prefixes[i], strlen(prefixes[i])))
			return true;
	return false;
}
