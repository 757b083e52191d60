// SPDX-License-Identifier: GPL-2.0-only

#include "arch.h"

const char *const arch_register_names[LT_NR_REGISTERS] = {
	"rax", "rdx", "rcx", "rbx", "rsi", "rdi", "rbp", "rsp",
	"r8",  "r9",  "r10", "r11", "r12", "r13", "r14", "r15",
};

/* There is a site for each kind of uprobe, between two of a reference kind. */
#define SITE(code, frame_offset)                                    \
	"1: " code "\n2: .pushsection .rodata.calibration, \"a\"\n" \
	".byte 1b - calibration_code, 2b - 1b, " #frame_offset      \
	"\n.popsection\n"
#define STEPPED "movl %eax, %eax"

/* clang-format off */
__asm__(".globl calibration_sites, calibration_code\n"
	".hidden calibration_sites, calibration_code\n"
	".pushsection .rodata.calibration, \"a\"\ncalibration_sites: .popsection\n"
	".pushsection .text\n"
	"calibration_callee: ret\n"
	"calibration_code:\n"
	SITE(STEPPED, 8)
	SITE(STEPPED, 8)
	SITE(STEPPED, 8)
	SITE("call calibration_callee", 8)
	SITE(STEPPED, 8)
	SITE("jc 2f", 8)
	SITE(STEPPED, 8)
	SITE("jmp 2f", 8)
	SITE(STEPPED, 8)
	SITE("nop", 8)
	SITE(STEPPED, 8)
	SITE("push %rbx", 8)
	SITE("pop %rbx", 16)
	SITE("ret", 8)
	".popsection\n"
	".pushsection .rodata.calibration, \"a\"\n.byte 0, 0, 0\n.popsection\n");
/* clang-format on */
