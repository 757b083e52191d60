// SPDX-License-Identifier: GPL-2.0-only
/*
 * The floor: probes whose handlers do nothing, which is the least that any user
 * of kprobes pays. The addresses are not checked. They must be those that
 * linetimes has just accepted.
 */
#include <linux/kprobes.h>
#include <linux/module.h>

#define MAX_LINES 2048
#define MAX_ENTRIES 64

static unsigned long lines[MAX_LINES];
static unsigned int nr_lines;
module_param_array(lines, ulong, &nr_lines, 0);
MODULE_PARM_DESC(lines, "addresses for kprobes");

static bool traps[MAX_LINES];
module_param_array(traps, bool, NULL, 0);
MODULE_PARM_DESC(traps, "for each of lines, whether it must not be a jump");

static unsigned long entries[MAX_ENTRIES];
static unsigned int nr_entries;
module_param_array(entries, ulong, &nr_entries, 0);
MODULE_PARM_DESC(entries, "addresses for kretprobes");

static bool count;
module_param(count, bool, 0);
MODULE_PARM_DESC(count, "count the hits, and so be no floor");

static bool guard;
module_param(guard, bool, 0);
MODULE_PARM_DESC(guard, "stay disabled: only keep others from jumps at traps");

static unsigned int hits[MAX_LINES];
module_param_array(hits, uint, &nr_lines, 0400);
MODULE_PARM_DESC(hits, "for each of lines, how often it was hit");

static struct kprobe probes[MAX_LINES], *registered[MAX_LINES];
static struct kretprobe returns[MAX_ENTRIES];
static unsigned int nr_probes, nr_returns;

static int floor_hit(struct kprobe *probe, struct pt_regs *regs)
{
	return 0;
}

static int floor_count(struct kprobe *probe, struct pt_regs *regs)
{
	hits[probe - probes]++;
	return 0;
}

/* A probe that has a post-handler is never made a jump. */
static void floor_stay_trap(struct kprobe *probe, struct pt_regs *regs,
			    unsigned long flags)
{
}

static int floor_call(struct kretprobe_instance *call, struct pt_regs *regs)
{
	return 0;
}

static void floor_disarm(void)
{
	unregister_kprobes(registered, nr_probes);
	while (nr_returns)
		unregister_kretprobe(&returns[--nr_returns]);
}

static int floor_register(void)
{
	int err;

	for (; nr_returns < nr_entries; nr_returns++) {
		struct kretprobe *probe = &returns[nr_returns];

		probe->kp.addr = (void *)entries[nr_returns];
		probe->entry_handler = floor_call;
		probe->handler = floor_call;
		err = register_kretprobe(probe);
		if (err)
			return err;
	}
	for (; nr_probes < nr_lines; nr_probes++) {
		struct kprobe *probe = &probes[nr_probes];

		probe->addr = (void *)lines[nr_probes];
		probe->flags = KPROBE_FLAG_DISABLED;
		probe->pre_handler = count ? floor_count : floor_hit;
		if (traps[nr_probes])
			probe->post_handler = floor_stay_trap;
		err = register_kprobe(probe);
		if (err)
			return err;
		registered[nr_probes] = probe;
	}
	return 0;
}

static int __init floor_init(void)
{
	int err = floor_register();
	unsigned int i;

	if (guard && !err)
		return 0;

	/* Downwards, so that no jump is made only to be taken back. */
	for (i = nr_probes; i && !err; i--)
		err = enable_kprobe(&probes[i - 1]);
	if (err)
		floor_disarm();
	return err;
}
module_init(floor_init);

static void __exit floor_exit(void)
{
	floor_disarm();
}
module_exit(floor_exit);

MODULE_DESCRIPTION("Empty probes, for the linetimes benchmark");
MODULE_LICENSE("GPL");
