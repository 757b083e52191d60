// SPDX-License-Identifier: GPL-2.0-only
/* All that the planner knows of x86-64, and of what probes can do with it. */
#include <Zydis/Zydis.h>

#include "object/insn.h"

/* rax, rdx, rcx, rsi, rdi and r8 to r11, by their DWARF numbers. */
#define CALL_CLOBBERED 0x0f37

struct decoded {
	ZydisDecodedInstruction i;
	ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
	u64 address;
};

static u16 register_named(const char *name)
{
	for (u16 i = 0; i < LT_NR_REGISTERS; i++)
		if (!strcmp(name, arch_register_names[i]))
			return i;
	return LT_NONE;
}

static u16 register_number(ZydisRegister reg)
{
	/* From the order of the encoding to DWARF's. */
	static const u8 first_eight[] = { 0, 2, 1, 3, 7, 6, 4, 5 };
	int id;

	reg = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, reg);
	if (ZydisRegisterGetClass(reg) != ZYDIS_REGCLASS_GPR64)
		return LT_NONE;
	id = ZydisRegisterGetId(reg);
	return id < 8 ? first_eight[id] : id;
}

static u16 register_bit(ZydisRegister reg)
{
	u16 number = register_number(reg);

	return number == LT_NONE ? 0 : BIT(number);
}

static bool has_prefix(const struct decoded *d, u8 prefix)
{
	for (int i = 0; i < d->i.raw.prefix_count; i++)
		if (d->i.raw.prefixes[i].value == prefix)
			return true;
	return false;
}

static bool in_range(u8 opcode, u8 first, u8 last)
{
	return opcode >= first && opcode <= last;
}

static struct operand to_any_operand(const ZydisDecodedOperand *op)
{
	struct operand operand = { .reg = LT_NONE };

	if (op->type == ZYDIS_OPERAND_TYPE_REGISTER)
		operand.reg = register_number(op->reg.value);
	if (op->type == ZYDIS_OPERAND_TYPE_MEMORY && !op->mem.index &&
	    op->mem.segment != ZYDIS_REGISTER_FS &&
	    op->mem.segment != ZYDIS_REGISTER_GS) {
		operand.reg = register_number(op->mem.base);
		operand.offset = op->mem.disp.value;
		operand.load = true;
	}
	return operand;
}

static struct operand to_operand(const ZydisDecodedOperand *op)
{
	return op->size == 64 ? to_any_operand(op) :
				(struct operand){ .reg = LT_NONE };
}

static void read_memory_operand(const struct decoded *d,
				const ZydisDecodedOperand *op,
				struct insn *insn)
{
	if (op->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE) {
		insn->stores = true;
		insn->destination = to_any_operand(op);
		insn->stored_bytes = op->size / 8;
	}
	/* Zydis also lists the stack slot of a call, a push or a pop. */
	if (op->visibility == ZYDIS_OPERAND_VISIBILITY_HIDDEN)
		return;
	if (op->mem.base == ZYDIS_REGISTER_RIP)
		insn->reference = d->address + insn->len + op->mem.disp.value;
	else if (d->i.raw.disp.size >= 32)
		insn->reference = op->mem.disp.value;
	if (op->mem.index && op->mem.scale == 8)
		insn->indexed = true;
	insn->derived_from |= register_bit(op->mem.base) |
			      register_bit(op->mem.index);
	/* An exchange with memory is locked without saying so. */
	if (d->i.mnemonic == ZYDIS_MNEMONIC_XCHG)
		insn->barrier = true;
}

static bool can_compute_target(const struct decoded *d)
{
	switch (d->i.mnemonic) {
	case ZYDIS_MNEMONIC_ADD:
	case ZYDIS_MNEMONIC_CDQE:
	case ZYDIS_MNEMONIC_JMP:
	case ZYDIS_MNEMONIC_LEA:
	case ZYDIS_MNEMONIC_MOV:
	case ZYDIS_MNEMONIC_MOVSXD:
		return true;
	default:
		return d->i.meta.category == ZYDIS_CATEGORY_CMOV;
	}
}

