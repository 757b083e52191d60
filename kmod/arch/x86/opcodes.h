/* SPDX-License-Identifier: GPL-2.0-only */
/* What probes make of an instruction. The module and the tool both use this. */
#ifndef _LT_OPCODES_H
#define _LT_OPCODES_H

#include "../../table.h"

#define LT_OPCODE_TRAP 0xcc
#define LT_OPCODE_CALL 0xe8
#define LT_OPCODE_JUMP 0xe9
#define LT_JUMP_BYTES 5 /* of either of those two */

/* A probe steps its instruction, or emulates it as one of the others. */
enum lt_insn {
	LT_INSN_STEPPED,
	LT_INSN_CALL,
	LT_INSN_JUMP,
	LT_INSN_BRANCH,
	LT_INSN_PUSH,
	LT_INSN_NOP,
};

/* Reads the running kernel, and never faults. Each user of this file provides it. */
bool lt_read_code(void *to, unsigned long address, unsigned int size);

/* @code has LT_MAX_INSN_BYTES. */
enum lt_insn lt_arch_kprobe_insn(const u8 *code);
enum lt_insn lt_arch_uprobe_insn(const u8 *code);
bool lt_arch_kprobe_crashes(const u8 *code, unsigned int len);
int lt_arch_jump_form(const u8 *code);
bool lt_arch_jump_is_suspect(const u8 *code);
bool lt_arch_jump_is_near(unsigned int form);
const char *lt_arch_jump_name(unsigned int form);

bool lt_arch_uprobe_harms(const struct lt_plan_place *place);
bool lt_arch_code_matches(unsigned long address,
			  const struct lt_plan_place *place);
bool lt_arch_under_probe_jump(unsigned long byte);

#endif
