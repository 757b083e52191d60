// SPDX-License-Identifier: GPL-2.0-only
/*
 * A function of about 2,000 instructions whose lines can also be timed alone,
 * without probes. The lines begin in different ways, so that they get probes of
 * different kinds. Each calls, which keeps a probe from sliding into its
 * neighbour and makes --sparse keep it.
 */
#include <linux/debugfs.h>
#include <linux/module.h>
#include <linux/seq_file.h>
#include <linux/timekeeping.h>

#define REPEATS 200
#define ROUNDS 5

static atomic_t counter;
static unsigned int turns_wanted = 60;
static struct dentry *directory;

/* Two instructions a turn. The compiler may assume nothing about it. */
static noinline void burn(unsigned int turns)
{
	asm volatile("1: dec %0; jnz 1b" : "+r"(turns) : : "cc", "memory");
}

static noinline void burn_100(void)
{
	burn(48);
}

static noinline void burn_250(void)
{
	burn(123);
}

#define line_call() burn_100()
#define line_constant() burn(500)
#define line_load() burn(READ_ONCE(turns_wanted))
#define line_locked() (atomic_inc(&counter), burn(75))
#define line_two_calls() (burn_100(), burn_100())
#define line_after_call() burn_250()
#define line_branch() (READ_ONCE(turns_wanted) ? burn(90) : burn_100())
#define line_last() burn(50)

static noinline __used void subject(void)
{
	line_call();
	line_constant();
	line_load();
	line_locked();
	line_two_calls();
	line_after_call();
	line_branch();
	line_last();
	/* No tail call: the line above must end in this function. */
	asm volatile("");
}

/* Print the picoseconds that @statement adds to a turn of an empty loop. */
#define show_time(file, statement)                                      \
	seq_printf(file, "%s %lld\n", #statement,                       \
		   (least_ns(statement) - least_ns(barrier())) * 1000 / \
			   REPEATS)

#define least_ns(statement)                                                \
	({                                                                 \
		s64 least = S64_MAX, start;                                \
		int round, i;                                              \
		for (round = 0; round < ROUNDS; round++) {                 \
			start = ktime_get_ns();                            \
			for (i = REPEATS; i; i--) {                        \
				OPTIMIZER_HIDE_VAR(i);                     \
				statement;                                 \
			}                                                  \
			least = min_t(s64, least, ktime_get_ns() - start); \
		}                                                          \
		least;                                                     \
	})

static int truth_show(struct seq_file *file, void *unused)
{
	show_time(file, subject());
	show_time(file, line_call());
	show_time(file, line_constant());
	show_time(file, line_load());
	show_time(file, line_locked());
	show_time(file, line_two_calls());
	show_time(file, line_after_call());
	show_time(file, line_branch());
	show_time(file, line_last());
	return 0;
}
DEFINE_SHOW_ATTRIBUTE(truth);

/* An interrupt is time that the line really took, but not in the truth. */
static int run_set(void *unused, u64 calls)
{
	while (calls--) {
		local_irq_disable();
		subject();
		local_irq_enable();
		cond_resched();
	}
	return 0;
}
DEFINE_DEBUGFS_ATTRIBUTE(run_fops, NULL, run_set, "%llu\n");

static int __init subject_init(void)
{
	directory = debugfs_create_dir(KBUILD_MODNAME, NULL);
	debugfs_create_file("truth", 0400, directory, NULL, &truth_fops);
	debugfs_create_file_unsafe("run", 0200, directory, NULL, &run_fops);
	return 0;
}
module_init(subject_init);

static void __exit subject_exit(void)
{
	debugfs_remove_recursive(directory);
}
module_exit(subject_exit);

MODULE_DESCRIPTION("Lines of known length, for the linetimes benchmark");
MODULE_LICENSE("GPL");