static void read_operands(const struct decoded *d, struct insn *insn)
{
	for (int i = 0; i < d->i.operand_count; i++) {
		const ZydisDecodedOperand *op = &d->operands[i];

		switch (op->type) {
		case ZYDIS_OPERAND_TYPE_REGISTER:
			if (op->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE)
				insn->written |= register_bit(op->reg.value);
			/* CMOV may keep a value that it is not said to read. */
			if (op->actions & (ZYDIS_OPERAND_ACTION_MASK_READ |
					   ZYDIS_OPERAND_ACTION_CONDWRITE))
				insn->derived_from |=
					register_bit(op->reg.value);
			break;
		case ZYDIS_OPERAND_TYPE_MEMORY:
			read_memory_operand(d, op, insn);
			break;
		case ZYDIS_OPERAND_TYPE_IMMEDIATE:
			if (op->imm.is_relative)
				insn->target = d->address + insn->len +
					       op->imm.value.s;
			else if (d->i.mnemonic == ZYDIS_MNEMONIC_MOV &&
				 d->i.raw.imm[0].size >= 32)
				insn->reference = op->imm.value.u;
			break;
		default:
			break;
		}
	}
	if (d->i.mnemonic == ZYDIS_MNEMONIC_MOV && insn->written) {
		insn->source = to_operand(&d->operands[1]);
		insn->copies = insn->source.reg != LT_NONE;
	}
	if (!can_compute_target(d))
		insn->derived_from = 0;
	if (insn->flow == FLOW_CALL)
		insn->written |= CALL_CLOBBERED;
}

static enum flow flow_of(const struct decoded *d)
{
	switch (d->i.mnemonic) {
	case ZYDIS_MNEMONIC_UD0:
	case ZYDIS_MNEMONIC_UD1:
	case ZYDIS_MNEMONIC_UD2:
		return FLOW_TRAP;
	case ZYDIS_MNEMONIC_INT3:
		return FLOW_STOP;
	case ZYDIS_MNEMONIC_XABORT:
	case ZYDIS_MNEMONIC_XEND:
		return FLOW_NEXT;
	case ZYDIS_MNEMONIC_IRETQ:
		/* Compiled code uses it to serialise, and goes straight on. */
		return FLOW_NEXT;
	default:
		break;
	}
	switch (d->i.meta.category) {
	case ZYDIS_CATEGORY_CALL:
		return FLOW_CALL;
	case ZYDIS_CATEGORY_COND_BR:
	case ZYDIS_CATEGORY_UNCOND_BR:
		return FLOW_JUMP;
	case ZYDIS_CATEGORY_RET:
		return FLOW_RETURN;
	default:
		return FLOW_NEXT;
	}
}

static bool is_barrier(const struct decoded *d)
{
	switch (d->i.mnemonic) {
	case ZYDIS_MNEMONIC_LFENCE:
	case ZYDIS_MNEMONIC_MFENCE:
	case ZYDIS_MNEMONIC_SFENCE:
	case ZYDIS_MNEMONIC_PAUSE:
	case ZYDIS_MNEMONIC_MWAITX:
	case ZYDIS_MNEMONIC_CPUID:
	case ZYDIS_MNEMONIC_DIV:
	case ZYDIS_MNEMONIC_IDIV:
	case ZYDIS_MNEMONIC_STI:
	case ZYDIS_MNEMONIC_POPFQ:
		return true;
	default:
		break;
	}
	switch (d->i.meta.category) {
	case ZYDIS_CATEGORY_CALL:
	case ZYDIS_CATEGORY_INTERRUPT:
	case ZYDIS_CATEGORY_IO:
	case ZYDIS_CATEGORY_IOSTRINGOP:
	case ZYDIS_CATEGORY_SERIALIZE:
	case ZYDIS_CATEGORY_STRINGOP:
	case ZYDIS_CATEGORY_SYSCALL:
	case ZYDIS_CATEGORY_SYSTEM:
	case ZYDIS_CATEGORY_VTX:
	case ZYDIS_CATEGORY_WAITPKG:
	case ZYDIS_CATEGORY_XSAVE:
	case ZYDIS_CATEGORY_XSAVEOPT:
		return true;
	default:
		return d->i.attributes &
		       (ZYDIS_ATTRIB_HAS_LOCK | ZYDIS_ATTRIB_IS_PRIVILEGED);
	}
}

