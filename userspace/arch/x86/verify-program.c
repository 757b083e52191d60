// SPDX-License-Identifier: GPL-2.0-only
/* The sequences that a copy in a program may add. */
#include "preload-arch.h"
#include "verify.h"

static void check_routines(struct checker *c)
{
	for (u32 i = 0; i < NR_ROUTINES * sizeof(u64); i += sizeof(u32))
		expect_word(c, 0);
}

static void expect_routine(struct checker *c, enum arch_routine routine)
{
	expect(c, "call qword ptr [0x%llx]",
	       c->copy->address + routine * sizeof(u64));
}

static void expect_hit(struct checker *c, enum arch_routine routine, u32 point)
{
	expect(c, "lea rsp, [rsp-0x80]");
	expect(c, "push 0x%x", point);
	expect_routine(c, routine);
	expect(c, "lea rsp, [rsp+0x88]");
}

static void check_stamp(struct checker *c, const struct stamp *stamp,
			u64 before)
{
	static const enum arch_routine routines[] = {
		[STAMP_QUICK] = ROUTINE_QUICK,
		[STAMP_FRAME] = ROUTINE_FRAME,
		[STAMP_FULL] = ROUTINE_FULL,
	};

	expect_hit(c, routines[stamp->kind], stamp->point);
}

static void check_passage(struct checker *c, enum passage passage)
{
	expect_hit(c, ROUTINE_PASSAGE, c->original->first_point + passage);
}

static void check_tail_call(struct checker *c, const struct decoded *d)
{
	u64 chained;

	expect(c, "cmp qword ptr [rsp+0x8], 0x6c746169");
	chained = expect_branch(c, "jz");
	expect(c, "push 0x6c746169");
	expect_operand(c, "call", d, 8);
	expect(c, "mov byte ptr [rsp], 0x0");
	expect(c, "lea rsp, [rsp+0x8]");
	check_passage(c, PASSAGE_BACK);
	expect(c, "ret");
	expect_here(c, chained);
	check_passage(c, PASSAGE_CHAIN);
	expect_operand(c, "jmp", d, 0);
}

static void check_dispatch(struct checker *c, const struct decoded *d)
{
	u64 distance, back, outside;

	expect(c, "lea rsp, [rsp-0x80]");
	expect_operand(c, "push", d, 0x80);
	distance = c->next.i.raw.imm[0].value.u;
	expect(c, "push 0x%llx", distance);
	expect_routine(c, ROUTINE_DISPATCH);
	back = c->next.address;
	if (c->table && c->table != back + distance)
		reject(c, "an indirect jump has the wrong table");
	c->table = back + distance;
	expect(c, "jmp qword ptr [rsp+0x8]");
	expect_here(c, back + DISPATCH_OUTSIDE);
	outside = expect_branch(c, "jmp");
	expect_here(c, back + DISPATCH_UNKNOWN);
	expect(c, "lea rsp, [rsp+0x90]");
	check_passage(c, PASSAGE_ORIGINAL);
	expect_operand(c, "jmp", d, 0);
	expect_here(c, outside);
	expect(c, "lea rsp, [rsp+0x90]");
	expect_tail(c, d);
}

static void check_landing(struct checker *c, u64 address)
{
	u64 label;

	if (!find_fact(c, address, FACT_LABEL))
		return;
	label = expect_branch(c, "jmp");
	*entry_of(c, c->landings, address) = c->next.address;
	expect(c, "lea rsp, [rsp+0x90]");
	expect_here(c, label);
}

static void check_table(struct checker *c)
{
	if (!c->table)
		return;
	expect_padding(c, sizeof(u32));
	expect_here(c, c->table);
	for (u32 n = 0; n < c->original->nr_pieces; n++) {
		const struct original_piece *piece = &c->original->pieces[n];
		u32 from = n ? 0 : 1;

		if (from == piece->size)
			continue;
		expect_distance(c, piece->address + from);
		expect_word(c, piece->size - from);
		for (; from < piece->size && !*c->error; from++)
			expect_word(c, c->landings[n][from] ?
					       c->landings[n][from] - c->table :
					       0);
	}
	expect_word(c, 0);
	expect_word(c, 0);
}

