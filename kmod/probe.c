// SPDX-License-Identifier: GPL-2.0-only
/*
 * The handlers. They take no lock and allocate nothing. kprobes never nests
 * them, and a uprobe's runs with interrupts off.
 */

#include "compat.h"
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

/* Returns 0 if the return is to be caught. */
int lt_probe_entry(struct kretprobe_instance *ri, struct pt_regs *regs)
{
	struct lt_site *site =
		container_of(get_kretprobe(ri), struct lt_site, rp);
	struct lt_probe_data *data = (void *)ri->data;

	data->fn = site->fn;
	data->frame = lt_site_frame(site, regs);
	if (unlikely(site->does != LT_DOES_ENTRY ||
		     !READ_ONCE(data->fn->measuring)))
		return !lt_visit(site, regs);
	if (likely(lt_call_begin(site, data->frame)))
		return 0;
	lt_call_waste(lt_site_cost(site));
	return 1;
}
NOKPROBE_SYMBOL(lt_probe_entry);

int lt_probe_return(struct kretprobe_instance *ri, struct pt_regs *regs)
{
	u64 now = lt_clock();
	const struct lt_probe_data *data = (void *)ri->data;
	struct lt_call *call = __this_cpu_read(lt_cpu.top);
	struct lt_function *fn = data->fn;

	if (unlikely(!READ_ONCE(fn->measuring)))
		return 0;
	lt_compat_set_return_address(ri, regs);
	if (likely(call && call->frame == data->frame && call->fn == fn &&
		   !call->rare.nr_parts))
		lt_call_end(call, fn->return_site, regs, now);
	else
		lt_visit_return(fn, data->frame, regs, now);
	return 0;
}
NOKPROBE_SYMBOL(lt_probe_return);

/* A kprobe that has a post-handler is never turned into a jump. */
void lt_probe_stay_trap(struct kprobe *kp, struct pt_regs *regs,
			unsigned long flags)
{
}
NOKPROBE_SYMBOL(lt_probe_stay_trap);

void lt_probe_user(const struct lt_site *site, struct pt_regs *regs)
{
	unsigned long flags;

	local_irq_save(flags);
	if (!site->plain || !hit(site, regs, lt_clock))
		lt_visit(site, regs);
	local_irq_restore(flags);
}
NOKPROBE_SYMBOL(lt_probe_user);
