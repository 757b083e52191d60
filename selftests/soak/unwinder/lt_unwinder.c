// SPDX-License-Identifier: GPL-2.0-only
/*
 * Unwinds whatever a timer interrupts, on each CPU. The parameters start= and end= say
 * where the copies are, and the others count the unwinds.
 */

#include <asm/irq_regs.h>
#include <asm/unwind.h>
#include <linux/module.h>

#include "timer.h"

#define PERIOD_NS (2 * NSEC_PER_MSEC)
#define MAX_SHOWN 10

static unsigned long start, end;
module_param(start, ulong, 0);
module_param(end, ulong, 0);

static unsigned long unwinds; /* that began in the kernel */
static unsigned long from_copy; /* that began in a copy */
static unsigned long through_copy; /* with any frame in one */
static unsigned long errors; /* that a copy may have caused */
static unsigned long other_errors;
module_param(unwinds, ulong, 0444);
module_param(from_copy, ulong, 0444);
module_param(through_copy, ulong, 0444);
module_param(errors, ulong, 0444);
module_param(other_errors, ulong, 0444);

static DEFINE_PER_CPU(struct hrtimer, timers);
static DEFINE_RAW_SPINLOCK(counts_lock);

static bool is_copy(unsigned long address)
{
	return address >= start && address < end;
}

struct stack {
	bool whole; /* it ends at a program's registers, or where a thread began */
	bool has_copy;
	/*
	 * It ends at an interrupted instruction of the kernel's own. Some of those have
	 * no unwind information, such as retpolines in 6.12.
	 */
	bool ends_in_original;
};

static struct stack unwind(struct pt_regs *regs, bool show)
{
	struct stack stack = { .has_copy = is_copy(regs->ip) };
	struct unwind_state state;
	unsigned long address;

	for (unwind_start(&state, current, regs, NULL); !unwind_done(&state);
	     unwind_next_frame(&state)) {
		regs = unwind_get_entry_regs(&state, NULL);
		if (regs && user_mode(regs))
			break;
		address = unwind_get_return_address(&state);
		if (show)
			pr_warn("lt_unwinder:   %pS\n", (void *)address);
		stack.has_copy |= is_copy(address);
		stack.ends_in_original = regs && address && !is_copy(address);
		if (!address)
			return stack;
	}
	stack.whole = !unwind_error(&state);
	return stack;
}

static void count_unwind(struct pt_regs *regs)
{
	struct stack stack = unwind(regs, false);
	bool ours = stack.has_copy && !stack.ends_in_original;

	raw_spin_lock(&counts_lock);
	unwinds++;
	from_copy += is_copy(regs->ip);
	through_copy += stack.has_copy;
	other_errors += !stack.whole && !ours;
	if (!stack.whole && ours && errors++ < MAX_SHOWN) {
		pr_warn("lt_unwinder: no whole stack from %pS\n",
			(void *)regs->ip);
		unwind(regs, true);
	}
	raw_spin_unlock(&counts_lock);
}

static enum hrtimer_restart on_timer(struct hrtimer *timer)
{
	struct pt_regs *regs = get_irq_regs();

	if (regs && !user_mode(regs))
		count_unwind(regs);
	/* However slow the guest is, it gets a whole period for its own work. */
	hrtimer_set_expires(timer, ktime_get() + PERIOD_NS);
	return HRTIMER_RESTART;
}

static void start_timer(void *unused)
{
	timer_start(this_cpu_ptr(&timers), on_timer,
		    ktime_get_ns() + PERIOD_NS);
}

static int __init unwinder_init(void)
{
	on_each_cpu(start_timer, NULL, true);
	return 0;
}
module_init(unwinder_init);

static void __exit unwinder_exit(void)
{
	int cpu;

	for_each_online_cpu(cpu)
		hrtimer_cancel(per_cpu_ptr(&timers, cpu));
}
module_exit(unwinder_exit);

MODULE_DESCRIPTION("Unwinds stacks from a timer, for the tests of linetimes");
MODULE_LICENSE("GPL");
