// SPDX-License-Identifier: GPL-2.0-only
/* All that the module knows of the processor. */

#include <linux/kprobes.h>
#include <linux/uaccess.h>
#include <asm/unwind.h>

#include "arch.h"

unsigned int lt_arch_register_offset(unsigned int dwarf_number)
{
#define R(name) offsetof(struct pt_regs, name)
	static const u8 offsets[LT_NR_REGISTERS] = {
		R(ax), R(dx), R(cx),  R(bx),  R(si),  R(di),  R(bp),  R(sp),
		R(r8), R(r9), R(r10), R(r11), R(r12), R(r13), R(r14), R(r15),
	};
#undef R

	return offsets[dwarf_number];
}
NOKPROBE_SYMBOL(lt_arch_register_offset);

bool lt_read_code(void *to, unsigned long address, unsigned int size)
{
	return !copy_from_kernel_nofault(to, (void *)address, size);
}

/* A jump may be another tracer's, or the instruction itself. */
enum lt_patch lt_arch_kprobe_patch(const struct kprobe *kp)
{
	u8 first = 0;

	copy_from_kernel_nofault(&first, kp->addr, 1);
	if (first == JMP32_INSN_OPCODE)
		return first == kp->opcode ? LT_PATCH_OWN_JUMP : LT_PATCH_JUMP;
	return first == INT3_INSN_OPCODE ? LT_PATCH_TRAP : LT_PATCH_NONE;
}

/* Starts from the probed code, since no unwinder gets through a probe's jump. */
unsigned int lt_arch_stack(struct pt_regs *regs, unsigned long ip,
			   unsigned long sp, u64 stack[LT_STACK_DEPTH])
{
	bool by_frame = IS_ENABLED(CONFIG_UNWINDER_FRAME_POINTER);
	unsigned long first = by_frame ? regs->bp : sp;
	struct pt_regs start = *regs;
	struct unwind_state state;
	unsigned int nr = 0;

	start.ip = ip;
	start.sp = sp;
	stack[nr++] = lt_copy_original(ip);
	/* Entry code leaves an odd one, which stands for the interrupted registers. */
	if (by_frame && first & 1)
		return nr;
	for (unwind_start(&state, current, &start, (unsigned long *)first);
	     nr < LT_STACK_DEPTH && !unwind_done(&state);
	     unwind_next_frame(&state)) {
		stack[nr] = lt_copy_original(unwind_get_return_address(&state));
		if (!stack[nr])
			break;
		nr++;
		/*
		 * An interrupt may have caught a probe's trampoline with a stale
		 * frame pointer, which this unwinder would warn of.
		 */
		if (by_frame && unwind_get_entry_regs(&state, NULL))
			break;
	}
	return nr;
}
NOKPROBE_SYMBOL(lt_arch_stack);

/* The frame address of the function that the unwinder has just left. */
static nokprobe_inline unsigned long
frame_left(const struct unwind_state *state)
{
#if defined(CONFIG_UNWINDER_ORC)
	return state->sp;
#elif defined(CONFIG_UNWINDER_FRAME_POINTER)
	return (unsigned long)state->bp + 2 * sizeof(long);
#else
	return 0;
#endif
}

/*
 * The kernel's stack from @regs, or from here if that is NULL. It ends with the function
 * in @last_frame; or with @to_interrupt, at the first interrupt.
 */
