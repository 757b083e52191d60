// SPDX-License-Identifier: GPL-2.0-only
/*
 * The rewriter's walk over a body. Each instruction is copied in its place. Branches
 * inside the body lead to the copy; all else that an instruction mentions stays the
 * original's, its own code included.
 */
#include <Zydis/Zydis.h>

#include "rewrite.h"

#define ARITHMETIC_FLAGS                                          \
	(ZYDIS_CPUFLAG_CF | ZYDIS_CPUFLAG_PF | ZYDIS_CPUFLAG_AF | \
	 ZYDIS_CPUFLAG_ZF | ZYDIS_CPUFLAG_SF | ZYDIS_CPUFLAG_OF)
#define MAX_COPY_BYTES (256 << 20)

/* Writing */

void emit_u8(struct rewriter *r, u8 value)
{
	*array_add(r->copy->code, r->copy->size) = value;
}

void emit_bytes(struct rewriter *r, const void *bytes, size_t len)
{
	for (size_t i = 0; i < len; i++)
		emit_u8(r, ((const u8 *)bytes)[i]);
}

void emit_u32(struct rewriter *r, u32 value)
{
	emit_bytes(r, &value, sizeof(value));
}

void emit_padding(struct rewriter *r, u32 alignment)
{
	while (r->copy->size % alignment)
		emit(r, "\xcc");
}

static void add_offset(struct offsets *list, u32 offset)
{
	*array_add(list->items, list->nr) = offset;
}

void emit_outside(struct rewriter *r, u64 address, u32 more)
{
	struct copy *copy = r->copy;

	add_offset(&copy->relocations, copy->size);
	emit_u32(r,
		 address - (copy->address + copy->size + sizeof(u32) + more));
}

void emit_inside(struct rewriter *r, u32 offset)
{
	emit_u32(r, offset - (r->copy->size + sizeof(u32)));
}

u32 emit_forward(struct rewriter *r)
{
	emit_u32(r, 0);
	return r->copy->size;
}

static void set_distance(struct rewriter *r, u32 forward, u32 offset)
{
	u32 distance = offset - forward;

	memcpy(r->copy->code + forward - sizeof(u32), &distance, sizeof(u32));
}

void emit_arrival(struct rewriter *r, u32 forward)
{
	set_distance(r, forward, r->copy->size);
}

void emit_label(struct rewriter *r, const struct step *step)
{
	*array_add(r->references, r->nr_references) =
		(struct reference){ emit_forward(r), step };
}

void emit_mark(struct rewriter *r, u64 original, u16 pushed, bool tail)
{
	struct copy *copy = r->copy;
	u32 first = copy->spans[copy->nr_spans - 1].first_mark;

	r->now = (struct copy_mark){ original, copy->size, pushed, tail };
	if (copy->nr_marks > first &&
	    copy->marks[copy->nr_marks - 1].offset == copy->size)
		copy->nr_marks--;
	*array_add(copy->marks, copy->nr_marks) = r->now;
}

void emit_pushed(struct rewriter *r, int bytes)
{
	emit_mark(r, r->now.original, r->now.pushed + bytes, r->now.tail);
}

void span_begin(struct rewriter *r, u32 piece, bool calls)
{
	struct copy *copy = r->copy;

	*array_add(copy->spans, copy->nr_spans) =
		(struct copy_span){ copy->nr_bodies - 1, piece, copy->nr_marks,
				    .calls = calls };
	emit_mark(r, r->original->pieces[piece].address, 0, false);
}

void span_end(struct rewriter *r)
{
	emit_mark(r, r->now.original, 0, false);
	r->copy->spans[r->copy->nr_spans - 1].last_mark = r->copy->nr_marks - 1;
}

/* The kernel patches each branch to a thunk, in the copy as in the original. */
static void list_thunk(struct rewriter *r, u64 target)
{
	const struct copy_kernel *kernel = r->copy->kernel;

	for (u32 i = 0; kernel && i < kernel->nr_indirect_thunks; i++)
		if (target == kernel->indirect_thunks[i])
			add_offset(&r->copy->retpolines, r->copy->size);
	if (kernel && target == kernel->return_thunk)
		add_offset(&r->copy->returns, r->copy->size);
}

