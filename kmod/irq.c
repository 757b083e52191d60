// SPDX-License-Identifier: GPL-2.0-only
/* Tells the newest call of the CPU when interrupt handlers and softirqs run. */

#include "hooks.h"

static DEFINE_PER_CPU(u64, hard_ticks);

/* It runs while a hard interrupt holds up a call on this CPU. */
u64 lt_irq_clock(const struct lt_call *top, u64 now)
{
	return __this_cpu_read(hard_ticks) +
	       (top ? lt_interruption_length(&top->irq, top, now) : 0);
}
NOKPROBE_SYMBOL(lt_irq_clock);

static noinline void note_interrupt(enum lt_sum sum, bool ends)
{
	unsigned long flags = lt_host_block_interrupts();
	u64 now = lt_host_clock();
	s64 ticks = lt_call_interrupt(lt_host_top(), sum, ends, now);

	if (sum == LT_SUM_IRQ)
		__this_cpu_add(hard_ticks, ticks);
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
