// SPDX-License-Identifier: GPL-2.0-only
/*
 * The handlers of lines. Like those of calls, in call.c, they take no lock and
 * allocate nothing. kprobes never nests them, and a uprobe's runs with
 * interrupts off.
 */

#include "log.h"
#include "probe.h"
#include "visit.h"

/* The usual hit: of the newest call, with room in its log. */
static __always_inline bool hit(const struct lt_site *site,
				struct pt_regs *regs, u64 (*clock)(void))
{
	struct lt_call *call = __this_cpu_read(lt_cpu.top);
	unsigned long key = lt_arch_register(regs, site->frame_register) +
			    site->key_offset;

	if (unlikely(!call || call->key != key || call->pos >= call->limit))
		return false;
	lt_log_push(call, site->step, clock());
	return true;
}

static noinline int on_special(struct kprobe *kp, struct pt_regs *regs)
{
	lt_visit(container_of(kp, struct lt_site, kp), regs);
	return 0;
}
NOKPROBE_SYMBOL(on_special);

/* Calls nothing on its usual path, so it needs no stack frame. */
static int on_line(struct kprobe *kp, struct pt_regs *regs)
{
	if (hit(container_of(kp, struct lt_site, kp), regs, lt_arch_cycles))
		return 0;
	return on_special(kp, regs);
}
NOKPROBE_SYMBOL(on_line);

static int on_line_slow_clock(struct kprobe *kp, struct pt_regs *regs)
{
	if (hit(container_of(kp, struct lt_site, kp), regs, lt_clock))
		return 0;
	return on_special(kp, regs);
}
NOKPROBE_SYMBOL(on_line_slow_clock);

kprobe_pre_handler_t lt_probe_handler(const struct lt_site *site)
{
	if (!site->plain)
		return on_special;
	return static_key_enabled(&lt_clock_is_slow) ? on_line_slow_clock :
						       on_line;
}

/* A kprobe that has a post-handler is never turned into a jump. */
void lt_probe_stay_trap(struct kprobe *kp, struct pt_regs *regs,
			unsigned long flags)
{
}
NOKPROBE_SYMBOL(lt_probe_stay_trap);

void lt_probe_user(const struct lt_site *site, struct pt_regs *regs)
{
	unsigned long flags;

	/* A program picks its own registers, and could forge another key. */
	if (site->place->frame_register != LT_NONE &&
	    lt_site_frame(site, regs) >= TASK_SIZE_MAX)
		return;
	local_irq_save(flags);
	if (!site->plain || !hit(site, regs, lt_clock))
		lt_visit(site, regs);
	local_irq_restore(flags);
}
NOKPROBE_SYMBOL(lt_probe_user);
