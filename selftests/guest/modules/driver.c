// SPDX-License-Identifier: GPL-2.0-only
/*
 * Calls the fixture's functions on request:
 *
 *	echo "fix_recurse 10 5" >/proc/lt_fixture
 *
 * calls fix_recurse(i, 5) for i from 0 to 9, in the writing task. Reading the
 * file gives the last call's result, and the shortest call's nanoseconds.
 */
#include <linux/module.h>
#include <linux/proc_fs.h>
#include <linux/sched/signal.h>
#include <linux/seq_file.h>
#include <linux/uaccess.h>

#include "fixture.h"

struct action {
	const char *name;
	fix_fn *function;
	bool exact; /* no interrupt may add to its instructions */
};

#define CALL(fn) .name = #fn, .function = fn

static const struct action actions[] = {
	{ CALL(fix_bimodal) },
	{ CALL(fix_bothered) },
	{ CALL(fix_branches) },
	{ CALL(fix_clones) },
	{ CALL(fix_cold) },
	{ CALL(fix_contend) },
	{ CALL(fix_dense) },
	{ CALL(fix_drill) },
	{ CALL(fix_endless) },
	{ CALL(fix_first_twin) },
	{ CALL(fix_folded) },
	{ CALL(fix_header) },
	{ CALL(fix_host_once) },
	{ CALL(fix_host_twice) },
	{ CALL(fix_inner) },
	{ CALL(fix_interrupted) },
	{ CALL(fix_locked) },
	{ CALL(fix_loop) },
	{ CALL(fix_many_stacks) },
	{ CALL(fix_migrate) },
	{ CALL(fix_outer) },
	{ CALL(fix_park) },
	{ CALL(fix_part) },
	{ CALL(fix_part_host) },
	{ CALL(fix_patch_sites) },
	{ CALL(fix_patched) },
	{ CALL(fix_peek) },
	{ CALL(fix_prefixed) },
	{ CALL(fix_ramp) },
	{ CALL(fix_reads_device) },
	{ CALL(fix_recurse) },
	{ CALL(fix_release) },
	{ CALL(fix_requests) },
	{ CALL(fix_scatter) },
	{ CALL(fix_second_twin) },
	{ CALL(fix_sleep) },
	{ CALL(fix_spin) },
	{ CALL(fix_spinning) },
	{ CALL(fix_stall) },
	{ CALL(fix_start_ticks) },
	{ CALL(fix_stop_ticks) },
	{ CALL(fix_switch) },
	{ CALL(fix_switched) },
	{ CALL(fix_tail) },
	{ CALL(fix_tick) },
	{ CALL(fix_turns) },
	{ CALL(fix_two_sleeps) },
	{ CALL(fix_two_ways) },
	{ CALL(fix_counted), .exact = true },
	{ CALL(fix_counted_calls), .exact = true },
	{ CALL(fix_counted_host), .exact = true },
	{ CALL(fix_empty), .exact = true },
};

static int last_result;
static u64 last_shortest_ns;

static u64 action_call(const struct action *action, int i, int arg)
{
	u64 start_ns, end_ns;

	if (action->exact)
		local_irq_disable();
	start_ns = ktime_get_ns();
	last_result = action->function(i, arg);
	end_ns = ktime_get_ns();
	if (action->exact)
		local_irq_enable();
	return end_ns - start_ns;
}

static void action_repeat(const struct action *action, int count, int arg)
{
	u64 shortest_ns = U64_MAX;
	int i;

	for (i = 0; i < count && !fatal_signal_pending(current); i++) {
		u64 ns = action_call(action, i, arg);

		shortest_ns = min(shortest_ns, ns);
		/* The optimiser of kprobes waits for every task to pass this. */
		cond_resched_tasks_rcu_qs();
	}
	last_shortest_ns = shortest_ns;
}

static ssize_t fixture_write(struct file *file, const char __user *buffer,
			     size_t size, loff_t *offset)
{
	char request[64] = "", name[32];
	int count = 1, arg = 0;
	size_t i;

	if (size >= sizeof(request))
		return -E2BIG;
	if (copy_from_user(request, buffer, size))
		return -EFAULT;
	if (sscanf(request, "%31s %d %d", name, &count, &arg) < 1)
		return -EINVAL;
	for (i = 0; i < ARRAY_SIZE(actions); i++) {
		if (!strcmp(name, actions[i].name)) {
			action_repeat(&actions[i], count, arg);
			return size;
		}
	}
	return -ENOENT;
}

static int fixture_show(struct seq_file *file, void *unused)
{
	seq_printf(file, "%d %llu\n", last_result, last_shortest_ns);
	return 0;
}

static int fixture_open(struct inode *inode, struct file *file)
{
	return single_open(file, fixture_show, NULL);
}

#ifdef HAVE_PROC_OPS
static const struct proc_ops fixture_ops = {
	.proc_open = fixture_open,
	.proc_read = seq_read,
	.proc_write = fixture_write,
	.proc_lseek = seq_lseek,
	.proc_release = single_release,
};
#else
static const struct file_operations fixture_ops = {
	.owner = THIS_MODULE,
	.open = fixture_open,
	.read = seq_read,
	.write = fixture_write,
	.llseek = seq_lseek,
	.release = single_release,
};
#endif

static int __init fix_init(void)
{
	if (!proc_create(THIS_MODULE->name, 0600, NULL, &fixture_ops))
		return -ENOMEM;
	return 0;
}
module_init(fix_init);

static void __exit fix_exit(void)
{
	remove_proc_entry(THIS_MODULE->name, NULL);
	fix_stop_ticks(0, 0);
	fix_release(0, 0);
}
module_exit(fix_exit);

MODULE_DESCRIPTION("Functions with known answers, for testing linetimes");
MODULE_LICENSE("GPL");
