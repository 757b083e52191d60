/* SPDX-License-Identifier: GPL-2.0-only */
/* All that the module knows of the processor. */
#ifndef _LT_X86_H
#define _LT_X86_H

#include <linux/mm_types.h>
#include <linux/ptrace.h>
#include <asm/msr.h>
#include <asm/text-patching.h>
#include <asm/tsc.h>

#include "plan.h"

/* A probe steps its instruction, or emulates it as one of the others. */
enum lt_insn {
	LT_INSN_STEPPED,
	LT_INSN_CALL,
	LT_INSN_JUMP,
	LT_INSN_BRANCH,
	LT_INSN_PUSH,
	LT_INSN_NOP,
};

/* A call has pushed this much on top of its frame address. */
#define LT_RETURN_ADDRESS_SIZE 8

/* By their DWARF numbers: rsp, and the rbx in which the ruler keeps its frame. */
#define LT_STACK_REGISTER 7
#define LT_RULER_FRAME_REGISTER 3

/* The instructions that set up a ruler's frame, or take it down. */
#define LT_RULER_FRAME_INSNS 3

/* The sites of the ruler's two functions, in the order in which they run. */
struct lt_ruler_site {
	u16 offset;
	u16 nojump;
};

/* Each list ends with an offset of 0. */
extern const struct lt_ruler_site lt_ruler_outer_sites[];
extern const struct lt_ruler_site lt_ruler_inner_sites[];
void lt_ruler_outer(void);
void lt_ruler_inner(void);
void lt_ruler_idle(void);

/*
 * Runs each form of conditional jump, with the flags and the count that
 * @test_case stands for, and says what each did. After the jumps, its list has
 * one more site, which lies behind what follows a return.
 */
#define LT_NR_JUMP_FORMS 36
#define LT_NR_TEST_JUMPS (LT_NR_JUMP_FORMS + 1)
#define LT_NR_JUMP_CASES 128
extern const struct lt_ruler_site lt_test_jumps_sites[];
void lt_test_jumps(unsigned int test_case, unsigned long *outcomes);

/* Ordered, so that a load that misses the cache stays with its own line. */
static __always_inline u64 lt_arch_cycles(void)
{
	return rdtsc_ordered();
}

/* 0 unless the kernel holds the counter to be steady and the same on all CPUs. */
static inline unsigned int lt_arch_cycles_khz(void)
{
	return check_tsc_unstable() ? 0 : tsc_khz;
}

static __always_inline unsigned long lt_arch_register(struct pt_regs *regs,
						      unsigned int offset)
{
	return *(unsigned long *)((void *)regs + offset);
}

/* Names an address space. It is never 0, and never used again. */
static __always_inline u64 lt_arch_mm_id(const struct mm_struct *mm)
{
	return mm->context.ctx_id;
}

static __always_inline bool lt_arch_is_trap(u8 first)
{
	return first == INT3_INSN_OPCODE;
}

/* Whether an ftrace site calls its hook, or is being changed. */
static __always_inline bool lt_arch_is_hooked(u8 first)
{
	return first == CALL_INSN_OPCODE || lt_arch_is_trap(first);
}

unsigned int lt_arch_register_offset(unsigned int dwarf_number);

/* @code has LT_MAX_INSN_BYTES. */
enum lt_insn lt_arch_kprobe_insn(const u8 *code);
enum lt_insn lt_arch_uprobe_insn(const u8 *code);
bool lt_arch_kprobe_crashes(const u8 *code, unsigned int len);
int lt_arch_jump_form(const u8 *code);
bool lt_arch_jump_is_near(unsigned int form);
const char *lt_arch_jump_name(unsigned int form);

bool lt_arch_uprobe_harms(const struct lt_plan_place *place);
bool lt_arch_is_jump(u8 first);
bool lt_arch_code_matches(unsigned long address,
			  const struct lt_plan_place *place);
unsigned int lt_arch_stack(struct pt_regs *regs, unsigned long ip,
			   unsigned long sp, unsigned long *stack,
			   unsigned int max);

#endif
