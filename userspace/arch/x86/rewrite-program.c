// SPDX-License-Identifier: GPL-2.0-only
/* What the rewriter adds in a program. Its stamps call the routines of preload-arch.h. */
#include "preload-arch.h"
#include "rewrite.h"

/* It lies above the return address of a call that was a tail jump. */
#define TAIL_MARK 0x6c746169
/* What an indirect jump has put on the stack when it lands. */
#define LANDING_BYTES (RED_ZONE_BYTES + 2 * (int)sizeof(u64))

static void emit_routines(struct rewriter *r)
{
	for (u32 i = 0; i < 2 * NR_ROUTINES; i++)
		emit_u32(r, 0);
}

/* Unlike add and sub, this keeps the flags. */
static void move_stack(struct rewriter *r, int down)
{
	emit(r, "\x48\x8d");
	if (-down == (signed char)-down) {
		emit(r, "\x64\x24");
		emit_u8(r, -down);
	} else {
		emit(r, "\xa4\x24");
		emit_u32(r, -down);
	}
	emit_pushed(r, down);
}

static void push_number(struct rewriter *r, u32 number)
{
	emit(r, "\x68");
	emit_u32(r, number);
	emit_pushed(r, sizeof(u64));
}

static void call_routine(struct rewriter *r, enum arch_routine routine)
{
	emit(r, "\xff\x15");
	emit_inside(r, routine * sizeof(u64));
}

static void emit_hit(struct rewriter *r, enum arch_routine routine, u32 point)
{
	move_stack(r, RED_ZONE_BYTES);
	push_number(r, point);
	call_routine(r, routine);
	move_stack(r, -(RED_ZONE_BYTES + (int)sizeof(u64)));
}

static void emit_stamp(struct rewriter *r, const struct step *step,
		       const struct stamp *stamp)
{
	emit_hit(r, (enum arch_routine)stamp->kind, stamp->point);
}

static void emit_passage(struct rewriter *r, enum passage passage)
{
	emit_hit(r, ROUTINE_PASSAGE, r->original->first_point + passage);
}

/*
 * Tail jumps may follow each other without end, as in an interpreter. So only the first
 * of a chain becomes a call, and the others find its mark.
 */
static void call_tail(struct rewriter *r, const struct step *step)
{
	u32 chained;

	emit(r, "\x48\x81\x7c\x24\x08"); /* cmpq $MARK, 8(%rsp) */
	emit_u32(r, TAIL_MARK);
	emit(r, "\x0f\x84");
	chained = emit_forward(r);
	push_number(r, TAIL_MARK);
	emit_operation(r, step, OPERATION_CALL);
	emit(r, "\xc6\x04\x24\x00"); /* movb $0, (%rsp) */
	move_stack(r, -(int)sizeof(u64));
	emit_passage(r, PASSAGE_BACK);
	emit(r, "\xc3");
	emit_arrival(r, chained);
	emit_passage(r, PASSAGE_CHAIN);
	emit_operation(r, step, OPERATION_JUMP);
}

/* Tables and pointers hold the original's addresses, so each jump is looked up. */
static void emit_dispatch(struct rewriter *r, const struct step *step)
{
	u32 outside;

	move_stack(r, RED_ZONE_BYTES);
	emit_operation(r, step, OPERATION_PUSH);
	emit_pushed(r, sizeof(u64));
	push_number(r, 0);
	*array_add(r->table_uses.items, r->table_uses.nr) = r->copy->size;
	call_routine(r, ROUTINE_DISPATCH);
	emit(r, "\xff\x64\x24\x08\xe9"); /* jmp *8(%rsp); jmp outside */
	outside = emit_forward(r);
	move_stack(r, -LANDING_BYTES);
	emit_passage(r, PASSAGE_ORIGINAL);
	emit_operation(r, step, OPERATION_JUMP);
	emit_arrival(r, outside);
	emit_pushed(r, LANDING_BYTES);
	move_stack(r, -LANDING_BYTES);
	emit_tail(r, step);
}

static void emit_landing(struct rewriter *r, struct step *step)
{
	if (!fact_at(r, step->address, FACT_LABEL))
		return;
	emit(r, "\xeb\x08");
	emit_pushed(r, LANDING_BYTES);
	step->landing = r->copy->size;
	move_stack(r, -LANDING_BYTES);
}

/* A jump to the entry starts a new call, so the table leaves the first byte out. */
static void emit_table(struct rewriter *r)
{
	const struct original *original = r->original;
	u32 table;

	if (!r->table_uses.nr)
		return;
	emit_padding(r, sizeof(u32));
	table = r->copy->size;
	for (u32 i = 0; i < r->table_uses.nr; i++) {
		u32 call = r->table_uses.items[i];
		u32 distance = table - (call + sizeof("\xff\x15....") - 1);

		memcpy(r->copy->code + call - sizeof(u32), &distance,
		       sizeof(u32));
	}
	for (u32 n = 0; n < original->nr_pieces; n++) {
		const struct original_piece *piece = &original->pieces[n];

		if (piece->size == !n)
			continue;
		emit_outside(r, piece->address + !n + sizeof(u32), 0);
		emit_u32(r, piece->size - !n);
		for (u32 i = !n; i < piece->size; i++) {
			const struct step *step =
				step_at(r, piece->address + i);

			emit_u32(r, step && step->landing ?
					    step->landing - table :
					    0);
		}
	}
	emit_u32(r, 0);
	emit_u32(r, 0);
}

