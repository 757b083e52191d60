/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * An administrator can switch all kprobes off, or ftrace, and calls then vanish.
 * Nothing announces that, but it shows in the code at two of the rulers' probes.
 * Looking at each context switch catches even a short spell.
 */
#ifndef _LT_SWITCHES_H
#define _LT_SWITCHES_H

#include "x86.h"

struct lt_switches {
	const u8 *trap; /* NULL while nothing is watched */
	const u8 *hook; /* an ftrace site; or else another trap */
	bool kprobes_off;
	bool ftrace_off; /* or kprobes, whose entries go through it */
};

extern struct lt_switches lt_switches;

static __always_inline void lt_switches_look(void)
{
	/* Pairs with the store that begins the watch. */
	const u8 *trap = smp_load_acquire(&lt_switches.trap);

	if (unlikely(!trap))
		return;
	if (unlikely(!lt_arch_is_trap(READ_ONCE(*trap))))
		WRITE_ONCE(lt_switches.kprobes_off, true);
	if (unlikely(!lt_arch_is_hooked(READ_ONCE(*lt_switches.hook))))
		WRITE_ONCE(lt_switches.ftrace_off, true);
}

#endif
