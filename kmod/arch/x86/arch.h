/* SPDX-License-Identifier: GPL-2.0-only */
/* All that the module knows of the processor. */
#ifndef _LT_X86_H
#define _LT_X86_H

#include <linux/mm_types.h>
#include <linux/ptrace.h>
#include <asm/msr.h>
#include <asm/text-patching.h>
#include <asm/tsc.h>

#include "core/stats.h"
#include "opcodes.h"

/* What a kprobe has put in place of its instruction. */
enum lt_patch {
	LT_PATCH_NONE,
	LT_PATCH_TRAP,
	LT_PATCH_JUMP,
	LT_PATCH_OWN_JUMP
};

#define LT_TRAP_BYTES 1

/* The timer's interrupt passes no handler, but has a pair of tracepoints of its own. */
#ifdef CONFIG_X86_LOCAL_APIC
#define LT_TIMER_TRACEPOINT "local_timer"
#endif

/* A stack, innermost first. Each address lies inside its instruction, also a call. */
struct lt_trace {
	unsigned int nr;
	u64 ips[LT_MAX_FRAMES];
	unsigned long frames[LT_MAX_FRAMES]; /* of the function there; or 0 */
};

/* The calibration code keeps its frame address in rbx, which DWARF numbers so. */
#define LT_CALIBRATION_FRAME_REGISTER 3
/* The instructions that set up its frame, or take it down. */
#define LT_CALIBRATION_FRAME_INSNS 3

/* A site in our own code. They are listed in order, up to an offset of 0. */
struct lt_own_site {
	u16 offset;
	u16 nojump;
};

extern const struct lt_own_site lt_calibration_outer_sites[];
extern const struct lt_own_site lt_calibration_inner_sites[];
void lt_calibration_outer(void);
void lt_calibration_inner(void);
void lt_calibration_idle(void);

/*
 * Runs each form of conditional jump, with the flags and the count that
 * @test_case stands for, and says what each did. After the jumps, its list has
 * one more site, which lies behind what follows a return.
 */
#define LT_NR_JUMP_FORMS 36
#define LT_NR_TEST_JUMPS (LT_NR_JUMP_FORMS + 1)
#define LT_NR_JUMP_CASES 128
extern const struct lt_own_site lt_test_jumps_sites[];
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

static __always_inline bool lt_arch_is_trap(const u8 *code)
{
	return READ_ONCE(*code) == INT3_INSN_OPCODE;
}

/* Whether an ftrace site calls its hook, or is being changed. */
static __always_inline bool lt_arch_is_hooked(const u8 *code)
{
	u8 first = READ_ONCE(*code);

	return first == CALL_INSN_OPCODE || first == INT3_INSN_OPCODE;
}

/* Where a program's call in @frame will return to; or 0. */
static __always_inline unsigned long lt_arch_user_return(struct pt_regs *regs,
							 unsigned long frame)
{
	void __user *slot = (void __user *)frame - sizeof(long);
	unsigned long address;

	return copy_from_user_nofault(&address, slot, sizeof(address)) ?
		       0 :
		       address;
}

/*
 * A copy puts a struct pt_regs on the stack, and fills in only some. Above that of a
 * gate lie the address at which it goes on, and the function's return address. Above that
 * of a hit lie the flags, a return address and the number of the point.
 */
#define lt_arch_above(regs) ((unsigned long *)((regs) + 1))
#define lt_arch_gate_frame(regs) ((unsigned long)&lt_arch_above(regs)[2])
#define lt_arch_return_frame(regs) ((unsigned long)&lt_arch_above(regs)[1])

static __always_inline void lt_arch_gate_leads_to(struct pt_regs *regs,
						  unsigned long address)
{
	lt_arch_above(regs)[0] = address;
}

static __always_inline void lt_arch_complete_gate(struct pt_regs *regs)
{
	regs->sp = (unsigned long)&lt_arch_above(regs)[1];
}

/* Returns the number of the point. */
static __always_inline unsigned long lt_arch_complete_hit(struct pt_regs *regs)
{
	regs->sp = (unsigned long)&lt_arch_above(regs)[3];
	return lt_arch_above(regs)[2];
}

/* With a @frame, the call there is about to return. */
static __always_inline void lt_arch_complete_for_stack(struct pt_regs *regs,
						       unsigned long frame)
{
	regs->cs = __KERNEL_CS;
	regs->flags = X86_EFLAGS_FIXED;
	if (frame)
		regs->ip = READ_ONCE_NOCHECK(((unsigned long *)frame)[-1]);
}

/*
 * Supposes that a BPF trampoline has called the function in @frame. Returns the address
 * that ftrace told it to call, or 0, and gives @caller the registers after its return.
 */
static __always_inline unsigned long
lt_arch_leave_trampoline(const struct pt_regs *regs, unsigned long frame,
			 struct pt_regs *caller)
{
	struct {
		unsigned long bp, callee, ip;
	} saved;

	if (regs->bp - frame >= PAGE_SIZE ||
	    copy_from_kernel_nofault(&saved, (void *)regs->bp, sizeof(saved)))
		return 0;
	*caller = *regs;
	caller->bp = saved.bp;
	caller->ip = saved.ip;
	caller->sp = regs->bp + sizeof(saved);
	return saved.callee;
}

/* Before these types, an entry had the distance to its handler. */
#ifdef EX_TYPE_DEFAULT
#define LT_ARCH_FAULTS_MOVE true
#else
#define LT_ARCH_FAULTS_MOVE false
#endif

#define lt_arch_kprobe_is_boosted(kp) ((kp)->ainsn.boostable)
#define lt_arch_kprobe_code(kp, code) \
	copy_from_kernel_nofault(code, (kp)->ainsn.insn, LT_MAX_INSN_BYTES)

enum lt_patch lt_arch_kprobe_patch(const struct kprobe *kp);
unsigned int lt_arch_register_offset(unsigned int dwarf_number);

unsigned int lt_arch_stack(struct pt_regs *regs, unsigned long ip,
			   unsigned long sp, u64 stack[LT_STACK_DEPTH]);
void lt_arch_trace(struct lt_trace *trace, struct pt_regs *regs,
		   unsigned long last_frame, bool to_interrupt);
unsigned int lt_arch_count_frames(const u8 *code, size_t bytes,
				  unsigned long except);
bool lt_arch_is_memory(unsigned long address);
const char *lt_arch_copy_obstacle(void);

/* What an address in a stack stands for, if it is in a copy; else the same. */
unsigned long lt_copy_original(unsigned long address);

#endif