void emit_moved(struct rewriter *r, const struct step *step)
{
	const struct step *to = step->branches && step->kind == STEP_PLAIN ?
					step_at(r, step->target) :
					NULL;
	u32 end = step->distance_at + sizeof(u32);

	if (!step->distance_at) {
		emit_bytes(r, step->bytes, step->len);
		return;
	}
	if (step->branches)
		list_thunk(r, step->target);
	emit_bytes(r, step->bytes, step->distance_at);
	if (to)
		emit_label(r, to);
	else
		emit_outside(r, step->target, step->len - end);
	emit_bytes(r, step->bytes + end, step->len - end);
}

/* What has been pushed meanwhile is added to an operand that goes by rsp. */
static void emit_indirect(struct rewriter *r, const struct step *step,
			  enum operation operation)
{
	const u8 *modrm = step->bytes + step->modrm_at;
	u8 rest = step->len - step->modrm_at - 1;

	if (step->segment)
		emit_u8(r, step->segment);
	if (step->rex)
		emit_u8(r, step->rex);
	emit(r, "\xff");
	if (step->by_sp) {
		emit_u8(r, 0x84 | operation << 3);
		emit_u8(r, modrm[1]);
		emit_u32(r, step->displacement + r->now.pushed);
		return;
	}
	emit_u8(r, (*modrm & 0xc7) | operation << 3);
	if (step->distance_at)
		emit_outside(r, step->target, 0);
	else
		emit_bytes(r, modrm + 1, rest);
}

void emit_operation(struct rewriter *r, const struct step *step,
		    enum operation operation)
{
	if (step->modrm_at) {
		emit_indirect(r, step, operation);
		return;
	}
	list_thunk(r, step->target);
	/* It makes room for what the kernel puts in place of a retpoline. */
	if (r->copy->kernel && step->bytes[0] == 0x2e)
		emit(r, "\x2e");
	emit_u8(r, operation == OPERATION_CALL ? 0xe8 : 0xe9);
	emit_outside(r, step->target, 0);
}

void emit_departure(struct rewriter *r, u64 address)
{
	r->dialect->pass(r, PASSAGE_ORIGINAL);
	emit(r, "\xe9");
	emit_outside(r, address, 0);
}

void emit_tail(struct rewriter *r, const struct step *step)
{
	const struct fact *tail = fact_at(r, step->address, FACT_TAIL);

	if (tail && tail->data && !step->by_sp) {
		emit_mark(r, step->address, 0, true);
		r->dialect->call_tail(r, step);
		emit_mark(r, step->address, 0, false);
		return;
	}
	r->dialect->pass(r, tail ? PASSAGE_TAIL : PASSAGE_ORIGINAL);
	emit_operation(r, step, OPERATION_JUMP);
}

/* Reading */

static int compare_address(const void *address, const void *item)
{
	return compare(*(const u64 *)address, *(const u64 *)item);
}

static bool holds(const struct original_piece *piece, u64 address)
{
	return address - piece->address < piece->size;
}

static bool is_own(const struct rewriter *r, u64 address)
{
	for (u32 i = 0; i < r->original->nr_pieces; i++)
		if (holds(&r->original->pieces[i], address))
			return true;
	return false;
}

struct step *step_at(const struct rewriter *r, u64 address)
{
	struct step *start = r->first, *end = r->steps + r->nr_steps;

	for (u32 piece = 0; start < end; piece++) {
		struct step *low = start, *high = end;

		while (low < high) {
			struct step *middle = low + (high - low) / 2;

			if (middle->piece <= piece)
				low = middle + 1;
			else
				high = middle;
		}
		if (holds(&r->original->pieces[piece], address))
			return bsearch(&address, start, low - start,
				       sizeof(*start), compare_address);
		start = low;
	}
	return NULL;
}

const struct fact *fact_at(const struct rewriter *r, u64 address,
			   enum fact_kind kind)
{
	const struct fact *facts = r->original->facts, *fact;
	u32 nr = r->original->nr_facts;

	fact = nr ? bsearch(&address, facts, nr, sizeof(*facts),
			    compare_address) :
		    NULL;
	while (fact && fact > facts && fact[-1].address == address)
		fact--;
	for (; fact && fact < facts + nr && fact->address == address; fact++)
		if (fact->kind == kind)
			return fact;
	return NULL;
}