/* The original may run on, so nothing may lead into the bytes that the jump takes. */
static void check_not_covered(struct checker *c, u64 address)
{
	if (address - c->original->pieces->address - 1 <
	    c->body->free_bytes - 1U)
		reject(c, "the jump to the copy would cover a target");
}

static bool check_special(struct checker *c, const struct decoded *d)
{
	const struct original_piece *first = c->original->pieces;
	u64 end = d->address + d->i.length;
	bool loads = find_fact(c, d->address, FACT_LOADS);
	bool looks_up = find_fact(c, d->address, FACT_LOOKS_UP);
	u64 ordinary;

	if (d->branches)
		check_not_covered(c, d->target);
	if (d->i.mnemonic == ZYDIS_MNEMONIC_CALL ||
	    (end == first->address + first->size && continues(d)))
		check_not_covered(c, end);
	if (c->body->skips && d->branches && d->target == first->address &&
	    d->i.mnemonic != ZYDIS_MNEMONIC_CALL)
		reject(c, "a loop in the original would pass the gate again");
	if (loads || looks_up || find_fact(c, d->address, FACT_LABEL))
		check_not_covered(c, d->address);
	if (d->i.mnemonic == ZYDIS_MNEMONIC_JMP && !d->branches) {
		check_dispatch(c, d);
		return true;
	}
	if (loads) {
		expect_departure(c, d->address);
	} else if (looks_up) {
		expect(c, "inc rdi");
		expect(c, "cmp rdi, 0x1");
		expect(c, "lea rdi, [rdi-0x1]");
		ordinary = expect_branch(c, "jnbe");
		expect_departure(c, d->address);
		expect_here(c, ordinary);
	}
	return loads;
}

static void check_displaced(struct checker *c)
{
	const struct original_piece *piece = c->original->pieces;
	u64 at = piece->address;
	struct decoded d = {};

	for (; at < piece->address +
			       min_t(u32, c->body->free_bytes, piece->size) &&
	       read_original(c, at, &d);
	     at += d.i.length) {
		if (d.i.mnemonic == ZYDIS_MNEMONIC_CALL)
			reject(c, "the gate makes a call");
		if (!d.branches)
			expect_same(c, &d);
		else if (!continues(&d))
			expect(c, "jmp 0x%llx", d.target);
		else if (expect_condition(c, &d, false) != d.target)
			reject(c, "a displaced jump leads elsewhere");
	}
	if (continues(&d))
		expect(c, "jmp 0x%llx", at);
}

/* The library goes by these numbers when it writes the jump to the copy. */
static void check_entry(struct checker *c)
{
	const struct original_piece *piece = c->original->pieces;
	const struct fact *padding = find_fact(c, piece->address, FACT_PADDING);
	struct decoded d;

	if (piece->size + (padding ? padding->len : 0) < ARCH_JUMP_BYTES)
		reject(c, "the original has no room for a jump");
	if (!c->body->free_bytes || c->body->free_bytes > ARCH_JUMP_BYTES ||
	    !read_original(c, piece->address, &d) ||
	    d.i.length != c->body->first_len)
		reject(c, "the original's first bytes are described wrongly");
}

static u64 check_gate(struct checker *c)
{
	u64 entry = c->original->pieces->address;

	check_entry(c);
	expect_here(c, c->copy->address + c->body->gate);
	if (c->next.i.length != ARCH_JUMP_BYTES)
		reject(c, "the gate has no room for a jump");
	expect(c, "nop dword ptr [rax+rax*1], eax");
	if (!c->body->skips)
		return entry;
	expect(c, "push 0x%x", c->original->countdown);
	expect_routine(c, ROUTINE_GATE);
	expect(c, "lea rsp, [rsp+0x8]");
	expect_label(c, "js", entry);
	check_displaced(c);
	return entry;
}

const struct conventions program_conventions = {
	.start = check_routines,
	.gate = check_gate,
	.stamp = check_stamp,
	.passage = check_passage,
	.special = check_special,
	.tail_call = check_tail_call,
	.landing = check_landing,
	.end_body = check_table,
};
