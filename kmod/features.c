// SPDX-License-Identifier: GPL-2.0-only
/*
 * Not part of the module. Kbuild compiles this once for each TEST_X, and defines
 * HAVE_X in kernel-features.h if that works. Version numbers would not do, since
 * enterprise kernels take new interfaces under old ones.
 */

#include <linux/ftrace.h>
#include <linux/hrtimer.h>
#include <linux/kprobes.h>
#include <linux/shmem_fs.h>
#include <linux/uaccess.h>
#include <linux/uprobes.h>
#include <linux/vmalloc.h>
#include <trace/events/sched.h>

static void __always_unused test(struct kretprobe_instance *ri,
				 struct uprobe_consumer *consumer)
{
#if defined(TEST_SWITCH_PREV_STATE)
	trace_sched_switch(false, current, current, 0);
#elif defined(TEST_EXIT_GROUP_DEAD)
	trace_sched_process_exit(current, false);
#elif defined(TEST_TASK_STATE)
	current->state = 0;
#elif defined(TEST_TASK_THROTTLED)
	current->throttled = false;
#elif defined(TEST_GET_KRETPROBE)
	get_kretprobe(ri)->nmissed = 0;
#elif defined(TEST_KRETPROBE_RET_ADDR)
	ri->ret_addr = NULL;
#elif defined(TEST_KPROBE_DEBUG_TRAP)
	kprobe_running()->ainsn.if_modifier = false;
#elif defined(TEST_VMA_FLAGS_TYPE)
	shmem_file_setup("", 0, (vma_flags_t){});
#elif defined(TEST_UPROBE_HANDLER_DATA)
	consumer->handler(consumer, NULL, NULL);
#elif defined(TEST_UPROBE_FILTER_CTX)
	consumer->filter(consumer, UPROBE_FILTER_MMAP, NULL);
#elif defined(TEST_UPROBE_HANDLE)
	uprobe_unregister_nosync(NULL, consumer);
#elif defined(TEST_HRTIMER_SETUP)
	hrtimer_setup(NULL, NULL, CLOCK_MONOTONIC, HRTIMER_MODE_REL);
#elif defined(TEST_COPY_FROM_KERNEL_NOFAULT)
	copy_from_kernel_nofault(ri, consumer, 1);
#elif defined(TEST_COPY_FROM_USER_NOFAULT)
	copy_from_user_nofault(ri, NULL, 1);
#elif defined(TEST_CONST_DATA_RACE)
	/* Of a const object. */
	(void)data_race(*(const struct uprobe_consumer *)consumer);
#elif defined(TEST_KERNEL_IS_LOCKED_DOWN)
	(void)kernel_is_locked_down("");
#elif defined(TEST_FTRACE_REGS)
	ftrace_get_regs(NULL)->ip = 0;
#elif defined(TEST_FTRACE_FILTER_IPS)
	ftrace_set_filter_ips(NULL, NULL, 0, 0, 0);
#elif defined(TEST_DIRECT_OPS)
	unregister_ftrace_direct(NULL, 0, false);
#elif defined(TEST_VMALLOC_PGPROT)
	vfree(__vmalloc(1, GFP_KERNEL, PAGE_KERNEL));
#endif
}
