// SPDX-License-Identifier: GPL-2.0-only

#include "log.h"
#include "slow.h"

struct lt_slow *lt_slow_at(const struct lt_tally *tally, unsigned int i)
{
	return tally->slow + i * lt_slow_bytes(tally->fn->nr_rows);
}
NOKPROBE_SYMBOL(lt_slow_at);

static nokprobe_inline struct lt_slow *fastest(const struct lt_tally *tally)
{
	struct lt_slow *best = lt_slow_at(tally, 0);
	unsigned int i;

	for (i = 1; i < tally->nr_slow; i++)
		if (lt_slow_at(tally, i)->total_ticks < best->total_ticks)
			best = lt_slow_at(tally, i);
	return best;
}

/* Makes room for a call that is above the floor. */
static struct lt_slow *claim(struct lt_tally *tally, s64 total_ticks)
{
	struct lt_slow *slow = tally->nr_slow < LT_NR_SLOW ?
				       lt_slow_at(tally, tally->nr_slow++) :
				       fastest(tally);

	slow->total_ticks = total_ticks;
	if (tally->nr_slow == LT_NR_SLOW)
		tally->slow_floor_ticks = fastest(tally)->total_ticks;
	return slow;
}
NOKPROBE_SYMBOL(claim);

static nokprobe_inline unsigned int save_stack(struct lt_call *call,
					       const struct lt_site *site,
					       struct pt_regs *regs,
					       unsigned long *stack)
{
	if (!regs)
		return 0;
	if (call->fn->user)
		return lt_call_user_return(call, site, regs, stack);
	if (site == call->fn->return_site)
		return lt_arch_stack(regs, instruction_pointer(regs),
				     call->frame, stack, LT_STACK_DEPTH);
	return lt_arch_stack(regs, site->address, kernel_stack_pointer(regs),
			     stack, LT_STACK_DEPTH);
}

/* @call is ending at @site. One that was unwound has no @regs. */
void lt_slow_keep(struct lt_tally *tally, struct lt_call *call, s64 total_ticks,
		  const struct lt_site *site, struct pt_regs *regs)
{
	struct lt_slow *slow = claim(tally, total_ticks);

	slow->sleep_ticks = call->rare.sum_ticks[LT_SUM_SLEEP];
	slow->runq_ticks = call->rare.sum_ticks[LT_SUM_RUNQ];
	slow->kept_ns = ktime_get_real_fast_ns();
	slow->age_ticks = lt_clock() - call->start_ticks;
	slow->task = call->task;
	slow->cpu = raw_smp_processor_id();
	slow->depth = save_stack(call, site, regs, slow->stack);
	memcpy(slow->row_ticks, call->row_ticks,
	       (call->fn->nr_rows + 1) * sizeof(s64));
	lt_log_sum(call, slow->row_ticks);
}
NOKPROBE_SYMBOL(lt_slow_keep);

void lt_slow_merge(struct lt_tally *to, const struct lt_tally *from)
{
	unsigned int i;

	for (i = 0; i < from->nr_slow; i++) {
		const struct lt_slow *slow = lt_slow_at(from, i);

		if (slow->total_ticks > to->slow_floor_ticks)
			memcpy((void *)claim(to, slow->total_ticks), slow,
			       lt_slow_bytes(to->fn->nr_rows));
	}
}
NOKPROBE_SYMBOL(lt_slow_merge);
