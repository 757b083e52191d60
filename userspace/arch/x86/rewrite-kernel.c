// SPDX-License-Identifier: GPL-2.0-only
/* What the rewriter adds in the kernel. kmod/copy/stamps.c is the other side. */
#include "arch.h"
#include "kmod/copy/unit.h"
#include "rewrite.h"

/* Sets of registers, by their DWARF numbers. */
#define ARGUMENTS 0x0336
#define RESULTS 0x0003
#define FRAME_POINTER 0x0040
#define ALL_BUT_SP 0xff7f

#define MAX_LOOK_AHEAD 32
#define INT3 0xcc

static void emit_return(struct rewriter *r)
{
	struct step jump = { .target = r->copy->kernel->return_thunk,
			     .bytes = (const u8 *)"\xe9" };

	if (jump.target)
		emit_operation(r, &jump, OPERATION_JUMP);
	else
		emit(r, "\xc3\xcc");
}

/* @opcode moves each of @registers to or from its place in a struct pt_regs. */
static void move_registers(struct rewriter *r, u8 opcode, u16 registers)
{
	static const u8 encodings[] = { 0, 2, 1, 3, 6, 7, 5, 4 };
	static const u8 offsets[] = LT_REGS_OFFSETS;

	for (u32 i = 0; i < LT_NR_REGISTERS; i++) {
		if (!(registers & BIT(i)))
			continue;
		emit_u8(r, i < 8 ? 0x48 : 0x4c);
		emit_u8(r, opcode);
		emit_u8(r, 0x44 | (i < 8 ? encodings[i] : i - 8) << 3);
		emit(r, "\x24");
		emit_u8(r, offsets[i]);
	}
}

static void move_stack(struct rewriter *r, int down)
{
	emit(r, "\x48\x8d\xa4\x24");
	emit_u32(r, -down);
	emit_pushed(r, down);
}

/* Calls @function with a point and the registers in @saved, and restores @kept. */
static void call_module(struct rewriter *r, u64 function, u32 point, u16 saved,
			u16 kept)
{
	move_stack(r, LT_REGS_BYTES);
	move_registers(r, 0x89, saved);
	emit(r, "\x48\x89\xe6\x48\x8d\x3d"); /* mov %rsp, %rsi; lea ..., %rdi */
	emit_outside(r,
		     r->copy->kernel->points +
			     point * sizeof(struct lt_copy_point),
		     0);
	emit(r, "\xe8");
	emit_outside(r, function, 0);
	move_registers(r, 0x8b, kept);
	move_stack(r, -LT_REGS_BYTES);
}

static void emit_push(struct rewriter *r, u8 opcode, int words)
{
	emit_u8(r, opcode);
	emit_pushed(r, words * (int)sizeof(u64));
}

#define push_flags(r) emit_push(r, 0x9c, 1)
#define pop_flags(r) emit_push(r, 0x9d, -1)

/* It has the frame of any function's entry, so it borrows that of the first body. */
static void emit_hit_routine(struct rewriter *r)
{
	span_begin(r, 0, false);
	push_flags(r);
	call_module(r, r->copy->kernel->hit, 0, ALL_BUT_SP, ALL_BUT_SP);
	pop_flags(r);
	emit_return(r);
	span_end(r);
}

static void emit_hit(struct rewriter *r, u32 point)
{
	emit(r, "\x68");
	emit_u32(r, point);
	emit_pushed(r, sizeof(u64));
	emit(r, "\xe8");
	emit_inside(r, 0);
	move_stack(r, -(int)sizeof(u64));
}

/* Whether the code from @step on may read a flag that a stamp would change. */
static bool needs_flags(const struct rewriter *r, const struct step *step)
{
	for (u32 i = 0; i < MAX_LOOK_AHEAD; i++) {
		if (fact_at(r, step->address, FACT_SWITCH))
			return false;
		if (step->reads_flags || step->kind == STEP_TRAP ||
		    step->kind == STEP_LOOP)
			return true;
		if (step->sets_flags || step->kind == STEP_CALL ||
		    step->kind == STEP_RETURN ||
		    fact_at(r, step->address, FACT_TAIL))
			return false;
		step = step_at(r, step->kind == STEP_JUMP ?
					  step->target :
					  step->address + step->len);
		if (!step)
			break;
	}
	return true;
}

static void restore_scratch(struct rewriter *r, bool keeps_flags)
{
	emit_push(r, 0x5a, -1);
	emit_push(r, 0x58, -1);
	if (keeps_flags)
		pop_flags(r);
}

/*
 * The clock is read first. An interrupt or a preemption before that has taken the
 * record's room away, so the slow path logs its time in the line that had it.
 */
