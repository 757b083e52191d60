/* SPDX-License-Identifier: GPL-2.0-only */
/* What the module and the tool must agree on about the processor. */
#ifndef _LT_ABI_H
#define _LT_ABI_H

#define LT_MAX_INSN_BYTES 15

/* Registers go by their DWARF numbers. */
#define LT_NR_REGISTERS 16
#define LT_STACK_REGISTER 7

/* From the stack pointer to the frame address, at a function's entry. */
#define LT_ENTRY_FRAME_OFFSET 8

/* A copy hands the module a struct pt_regs, whose layout never changes. */
#define LT_REGS_BYTES 168
/* Where each register is in it. */
#define LT_REGS_OFFSETS                                                       \
	{                                                                     \
		80, 96, 88, 40, 104, 112, 32, 152, 72, 64, 56, 48, 24, 16, 8, \
			0                                                     \
	}
/* Where a stamp finds pos and room in a struct lt_call. */
#define LT_CALL_POS 8
#define LT_CALL_ROOM 24

/* The kernel and its modules lie between these. Beyond are the APIC and the like. */
#define LT_FIRST_CODE_ADDRESS 0xffffffff80000000
#define LT_FIRST_FIXMAP_ADDRESS 0xffffffffff000000

#endif
