// SPDX-License-Identifier: GPL-2.0-only
/*
 * Each span of a copy gets the call frame information of its original, at the copy's
 * addresses and with what stamps push added to it. If the original has handlers or
 * clean-ups, the span also gets its language-specific data area (LSDA).
 */
#include <dwarf.h>

#include "arch.h"
#include "object/unwind-tables.h"

#define NEAR_POINTER (DW_EH_PE_pcrel | DW_EH_PE_sdata4)
#define INDEX_POINTER (DW_EH_PE_datarel | DW_EH_PE_sdata4)
#define MAX_REMEMBERED 16
#define MAX_ACTIONS 4096 /* in one chain, or types in one list */

/* Reads the file. The first fault sticks, and all that follows reads as 0. */
struct cursor {
	const struct loadable *file;
	u64 at;
	bool *bad;
};

/* What an FDE and its CIE say. */
struct frame {
	u64 start, end; /* of the code; both 0 if there is no FDE */
	u64 personality, lsda;
	u64 initial, initial_end; /* the CIE's instructions */
	u64 own, own_end; /* and the FDE's */
	u64 code_factor, return_column;
	s64 data_factor;
	u8 personality_form;
	bool signal;
	u32 new_lsda, new_fde; /* offsets in the copy */
};

struct bytes {
	u8 *data;
	u32 size;
};

const u8 *loadable_bytes(const struct loadable *file, u64 address, size_t size)
{
	for (size_t i = 0; i < file->nr_segments; i++) {
		const Elf64_Phdr *s = &file->segments[i];
		u64 offset = address - s->p_vaddr;

		if (s->p_type == PT_LOAD && offset <= s->p_filesz &&
		    size <= s->p_filesz - offset && s->p_offset <= file->size &&
		    s->p_filesz <= file->size - s->p_offset)
			return file->bytes + s->p_offset + offset;
	}
	return NULL;
}

static u64 get(struct cursor *c, size_t size)
{
	const u8 *bytes = *c->bad ? NULL : loadable_bytes(c->file, c->at, size);
	u64 value = 0;

	if (bytes)
		memcpy(&value, bytes, size);
	*c->bad = !bytes;
	c->at += size;
	return value;
}

static u64 get_leb(struct cursor *c, bool is_signed)
{
	u64 value = 0, byte, shift = 0;

	do {
		byte = get(c, 1);
		value |= (byte & 0x7f) << shift;
		shift += 7;
	} while (byte & 0x80 && shift < 64);
	return is_signed && byte & 0x40 && shift < 64 ? value | -1ULL << shift :
							value;
}

static u64 get_number(struct cursor *c, u8 form)
{
	switch (form & 0xf) {
	case DW_EH_PE_uleb128:
		return get_leb(c, false);
	case DW_EH_PE_udata4:
		return get(c, 4);
	case DW_EH_PE_sdata4:
		return (s32)get(c, 4);
	case DW_EH_PE_absptr:
	case DW_EH_PE_udata8:
	case DW_EH_PE_sdata8:
		return get(c, 8);
	}
	*c->bad = true;
	return 0;
}

/* With DW_EH_PE_indirect, this is the address of the pointer. */
static u64 get_pointer(struct cursor *c, u8 form)
{
	u64 at = c->at, value = get_number(c, form);

	if ((form & 0x70) == DW_EH_PE_pcrel)
		return value ? at + value : 0;
	/* The loader would have relocated it. */
	*c->bad |= form & 0x70 || c->file->moves;
	return value;
}

static void put(struct bytes *to, u64 value, size_t size)
{
	for (; size--; value >>= 8)
		*array_add(to->data, to->size) = value;
}

static void put_leb(struct bytes *to, u64 value, bool is_signed)
{
	for (bool more = true; more;) {
		u8 low = value & 0x7f;

		value = is_signed ? (u64)((s64)value >> 7) : value >> 7;
		more = value != (is_signed && low & 0x40 ? -1ULL : 0);
		put(to, low | more << 7, 1);
	}
}

