// SPDX-License-Identifier: GPL-2.0-only
/* The sequences that a copy in the kernel may add. */
#include "arch.h"
#include "kmod/copy/unit.h"
#include "verify.h"

#define CHANGED_FLAGS 0x8d5 /* CF, PF, AF, ZF, SF and OF */
#define MAX_STEPS 64

static void expect_return(struct checker *c)
{
	if (c->copy->kernel->return_thunk) {
		expect(c, "jmp 0x%llx", c->copy->kernel->return_thunk);
		return;
	}
	expect(c, "ret");
	expect(c, "int3");
}

/* The lists name registers, each with a space after it. */
static void expect_call(struct checker *c, u64 function, u32 point,
			const char *saved, const char *restored)
{
	static const u8 offsets[] = LT_REGS_OFFSETS;
	char slots[LT_NR_REGISTERS][32], names[LT_NR_REGISTERS][8];

	expect(c, "lea rsp, [rsp-0x%x]", LT_REGS_BYTES);
	for (u32 i = 0; i < LT_NR_REGISTERS; i++) {
		sprintf(names[i], "%s ", arch_register_names[i]);
		sprintf(slots[i],
			offsets[i] ? "qword ptr [rsp+0x%x]" : "qword ptr [rsp]",
			offsets[i]);
		if (strstr(saved, names[i]))
			expect(c, "mov %s, %s", slots[i],
			       arch_register_names[i]);
	}
	expect(c, "mov rsi, rsp");
	expect(c, "lea rdi, [0x%llx]",
	       c->copy->kernel->points + point * sizeof(struct lt_copy_point));
	expect(c, "call 0x%llx", function);
	for (u32 i = 0; i < LT_NR_REGISTERS; i++)
		if (strstr(restored, names[i]))
			expect(c, "mov %s, %s", arch_register_names[i],
			       slots[i]);
	expect(c, "lea rsp, [rsp+0x%x]", LT_REGS_BYTES);
}

static void check_hit_routine(struct checker *c)
{
	const char *all =
		"rax rbx rcx rdx rsi rdi rbp r8 r9 r10 r11 r12 r13 r14 r15 ";

	expect(c, "pushfq");
	expect_call(c, c->copy->kernel->hit, 0, all, all);
	expect(c, "popfq");
	expect_return(c);
}

static void expect_hit(struct checker *c, u32 point)
{
	expect(c, "push 0x%x", point);
	expect(c, "call 0x%llx", c->copy->address);
	expect(c, "lea rsp, [rsp+0x8]");
}

/* Whether each flag is written before it is read, from @address on. */
static bool flags_are_dead(struct checker *c, u64 address)
{
	u32 unwritten = CHANGED_FLAGS;
	struct decoded d;

	for (u32 i = 0; i < MAX_STEPS && read_original(c, address, &d); i++) {
		const ZydisAccessedFlags *flags = d.i.cpu_flags;
		bool may_write_none =
			d.i.meta.category == ZYDIS_CATEGORY_SHIFT ||
			d.i.meta.category == ZYDIS_CATEGORY_ROTATE ||
			d.i.meta.category == ZYDIS_CATEGORY_STRINGOP;

		if (flags->tested & unwritten)
			return false;
		if (!may_write_none)
			unwritten &= ~(flags->modified | flags->set_0 |
				       flags->set_1 | flags->undefined);
		if (!unwritten || d.i.mnemonic == ZYDIS_MNEMONIC_CALL ||
		    d.i.mnemonic == ZYDIS_MNEMONIC_RET ||
		    (d.branches && d.target == c->copy->kernel->return_thunk) ||
		    find_fact(c, address, FACT_SWITCH) ||
		    find_fact(c, address, FACT_TAIL))
			return true;
		if (continues(&d) == d.branches)
			return false;
		address = d.branches ? d.target : address + d.i.length;
	}
	return false;
}

static void expect_pops(struct checker *c, bool flags)
{
	expect(c, "pop rdx");
	expect(c, "pop rax");
	if (flags)
		expect(c, "popfq");
}