void lt_arch_trace(struct lt_trace *trace, struct pt_regs *regs,
		   unsigned long last_frame, bool to_interrupt)
{
	bool by_frame = IS_ENABLED(CONFIG_UNWINDER_FRAME_POINTER);
	unsigned long ip = regs ? regs->ip : _THIS_IP_;
	struct unwind_state state;
	struct pt_regs *entry;

	trace->nr = 0;
	if (regs && user_mode(regs))
		return;
	trace->ips[0] = lt_copy_original(ip);
	trace->frames[trace->nr++] = 0;
	/* lt_arch_stack() gives the reasons for this test, and for the next. */
	if (by_frame && regs && regs->bp & 1)
		return;
	for (unwind_start(&state, current, regs, NULL); !unwind_done(&state);
	     unwind_next_frame(&state)) {
		entry = unwind_get_entry_regs(&state, NULL);
		ip = unwind_get_return_address(&state);
		if (!entry)
			trace->frames[trace->nr - 1] = frame_left(&state);
		if (!ip || trace->nr == LT_MAX_FRAMES ||
		    (entry ? to_interrupt : frame_left(&state) == last_frame))
			return;
		trace->ips[trace->nr] = lt_copy_original(ip - !entry);
		trace->frames[trace->nr++] = 0;
		if (by_frame && entry)
			return;
	}
}
NOKPROBE_SYMBOL(lt_arch_trace);

/* The frames of the running task that are sure to return into @code, @except there. */
unsigned int lt_arch_count_frames(const u8 *code, size_t bytes,
				  unsigned long except)
{
	struct unwind_state state;
	unsigned int nr = 0;

	for (unwind_start(&state, current, NULL, NULL);
	     !unwind_done(&state) && !unwind_error(&state);
	     unwind_next_frame(&state)) {
		unsigned long ip = unwind_get_return_address(&state);

		nr += ip - (unsigned long)code < bytes && ip != except;
	}
	return nr;
}

const char *lt_arch_copy_obstacle(void)
{
	if (IS_ENABLED(CONFIG_UNWINDER_GUESS))
		return "its unwinder only guesses";
#ifdef CONFIG_X86_KERNEL_IBT
	if (cpu_feature_enabled(X86_FEATURE_IBT))
		return "copies have not been tested with indirect branch tracking";
#endif
#ifdef X86_FEATURE_CALL_DEPTH
	if (cpu_feature_enabled(X86_FEATURE_CALL_DEPTH))
		return "copies have not been tested with call depth tracking (retbleed=stuff)";
#endif
	return NULL;
}

/*
 * Whether ordinary memory is mapped at @address now. A device's registers are mapped
 * without caching. The vsyscall page is a user page at a kernel address, which older
 * kernels oops on. As in GUP-fast, the tables cannot be freed while interrupts are off.
 */
bool lt_arch_is_memory(unsigned long address)
{
	unsigned int shift = PGDIR_SHIFT;
	pteval_t entry = read_cr3_pa();

	for (;; shift -= ilog2(PTRS_PER_PTE)) {
		pte_t *table = __va(entry & PTE_PFN_MASK);

		entry = pte_val(
			READ_ONCE(table[(address >> shift) % PTRS_PER_PTE]));
		if (!(entry & _PAGE_PRESENT))
			return false;
		if (shift == PAGE_SHIFT || entry & _PAGE_PSE)
			break;
	}
	return !(entry & (_PAGE_PCD | _PAGE_PWT)) &&
	       !(entry & _PAGE_USER) == (address >= TASK_SIZE_MAX);
}
NOKPROBE_SYMBOL(lt_arch_is_memory);

/*
 * The calibration code does nothing, with a site for each kind of probe, each
 * between two of a reference kind. calibrate.c says how it is read.
 */
#define LIST(fn, text)                                    \
	".pushsection .rodata." #fn ", \"a\"\n" text "\n" \
	".popsection\n"
