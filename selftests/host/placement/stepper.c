// SPDX-License-Identifier: GPL-2.0-only
/*
 * Runs drive() one instruction at a time, and writes the registers at each
 * instruction of the program itself to standard output: first the offset of the
 * instruction from the start of the image, then the others in DWARF's order.
 * With an argument, it only runs drive(), at full speed.
 */
#define _GNU_SOURCE
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#define TRAP_FLAG 0x100
#define MAX_STEPS 200000

extern char __executable_start[], etext[];
void drive(void);

static uint64_t steps[MAX_STEPS][17];
static size_t nr_steps;

/*
 * Fixtures pass their own number and line. Each line calls another name, so
 * that no compiler can merge the calls of two lines.
 */
unsigned int work(int function, int line)
{
	static unsigned int state;

	state = state * 1103515245 + 12345;
	return state >> 16;
}

#define ALIASES                        \
	".altmacro\n"                  \
	".macro alias n\n"             \
	".globl work\\n\n"             \
	".type work\\n, @function\n"   \
	"work\\n: jmp work\n"          \
	".size work\\n, . - work\\n\n" \
	".endm\n"                      \
	".text\n"                      \
	".set count, 0\n"              \
	".rept 1000\n"                 \
	"alias %count\n"               \
	".set count, count + 1\n"      \
	".endr\n"                      \
	".noaltmacro\n"
asm(ALIASES);

static void record(int signal, siginfo_t *info, void *context)
{
	static const int order[] = {
		REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI,
		REG_RBP, REG_RSP, REG_R8,  REG_R9,  REG_R10, REG_R11,
		REG_R12, REG_R13, REG_R14, REG_R15,
	};
	greg_t *regs = ((ucontext_t *)context)->uc_mcontext.gregs;
	char *ip = (char *)regs[REG_RIP];

	if (ip < __executable_start || ip >= etext)
		return;
	if (nr_steps == MAX_STEPS)
		abort();
	steps[nr_steps][0] = ip - __executable_start;
	for (int i = 0; i < 16; i++)
		steps[nr_steps][i + 1] = regs[order[i]];
	nr_steps++;
}

int main(int argc, char **argv)
{
	struct sigaction action = {
		.sa_sigaction = record,
		.sa_flags = SA_SIGINFO,
	};

	if (argc > 1) {
		drive();
		return 0;
	}
	sigaction(SIGTRAP, &action, NULL);
	asm volatile("pushf; orq %0, (%%rsp); popf" : : "i"(TRAP_FLAG));
	drive();
	asm volatile("pushf; andq %0, (%%rsp); popf" : : "i"(~TRAP_FLAG));
	return fwrite(steps, sizeof(steps[0]), nr_steps, stdout) != nr_steps;
}
