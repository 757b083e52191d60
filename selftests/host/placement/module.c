// SPDX-License-Identifier: GPL-2.0-only
/* Looks like a kernel module to the planner, and is never loaded. */

#define noinline __attribute__((noinline))
#define ASM(text) asm volatile(text)
#define ADD "addl $1000, %eax; "
#define POPCNT "popcnt %eax, %eax; "
#define CS ".byte 0x2e; "
#define THUNK "call __x86_indirect_thunk_r11"

/* Before Linux 4.20, and in RHEL 8, a jump label is three addresses. */
#ifdef ABSOLUTE_JUMP_TABLE
#define JUMP_ENTRY(code, target) ".quad " code ", " target ", 0\n"
#else
#define JUMP_ENTRY(code, target) ".long " code " - ., " target " - .; .quad 0\n"
#endif

static const char name[]
	__attribute__((section(".modinfo"), used)) = "name=shapes";

int step(int i);
void __SCT__hook(void);
extern int shared;

noinline int prefixed(int i)
{
	step(i);
	ASM(CS "call step"); /* @prefixed_alone */
	step(0);
	ASM("clc; " CS "call step"); /* @prefixed_room */
	step(2);
	ASM("call *%rbx"); /* @prefixed_register */
	return step(1) + 1;
}

noinline int hooked(int i)
{
	step(i);
	__SCT__hook(); /* @hooked_call */
	return step(1) + 1;
}

/* The kernel cannot see that the NOP may become a jump to the second CLC. */
noinline int labelled(int i)
{
	asm goto("1: .byte 0x66, 0x90\n"
		 ".pushsection __jump_table, \"aw\"\n"
		 ".balign 8\n" JUMP_ENTRY("1b", "%l0") ".popsection"
		 :
		 :
		 :
		 : on);
	step(0);
	ASM("clc"); /* @labelled_before */
on:
	ASM("clc"); /* @labelled_target */
	ASM(ADD);
	return step(1) + 1;
}

/*
 * Six entries in all fill a whole number of entries of either size. Those with
 * no address are what a running kernel leaves of the labels in its init code.
 */
#define FREED_LABELS ".rept 5\n" JUMP_ENTRY("0", "0") ".endr\n"
asm(".pushsection __jump_table, \"aw\"\n" FREED_LABELS ".popsection");

noinline int relocated(int i)
{
	step(i);
	shared = 7; /* @relocated_store */
	return step(1) + 1;
}

/* Only a probe on the ADD can become a jump. */
noinline int sliding(int i)
{
	step(i);
	ASM(POPCNT ADD "lfence"); /* @sliding_jump */
	ASM(POPCNT "lfence; " ADD "lfence"); /* @sliding_fence */
	ASM(POPCNT "call step"); /* @sliding_call */
	return step(1) + 1;
}

/* Each of these waits, and Zydis has it in a category apart. */
noinline int waiting(int i)
{
	step(i);
	ASM(POPCNT "tpause %ecx; " ADD "lfence"); /* @waiting_tpause */
	ASM(POPCNT "mwaitx; " ADD "lfence"); /* @waiting_mwaitx */
	ASM(POPCNT "serialize; " ADD "lfence"); /* @waiting_serialize */
	ASM(POPCNT "xsaveopt (%rbx); " ADD "lfence"); /* @waiting_xsaveopt */
	return step(1) + 1;
}

noinline int watched(int i)
{
	step(i);
	ASM("mov 16(%rbx), %r11; " CS THUNK); /* @watched_load */
	ASM("add $8, %r11; " THUNK); /* @watched_register */
	ASM("mov %rbx, %rax; call *24(%rax)"); /* @watched_memory */
	return step(1) + 1;
}

/* A fault in the load, and one kind of CPU, skip the line after. */
noinline int bypassed(int i)
{
	step(i);
	asm goto("1: mov (%%rbx), %%eax\n"
		 ".pushsection __ex_table, \"a\"\n"
		 ".long 1b - ., %l0 - ., 0\n"
		 ".popsection"
		 :
		 :
		 : "eax"
		 : fixed);
	step(2); /* @bypassed_fault */
fixed:
	asm goto("1: .skip 5, 0x90\n"
		 ".pushsection .altinstr_replacement, \"ax\"\n"
		 "2: jmp %l0\n"
		 ".section .altinstructions, \"a\"\n"
		 ".long 1b - ., 2b - .\n"
		 ".byte 0, 0, 5, 5\n"
		 ".popsection"
		 :
		 :
		 :
		 : replaced);
	step(3); /* @bypassed_alternative */
replaced:
	return step(1) + 1;
}