/* What neither kind of probe can step over, or should. */
static bool is_unsteppable(const struct decoded *d, const struct insn *insn)
{
	const ZydisDecodedOperand *first = &d->operands[0];

	if (insn->flow == FLOW_TRAP || insn->flow == FLOW_STOP ||
	    d->i.meta.branch_type == ZYDIS_BRANCH_TYPE_FAR)
		return true;
	if (d->i.operand_count && first->type == ZYDIS_OPERAND_TYPE_REGISTER &&
	    first->reg.value == ZYDIS_REGISTER_SS)
		return true;
	switch (d->i.mnemonic) {
	case ZYDIS_MNEMONIC_HLT:
	case ZYDIS_MNEMONIC_MWAIT:
	case ZYDIS_MNEMONIC_IRETQ:
	case ZYDIS_MNEMONIC_XBEGIN:
		return true;
	default:
		return d->i.meta.category == ZYDIS_CATEGORY_INTERRUPT ||
		       d->i.meta.category == ZYDIS_CATEGORY_VTX;
	}
}

/*
 * prepare_emulation() goes by the opcode byte alone, so it takes a vector
 * instruction for the branch, call or CLI that has the same: VMOVDQA's store
 * is skipped as a JG. It also gives LOOP one turn too many, and takes a call
 * to be five bytes long, prefix or not. Before 6.8 it takes one through a
 * register for that too, which is right only where a retpoline's call was.
 */
static bool kprobe_emulates_wrongly(const struct decoded *d)
{
	u8 op = d->i.opcode;

	if (d->i.encoding == ZYDIS_INSTRUCTION_ENCODING_LEGACY)
		return d->i.opcode_map == ZYDIS_OPCODE_MAP_DEFAULT &&
		       (in_range(op, 0xe0, 0xe2) ||
			(op == 0xe8 && d->i.length != 5) ||
			(op == 0xff && d->i.raw.modrm.mod == 3 &&
			 d->i.raw.modrm.reg == 2));
	return in_range(op, 0x70, 0x7f) || in_range(op, 0x9a, 0x9d) ||
	       in_range(op, 0xc2, 0xc3) || in_range(op, 0xca, 0xcf) ||
	       in_range(op, 0xe0, 0xe3) || in_range(op, 0xe8, 0xeb) ||
	       in_range(op, 0xfa, 0xfb) || op == 0xff;
}

/* The kprobes of RHEL 9.0 to 9.4 can take the wrong way at JLE and JG. */
static bool kprobe_is_unreliable(const struct decoded *d)
{
	return d->i.mnemonic == ZYDIS_MNEMONIC_JLE ||
	       d->i.mnemonic == ZYDIS_MNEMONIC_JNLE;
}

static enum stepping kprobe_stepping(const struct decoded *d,
				     const struct insn *insn)
{
	if (insn->harmful)
		return STEP_REFUSED;
	if (insn->flow == FLOW_NEXT)
		return STEP_TRAPPED;
	if (insn->indirect && d->operands[0].type == ZYDIS_OPERAND_TYPE_MEMORY)
		return STEP_REFUSED;
	return STEP_EMULATED;
}

/*
 * Uprobes judges a vector instruction by its last opcode byte, and so refuses
 * some and takes others for branches. These moves and sums escape both.
 */
static bool is_safe_vector(u8 op)
{
	return in_range(op, 0x10, 0x15) || in_range(op, 0x18, 0x1d) ||
	       in_range(op, 0x28, 0x2e) || in_range(op, 0x51, 0x5f) ||
	       in_range(op, 0x96, 0x99) || in_range(op, 0xa6, 0xbf);
}

static enum stepping uprobe_stepping(const struct decoded *d,
				     const struct insn *insn)
{
	static const u8 refused[] = { 0x26, 0x2e, 0x36, 0x3e, 0xf0 };

	for (size_t i = 0; i < ARRAY_SIZE(refused); i++)
		if (has_prefix(d, refused[i]))
			return STEP_REFUSED;
	if (d->i.encoding != ZYDIS_INSTRUCTION_ENCODING_LEGACY)
		return is_safe_vector(d->i.opcode) ? STEP_TRAPPED :
						     STEP_REFUSED;
	/* A step ends after one repetition, so each would hit the probe. */
	if (insn->repeats || d->i.attributes & ZYDIS_ATTRIB_IS_PRIVILEGED ||
	    d->i.meta.category == ZYDIS_CATEGORY_IO ||
	    d->i.meta.category == ZYDIS_CATEGORY_IOSTRINGOP ||
	    d->i.meta.category == ZYDIS_CATEGORY_SYSTEM ||
	    d->i.meta.category == ZYDIS_CATEGORY_SYSCALL)
		return STEP_REFUSED;
	/* An exchange of rax and r8 has NOP's opcode, and would be skipped. */
	if (d->i.mnemonic == ZYDIS_MNEMONIC_XCHG && d->i.opcode == 0x90)
		return STEP_REFUSED;
	/* A long NOP is stepped, skipped or made a call, as the kernel likes. */
	if (d->i.opcode_map == ZYDIS_OPCODE_MAP_0F && d->i.opcode == 0x1f)
		return STEP_REFUSED;
	if (insn->target)
		return has_prefix(d, 0x66) ? STEP_REFUSED : STEP_EMULATED;
	if (d->i.opcode_map == ZYDIS_OPCODE_MAP_DEFAULT &&
	    (in_range(d->i.opcode, 0x50, 0x57) || d->i.opcode == 0x90))
		return STEP_EMULATED;
	return STEP_TRAPPED;
}

