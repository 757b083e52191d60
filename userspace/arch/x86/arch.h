/* SPDX-License-Identifier: GPL-2.0-only */
/* What is particular to x86-64's programs, kernels and probes. */
#ifndef LT_ARCH_H
#define LT_ARCH_H

#include <abi.h>
#include <elf.h>

#include "util/util.h"

#define ARCH_MACHINE EM_X86_64
#define ARCH_SYSCALL_PREFIX "__x64_"
#define ARCH_NAME "x86-64"
#define ARCH_CLOCK_NAME "tsc"
#define ARCH_KEY "x86_64" /* in plans, as uname gives it */

/* By their DWARF numbers. */
#define RETURN_REGISTER 0
#define FRAME_REGISTER 6
extern const char *const arch_register_names[LT_NR_REGISTERS];

/* The jump with which the kernel replaces the breakpoint of a kprobe. */
#define PROBE_JUMP_BYTES 5
#define CFI_CHECK_INSNS 4 /* before a call: mov, add, je and ud2 */

/* What the kernel runs for a probe before and after its handler. */
#define ARCH_PROBE_FUNCTIONS                                                   \
	"optimized_callback", "kprobe_ftrace_handler", "ftrace_regs_caller",   \
		"arch_rethook_trampoline", "arch_rethook_trampoline_callback", \
		"kretprobe_trampoline", "trampoline_handler", "asm_exc_int3",  \
		"int3", "asm_exc_debug", "debug"

/*
 * Code that does nothing, for calibrating uprobes. kmod/calibrate.c says how its
 * sites are read. Their list ends with a length of 0.
 */
struct calibration_site {
	u8 offset;
	u8 len;
	u8 frame_offset;
};

#pragma GCC visibility push(hidden)
extern const struct calibration_site calibration_sites[];
void calibration_code(void);
#pragma GCC visibility pop

/* How many bytes a relocation writes, and whether it subtracts their address. */
static inline size_t arch_relocation_size(unsigned int type, bool *relative)
{
	*relative = type == R_X86_64_PC64 || type == R_X86_64_PC32 ||
		    type == R_X86_64_PLT32;
	if (type == R_X86_64_NONE)
		return 0;
	if (type == R_X86_64_64 || type == R_X86_64_PC64 ||
	    type == R_X86_64_DTPOFF64)
		return 8;
	return 4;
}

static inline bool arch_relocation_fills_slot(unsigned int type)
{
	return type == R_X86_64_JUMP_SLOT || type == R_X86_64_GLOB_DAT;
}

/* A running kernel has one of two NOPs in place of those that it does not need. */
static inline size_t arch_endbr_size(const u8 *code)
{
	if (!memcmp(code, "\xf3\x0f\x1e\xfa", 4) ||
	    !memcmp(code, "\x66\x0f\x1f\x00", 4) ||
	    !memcmp(code, "\x0f\x1f\x40\xd6", 4))
		return 4;
	return 0;
}

#define ARCH_ENTRY_BYTES 9

/* Whether a function starts with ftrace's call, or with the NOP in its place. */
static inline bool arch_starts_with_fentry(const u8 *code)
{
	code += arch_endbr_size(code);
	return code[0] == 0xe8 || !memcmp(code, "\x0f\x1f\x44\x00\x00", 5);
}

#define ARCH_MIN_STUB_BYTES 8

/* The slot through which the PLT's stub of @size bytes jumps, or 0. */
static inline u64 arch_stub_slot(const u8 *code, size_t size, u64 address)
{
	size_t at = arch_endbr_size(code);
	s32 displacement;

	at += code[at] == 0xf2; /* bnd */
	if (at + 6 > size || code[at] != 0xff || code[at + 1] != 0x25)
		return 0;
	memcpy(&displacement, code + at + 2, sizeof(displacement));
	return address + at + 6 + displacement;
}

/* The kernel's, as the compiler calls them. */
#define RETURN_THUNK "__x86_return_thunk"
#define INDIRECT_THUNK_PREFIX "__x86_indirect_thunk_"

#endif
