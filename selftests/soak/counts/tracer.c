// SPDX-License-Identifier: GPL-2.0-only
/*
 * Stands in for uprobes. Preloaded into a program, it puts a breakpoint at each
 * offset that the file $SITES lists, and writes the registers at each hit to
 * the file $TRACE, as host/placement/stepper.c does.
 */
#define _GNU_SOURCE
#include <err.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <sys/mman.h>

#define BREAKPOINT 0xcc
#define TRAP_FLAG 0x100
#define PAGE_BYTES 4096UL
#define MAX_IMAGE_BYTES (16 << 20)

static unsigned char *image, *stepped;
static unsigned char originals[MAX_IMAGE_BYTES];
static FILE *trace;

static void record(const greg_t *regs)
{
	static const int order[] = {
		REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI,
		REG_RBP, REG_RSP, REG_R8,  REG_R9,  REG_R10, REG_R11,
		REG_R12, REG_R13, REG_R14, REG_R15,
	};
	uint64_t step[17] = { stepped - image };

	for (int i = 0; i < 16; i++)
		step[i + 1] = regs[order[i]];
	fwrite(step, sizeof(step), 1, trace);
}

/* Takes turns: lifts a breakpoint for one instruction, and puts it back. */
static void trap(int signal, siginfo_t *info, void *context)
{
	greg_t *regs = ((ucontext_t *)context)->uc_mcontext.gregs;

	regs[REG_EFL] ^= TRAP_FLAG;
	if (stepped) {
		*stepped = BREAKPOINT;
		stepped = NULL;
		return;
	}
	stepped = (unsigned char *)--regs[REG_RIP];
	*stepped = originals[stepped - image];
	record(regs);
}

static void __attribute__((constructor)) set_breakpoints(void)
{
	struct sigaction action = {
		.sa_sigaction = trap,
		.sa_flags = SA_SIGINFO,
	};
	FILE *sites = fopen(getenv("SITES"), "r");
	unsigned long offset;

	trace = fopen(getenv("TRACE"), "w");
	if (!sites || !trace)
		err(EXIT_FAILURE, "$SITES or $TRACE");
	image = (unsigned char *)(getauxval(AT_PHDR) & -PAGE_BYTES);
	while (fscanf(sites, "%lu", &offset) == 1) {
		if (offset >= MAX_IMAGE_BYTES ||
		    mprotect(image + (offset & -PAGE_BYTES), PAGE_BYTES,
			     PROT_READ | PROT_WRITE | PROT_EXEC))
			err(EXIT_FAILURE, "offset %lu", offset);
		originals[offset] = image[offset];
		image[offset] = BREAKPOINT;
	}
	sigaction(SIGTRAP, &action, NULL);
}