/* The two-byte opcodes of integer code that can_boost() accepts. */
static bool is_movable_0f(u8 op)
{
	return op == 0x1f || in_range(op, 0x40, 0x4f) ||
	       in_range(op, 0x90, 0x9f) || in_range(op, 0xa3, 0xa5) ||
	       in_range(op, 0xab, 0xad) || in_range(op, 0xaf, 0xb7) ||
	       in_range(op, 0xbb, 0xc1) || in_range(op, 0xc8, 0xcf);
}

static enum movable movable_of(const struct decoded *d, const struct insn *insn)
{
	u8 op = d->i.opcode;

	if (insn->flow != FLOW_NEXT || insn->stepping == STEP_REFUSED ||
	    d->i.encoding != ZYDIS_INSTRUCTION_ENCODING_LEGACY)
		return MOVABLE_NEVER;
	if (d->i.opcode_map == ZYDIS_OPCODE_MAP_0F && is_movable_0f(op))
		return MOVABLE_ALWAYS;
	if (d->i.opcode_map != ZYDIS_OPCODE_MAP_DEFAULT ||
	    has_prefix(d, 0x2e) || has_prefix(d, 0x67) ||
	    in_range(op, 0xd8, 0xdf))
		return MOVABLE_NEVER;
	if (op == 0xff && d->i.raw.modrm.reg > 1)
		return MOVABLE_NEVER;
	/* Shifts, increments and the group of TEST, NOT and MUL. */
	if (in_range(op, 0xc0, 0xc1) || in_range(op, 0xd0, 0xd3) ||
	    in_range(op, 0xf6, 0xf7) || op >= 0xfe)
		return MOVABLE_ON_SOME;
	return MOVABLE_ALWAYS;
}

static void see_through_thunk(const char *name, struct insn *insn)
{
	const char *suffix = strrchr(name, '_');

	if (!strcmp(name, "__fentry__") || !strcmp(name, "mcount")) {
		insn->flow = FLOW_NEXT;
		insn->tracer = true;
		insn->barrier = false;
		insn->stepping = STEP_REFUSED;
	} else if (insn->flow == FLOW_JUMP && strstr(name, "_return_thunk")) {
		insn->flow = FLOW_RETURN;
	} else if (starts_with(name, "__x86_indirect_") ||
		   starts_with(name, "__llvm_retpoline_")) {
		/* The array of thunks has the address of its first. */
		insn->source.reg = register_named(
			strcmp(suffix, "_array") ? suffix + 1 : "rax");
		if (insn->source.reg != LT_NONE)
			insn->derived_from = BIT(insn->source.reg);
		insn->indirect = true;
	} else {
		return;
	}
	insn->target = 0;
}

static void resolve_target(struct object *object, struct insn *insn)
{
	u64 address = insn->indirect ? insn->reference : insn->target;
	const struct symbol *symbol;

	/* An offset from a register is no address, whatever lies there. */
	if (!address || insn->indexed || insn->source.reg != LT_NONE)
		return;
	symbol = object_symbol_at(object, address);
	if (!symbol || (insn->indirect && !symbol->imported))
		return;
	/* Going through a slot of the GOT is as good as a direct call. */
	if (insn->indirect && object->kind != OBJECT_PROGRAM)
		return;
	insn->indirect = false;
	insn->target = address;
	see_through_thunk(symbol->name, insn);
}

