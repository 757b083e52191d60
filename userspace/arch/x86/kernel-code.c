// SPDX-License-Identifier: GPL-2.0-only
/* From the kernel's code as it runs to the rewriter, and from a copy to a module. */
#include "arch.h"
#include "object/copy.h"
#include "object/linker.h"

#define LONG_NOP "\x0f\x1f\x44\x00\x00"
#define SHORT_NOP "\x66\x90"
#define HOOK_BYTES 5

static void put_distance(u8 *end, u64 end_address, u64 target)
{
	s32 distance = target - end_address;

	memcpy(end - sizeof(distance), &distance, sizeof(distance));
}

void copy_unpatch(u8 *bytes, const struct fact *fact, u64 callee)
{
	if (fact->kind != FACT_PATCHED) {
		memcpy(bytes, fact->len == HOOK_BYTES ? LONG_NOP : SHORT_NOP,
		       min_t(size_t, fact->len,
			     fact->len == HOOK_BYTES ? HOOK_BYTES : 2));
		return;
	}
	memcpy(bytes, &fact->data,
	       min_t(size_t, fact->len, sizeof(fact->data)));
	if (callee && fact->len > sizeof(s32))
		put_distance(bytes + fact->len, fact->address + fact->len,
			     callee);
}

void copy_make_subject(struct original *subject, u8 *bytes, u64 idle,
		       const struct copy_kernel *kernel)
{
	struct original_piece *piece =
		array_add(subject->pieces, subject->nr_pieces);

	*piece = (struct original_piece){ "linetimes_subject",
					  idle - HOOK_BYTES, bytes,
					  HOOK_BYTES + 1 };
	memcpy(bytes, LONG_NOP "\xc3", piece->size);
	if (kernel->return_thunk) {
		bytes[HOOK_BYTES] = 0xe9;
		piece->size += sizeof(s32);
		put_distance(bytes + piece->size, piece->address + piece->size,
			     kernel->return_thunk);
	}
	*array_add(subject->facts, subject->nr_facts) =
		(struct fact){ piece->address, .kind = FACT_HOOK,
			       .len = HOOK_BYTES };
}

/* Linking */

struct linking {
	const struct copy *copy;
	const struct original *originals;
	struct linker *module;
	u32 text, start; /* its section, and the symbol at its start */
};

/* Adds the distance to @offset in the copy to the table @name. Returns its section. */
static u32 refer(const struct linking *l, const char *name, u32 offset)
{
	u32 table = linker_section(l->module, name, 0, sizeof(s32));

	linker_relocate(l->module, table,
			linker_append(l->module, table, NULL, sizeof(s32)),
			R_X86_64_PC32, l->start, offset);
	return table;
}

static void name_spans(struct linking *l)
{
	const struct copy *copy = l->copy;

	for (u32 i = 0; i < copy->nr_spans; i++) {
		const struct copy_span *span = &copy->spans[i];
		u32 start = copy->marks[span->first_mark].offset;
		__autofree char *name = xasprintf(
			"%s.%s",
			i ? l->originals[span->body].pieces[span->piece].name :
			    "linetimes",
			span->calls ? "copy" :
			i	    ? "gate" :
				      "stamp");
		u32 symbol = linker_define(l->module, name, l->text, start,
					   copy->marks[span->last_mark].offset -
						   start);

		l->start = l->start ?: symbol;
	}
}

static void relocate(const struct linking *l, u32 unit, u64 points)
{
	const struct copy *copy = l->copy;

	for (u32 i = 0; i < copy->relocations.nr; i++) {
		u32 offset = copy->relocations.items[i];
		s32 distance;
		u64 addend, in_points;

		memcpy(&distance, copy->code + offset, sizeof(distance));
		memset(l->module->sections[l->text].bytes + offset, 0,
		       sizeof(distance));
		addend = copy->address + offset + distance;
		in_points = addend + sizeof(distance) - KERNEL_POINTS_ADDRESS;
		if (in_points < KERNEL_POINTS_BYTES)
			linker_relocate(l->module, l->text, offset,
					R_X86_64_PC32, unit,
					points + in_points - sizeof(distance));
		else
			linker_relocate(l->module, l->text, offset,
					R_X86_64_PC32, STN_UNDEF, addend);
	}
}

/* The ORC entry that holds at @address, or NULL. Each piece starts with one. */
static const struct fact *frame_at(const struct original *original, u64 address)
{
	const struct fact *found = NULL;

	for (const struct fact *f = original->facts;
	     f < original->facts + original->nr_facts && f->address <= address;
	     f++)
		if (f->kind == FACT_FRAME)
			found = f;
	return found;
}

static void add_frame(const struct linking *l, u32 offset, u64 entry)
{
	refer(l, ".orc_unwind_ip", offset);
	linker_append(l->module, linker_section(l->module, ".orc_unwind", 0, 2),
		      &entry, FRAME_ENTRY_BYTES);
}

/*
 * ftrace's trampoline goes to a gate by returning to it, and for a return address the
 * unwinder looks up the byte before. That byte is padding, or ends a jump or a return.
 */
static u32 frame_start(const struct copy *copy, const struct copy_span *span,
		       const struct copy_mark *mark)
{
	return mark->offset -
	       (mark->offset == copy->bodies[span->body].redirect);
}

/*
 * An entry starts with the offset from its register to the frame address. The subject
 * has none of its own, and borrows that of the first body's entry.
 */
static void add_frames(const struct linking *l)
{
	const struct fact *entry =
		frame_at(l->originals, l->originals->pieces->address);
	const struct copy *copy = l->copy;
	u64 last = 0;

	for (u32 i = 0; entry && i < copy->nr_spans; i++) {
		const struct copy_span *span = &copy->spans[i];

		for (u32 n = span->first_mark; n < span->last_mark; n++) {
			const struct copy_mark *mark = &copy->marks[n];
			u64 data =
				(frame_at(&l->originals[span->body], mark->original) ?:
					 entry)
					->data;

			if (data & FRAME_BY_SP)
				data += (u16)(data + mark->pushed) - (u16)data;
			if (data != last)
				add_frame(l, frame_start(copy, span, mark),
					  data);
			last = data;
		}
	}
	if (entry)
		add_frame(l, copy->size, 0);
}

void copy_link(const struct copy *copy, const struct original *originals,
	       struct linker *module, u32 section, u64 points)
{
	struct linking l = { copy, originals, module,
			     .text = linker_section(module, ".text.linetimes",
						    SHF_EXECINSTR, 64) };

	linker_append(module, l.text, copy->code, copy->size);
	linker_append(module, l.text, "\xcc", 1);
	name_spans(&l);
	linker_relocate(module, section, 0, R_X86_64_64, l.start, 0);
	relocate(&l, linker_define(module, "linetimes_unit", section, 0, 0),
		 points);
	add_frames(&l);
	for (u32 i = 0; i < copy->returns.nr; i++)
		refer(&l, ".return_sites", copy->returns.items[i]);
	for (u32 i = 0; i < copy->retpolines.nr; i++)
		refer(&l, ".retpoline_sites", copy->retpolines.items[i]);
	for (u32 i = 0; i < copy->nr_faults; i++) {
		const struct copy_fault *fault = &copy->faults[i];

		refer(&l, "__ex_table", fault->offset);
		linker_append(module, refer(&l, "__ex_table", fault->fixup),
			      &fault->data, sizeof(fault->data));
	}
}
