/* SPDX-License-Identifier: GPL-2.0-only */
/* All that differs between kernels. features.c has the tests. */
#ifndef _LT_COMPAT_H
#define _LT_COMPAT_H

#if !defined(CONFIG_X86_64)
#error "linetimes runs only on x86-64"
#elif !defined(CONFIG_KPROBES) || !defined(CONFIG_KRETPROBES)
#error "linetimes needs a kernel with CONFIG_KPROBES and CONFIG_KRETPROBES"
#elif !defined(CONFIG_KALLSYMS)
#error "linetimes needs a kernel with CONFIG_KALLSYMS"
#elif !defined(CONFIG_TRACEPOINTS)
#error "linetimes needs a kernel with CONFIG_TRACEPOINTS, which CONFIG_FTRACE brings"
#elif !defined(CONFIG_DEBUG_FS)
#error "linetimes needs a kernel with CONFIG_DEBUG_FS"
#endif

#ifndef LT_OPTIONS_ONLY

#include <linux/ftrace.h>
#include <linux/hrtimer.h>
#include <linux/kprobes.h>
#include <linux/security.h>
#include <linux/shmem_fs.h>
#include <linux/uaccess.h>
#include <linux/uprobes.h>
#include <linux/vmalloc.h>
#include <trace/events/irq.h>
#include <trace/events/sched.h>

#include "kernel-features.h"

#ifdef HAVE_SWITCH_PREV_STATE
#define LT_COMPAT_SWITCH_ARGS(...) __VA_ARGS__, unsigned int prev_state
#else
#define LT_COMPAT_SWITCH_ARGS(...) __VA_ARGS__
#endif

#ifdef HAVE_EXIT_GROUP_DEAD
#define LT_COMPAT_EXIT_ARGS(...) __VA_ARGS__, bool group_dead
#else
#define LT_COMPAT_EXIT_ARGS(...) __VA_ARGS__
#endif

#ifdef HAVE_TASK_STATE
#define lt_compat_task_state(task) READ_ONCE((task)->state)
#else
#define lt_compat_task_state(task) READ_ONCE((task)->__state)
#endif

/* Newer kernels throttle each task as it returns to user space, not its group. */
#ifdef HAVE_TASK_THROTTLED
#define lt_compat_task_is_throttled(task) ((task)->throttled)
#else
#define lt_compat_task_is_throttled(task) false
#endif

#ifndef HAVE_GET_KRETPROBE
#define get_kretprobe(ri) ((ri)->rp)
#endif

/* With rethooks, the registers have it already. */
static __always_inline void
lt_compat_set_return_address(struct kretprobe_instance *ri,
			     struct pt_regs *regs)
{
#ifdef HAVE_KRETPROBE_RET_ADDR
	instruction_pointer_set(regs, (unsigned long)ri->ret_addr);
#endif
}

/*
 * Some of the kernels that still step with the debug trap, RHEL 8 among them,
 * take an int3 for an NMI and let no kretprobe fire in one. There a function
 * whose kretprobe has to work without the optimiser needs an ftrace site.
 */
#ifdef HAVE_KPROBE_DEBUG_TRAP
#define LT_COMPAT_KRETPROBE_NOTRACE
#else
#define LT_COMPAT_KRETPROBE_NOTRACE notrace
#endif

#ifdef HAVE_VMA_FLAGS_TYPE
#define LT_COMPAT_NORESERVE mk_vma_flags(VMA_NORESERVE_BIT)
#else
#define LT_COMPAT_NORESERVE VM_NORESERVE
#endif

#ifdef HAVE_UPROBE_HANDLER_DATA
#define LT_COMPAT_UPROBE_HANDLER_ARGS(...) __VA_ARGS__, __u64 *data
#else
#define LT_COMPAT_UPROBE_HANDLER_ARGS(...) __VA_ARGS__
#endif

#ifdef HAVE_UPROBE_FILTER_CTX
#define LT_COMPAT_UPROBE_FILTER_ARGS enum uprobe_filter_ctx ctx,
#else
#define LT_COMPAT_UPROBE_FILTER_ARGS
#endif