static enum step_kind kind_of(const ZydisDecodedInstruction *i)
{
	switch (i->mnemonic) {
	case ZYDIS_MNEMONIC_CALL:
		return STEP_CALL;
	case ZYDIS_MNEMONIC_RET:
		return STEP_RETURN;
	case ZYDIS_MNEMONIC_UD0:
	case ZYDIS_MNEMONIC_UD1:
	case ZYDIS_MNEMONIC_UD2:
		return STEP_TRAP;
	case ZYDIS_MNEMONIC_XABORT:
	case ZYDIS_MNEMONIC_XBEGIN:
	case ZYDIS_MNEMONIC_XEND:
		return STEP_PLAIN;
	default:
		break;
	}
	if (i->meta.category == ZYDIS_CATEGORY_UNCOND_BR)
		return STEP_JUMP;
	if (i->meta.category == ZYDIS_CATEGORY_COND_BR)
		return i->opcode >= 0xe0 ? STEP_LOOP : STEP_JUMP;
	return STEP_PLAIN;
}

/* A shift by 0 and a repeated comparison of nothing leave the flags as they were. */
static bool sets_flags(const ZydisDecodedInstruction *i)
{
	switch (i->mnemonic) {
	case ZYDIS_MNEMONIC_ADD:
	case ZYDIS_MNEMONIC_AND:
	case ZYDIS_MNEMONIC_CMP:
	case ZYDIS_MNEMONIC_NEG:
	case ZYDIS_MNEMONIC_OR:
	case ZYDIS_MNEMONIC_SUB:
	case ZYDIS_MNEMONIC_TEST:
	case ZYDIS_MNEMONIC_XOR:
		return true;
	default:
		return false;
	}
}

static const char *read_operands(struct step *step,
				 const ZydisDecodedInstruction *i,
				 const ZydisDecodedOperand *operands)
{
	u64 end = step->address + step->len;

	for (int n = 0; n < i->operand_count_visible; n++) {
		const ZydisDecodedOperand *op = &operands[n];

		if (op->type == ZYDIS_OPERAND_TYPE_IMMEDIATE &&
		    op->imm.is_relative) {
			step->branches = true;
			step->target = end + op->imm.value.s;
			if (i->raw.imm[0].size == 32)
				step->distance_at = i->raw.imm[0].offset;
		}
		if (op->type != ZYDIS_OPERAND_TYPE_MEMORY)
			continue;
		if (op->mem.base == ZYDIS_REGISTER_EIP)
			return "an address of 32 bits";
		if (op->mem.base == ZYDIS_REGISTER_RIP) {
			step->target = end + op->mem.disp.value;
			step->distance_at = i->raw.disp.offset;
		}
		step->by_sp = op->mem.base == ZYDIS_REGISTER_RSP;
		step->displacement = op->mem.disp.value;
	}
	return NULL;
}

static const char *read_branch(struct step *step,
			       const ZydisDecodedInstruction *i)
{
	if (i->meta.branch_type == ZYDIS_BRANCH_TYPE_FAR)
		return "a far branch";
	/* A call for thread-local storage has 66 48 in front, as padding. */
	if (i->attributes & ZYDIS_ATTRIB_HAS_OPERANDSIZE && !i->raw.rex.W)
		return "a branch of 16 bits";
	if (step->kind == STEP_RETURN && i->operand_count_visible)
		return "a return that pops arguments";
	if (step->kind != STEP_JUMP)
		return NULL;
	if (i->meta.category == ZYDIS_CATEGORY_COND_BR)
		step->condition = i->opcode & 0xf;
	if (step->branches)
		return NULL;
	if (i->address_width != 64 ||
	    (i->raw.modrm.mod == 3 && i->raw.modrm.rm == 4 && !i->raw.rex.B))
		return "an unusual indirect jump";
	step->modrm_at = i->raw.modrm.offset;
	if (i->attributes & ZYDIS_ATTRIB_HAS_REX)
		step->rex = step->bytes[i->raw.rex.offset];
	if (i->attributes & ZYDIS_ATTRIB_HAS_SEGMENT_FS)
		step->segment = 0x64;
	if (i->attributes & ZYDIS_ATTRIB_HAS_SEGMENT_GS)
		step->segment = 0x65;
	return NULL;
}