/* LKGS, then an opcode that does not exist. */
noinline int novel(int i)
{
	ASM(".byte 0xf2, 0x0f, 0x00, 0xf7; " ADD); /* @novel_known */
	step(i); /* @novel_call */
	ASM(".byte 0x06");
	ASM(ADD "lfence"); /* @novel_unknown */
	ASM(ADD ADD ADD ADD);
	return step(1) + 1;
}

/* kprobes takes the first five for JG, JA, JMP, CLI and RET. */
noinline int misread(int i)
{
	ASM("vmovdqa %ymm0, (%rbx)");
	ASM("vzeroupper");
	ASM("vpor %ymm0, %ymm1, %ymm2");
	ASM("vpsubd %zmm0, %zmm1, %zmm2");
	ASM("vcmpps $0, %ymm0, %ymm1, %ymm2");
	ASM("1: loop 1b");
	ASM("vpxor %ymm3, %ymm3, %ymm3");
	return step(1) + 1;
}

#define CALL_UNLESS(jump) jump " 1f; call step; 1:"

/* A probe would be cheapest on each of these jumps. */
noinline int comparing(int i)
{
	step(i);
	ASM(POPCNT CALL_UNLESS("jle")); /* @comparing_jle */
	ASM(POPCNT CALL_UNLESS("jg")); /* @comparing_jg */
	ASM(POPCNT CALL_UNLESS("{disp32} jle")); /* @comparing_near_jle */
	ASM(POPCNT CALL_UNLESS("{disp32} jg")); /* @comparing_near_jg */
	ASM(POPCNT CALL_UNLESS("jge")); /* @comparing_jge */
	ASM(CALL_UNLESS("jle")); /* @comparing_alone */
	return step(1) + 1;
}

/* As rdmsr_safe(), straight after a call. */
noinline int faulting(int i)
{
	step(i);
	ASM("1: rdmsr; 2:\n" /* @faulting_read */
	    ".pushsection __ex_table, \"a\"\n"
	    ".long 1b - ., 2b - ., 0\n"
	    ".popsection");
	return step(1) + 1;
}

/* After a fault it starts again. */
noinline int retrying(int i)
{
	step(i);
	ASM("2: call step; 1: mov (%rbx), %eax\n"
	    ".pushsection __ex_table, \"a\"\n"
	    ".long 1b - ., 2b - ., 0\n"
	    ".popsection");
	step(2);
	return step(1) + 1;
}

/* As refcount_inc() before Linux 5.5, and in RHEL 8. */
noinline int counting(int i)
{
	step(i);
	ASM("lock incl (%rbx); js 1f\n" /* @counting_check */
	    ".pushsection .text..refcount, \"ax\"\n"
	    "1: lea (%rbx), %rcx; 2: ud2\n"
	    ".popsection; 3:\n"
	    ".pushsection __ex_table, \"a\"\n"
	    ".long 2b - ., 3b - ., 0\n"
	    ".popsection");
	return step(1) + 1;
}

/* Without ftrace, a call can be a function's first instruction. */
noinline __attribute__((no_instrument_function, nocf_check)) void abrupt(void)
{
	ASM(CS THUNK);
}

/* Alone in its section, it is its own anchor. */
noinline __attribute__((no_instrument_function, nocf_check,
			section(".exit.text"))) void
pushes(void)
{
	asm volatile("1: movl %%ebp, %%ebx\n"
		     ".pushsection .altinstr_replacement, \"ax\"\n"
		     "2: cli; sti\n"
		     ".section .altinstructions, \"a\"\n"
		     ".long 1b - ., 2b - .\n"
		     ".byte 0, 0, 2, 2\n"
		     ".popsection\n"
		     "addl $1000, %%ebx" ::
			     : "rbx", "rbp");
}

/* A cold part has the name of only one of its function's aliases. */
noinline int aliased(int i)
{
	step(i);
	ASM("jc alias.cold\n"
	    ".pushsection .text.unlikely, \"ax\"\n"
	    ".type alias.cold, @function\n"
	    "alias.cold: jmp 1f\n"
	    ".size alias.cold, . - alias.cold\n"
	    ".popsection");
	ASM("clc; 1: " ADD); /* @aliased_before */
	return step(1) + 1;
}

noinline int last(int i)
{
	step(i);
	step(1); /* @last_call */
	__builtin_unreachable();
}
