// SPDX-License-Identifier: GPL-2.0-only

#include "opcodes.h"

#define OPCODE_SHORT_JUMP 0xeb
#define OPCODE_RETURN 0xc3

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
	case LT_OPCODE_CALL:
		return LT_INSN_CALL;
	case LT_OPCODE_JUMP:
	case OPCODE_SHORT_JUMP:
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
	case OPCODE_RETURN:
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
	if (*opcode_of(code) == LT_OPCODE_CALL)
		return is_prefix(code[0]);
	return lt_arch_kprobe_insn(code) == LT_INSN_CALL &&
	       len != LT_JUMP_BYTES;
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

/* Whether any known kernel emulates this jump wrongly: jle, jg or a loop. */
bool lt_arch_jump_is_suspect(const u8 *code)
{
	int form = lt_arch_jump_form(code);

	return form >= FIRST_COUNT_FORM ||
	       (form >= 0 && form % NR_CONDITIONS >= NR_CONDITIONS - 2);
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

/*
 * Whether this is the code that kprobes makes for a jump. It saves the stack
 * pointer and the flags, on most kernels after a two-byte push of the segment.
 * That it has no symbol is no test: ftrace may still name init code that was here.
 */
static bool is_detour(unsigned long address)
{
	static const u8 saves[] = { 0x54, 0x9c };
	u8 code[2][sizeof(saves)];

	return address >= LT_FIRST_CODE_ADDRESS &&
	       address < LT_FIRST_FIXMAP_ADDRESS &&
	       lt_read_code(code, address, sizeof(code)) &&
	       (!memcmp(code[0], saves, sizeof(saves)) ||
		!memcmp(code[1], saves, sizeof(saves)));
}

/*
 * Whether the jump of an optimised kprobe lies over this byte. While one is put
 * in or taken out, it has a trap for its opcode.
 */
bool lt_arch_under_probe_jump(unsigned long byte)
{
	unsigned long start;

	for (start = byte; start > byte - LT_JUMP_BYTES; start--) {
		u8 code[LT_JUMP_BYTES];
		s32 distance;

		if (!lt_read_code(code, start, sizeof(code)) ||
		    (*code != LT_OPCODE_JUMP && *code != LT_OPCODE_TRAP))
			continue;
		memcpy(&distance, code + 1, sizeof(distance));
		if (is_detour(start + sizeof(code) + distance))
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

	if (!lt_read_code(live, address, place->len))
		return false;
	for (i = *live == LT_OPCODE_TRAP; i < place->len; i++)
		if (!(place->wild & BIT(i)) && live[i] != place->bytes[i] &&
		    !lt_arch_under_probe_jump(address + i))
			return false;
	return true;
}

/* The optimiser may take a jump out between two of our reads. */
bool lt_arch_code_matches(unsigned long address,
			  const struct lt_plan_place *place)
{
	return matches_now(address, place) || matches_now(address, place);
}