/* Returns what the rewriter does not understand of the instruction, or NULL. */
static const char *read_step(const struct rewriter *r, struct step *step,
			     size_t size)
{
	ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
	const struct copy_kernel *kernel = r->copy->kernel;
	ZydisDecodedInstruction i;
	ZydisDecoder decoder;
	const char *odd;

	ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64,
			 ZYDIS_STACK_WIDTH_64);
	if (ZYAN_FAILED(ZydisDecoderDecodeFull(&decoder, step->bytes, size, &i,
					       operands)))
		return "an unknown instruction";
	step->len = i.length;
	step->kind = kind_of(&i);
	step->condition = NO_CONDITION;
	step->reads_flags = i.cpu_flags->tested & ARITHMETIC_FLAGS;
	step->sets_flags = sets_flags(&i);
	odd = read_operands(step, &i, operands);
	if (!odd && (step->branches ||
		     (step->kind != STEP_PLAIN && step->kind != STEP_TRAP)))
		odd = read_branch(step, &i);
	if (kernel && step->kind == STEP_JUMP && step->branches &&
	    step->target == kernel->return_thunk)
		step->kind = STEP_RETURN;
	return odd;
}

static int refuse(const struct rewriter *r, const struct step *step,
		  const char *what)
{
	const struct original_piece *piece = &r->original->pieces[step->piece];

	return fail("it has %s at %s+%#llx", what, piece->name,
		    step->address - piece->address);
}

static int read_steps(struct rewriter *r)
{
	for (u32 n = 0; n < r->original->nr_pieces; n++) {
		const struct original_piece *piece = &r->original->pieces[n];

		for (u32 at = 0; at < piece->size;) {
			struct step *step = array_add(r->steps, r->nr_steps);
			const char *odd;

			step->address = piece->address + at;
			step->bytes = piece->bytes + at;
			step->piece = n;
			odd = read_step(r, step, piece->size - at);
			if (odd)
				return refuse(r, step, odd);
			at += step->len;
		}
	}
	r->first = r->steps;
	for (u32 i = 0; i < r->nr_steps; i++)
		if (fact_at(r, r->steps[i].address, FACT_HOOK))
			r->first = &r->steps[i + 1];
	return r->first < r->steps + r->nr_steps ? 0 : fail("it has no code");
}

/* Passing ftrace's hook again makes a new call, so in the kernel that is a tail jump. */
static int check_targets(const struct rewriter *r)
{
	const struct original *original = r->original;

	for_each_step(step, r) {
		bool enters = step->target == original->pieces->address;

		if (!step->branches)
			continue;
		if (step->kind == STEP_CALL && !enters &&
		    is_own(r, step->target))
			return refuse(r, step, "a call into its own code");
		if (!enters && is_own(r, step->target) &&
		    !step_at(r, step->target))
			return refuse(r, step, "a jump into an instruction");
		if ((step->kind == STEP_LOOP || step->kind == STEP_PLAIN) &&
		    !step_at(r, step->target))
			return refuse(r, step,
				      "an unusual branch to other code");
	}
	for (u32 i = 0; i < original->nr_stamps; i++)
		if (!step_at(r, original->stamps[i].address) &&
		    original->stamps[i].address != original->pieces->address)
			return fail("a site lies inside an instruction");
	for (u32 i = 0; i < original->nr_facts; i++) {
		const struct fact *fact = &original->facts[i];

		if ((fact->kind == FACT_SWITCH || fact->kind == FACT_FAULT) &&
		    (!step_at(r, fact->address) || !step_at(r, fact->target)))
			return fail(
				"one of the kernel's tables points into an instruction");
	}
	return 0;
}

/* The walk */

bool step_goes_on(const struct step *step)
{
	return (step->kind != STEP_JUMP && step->kind != STEP_RETURN &&
		step->kind != STEP_TRAP) ||
	       step->condition != NO_CONDITION;
}

static void emit_way_out(struct rewriter *r, const struct step *step)
{
	u32 not_taken = 0;

	if (step->condition != NO_CONDITION) {
		emit(r, "\x0f");
		emit_u8(r, 0x80 | (step->condition ^ 1));
		not_taken = emit_forward(r);
	}
	if (step->kind != STEP_RETURN) {
		emit_tail(r, step);
	} else {
		r->dialect->pass(r, PASSAGE_RETURN);
		if (step->branches)
			emit_operation(r, step, OPERATION_JUMP);
		else
			emit_moved(r, step);
	}
	if (not_taken)
		emit_arrival(r, not_taken);
}