static bool rewrite_step(struct rewriter *r, const struct step *step)
{
	u32 ordinary;

	if (step->modrm_at) {
		emit_dispatch(r, step);
		return true;
	}
	if (fact_at(r, step->address, FACT_LOADS)) {
		emit_departure(r, step->address);
		return true;
	}
	if (fact_at(r, step->address, FACT_LOOKS_UP)) {
		/* Only 0 and -1 are at most 1 after an increment. */
		emit(r, "\x48\xff\xc7\x48\x83\xff\x01\x48\x8d\x7f\xff\x0f\x87");
		ordinary = emit_forward(r);
		emit_departure(r, step->address);
		emit_arrival(r, ordinary);
	}
	return false;
}

/* How many bytes the jump to the copy may take while the original can still run. */
static int find_free_bytes(struct rewriter *r)
{
	const struct original_piece *piece = r->original->pieces;
	const struct fact *padding = fact_at(r, piece->address, FACT_PADDING);
	u64 nr = ARCH_JUMP_BYTES;

	if (piece->size + (padding ? padding->len : 0) < ARCH_JUMP_BYTES)
		return fail("it is shorter than a jump");
	for_each_step(step, r) {
		u64 offset = step->address - piece->address;

		if (step->branches && step->target != piece->address)
			nr = min(nr, step->target - piece->address);
		if (step->kind == STEP_CALL ||
		    (offset + step->len == piece->size && step_goes_on(step)))
			nr = min(nr, offset + step->len);
		if (fact_at(r, step->address, FACT_LABEL) ||
		    fact_at(r, step->address, FACT_LOADS) ||
		    fact_at(r, step->address, FACT_LOOKS_UP))
			nr = min(nr, offset);
	}
	r->body->free_bytes = nr;
	r->body->first_len = r->steps->len;
	return nr ? 0 : fail("it starts with a call of the loader");
}

static bool is_displaced(const struct rewriter *r, const struct step *step)
{
	return step < r->steps + r->nr_steps && !step->piece &&
	       step->address - r->steps->address < r->body->free_bytes;
}

static bool loops_to_entry(const struct rewriter *r)
{
	for_each_step(step, r)
		if (step->branches && step->kind != STEP_CALL &&
		    step->target == r->steps->address)
			return true;
	return false;
}

/*
 * An exception could not pass a call that is made from the gate. And if the original
 * jumped back to its entry, the gate would take each turn of that loop for a call.
 */
static bool can_skip(const struct rewriter *r)
{
	for (const struct step *step = r->steps; is_displaced(r, step); step++)
		if (step->kind == STEP_CALL ||
		    (step->branches && step->kind != STEP_JUMP))
			return false;
	return r->original->countdown != NO_COUNTDOWN && !loops_to_entry(r);
}

/* A call that is not sampled runs what the jump has displaced, and then the original. */
static void emit_skip(struct rewriter *r)
{
	const struct step *step;

	push_number(r, r->original->countdown);
	call_routine(r, ROUTINE_GATE);
	move_stack(r, -(int)sizeof(u64));
	emit(r, "\x0f\x88");
	emit_label(r, r->first);
	for (step = r->steps; is_displaced(r, step); step++) {
		emit_mark(r, step->address, 0, false);
		if (!step->branches) {
			emit_moved(r, step);
		} else if (step->condition == NO_CONDITION) {
			emit_operation(r, step, OPERATION_JUMP);
		} else {
			emit(r, "\x0f");
			emit_u8(r, 0x80 | step->condition);
			emit_outside(r, step->target, 0);
		}
	}
	if (!step_goes_on(--step))
		return;
	emit_mark(r, step->address + step->len, 0, false);
	emit(r, "\xe9");
	emit_outside(r, step->address + step->len, 0);
}

/* The library makes the NOP a jump when a newer copy takes over. */
static int emit_gate(struct rewriter *r)
{
	if (find_free_bytes(r))
		return -1;
	span_begin(r, 0, false);
	r->body->gate = r->copy->size;
	r->body->skips = can_skip(r);
	emit(r, "\x0f\x1f\x44\x00\x00");
	if (r->body->skips)
		emit_skip(r);
	span_end(r);
	return 0;
}

const struct dialect program_dialect = {
	.start = emit_routines,
	.gate = emit_gate,
	.land = emit_landing,
	.stamp = emit_stamp,
	.pass = emit_passage,
	.rewrite = rewrite_step,
	.call_tail = call_tail,
	.end_body = emit_table,
};
