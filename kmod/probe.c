// SPDX-License-Identifier: GPL-2.0-only
/*
 * The handlers. They take no lock and allocate nothing. kprobes never nests
 * them, and a uprobe's runs with interrupts off.
 */

#include "chain.h"
#include "compat.h"
#include "log.h"
#include "probe.h"
#include "visit.h"

/* The usual hit: of the newest call, with room in its log. */
static __always_inline bool hit(const struct lt_site *site,
				struct pt_regs *regs)
{
	struct lt_call *call = __this_cpu_read(lt_cpu.top);

	if (unlikely(!call || call->frame != lt_site_frame(site, regs) ||
		     call->fn != site->fn || call->pos >= call->limit))
		return false;
	lt_log_push(call, site->step, lt_clock());
	return true;
}

int lt_probe_special(struct kprobe *kp, struct pt_regs *regs)
{
	lt_visit(container_of(kp, struct lt_site, kp), regs);
	return 0;
}
NOKPROBE_SYMBOL(lt_probe_special);

int lt_probe_line(struct kprobe *kp, struct pt_regs *regs)
{
	const struct lt_site *site = container_of(kp, struct lt_site, kp);

	if (unlikely(!hit(site, regs)))
		lt_visit(site, regs);
	return 0;
}
NOKPROBE_SYMBOL(lt_probe_line);

/* Returns 0 if the return is to be caught. */
int lt_probe_entry(struct kretprobe_instance *ri, struct pt_regs *regs)
{
	struct lt_site *site =
		container_of(get_kretprobe(ri), struct lt_site, rp);
	struct lt_probe_data *data = (void *)ri->data;
	u64 now = lt_clock();

	data->fn = site->fn;
	data->frame = lt_site_frame(site, regs);
	if (unlikely(site->does != LT_DOES_ENTRY || !site->fn->measuring))
		return !lt_visit(site, regs);
	if (likely(lt_call_begin(site, data->frame, now)))
		return 0;
	lt_call_waste(lt_site_cost(site));
	return 1;
}
NOKPROBE_SYMBOL(lt_probe_entry);

int lt_probe_return(struct kretprobe_instance *ri, struct pt_regs *regs)
{
	const struct lt_probe_data *data = (void *)ri->data;
	struct lt_call *call = __this_cpu_read(lt_cpu.top);
	struct lt_function *fn = data->fn;
	u64 now = lt_clock();

	if (unlikely(!READ_ONCE(fn->measuring)))
		return 0;
	if (unlikely(!call || call->frame != data->frame || call->fn != fn)) {
		call = lt_chain_find(fn, data->frame, now);
		if (!call)
			return 0;
		lt_chain_end_above(call, now);
	}
	lt_compat_set_return_address(ri, regs);
	if (likely(!call->rare.nr_parts))
		lt_call_end(call, fn->return_site, regs, now);
	else
		lt_visit_leave_part(call, fn->return_site, now);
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
	if (!site->plain || !hit(site, regs))
		lt_visit(site, regs);
	local_irq_restore(flags);
}
NOKPROBE_SYMBOL(lt_probe_user);
