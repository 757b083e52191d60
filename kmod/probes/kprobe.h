/* SPDX-License-Identifier: GPL-2.0-only */
/* Probes in the kernel and its modules, and what can get in their way. */
#ifndef _LT_KPROBE_H
#define _LT_KPROBE_H

#include <linux/kallsyms.h>

#include "probes/probe.h"

#define LT_PROBES_DO_NOT_FIRE \
	"probes do not fire: see that /sys/kernel/debug/kprobes/enabled and /proc/sys/kernel/ftrace_enabled are 1"

/*
 * An administrator can switch all kprobes off, or ftrace, and calls then vanish.
 * Nothing announces that, but it shows in the code at two of our calibration probes.
 * Looking at each context switch catches even a short spell.
 */
extern struct lt_switches {
	const u8 *trap; /* NULL while nothing is watched */
	const u8 *hook; /* an ftrace site; or else another trap */
	bool kprobes_off;
	bool ftrace_off; /* or kprobes, whose entries go through it */
} lt_switches;

static __always_inline void lt_switches_look(void)
{
	/* Pairs with lt_switches_watch(). */
	const u8 *trap = smp_load_acquire(&lt_switches.trap);

	if (unlikely(!trap))
		return;
	if (unlikely(!lt_arch_is_trap(trap)))
		WRITE_ONCE(lt_switches.kprobes_off, true);
	if (unlikely(!lt_arch_is_hooked(lt_switches.hook)))
		WRITE_ONCE(lt_switches.ftrace_off, true);
}

void lt_switches_watch(const struct lt_target *outer,
		       const struct lt_target *inner);
void lt_kprobe_module_going(struct lt_session *session, const char *name);
/* For copies too. */
void lt_kprobe_describe_hit(const struct lt_probe *probe, struct lt_hit *hit);
u64 lt_kprobe_export_address(const struct lt_target *target, u64 address,
			     char *names, size_t *used);

/* symbol.c: kernel symbols, through the little that is exported. */
struct lt_symbol {
	const char *name;
	const char *object; /* "kernel" or a module */
	unsigned long offset;
	unsigned long size;
	char text[KSYM_SYMBOL_LEN];
};

bool lt_symbol_at(unsigned long address, struct lt_symbol *symbol);
u32 lt_symbol_export(unsigned long address, char *names, size_t *used);
unsigned long lt_symbol_find(const char *object, const char *name,
			     unsigned int inside);
int lt_symbol_locate(struct lt_target *target, char *message);
int lt_symbol_check(struct lt_target *target, char *message);

/* selftest.c: what this kernel's kprobes get wrong. */
int lt_selftest_run(char *message);
void lt_selftest_job(void);
u64 lt_selftest_trap_ns(void);
bool lt_selftest_distrusts(const u8 *code);

/* livepatch.c: patches that arrive during a session. */
void lt_livepatch_event(const struct module *patch, unsigned long event);
bool lt_livepatch_is_patch(const char *module);
bool lt_livepatch_pauses(const struct lt_target *target);

#endif