#define BEGIN(fn) LIST(fn, ".balign 2\n.globl " #fn "_sites\n" #fn "_sites:")
/* With a symbol after it, this code is never the last one: see ends_the_text(). */
#define END(fn) #fn "_end:\n" LIST(fn, ".short 0, 0")
#define SITE(fn, nojump, code) \
	"1: " code "\n2:\n" LIST(fn, ".short 1b - " #fn ", " #nojump)

#define FIVE_BYTES "movl $0, %%eax"
#define TWO_BYTES "movl %%eax, %%eax"
#define REFERENCE(fn) SITE(fn, 0, FIVE_BYTES)
#define SAMPLE(nojump, code)                     \
	SITE(lt_calibration_outer, nojump, code) \
	"" REFERENCE(lt_calibration_outer)
#define FRAME "b"(__builtin_frame_address(0) + 2 * sizeof(long))
#define CALL_CLOBBERS \
	"ax", "cx", "dx", "si", "di", "r8", "r9", "r10", "r11", "cc", "memory"

__visible noinline notrace void lt_calibration_idle(void)
{
	barrier();
}

/* Has an ftrace site, so its kretprobe is of the usual kind. */
__visible noinline void lt_calibration_inner(void)
{
	/* clang-format off */
	asm volatile(BEGIN(lt_calibration_inner)
		     REFERENCE(lt_calibration_inner)
		     REFERENCE(lt_calibration_inner)
		     END(lt_calibration_inner)
		     : : FRAME : "ax");
	/* clang-format on */
}

__visible noinline LT_COMPAT_KRETPROBE_NOTRACE void lt_calibration_outer(void)
{
	/* clang-format off */
	asm volatile(BEGIN(lt_calibration_outer)
		     FIVE_BYTES "\n"
		     REFERENCE(lt_calibration_outer)
		     REFERENCE(lt_calibration_outer)
		     /* Could become a jump like those, but must not. */
		     SAMPLE(1, FIVE_BYTES)
		     /* Could, if the next probe were not so near. */
		     SAMPLE(0, TWO_BYTES)
		     /* Cannot, because of the branch. */
		     SAMPLE(0, TWO_BYTES "; jc 2f")
		     SAMPLE(1, TWO_BYTES "; jc 2f")
		     /* Emulated. */
		     SAMPLE(0, "call lt_calibration_idle")
		     SAMPLE(0, "jc 2f")
		     SAMPLE(0, "jmp 2f")
		     "call lt_calibration_inner\n"
		     REFERENCE(lt_calibration_outer)
		     END(lt_calibration_outer)
		     : ASM_CALL_CONSTRAINT : FRAME : CALL_CLOBBERS);
	/* clang-format on */
}

/* Stores the count if the jump is taken, else its complement. No flag changes. */
#define JUMP(code)                                                      \
	"movq %[count], %%rcx\n" SITE(lt_test_jumps, 0,                 \
				      code) "notq %%rcx\n"              \
					    "3: movq %%rcx, (%[out])\n" \
					    "leaq 8(%[out]), %[out]\n"
#define EACH(values, text) ".irp n, " values "\n" text ".endr\n"
#define CONDITIONS "0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15"

__visible noinline notrace void lt_test_jumps(unsigned int test_case,
					      unsigned long *outcomes)
{
	static const unsigned long counts[] = { 0, 1, 2, BIT(32) };
	/* SAHF takes four flags from AH, and adding to AL sets the fifth. */
	unsigned int ax = (test_case & BIT(0) ? 1 : 0) |
			  (test_case & BIT(1) ? X86_EFLAGS_CF << 8 : 0) |
			  (test_case & BIT(2) ? X86_EFLAGS_PF << 8 : 0) |
			  (test_case & BIT(3) ? X86_EFLAGS_ZF << 8 : 0) |
			  (test_case & BIT(4) ? X86_EFLAGS_SF << 8 : 0);

	/* clang-format off */
	asm volatile(BEGIN(lt_test_jumps)
		     "addb $0x7f, %%al; sahf\n"
		     EACH(CONDITIONS, JUMP(".byte 0x70 + \\n, 3f - 2f"))
		     EACH(CONDITIONS, JUMP(".byte 0x0f, 0x80 + \\n; .long 3f - 2f"))
		     EACH("0,1,2,3", JUMP(".byte 0xe0 + \\n, 3f - 2f"))
		     JUMP("jecxz 3f")
		     "stc; jc 1f; int3\n"
		     SITE(lt_test_jumps, 0, TWO_BYTES)
		     END(lt_test_jumps)
		     : "+&a"(ax), [out] "+&r"(outcomes)
		     : [count] "r"(counts[test_case / BIT(5)])
		     : "cx", "cc", "memory");
	/* clang-format on */
}