static void put_range(struct bytes *to, struct cursor c, u64 end)
{
	while (c.at < end && !*c.bad)
		put(to, get(&c, 1), 1);
}

struct writer {
	struct copy *copy;
	struct bytes out; /* the copy's code, while it grows */
	const struct loadable *file;
	u64 table, base; /* of the file's index of FDEs */
	u32 nr_fdes;
	bool bad;
};

static struct cursor cursor_at(struct writer *w, u64 address)
{
	return (struct cursor){ w->file, address, &w->bad };
}

static void put_inside(struct writer *w, u32 offset)
{
	put(&w->out, offset - w->out.size, 4);
}

static void put_outside(struct writer *w, u64 address)
{
	struct offsets *list = &w->copy->relocations;

	if (address)
		*array_add(list->items, list->nr) = w->out.size;
	put(&w->out, address ? address - (w->copy->address + w->out.size) : 0,
	    4);
}

/* Finding the original's frame */

static void open_index(struct writer *w)
{
	for (size_t i = 0; i < w->file->nr_segments; i++) {
		struct cursor c = cursor_at(w, w->file->segments[i].p_vaddr);
		u8 frame_form, count_form;

		if (w->file->segments[i].p_type != PT_GNU_EH_FRAME)
			continue;
		w->base = c.at++;
		frame_form = get(&c, 1);
		count_form = get(&c, 1);
		w->bad |= get(&c, 1) != INDEX_POINTER;
		get_number(&c, frame_form);
		w->nr_fdes = get_number(&c, count_form);
		w->table = c.at;
	}
}

/* Each entry has the start of some code, and its FDE. */
static u64 index_field(struct writer *w, u32 entry, u32 field)
{
	struct cursor c = cursor_at(w, w->table + (2ULL * entry + field) * 4);

	return w->base + (s32)get(&c, 4);
}