static inline struct uprobe *
lt_compat_uprobe_register(struct inode *inode, loff_t offset,
			  struct uprobe_consumer *consumer)
{
#ifdef HAVE_UPROBE_HANDLE
	return uprobe_register(inode, offset, 0, consumer);
#else
	return ERR_PTR(uprobe_register(inode, offset, consumer));
#endif
}

static inline void lt_compat_uprobe_unregister(struct uprobe *uprobe,
					       struct inode *inode,
					       loff_t offset,
					       struct uprobe_consumer *consumer)
{
#ifdef HAVE_UPROBE_HANDLE
	uprobe_unregister_nosync(uprobe, consumer);
#else
	uprobe_unregister(inode, offset, consumer);
#endif
}

#ifndef HAVE_UPROBE_HANDLE
#define uprobe_unregister_sync() \
	do {                     \
	} while (0)
#endif

#ifndef HAVE_HRTIMER_SETUP
static inline void
hrtimer_setup(struct hrtimer *timer,
	      enum hrtimer_restart (*function)(struct hrtimer *),
	      clockid_t clock, enum hrtimer_mode mode)
{
	hrtimer_init(timer, clock, mode);
	timer->function = function;
}
#endif

#ifndef HAVE_COPY_FROM_KERNEL_NOFAULT
#define copy_from_kernel_nofault probe_kernel_read
#endif

#ifndef HAVE_COPY_FROM_USER_NOFAULT
#define copy_from_user_nofault probe_user_read
#endif

/*
 * The first data_race() assigned to a variable of the expression's type, which
 * may be const. It only matters to KCSAN, so it is safe to do without.
 */
#ifndef HAVE_CONST_DATA_RACE
#undef data_race
#define data_race(expr) (expr) /* a plain access */
#endif

/*
 * RHEL 8 has the lockdown that came before the security module. Its one level,
 * which Secure Boot turns on, is "integrity", and leaves kprobes alone.
 */
#ifdef HAVE_KERNEL_IS_LOCKED_DOWN
#define security_locked_down(reason) 0
#define lt_compat_needs_signatures() kernel_is_locked_down("linetimes' copies")
#else
#define lt_compat_needs_signatures() \
	security_locked_down(LOCKDOWN_MODULE_SIGNATURE)
#endif

#if defined(CONFIG_DYNAMIC_FTRACE_WITH_DIRECT_CALLS) && \
	defined(CONFIG_MODULE_UNLOAD)
#define LT_COMPAT_CAN_COPY 1

#ifndef HAVE_FTRACE_REGS
#define ftrace_regs pt_regs
#define ftrace_get_regs(regs) (regs)
#endif

/* The kernels that lack the first do not export the second. */
#ifndef HAVE_FTRACE_FILTER_IPS
static inline int ftrace_set_filter_ips(struct ftrace_ops *ops,
					unsigned long *ips, unsigned int nr,
					int remove, int reset)
{
	int err = 0;

	while (nr-- && !err)
		err = ftrace_set_filter_ip(ops, *ips++, remove, reset);
	return err;
}

#define ftrace_free_filter(ops) ftrace_set_filter(ops, NULL, 0, 1)
#endif

/* While either kind is registered, ftrace_enabled cannot be set to 0. */
static inline int lt_compat_register_direct(struct ftrace_ops *ops,
					    unsigned long ip, unsigned long to)
{
#ifdef HAVE_DIRECT_OPS
	int err = register_ftrace_direct(ops, to);

	ops->flags |= FTRACE_OPS_FL_PERMANENT;
	return err;
#else
	return register_ftrace_direct(ip, to);
#endif
}

static inline int lt_compat_unregister_direct(struct ftrace_ops *ops,
					      unsigned long ip,
					      unsigned long to)
{
#ifdef HAVE_DIRECT_OPS
	return unregister_ftrace_direct(ops, to, false);
#else
	return unregister_ftrace_direct(ip, to);
#endif
}
#endif /* LT_COMPAT_CAN_COPY */

#ifdef HAVE_VMALLOC_PGPROT
#define __vmalloc(size, gfp) __vmalloc(size, gfp, PAGE_KERNEL)
#endif

#endif /* LT_OPTIONS_ONLY */
#endif
