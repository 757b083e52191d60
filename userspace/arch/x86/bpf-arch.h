/* SPDX-License-Identifier: GPL-2.0-only */
/* What the BPF engine knows of x86-64. Its programs include this too. */
#ifndef LT_BPF_ARCH_H
#define LT_BPF_ARCH_H

#include <abi.h>

/* The words of struct pt_regs. The first NR_SAVED_WORDS are the general registers. */
#define WORD_BP 4
#define WORD_AX 10
#define NR_SAVED_WORDS 15
#define WORD_IP 16
#define WORD_SP 19
/* For each DWARF number, the word; in an event, the stack pointer follows the others. */
#define WORDS_OF_REGISTERS                                                     \
	{                                                                      \
		10, 12, 11, 5, 13, 14, 4, NR_SAVED_WORDS, 9, 8, 7, 6, 3, 2, 1, \
			0                                                      \
	}

/* A kprobe's handler sees the address after the trap, even if there is none. */
#define KPROBE_IP_OFFSET 1
#define IS_KERNEL_ADDRESS(address) ((__s64)(address) < 0)
#define KERNEL_STACK_BYTES (32 << 10) /* at most */

/* The variables that hold the ends of the range in which devices are mapped. */
#define VMALLOC_START_SYMBOL "vmalloc_base"
#define VMALLOC_END_SYMBOL "vmemmap_base"
/* Their values in a kernel that has no such variables. */
#define FIXED_VMALLOC_START 0xffffc90000000000
#define FIXED_VMALLOC_END 0xffffea0000000000

/* Interrupts that pass no handler. Each has tracepoints NAME_entry and NAME_exit. */
#define VECTOR_TRACEPOINTS \
	"local_timer", "call_function", "call_function_single", "irq_work"

/* Where an interrupt or an exception enters the kernel. */
#define ENTRY_PREFIX "asm_"

#endif