static void check_stamp(struct checker *c, const struct stamp *stamp,
			u64 before)
{
	struct slow_path path = {
		.point = stamp->point,
		.flags = c->next.i.mnemonic == ZYDIS_MNEMONIC_PUSHFQ,
	};

	if (stamp->kind == STAMP_FULL) {
		expect_hit(c, stamp->point);
		return;
	}
	if (path.flags)
		expect(c, "pushfq");
	else if (!flags_are_dead(c, before))
		reject(c, "a stamp changes flags that may be in use");
	expect(c, "push rax");
	expect(c, "push rdx");
	expect(c, "lfence");
	expect(c, "rdtsc");
	expect(c, "shl rdx, 0x20");
	expect(c, "or rax, rdx");
	expect(c, "mov rdx, qword ptr gs:[0x%llx]", c->copy->kernel->stamped);
	expect(c, "dec qword ptr [rdx+0x%x]", LT_CALL_ROOM);
	path.start = expect_branch(c, "js");
	expect(c, "add qword ptr [rdx+0x%x], 0x10", LT_CALL_POS);
	expect(c, "mov rdx, qword ptr [rdx+0x%x]", LT_CALL_POS);
	expect(c, "mov qword ptr [rdx-0x10], rax");
	expect(c, "mov dword ptr [rdx-0x8], 0x%x", stamp->tag);
	expect_pops(c, path.flags);
	path.back = c->next.address;
	*array_add(c->slow_paths, c->nr_slow_paths) = path;
}

static void check_slow_paths(struct checker *c)
{
	for (u32 i = 0; i < c->nr_slow_paths; i++) {
		const struct slow_path *path = &c->slow_paths[i];

		expect_here(c, path->start);
		expect_pops(c, path->flags);
		expect_hit(c, path->point);
		expect(c, "jmp 0x%llx", path->back);
	}
	c->nr_slow_paths = 0;
}

static void check_passage(struct checker *c, enum passage passage)
{
	u32 point = c->original->first_point + passage;

	if (passage == PASSAGE_RETURN)
		expect_call(c, c->copy->kernel->leave, point, "rax rdx rbp ",
			    "rax rdx ");
	else
		expect_hit(c, point);
}

static void check_tail_call(struct checker *c, const struct decoded *d)
{
	expect_operand(c, "call", d, 0);
	check_passage(c, PASSAGE_RETURN);
	expect_return(c);
}

static void check_fault(struct checker *c, const struct fact *fact)
{
	const struct copy *copy = c->copy;
	const struct copy_fault *fault;

	if (c->faults == copy->nr_faults) {
		reject(c, "a fault has no fix-up");
		return;
	}
	fault = &copy->faults[c->faults++];
	expect_here(c, copy->address + fault->offset);
	if (fault->data != (u32)fact->data)
		reject(c, "a fault has another handler than the original's");
	*array_add(c->claims, c->nr_claims) =
		(struct claim){ copy->address + fault->fixup, fact->target };
}

static bool check_special(struct checker *c, const struct decoded *d)
{
	const struct fact *label = find_fact(c, d->address, FACT_SWITCH);
	const struct fact *fault = find_fact(c, d->address, FACT_FAULT);

	if (fault) {
		check_fault(c, fault);
	} else if (label) {
		expect(c, "cmp byte ptr [0x%llx], 0xe9", d->address);
		expect_label(c, "jnb", label->target);
		return true;
	} else if (!continues(d) && d->i.mnemonic != ZYDIS_MNEMONIC_JMP &&
		   d->i.mnemonic != ZYDIS_MNEMONIC_RET) {
		expect_departure(c, d->address);
		return true;
	}
	return false;
}

/* Only a mark for indirect branches may come before the hook. */
static u64 after_hook(struct checker *c)
{
	u64 at = c->original->pieces->address;
	struct decoded d;

	for (; read_original(c, at, &d); at += d.i.length) {
		if (d.i.mnemonic != ZYDIS_MNEMONIC_NOP &&
		    d.i.mnemonic != ZYDIS_MNEMONIC_ENDBR64)
			break;
		if (find_fact(c, at, FACT_HOOK))
			return at + d.i.length;
	}
	reject(c, "the original does not start with a hook");
	return at;
}

static u64 check_gate(struct checker *c)
{
	const char *arguments = "rdi rsi rdx rcx r8 r9 ";
	const struct copy_kernel *kernel = c->copy->kernel;
	u64 first = after_hook(c), sampled;

	expect(c, "int3");
	expect_here(c, c->copy->address + c->body->redirect);
	expect(c, "push 0x%llx", first);
	expect_here(c, c->copy->address + c->body->gate);
	if (c->body->skips) {
		expect(c, "dec qword ptr gs:[0x%llx]",
		       kernel->countdowns +
			       c->original->countdown * sizeof(s64));
		sampled = expect_branch(c, "js");
		expect_return(c);
		expect_here(c, sampled);
	}
	expect_call(c, kernel->enter, c->original->first_point + PASSAGE_GATE,
		    arguments, arguments);
	expect_return(c);
	return first;
}

const struct conventions kernel_conventions = {
	.start = check_hit_routine,
	.gate = check_gate,
	.stamp = check_stamp,
	.passage = check_passage,
	.special = check_special,
	.tail_call = check_tail_call,
	.end_piece = check_slow_paths,
};
