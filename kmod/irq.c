// SPDX-License-Identifier: GPL-2.0-only
/*
 * Charges the time of interrupt handlers and softirqs to the call that they interrupt.
 * What that call is charged meanwhile is taken off, so the innermost counts: a hard
 * interrupt in a softirq, the probes of a measured function that runs in either, and
 * on PREEMPT_RT the time for which a softirq is off the CPU.
 */

#include "hooks.h"

static DEFINE_PER_CPU(u64, hard_ticks);

/* A call that began inside the interrupt has an earlier call's start. */
static nokprobe_inline s64 length_of(const struct lt_interruption *irq,
				     const struct lt_call *call, u64 now)
{
	return irq->start_ticks >= call->start_ticks ? now - irq->start_ticks :
						       0;
}

/* It runs while a hard interrupt holds up a call on this CPU. */
u64 lt_irq_clock(const struct lt_call *top, u64 now)
{
	return __this_cpu_read(hard_ticks) +
	       (top ? length_of(&top->host.irq, top, now) : 0);
}
NOKPROBE_SYMBOL(lt_irq_clock);

static nokprobe_inline s64 charged_so_far(const struct lt_call *call)
{
	const s64 *ticks = call->extra.sum_ticks;

	return ticks[LT_SUM_SLEEP] + ticks[LT_SUM_RUNQ] + ticks[LT_SUM_IRQ] +
	       ticks[LT_SUM_SOFTIRQ] + ticks[LT_SUM_COST];
}

static noinline void note_interrupt(enum lt_sum sum, bool ends)
{
	unsigned long flags = lt_host_block_interrupts();
	struct lt_call *call = lt_host_top();
	struct lt_interruption *irq = sum == LT_SUM_IRQ ? &call->host.irq :
							  &call->host.softirq;
	s64 charged_ticks = charged_so_far(call);
	u64 now = lt_host_clock();
	s64 ticks = ends ? length_of(irq, call, now) : 0;

	if (ticks)
		lt_call_charge(call, sum,
			       ticks - (charged_ticks - irq->charged_ticks));
	if (sum == LT_SUM_IRQ)
		__this_cpu_add(hard_ticks, ticks);
	*irq = (struct lt_interruption){ ends ? 0 : now, charged_ticks };
	lt_host_spend(lt_hook_ticks + lt_host_clock() - now);
	lt_host_allow_interrupts(flags);
}
NOKPROBE_SYMBOL(note_interrupt);

static __always_inline void on_interrupt(enum lt_sum sum, bool ends)
{
	lt_hook_spend();
	if (this_cpu_read(lt_cpu.top))
		note_interrupt(sum, ends);
}

static void on_irq_entry(void *data, int irq, struct irqaction *action)
{
	on_interrupt(LT_SUM_IRQ, false);
}
NOKPROBE_SYMBOL(on_irq_entry);

static void on_irq_exit(void *data, int irq, struct irqaction *action, int ret)
{
	on_interrupt(LT_SUM_IRQ, true);
}
NOKPROBE_SYMBOL(on_irq_exit);

static void on_softirq_entry(void *data, unsigned int number)
{
	on_interrupt(LT_SUM_SOFTIRQ, false);
}
NOKPROBE_SYMBOL(on_softirq_entry);

static void on_softirq_exit(void *data, unsigned int number)
{
	on_interrupt(LT_SUM_SOFTIRQ, true);
}
NOKPROBE_SYMBOL(on_softirq_exit);

#ifdef LT_TIMER_TRACEPOINT
static void on_timer_entry(void *data, int vector)
{
	on_interrupt(LT_SUM_IRQ, false);
}
NOKPROBE_SYMBOL(on_timer_entry);

static void on_timer_exit(void *data, int vector)
{
	on_interrupt(LT_SUM_IRQ, true);
}
NOKPROBE_SYMBOL(on_timer_exit);
#endif

struct lt_hook lt_irq_hooks[] = {
	{ "irq_handler_entry", on_irq_entry },
	{ "irq_handler_exit", on_irq_exit },
	{ "softirq_entry", on_softirq_entry },
	{ "softirq_exit", on_softirq_exit },
#ifdef LT_TIMER_TRACEPOINT
	{ LT_TIMER_TRACEPOINT "_entry", on_timer_entry },
	{ LT_TIMER_TRACEPOINT "_exit", on_timer_exit },
#endif
	{}
};

/* For calibration, while no call is measured. It does what a tracepoint would. */
void lt_irq_idle_hook(void)
{
	void (*hook)(void *data, unsigned int number) = on_softirq_exit;

	check_trace_callback_type_irq_handler_entry(on_irq_entry);
	check_trace_callback_type_irq_handler_exit(on_irq_exit);
	check_trace_callback_type_softirq_entry(on_softirq_entry);
	check_trace_callback_type_softirq_exit(on_softirq_exit);

	OPTIMIZER_HIDE_VAR(hook);
	preempt_disable_notrace();
	hook(NULL, 0);
	preempt_enable_notrace();
}