static void emit_step(struct rewriter *r, const struct step *step)
{
	const struct step *to = step->branches ? step_at(r, step->target) :
						 NULL;

	if (step->kind == STEP_LOOP) {
		/* Taken, it hops over the short jump to the long one. */
		emit_bytes(r, step->bytes, step->len - 1);
		emit(r, "\x02\xeb\x05\xe9");
		emit_label(r, to);
	} else if (step->kind == STEP_JUMP && to) {
		if (step->condition != NO_CONDITION)
			emit(r, "\x0f");
		emit_u8(r, step->condition == NO_CONDITION ?
				   0xe9 :
				   0x80 | step->condition);
		emit_label(r, to);
	} else if (step->kind == STEP_JUMP || step->kind == STEP_RETURN) {
		emit_way_out(r, step);
	} else {
		emit_moved(r, step);
	}
}

static void emit_stamps(struct rewriter *r, const struct step *step,
			u64 address)
{
	const struct stamp *stamps = r->original->stamps, *stamp;
	u32 nr = r->original->nr_stamps;

	stamp = nr ? bsearch(&address, stamps, nr, sizeof(*stamps),
			     compare_address) :
		     NULL;
	while (stamp && stamp > stamps && stamp[-1].address == address)
		stamp--;
	for (; stamp && stamp < stamps + nr && stamp->address == address;
	     stamp++)
		r->dialect->stamp(r, step, stamp);
}

static struct step *emit_piece(struct rewriter *r, struct step *step)
{
	const struct dialect *dialect = r->dialect;
	const struct step *end = r->steps + r->nr_steps;
	u32 piece = step->piece;

	span_begin(r, piece, true);
	if (step == r->first) {
		r->body->start = r->copy->size;
		if (step != r->steps)
			emit_stamps(r, step, r->steps->address);
	}
	for (; step < end && step->piece == piece; step++) {
		emit_mark(r, step->address, 0, false);
		if (dialect->land)
			dialect->land(r, step);
		step->label = r->copy->size;
		emit_stamps(r, step, step->address);
		if (!dialect->rewrite(r, step))
			emit_step(r, step);
	}
	if (step_goes_on(step - 1))
		emit_departure(r, step[-1].address + step[-1].len);
	if (dialect->end_piece)
		dialect->end_piece(r);
	span_end(r);
	return step;
}

static int emit_body(struct rewriter *r)
{
	struct copy *copy = r->copy;
	u32 first_fault = copy->nr_faults;

	r->body = array_add(copy->bodies, copy->nr_bodies);
	if (!copy->size)
		r->dialect->start(r);
	emit_padding(r, 16);
	if (r->dialect->gate(r))
		return -1;
	for (struct step *step = r->first; step < r->steps + r->nr_steps;)
		step = emit_piece(r, step);
	if (r->dialect->end_body)
		r->dialect->end_body(r);
	for (u32 i = 0; i < r->nr_references; i++)
		set_distance(r, r->references[i].at,
			     r->references[i].to->label);
	/* Until now these were the indexes of steps. */
	for (u32 i = first_fault; i < copy->nr_faults; i++)
		copy->faults[i].fixup = r->steps[copy->faults[i].fixup].label;
	return copy->size > MAX_COPY_BYTES ? fail("the copies are too large") :
					     0;
}

static void take_back(struct copy *copy, const struct copy *before)
{
	copy->size = before->size;
	copy->nr_bodies = before->nr_bodies;
	copy->nr_spans = before->nr_spans;
	copy->nr_marks = before->nr_marks;
	copy->nr_faults = before->nr_faults;
	copy->relocations.nr = before->relocations.nr;
	copy->returns.nr = before->returns.nr;
	copy->retpolines.nr = before->retpolines.nr;
}

int copy_add(struct copy *copy, const struct original *original)
{
	const struct copy before = *copy;
	struct rewriter r = {
		.copy = copy,
		.original = original,
		.dialect = copy->kernel ? &kernel_dialect : &program_dialect,
	};
	int ret = read_steps(&r) ?: check_targets(&r) ?: emit_body(&r);

	if (ret)
		take_back(copy, &before);
	free(r.steps);
	free(r.references);
	free(r.detours);
	free(r.table_uses.items);
	return ret;
}

void copy_release(struct copy *copy)
{
	free(copy->code);
	free(copy->bodies);
	free(copy->spans);
	free(copy->marks);
	free(copy->faults);
	free(copy->relocations.items);
	free(copy->returns.items);
	free(copy->retpolines.items);
	*copy = (struct copy){};
}
