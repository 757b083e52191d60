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

static bool is_prefix(u8 byte)
{
	static const u8 legacy[] = { 0x26, 0x2e, 0x36, 0x3e, 0x64,
				     0x65, 0x66, 0x67, 0xf2, 0xf3 };

	return (byte & 0xf0) == 0x40 || memchr(legacy, byte, sizeof(legacy));
}

/* Leaves room for one byte after the opcode. */
static const u8 *opcode_of(const u8 *code)
{
	const u8 *last = code + LT_MAX_INSN_BYTES - 2;

	while (code < last && is_prefix(*code))
		code++;
	return code;
}

/* Both kinds of probe emulate these. */
static enum lt_insn direct_branch(const u8 *opcode)
{
	switch (opcode[0]) {
	case CALL_INSN_OPCODE:
		return LT_INSN_CALL;
	case JMP32_INSN_OPCODE:
	case JMP8_INSN_OPCODE:
		return LT_INSN_JUMP;
	case 0x70 ... 0x7f:
		return LT_INSN_BRANCH;
	case 0x0f:
		if ((opcode[1] & 0xf0) == 0x80)
			return LT_INSN_BRANCH;
	}
	return LT_INSN_STEPPED;
}

/* As prepare_emulation() decides. */
enum lt_insn lt_arch_kprobe_insn(const u8 *code)
{
	const u8 *opcode = opcode_of(code);

	switch (opcode[0]) {
	case RET_INSN_OPCODE:
	case 0x9c ... 0x9d: /* pushf, popf */
	case 0xfa ... 0xfb: /* cli, sti */
		return LT_INSN_JUMP;
	case 0xff: /* what a retpoline is patched to where none is needed */
		if ((opcode[1] & 0x38) == 0x10)
			return LT_INSN_CALL;
		if ((opcode[1] & 0x38) == 0x20)
			return LT_INSN_JUMP;
	}
	return direct_branch(opcode);
}

/* As arch_uprobe_analyze_insn() decides. */
enum lt_insn lt_arch_uprobe_insn(const u8 *code)
{
	const u8 *opcode = opcode_of(code);

	switch (opcode[0]) {
	case 0x50 ... 0x57:
		return LT_INSN_PUSH;
	case 0x90:
		return LT_INSN_NOP;
	}
	return direct_branch(opcode);
}

/*
 * Some kernels turn a uprobe on a long NOP into a call, which writes below the
 * stack pointer. After its entry, a function may keep data there.
 */
bool lt_arch_uprobe_harms(const struct lt_plan_place *place)
{
	const u8 *opcode = opcode_of(place->bytes);

	return place->offset && opcode[0] == 0x0f && opcode[1] == 0x1f;
}

/*
 * kprobes emulates a direct call as if it were five bytes long, so one with a
 * prefix returns into its own last byte. gcc puts CS before retpoline calls.
 * Before 6.8 an indirect call fares the same, unless it has been patched in
 * over five bytes: @len is that of the instruction as it was compiled.
 */
bool lt_arch_kprobe_crashes(const u8 *code, unsigned int len)
{
	if (*opcode_of(code) == CALL_INSN_OPCODE)
		return is_prefix(code[0]);
	return lt_arch_kprobe_insn(code) == LT_INSN_CALL &&
	       len != CALL_INSN_SIZE;
}

/* The forms of conditional jump: short, near, and those that test the count. */
#define NR_CONDITIONS 16
#define FIRST_NEAR_FORM NR_CONDITIONS
#define FIRST_COUNT_FORM (2 * NR_CONDITIONS)

/* Below 0 if @code is no conditional jump. */
int lt_arch_jump_form(const u8 *code)
{
	const u8 *opcode = opcode_of(code);

	if (opcode[0] >= 0xe0 && opcode[0] <= 0xe3)
		return FIRST_COUNT_FORM + opcode[0] - 0xe0;
	if (direct_branch(opcode) != LT_INSN_BRANCH)
		return -1;
	return opcode[0] == 0x0f ? FIRST_NEAR_FORM + opcode[1] - 0x80 :
				   opcode[0] - 0x70;
}

bool lt_arch_jump_is_near(unsigned int form)
{
	return form >= FIRST_NEAR_FORM && form < FIRST_COUNT_FORM;
}

const char *lt_arch_jump_name(unsigned int form)
{
	static const char *const names[] = {
		"jo",  "jno", "jb",	"jae",	 "je",	 "jne",	  "jbe",
		"ja",  "js",  "jns",	"jp",	 "jnp",	 "jl",	  "jge",
		"jle", "jg",  "loopne", "loope", "loop", "jrcxz",
	};

	return names[form < FIRST_NEAR_FORM ? form : form - NR_CONDITIONS];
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

/*
 * Whether this is the code that kprobes makes for a jump. It saves the stack
 * pointer and the flags, on most kernels after a two-byte push of the segment.
 * That it has no symbol is no test: ftrace may still name init code that was here.
 */
static bool is_detour(unsigned long address)
{
	static const u8 saves[] = { 0x54, 0x9c };
	u8 code[2][sizeof(saves)];

	return address >= MODULES_VADDR && address < MODULES_END &&
	       !copy_from_kernel_nofault(code, (void *)address, sizeof(code)) &&
	       (!memcmp(code[0], saves, sizeof(saves)) ||
		!memcmp(code[1], saves, sizeof(saves)));
}

/*
 * Whether the jump of an optimised kprobe lies over this byte. While one is put
 * in or taken out, it has a trap for its opcode.
 */
static bool under_probe_jump(unsigned long byte)
{
	unsigned long start;

	for (start = byte; start > byte - JMP32_INSN_SIZE; start--) {
		struct {
			u8 opcode;
			s32 distance;
		} __packed insn;

		if (!copy_from_kernel_nofault(&insn, (void *)start,
					      sizeof(insn)) &&
		    (insn.opcode == JMP32_INSN_OPCODE ||
		     insn.opcode == INT3_INSN_OPCODE) &&
		    is_detour(start + sizeof(insn) + insn.distance))
			return true;
	}
	return false;
}

/* Other people's probes, and our own last ones, may hide some of the bytes. */
static bool matches_now(unsigned long address,
			const struct lt_plan_place *place)
{
	u8 live[LT_MAX_INSN_BYTES];
	unsigned int i;

	if (copy_from_kernel_nofault(live, (void *)address, place->len))
		return false;
	for (i = lt_arch_is_trap(live); i < place->len; i++)
		if (!(place->wild & BIT(i)) && live[i] != place->bytes[i] &&
		    !under_probe_jump(address + i))
			return false;
	return true;
}

/* The optimiser may take a jump out between two of our reads. */
bool lt_arch_code_matches(unsigned long address,
			  const struct lt_plan_place *place)
{
	return matches_now(address, place) || matches_now(address, place);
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
	stack[nr++] = ip;
	/* Entry code leaves an odd one, which stands for the interrupted registers. */
	if (by_frame && first & 1)
		return nr;
	for (unwind_start(&state, current, &start, (unsigned long *)first);
	     nr < LT_STACK_DEPTH && !unwind_done(&state);
	     unwind_next_frame(&state)) {
		stack[nr] = unwind_get_return_address(&state);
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
	trace->ips[0] = ip;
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
		trace->ips[trace->nr] = ip - !entry;
		trace->frames[trace->nr++] = 0;
		if (by_frame && entry)
			return;
	}
}
NOKPROBE_SYMBOL(lt_arch_trace);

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