static void describe(const struct decoded *d, struct insn *insn)
{
	const ZydisDecodedInstructionRaw *raw = &d->i.raw;

	insn->len = d->i.length;
	insn->flow = flow_of(d);
	insn->barrier = is_barrier(d);
	insn->repeats = d->i.attributes &
			(ZYDIS_ATTRIB_HAS_REP | ZYDIS_ATTRIB_HAS_REPE |
			 ZYDIS_ATTRIB_HAS_REPNE);
	insn->landing = d->i.mnemonic == ZYDIS_MNEMONIC_ENDBR64;
	insn->padding = d->i.mnemonic == ZYDIS_MNEMONIC_NOP ||
			insn->flow == FLOW_STOP || insn->flow == FLOW_TRAP;
	insn->fields[0].offset = raw->disp.offset;
	insn->fields[0].size = raw->disp.size / 8;
	insn->fields[1].offset = raw->imm[0].offset;
	insn->fields[1].size = raw->imm[0].size / 8;
	read_operands(d, insn);
	if (insn->flow != FLOW_CALL && insn->flow != FLOW_JUMP)
		return;
	insn->conditional = d->i.meta.category == ZYDIS_CATEGORY_COND_BR;
	insn->indirect = d->operands[0].type != ZYDIS_OPERAND_TYPE_IMMEDIATE;
	if (insn->indirect)
		insn->source = to_operand(&d->operands[0]);
}

/* Kernels load GS with LKGS, which is newer than Zydis 4.0. */
static void describe_unknown(const u8 *bytes, size_t size, struct insn *insn)
{
	static const u8 lkgs_di[] = { 0xf2, 0x0f, 0x00, 0xf7 };

	if (bytes && size >= sizeof(lkgs_di) &&
	    !memcmp(bytes, lkgs_di, sizeof(lkgs_di))) {
		insn->len = sizeof(lkgs_di);
		insn->barrier = true;
		return;
	}
	insn->len = 1;
	insn->flow = FLOW_STOP;
	insn->padding = insn->unknown = true;
}

void insn_decode(struct object *object, u64 address, size_t size,
		 struct insn *insn)
{
	ZydisDecoder decoder;
	struct decoded d;
	const u8 *bytes;

	*insn = (struct insn){ .source.reg = LT_NONE };
	if (size > LT_MAX_INSN_BYTES)
		size = LT_MAX_INSN_BYTES;
	bytes = object_bytes(object, address, size);
	ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64,
			 ZYDIS_STACK_WIDTH_64);
	if (!bytes || ZYAN_FAILED(ZydisDecoderDecodeFull(&decoder, bytes, size,
							 &d.i, d.operands))) {
		describe_unknown(bytes, size, insn);
		return;
	}
	d.address = address;
	describe(&d, insn);
	insn->harmful = kprobe_emulates_wrongly(&d);
	if (is_unsteppable(&d, insn))
		insn->stepping = STEP_REFUSED;
	else if (object->kind == OBJECT_PROGRAM)
		insn->stepping = uprobe_stepping(&d, insn);
	else
		insn->stepping = kprobe_stepping(&d, insn);
	if (object->kind != OBJECT_PROGRAM) {
		insn->movable = movable_of(&d, insn);
		insn->unreliable = kprobe_is_unreliable(&d);
	}
	if (insn->flow == FLOW_CALL || insn->flow == FLOW_JUMP)
		resolve_target(object, insn);
}

u64 insn_search_call(struct object *object, u64 from, u64 end, u64 target)
{
	const u8 *start = object_bytes(object, from, end - from), *at = start;
	s32 distance;

	while (at && (at = memchr(at, 0xe8, end - from - (at - start)))) {
		u64 address = from + (at++ - start);

		if (address + 1 + sizeof(distance) > end)
			break;
		memcpy(&distance, at, sizeof(distance));
		if (address + 1 + sizeof(distance) + distance == target)
			return address;
	}
	return 0;
}

bool insn_may_be_jumped_to(struct object *object, u64 target)
{
	u64 start, end;
	s32 distance;

	for (size_t i = 0; object_code_section(object, i, &start, &end); i++) {
		const u8 *at = object_bytes(object, start, end - start);

		for (u64 next = start + 2; at && next <= end; next++, at++) {
			if ((*at == 0xeb || *at >> 4 == 7) &&
			    next + (int8_t)at[1] == target)
				return true;
			if ((*at != 0xe9 && *at >> 4 != 8) || next + 3 > end)
				continue;
			memcpy(&distance, at + 1, sizeof(distance));
			if (next + 3 + distance == target)
				return true;
		}
	}
	return false;
}