static void emit_stamp(struct rewriter *r, const struct step *step,
		       const struct stamp *stamp)
{
	struct detour detour = { step, .point = stamp->point,
				 .keeps_flags = needs_flags(r, step) };

	if (stamp->kind == STAMP_FULL) {
		emit_hit(r, stamp->point);
		return;
	}
	if (detour.keeps_flags)
		push_flags(r);
	emit_push(r, 0x50, 1);
	emit_push(r, 0x52, 1);
	emit(r, "\x0f\xae\xe8\x0f\x31"); /* lfence; rdtsc */
	emit(r,
	     "\x48\xc1\xe2\x20\x48\x09\xd0"); /* shl $32, %rdx; or %rdx, %rax */
	emit(r, "\x65\x48\x8b\x15"); /* mov %gs:stamped, %rdx */
	emit_outside(r, r->copy->kernel->stamped, 0);
	emit(r, "\x48\xff\x4a"); /* decq room(%rdx) */
	emit_u8(r, LT_CALL_ROOM);
	emit(r, "\x0f\x88");
	detour.jump = emit_forward(r);
	emit(r, "\x48\x83\x42"); /* addq $16, pos(%rdx) */
	emit_u8(r, LT_CALL_POS);
	emit(r, "\x10\x48\x8b\x52"); /* mov pos(%rdx), %rdx */
	emit_u8(r, LT_CALL_POS);
	emit(r, "\x48\x89\x42\xf0\xc7\x42\xf8"); /* the time and the tag */
	emit_u32(r, stamp->tag);
	restore_scratch(r, detour.keeps_flags);
	detour.back = r->copy->size;
	*array_add(r->detours, r->nr_detours) = detour;
}

static void emit_detours(struct rewriter *r)
{
	for (u32 i = 0; i < r->nr_detours; i++) {
		const struct detour *detour = &r->detours[i];

		emit_arrival(r, detour->jump);
		emit_mark(r, detour->step->address,
			  (2 + detour->keeps_flags) * sizeof(u64), false);
		restore_scratch(r, detour->keeps_flags);
		emit_hit(r, detour->point);
		emit(r, "\xe9");
		emit_inside(r, detour->back);
	}
	r->nr_detours = 0;
}

static void emit_passage(struct rewriter *r, enum passage passage)
{
	u32 point = r->original->first_point + passage;

	if (passage == PASSAGE_RETURN)
		call_module(r, r->copy->kernel->leave, point,
			    RESULTS | FRAME_POINTER, RESULTS);
	else
		emit_hit(r, point);
}

static void call_tail(struct rewriter *r, const struct step *step)
{
	emit_operation(r, step, OPERATION_CALL);
	emit_passage(r, PASSAGE_RETURN);
	emit_return(r);
}

static bool rewrite_step(struct rewriter *r, const struct step *step)
{
	const struct fact *label = fact_at(r, step->address, FACT_SWITCH);
	const struct fact *fault = fact_at(r, step->address, FACT_FAULT);

	if (fault)
		*array_add(r->copy->faults, r->copy->nr_faults) =
			(struct copy_fault){ r->copy->size,
					     step_at(r, fault->target) -
						     r->steps,
					     fault->data };
	/* Only the original is in the table of BUG() and WARN(). */
	if (step->kind == STEP_TRAP && !fault) {
		emit_departure(r, step->address);
		return true;
	}
	if (!label)
		return false;
	/*
	 * It follows the original, whose first byte is e9 or eb for a jump, and less for a
	 * NOP or while that is being changed. The compiler keeps no flags across it.
	 */
	emit(r, "\x80\x3d");
	emit_outside(r, step->address, 1);
	emit(r, "\xe9\x0f\x83");
	emit_label(r, step_at(r, label->target));
	return true;
}

/* A kprobe that has been removed leaves its jump for a while, and is in no list. */
static bool looks_probed(const struct rewriter *r, const struct step *step)
{
	const struct step *to = step->branches ? step_at(r, step->target) :
						 NULL;

	if (to)
		return *to->bytes == INT3;
	if (*step->bytes == INT3)
		return step == r->first || step[-1].piece != step->piece ||
		       (step_goes_on(step - 1) && *step[-1].bytes != INT3);
	return step->kind == STEP_JUMP && step->branches &&
	       !fact_at(r, step->address, FACT_TAIL);
}

/*
 * ftrace calls the gate, which returns to the original unless the module has put the
 * start of the copy in place of its return address.
 */
static int emit_gate(struct rewriter *r)
{
	const struct copy_kernel *kernel = r->copy->kernel;
	u32 countdown = r->original->countdown, sampled;

	if (r->first == r->steps)
		return fail("it has no ftrace site");
	for_each_step(step, r) {
		if (fact_at(r, step->address, FACT_LABEL))
			return fail("it has a jump table");
		if (looks_probed(r, step))
			return fail(
				"its code has a breakpoint, or a jump that the file does not explain");
	}
	/* Some kernels take the lowest bit of a direct call's address for a flag. */
	emit_u8(r, INT3);
	span_begin(r, 0, false);
	r->body->redirect = r->copy->size;
	emit(r, "\x68");
	emit_u32(r, r->first->address);
	r->body->gate = r->copy->size;
	r->body->skips = countdown != NO_COUNTDOWN;
	if (r->body->skips) {
		emit(r, "\x65\x48\xff\x0d"); /* decq %gs:countdown */
		emit_outside(r, kernel->countdowns + countdown * sizeof(s64),
			     0);
		emit(r, "\x0f\x88");
		sampled = emit_forward(r);
		emit_return(r);
		emit_arrival(r, sampled);
	}
	call_module(r, kernel->enter, r->original->first_point + PASSAGE_GATE,
		    ARGUMENTS, ARGUMENTS);
	emit_return(r);
	span_end(r);
	return 0;
}

const struct dialect kernel_dialect = {
	.start = emit_hit_routine,
	.gate = emit_gate,
	.stamp = emit_stamp,
	.pass = emit_passage,
	.rewrite = rewrite_step,
	.call_tail = call_tail,
	.end_piece = emit_detours,
};
