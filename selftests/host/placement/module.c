// SPDX-License-Identifier: GPL-2.0-only
/* Looks like a kernel module to the planner, and is never loaded. */

#define noinline __attribute__((noinline))
#define FIVE_BYTES asm volatile("addl $1000, %%eax" ::: "eax")

static const char name[] __attribute__((section(".modinfo"), used)) =
	"name=shapes";

int step(int i);
void __SCT__hook(void);
extern int shared;

noinline int prefixed(int i)
{
	step(i);
	asm volatile(".byte 0x2e; call step" ::: "memory"); /* @prefixed_alone */
	step(0);
	asm volatile("clc; .byte 0x2e; call step" ::: "memory"); /* @prefixed_room */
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
		 ".balign 8\n"
		 ".long 1b - ., %l0 - .\n"
		 ".quad 0\n"
		 ".popsection" : : : : on);
	step(0);
	asm volatile("clc"); /* @labelled_before */
on:
	asm volatile("clc"); /* @labelled_target */
	FIVE_BYTES;
	return step(1) + 1;
}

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
	asm volatile("clc; jmp 1f; 1: clc; lfence");
	asm volatile("popcnt %%eax, %%eax; addl $1000, %%eax; lfence" ::: "eax"); /* @sliding_jump */
	asm volatile("popcnt %%eax, %%eax; lfence; addl $1000, %%eax; lfence" ::: "eax"); /* @sliding_fence */
	asm volatile("popcnt %%eax, %%eax; call step" ::: "eax", "memory"); /* @sliding_call */
	return step(1) + 1;
}

noinline int last(int i)
{
	step(i);
	step(1); /* @last_call */
	__builtin_unreachable();
}