static u32 entries_up_to(struct writer *w, u64 address)
{
	u32 low = 0, high = w->nr_fdes;

	while (low < high) {
		u32 middle = low + (high - low) / 2;

		if (index_field(w, middle, 0) <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static void read_cie(struct cursor c, struct frame *f, u8 *code_form,
		     u8 *lsda_form)
{
	u64 size = get(&c, 4);
	struct cursor letters;
	u8 letter;

	f->initial_end = c.at + size;
	c.at += 5; /* the id and the version */
	letters = c;
	while (get(&c, 1))
		continue;
	f->code_factor = get_leb(&c, false);
	f->data_factor = get_leb(&c, true);
	f->return_column = get(&c, 1);
	*c.bad |= get(&letters, 1) != 'z';
	size = get_leb(&c, false);
	f->initial = c.at + size;
	while ((letter = get(&letters, 1))) {
		if (letter == 'P') {
			f->personality_form = get(&c, 1);
			f->personality = get_pointer(&c, f->personality_form);
		} else if (letter == 'L' || letter == 'R') {
			*(letter == 'L' ? lsda_form : code_form) = get(&c, 1);
		} else {
			f->signal = true;
			*c.bad |= letter != 'S';
		}
	}
}

static void read_frame(struct writer *w, const struct original_piece *piece,
		       struct frame *f)
{
	u32 nr = entries_up_to(w, piece->address);
	u8 code_form = DW_EH_PE_absptr, lsda_form = DW_EH_PE_omit;
	struct cursor c;
	u64 size, at;

	w->bad |= entries_up_to(w, piece->address + piece->size - 1) != nr;
	if (!nr)
		return;
	c = cursor_at(w, index_field(w, nr - 1, 1));
	size = get(&c, 4);
	at = c.at;
	f->own_end = at + size;
	read_cie(cursor_at(w, at - get(&c, 4)), f, &code_form, &lsda_form);
	f->start = get_pointer(&c, code_form);
	f->end = f->start + get_number(&c, code_form);
	size = get_leb(&c, false);
	f->own = c.at + size;
	if (lsda_form != DW_EH_PE_omit)
		f->lsda = get_pointer(&c, lsda_form);
	if (f->end <= piece->address)
		*f = (struct frame){};
}

/* The language-specific data area */

struct call_site {
	u64 start, end, landing, action;
};

struct lsda {
	struct call_site *sites;
	u32 nr_sites;
	u64 actions, actions_end;
	u64 types,
		lists_end; /* types lie below this address, and lists of them above */
	u64 nr_types;
	u8 type_form;
};

/* Nothing gives the sizes of the actions and the types but what refers to them. */
static void follow_actions(struct writer *w, struct lsda *l, u64 action)
{
	struct cursor c = cursor_at(w, l->actions + action - 1);

	for (u32 i = 0; i < MAX_ACTIONS && !w->bad; i++) {
		s64 filter = get_leb(&c, true);
		u64 at = c.at, next = get_leb(&c, true), type;
		struct cursor list = cursor_at(w, l->types - filter - 1);

		l->actions_end = max(l->actions_end, c.at);
		l->nr_types = max_t(s64, l->nr_types, filter);
		if (filter < 0 && l->types) {
			while ((type = get_leb(&list, false)))
				l->nr_types = max(l->nr_types, type);
			l->lists_end = max(l->lists_end, list.at);
		}
		if (!next)
			return;
		c.at = at + next;
	}
	w->bad = true;
}

static void read_lsda(struct writer *w, const struct frame *f, struct lsda *l)
{
	struct cursor c = cursor_at(w, f->lsda);
	u8 form = get(&c, 1);
	u64 landings = form == DW_EH_PE_omit ? f->start : get_pointer(&c, form),
	    size;

	l->type_form = get(&c, 1);
	if (l->type_form != DW_EH_PE_omit) {
		size = get_leb(&c, false);
		l->types = l->lists_end = c.at + size;
	}
	form = get(&c, 1);
	size = get_leb(&c, false);
	l->actions = l->actions_end = c.at + size;
	while (c.at < l->actions && !w->bad) {
		struct call_site *site = array_add(l->sites, l->nr_sites);

		site->start = f->start + get_number(&c, form);
		site->end = site->start + get_number(&c, form);
		site->landing = get_number(&c, form);
		site->landing += site->landing ? landings : 0;
		site->action = get_leb(&c, false);
		if (site->action)
			follow_actions(w, l, site->action);
	}
	w->bad |= l->nr_types > MAX_ACTIONS;
}

/* The marks of a span in a program are in the order of their originals. */
static u32 landing_in(struct writer *w, const struct copy_span *span,
		      u64 address)
{
	const struct copy_mark *marks = w->copy->marks;
	u32 low = span->first_mark, high = span->last_mark;

	while (low < high) {
		u32 middle = low + (high - low) / 2;

		if (marks[middle].original < address)
			low = middle + 1;
		else
			high = middle;
	}
	w->bad |= marks[low].original != address;
	return marks[low].offset - marks[span->first_mark].offset;
}

/* A call that no site covers ends the program, so one that was a tail jump gets its own. */
static void put_call_sites(struct writer *w, const struct copy_span *span,
			   const struct lsda *l, struct bytes *to)
{
	static const struct call_site passing;
	const struct copy_mark *first = &w->copy->marks[span->first_mark];
	const struct copy_mark *last = &w->copy->marks[span->last_mark],
			       *from = first;
	const struct call_site *open = NULL;
	u32 next = 0;

	for (const struct copy_mark *mark = first; mark <= last; mark++) {
		const struct call_site *site = mark->tail ? &passing : NULL;

		while (next < l->nr_sites &&
		       l->sites[next].end <= mark->original)
			next++;
		if (!site && next < l->nr_sites &&
		    l->sites[next].start <= mark->original)
			site = &l->sites[next];
		if (site == open && mark != last)
			continue;
		if (open) {
			put_leb(to, from->offset - first->offset, false);
			put_leb(to, mark->offset - from->offset, false);
			put_leb(to,
				open->landing ?
					landing_in(w, span, open->landing) :
					0,
				false);
			put_leb(to, open->action, false);
		}
		open = site;
		from = mark;
	}
}

static void put_types(struct writer *w, const struct lsda *l)
{
	u8 size = (l->type_form & 0x7) == DW_EH_PE_udata4 ? 4 : 8;
	struct cursor c = cursor_at(w, l->types - l->nr_types * size);

	for (u64 i = 0; i < l->nr_types; i++)
		put_outside(w, get_pointer(&c, l->type_form));
	put_range(&w->out, c, l->lists_end);
}

static void put_lsda(struct writer *w, const struct copy_span *span,
		     struct frame *f)
{
	struct bytes sites = {}, middle = {};
	struct lsda l = {};

	read_lsda(w, f, &l);
	put_call_sites(w, span, &l, &sites);
	put(&middle, DW_EH_PE_uleb128, 1);
	put_leb(&middle, sites.size, false);
	for (u32 i = 0; i < sites.size; i++)
		put(&middle, sites.data[i], 1);
	put_range(&middle, cursor_at(w, l.actions), l.actions_end);

	f->new_lsda = w->out.size;
	put(&w->out, DW_EH_PE_omit, 1);
	put(&w->out,
	    l.types ? NEAR_POINTER | (l.type_form & DW_EH_PE_indirect) :
		      DW_EH_PE_omit,
	    1);
	if (l.types)
		put_leb(&w->out, middle.size + 4 * l.nr_types, false);
	for (u32 i = 0; i < middle.size; i++)
		put(&w->out, middle.data[i], 1);
	if (l.types)
		put_types(w, &l);
	free(l.sites);
	free(sites.data);
	free(middle.data);
}

/* Call frame information */

struct rule {
	u64 reg; /* of the frame address; -1 for an expression */
	s64 offset;
};

struct interpreter {
	struct writer *w;
	const struct frame *frame;
	struct cursor c;
	u64 end, location;
	struct rule rules[MAX_REMEMBERED], *rule;
};

/* Numbers, unsigned or signed, and blocks. NULL for what is not known. */
static const char *operands_of(u8 op)
{
	static const char *const operands[] = {
		[DW_CFA_nop] = "",
		[DW_CFA_offset_extended] = "uu",
		[DW_CFA_restore_extended] = "u",
		[DW_CFA_undefined] = "u",
		[DW_CFA_same_value] = "u",
		[DW_CFA_register] = "uu",
		[DW_CFA_remember_state] = "",
		[DW_CFA_restore_state] = "",
		[DW_CFA_def_cfa] = "uu",
		[DW_CFA_def_cfa_register] = "u",
		[DW_CFA_def_cfa_offset] = "u",
		[DW_CFA_def_cfa_expression] = "b",
		[DW_CFA_expression] = "ub",
		[DW_CFA_offset_extended_sf] = "us",
		[DW_CFA_def_cfa_sf] = "us",
		[DW_CFA_def_cfa_offset_sf] = "s",
		[DW_CFA_val_offset] = "uu",
		[DW_CFA_val_offset_sf] = "us",
		[DW_CFA_val_expression] = "ub",
		[DW_CFA_GNU_args_size] = "u",
	};

	if (op >= DW_CFA_offset)
		return op >= DW_CFA_restore ? "" : "u";
	return op < ARRAY_SIZE(operands) ? operands[op] : NULL;
}

static void follow_rule(struct interpreter *in, u8 op, const s64 *values)
{
	struct rule *rule = in->rule;
	s64 factor = in->frame->data_factor;

	if (op == DW_CFA_def_cfa || op == DW_CFA_def_cfa_sf)
		*rule = (struct rule){
			values[0],
			values[1] * (op == DW_CFA_def_cfa ? 1 : factor)
		};
	else if (op == DW_CFA_def_cfa_offset || op == DW_CFA_def_cfa_offset_sf)
		rule->offset = values[0] *
			       (op == DW_CFA_def_cfa_offset ? 1 : factor);
	else if (op == DW_CFA_def_cfa_register)
		rule->reg = values[0];
	else if (op == DW_CFA_def_cfa_expression)
		rule->reg = -1;
	else if (op == DW_CFA_remember_state &&
		 rule + 1 < in->rules + MAX_REMEMBERED)
		*++in->rule = *rule;
	else if (op == DW_CFA_restore_state && rule > in->rules)
		in->rule--;
	else if (op == DW_CFA_remember_state || op == DW_CFA_restore_state)
		in->w->bad = true;
}

/* Copies the instructions that hold at @address, without those that advance. */
static void run_to(struct interpreter *in, u64 address)
{
	while (in->location <= address && in->c.at < in->end && !in->w->bad) {
		struct cursor start = in->c;
		u8 op = get(&in->c, 1);
		const char *operands = operands_of(op);
		s64 values[2] = {};

		if ((op & 0xc0) == DW_CFA_advance_loc) {
			in->location += (op & 0x3f) * in->frame->code_factor;
			continue;
		}
		if (op >= DW_CFA_advance_loc1 && op <= DW_CFA_advance_loc4) {
			in->location +=
				get(&in->c, BIT(op - DW_CFA_advance_loc1)) *
				in->frame->code_factor;
			continue;
		}
		in->w->bad |= !operands;
		for (u32 i = 0; operands && operands[i]; i++) {
			values[i] = get_leb(&in->c, operands[i] == 's');
			in->c.at += operands[i] == 'b' ? values[i] : 0;
		}
		follow_rule(in, op, values);
		put_range(&in->w->out, start, in->c.at);
	}
}

static void put_pushed(struct interpreter *in, u16 pushed)
{
	if (in->rule->reg != LT_STACK_REGISTER)
		return;
	put(&in->w->out, DW_CFA_def_cfa_offset, 1);
	put_leb(&in->w->out, in->rule->offset + pushed, false);
}

/* Compilers leave the rules for registers that they have popped, trusting the red zone. */
static void put_frame_gone(struct bytes *out)
{
	put(out, DW_CFA_remember_state, 1);
	for (u32 reg = 0; reg < LT_NR_REGISTERS; reg++)
		if (reg != LT_STACK_REGISTER)
			put(out, DW_CFA_restore | reg, 1);
}

static void put_rules(struct interpreter *in, const struct copy_span *span)
{
	const struct copy_mark *marks = in->w->copy->marks;
	struct copy_mark last = { .offset = marks[span->first_mark].offset };
	struct bytes *out = &in->w->out;

	for (u32 i = span->first_mark; i < span->last_mark; i++) {
		const struct copy_mark *mark = &marks[i];
		u32 distance = mark->offset - last.offset;

		if (mark->pushed == last.pushed && mark->tail == last.tail &&
		    (mark->original < in->location || in->c.at >= in->end))
			continue;
		if (distance < DW_CFA_advance_loc)
			put(out, DW_CFA_advance_loc | distance, 1);
		else
			put(out, DW_CFA_advance_loc4 | (u64)distance << 8, 5);
		if (last.tail && !mark->tail)
			put(out, DW_CFA_restore_state, 1);
		if (last.pushed)
			put_pushed(in, 0);
		run_to(in, mark->original);
		if (mark->tail && !last.tail)
			put_frame_gone(out);
		if (mark->pushed)
			put_pushed(in, mark->pushed);
		last = *mark;
	}
}

static void end_record(struct bytes *out, u32 start)
{
	u32 size;

	while ((out->size - start) % sizeof(u64))
		put(out, DW_CFA_nop, 1);
	size = out->size - start - sizeof(size);
	memcpy(out->data + start, &size, sizeof(size));
}

static void put_cie(struct interpreter *in)
{
	const struct frame *f = in->frame;
	struct bytes *out = &in->w->out;
	u32 start = out->size;

	put(out, 0, 8);
	put(out, 1, 1);
	for (const char *letter = f->new_lsda ? "zPLR" : "zR"; *letter;
	     letter++)
		put(out, *letter, 1);
	put(out, 'S', f->signal);
	put(out, 0, 1);
	put_leb(out, 1, false);
	put_leb(out, f->data_factor, true);
	put(out, f->return_column, 1);
	put_leb(out, f->new_lsda ? 7 : 1, false);
	if (f->new_lsda) {
		put(out,
		    NEAR_POINTER | (f->personality_form & DW_EH_PE_indirect),
		    1);
		put_outside(in->w, f->personality);
		put(out, NEAR_POINTER, 1);
	}
	put(out, NEAR_POINTER, 1);
	run_to(in, 0);
	end_record(out, start);
}

static void put_frame(struct writer *w, const struct copy_span *span,
		      struct frame *f)
{
	struct interpreter in = { w, f, cursor_at(w, f->initial),
				  .end = f->initial_end };
	u32 start = w->copy->marks[span->first_mark].offset, cie = w->out.size;

	in.rule = in.rules;
	put_cie(&in);
	f->new_fde = w->out.size;
	put(&w->out, 0, 4);
	put(&w->out, w->out.size - cie, 4);
	put_inside(w, start);
	put(&w->out, w->copy->marks[span->last_mark].offset - start, 4);
	put_leb(&w->out, f->new_lsda ? 4 : 0, false);
	if (f->new_lsda)
		put_inside(w, f->new_lsda);
	in.c.at = f->own;
	in.end = f->own_end;
	in.location = f->start;
	put_rules(&in, span);
	end_record(&w->out, f->new_fde);
}

static u32 put_index(struct writer *w, const struct frame *frames,
		     u32 first_frame)
{
	const struct copy *copy = w->copy;
	u32 nr = 0, index;

	put(&w->out, 0, 4);
	index = w->out.size;
	for (u32 i = 0; i < copy->nr_spans; i++)
		nr += !!frames[i].end;
	put(&w->out,
	    1 | NEAR_POINTER << 8 | DW_EH_PE_udata4 << 16 | INDEX_POINTER << 24,
	    4);
	put_inside(w, first_frame);
	put(&w->out, nr, 4);
	for (u32 i = 0; i < copy->nr_spans; i++) {
		if (!frames[i].end)
			continue;
		put(&w->out,
		    copy->marks[copy->spans[i].first_mark].offset - index, 4);
		put(&w->out, frames[i].new_fde - index, 4);
	}
	return index;
}

int unwind_tables_add(struct copy *copy, const struct original *originals,
		      const struct loadable *file, u32 *index)
{
	__autofree struct frame *frames =
		xcalloc(copy->nr_spans, sizeof(*frames));
	struct writer w = { copy, { copy->code, copy->size }, .file = file };
	u32 first_frame;

	*index = 0;
	open_index(&w);
	for (u32 i = 0; i < copy->nr_spans && w.table && !w.bad; i++) {
		const struct copy_span *span = &copy->spans[i];

		*index = span->body;
		read_frame(&w, &originals[span->body].pieces[span->piece],
			   &frames[i]);
		if (span->calls && frames[i].lsda && frames[i].personality)
			put_lsda(&w, span, &frames[i]);
	}
	put(&w.out, 0, -w.out.size % sizeof(u64));
	first_frame = w.out.size;
	for (u32 i = 0; i < copy->nr_spans && !w.bad; i++) {
		*index = copy->spans[i].body;
		if (frames[i].end)
			put_frame(&w, &copy->spans[i], &frames[i]);
	}
	if (!w.bad)
		*index = w.table ? put_index(&w, frames, first_frame) : 0;
	copy->code = w.out.data;
	copy->size = w.out.size;
	return w.bad ? fail("its unwind tables have a form that is not known") :
		       0;
}
