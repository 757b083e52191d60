// SPDX-License-Identifier: GPL-2.0-only
/*
 * Copies each function of originals.S, damages the copy in one place at a time, and asks
 * the checker about it. With an argument, each byte gets every value. It prints:
 *
 *	NAME refused MESSAGE
 *	NAME copied skips|plain
 *	NAME survived KIND DETAILS
 *	NAME tried KIND NUMBER
 */

#include <Zydis/Zydis.h>
#include <err.h>

#include "arch.h"
#include "object/copy.h"

#define COPY_DISTANCE (1 << 20)
#define KERNEL_TEXT 0xffffffff81000000

extern const struct note {
	const char *text;
	const u8 *at;
} notes[];

struct trial {
	struct original original;
	struct copy copy;
	const char *kind;
	u32 tried;
};

/* Of an instruction of the copy: where it starts and ends, and its distance, if any. */
struct extent {
	u32 start, end, field, field_bytes;
};

extern const u8 return_thunk[], indirect_thunk[];

static bool every_value;
static u64 shift; /* from where a function is to where it would run */

static void add_note(struct original *o, const struct note *note)
{
	static const char *const stamps[] = {
		[STAMP_QUICK] = "quick", [STAMP_FRAME] = "frame", [STAMP_FULL] = "full"
	};
	static const struct {
		const char *text;
		struct fact fact;
	} facts[] = {
		{ "tail", { .kind = FACT_TAIL } },
		{ "tail_call", { .kind = FACT_TAIL, .data = true } },
		{ "label", { .kind = FACT_LABEL } },
		{ "loads", { .kind = FACT_LOADS } },
		{ "looks_up", { .kind = FACT_LOOKS_UP } },
		{ "padding", { .kind = FACT_PADDING, .len = 4 } },
		{ "hook", { .kind = FACT_HOOK, .len = 5 } },
		{ "switch", { .kind = FACT_SWITCH, .len = 2 } },
		{ "fault", { .kind = FACT_FAULT, .data = 3 } },
	};
	u64 address = (uintptr_t)note->at + shift;

	for (u32 i = 0; i < ARRAY_SIZE(stamps); i++) {
		u32 point = o->first_point + NR_PASSAGES + o->nr_stamps;

		if (!strcmp(note->text, stamps[i]))
			*array_add(o->stamps, o->nr_stamps) =
				(struct stamp){ address, i, point,
						.tag = 32 * point };
	}
	for (u32 i = 0; i < ARRAY_SIZE(facts); i++) {
		struct fact fact = facts[i].fact;

		fact.address = address;
		if (!strcmp(note->text, facts[i].text))
			*array_add(o->facts, o->nr_facts) = fact;
	}
	if (!strcmp(note->text, "sampled"))
		o->countdown = 3;
	for (u32 i = 0; !strcmp(note->text, "target") && i < o->nr_facts; i++)
		o->facts[i].target = o->facts[i].target ?: address;
}

/* Returns the first note of the next function. */
static const struct note *read_function(struct original *o,
					const struct note *note)
{
	const char *name = strchr(note->text, ' ') + 1;

	*o = (struct original){ .first_point = 16, .countdown = NO_COUNTDOWN };
	shift = starts_with(note->text, "kernel") ?
			KERNEL_TEXT - (uintptr_t)return_thunk :
			0;
	do {
		const u8 *start = note->at;

		while (strcmp((++note)->text, "end"))
			add_note(o, note);
		*array_add(o->pieces, o->nr_pieces) =
			(struct original_piece){ name, (uintptr_t)start + shift,
						 start, note->at - start };
	} while ((++note)->text && !strcmp(note->text, "cold"));
	return note;
}

static void try(struct trial *t, u32 where, u32 value)
{
	t->tried++;
	if (!copy_check(&t->copy, &t->original))
		printf("%s survived %s %#x: %#x\n", t->original.pieces->name,
		       t->kind, where, value);
}

/* One bit or a neighbouring value, and bytes that are easy to overlook, such as prefixes. */
static bool is_usual_damage(u8 right, u8 wrong)
{
	static const u8 quiet[] = { 0x00, 0x2e, 0x3e, 0x40, 0x48, 0x66,
				    0x67, 0x90, 0xcc, 0xf2, 0xf3, 0xff };

	return __builtin_popcount(right ^ wrong) == 1 ||
	       abs(right - wrong) == 1 || memchr(quiet, wrong, sizeof(quiet));
}

static void change_bytes(struct trial *t)
{
	for (u32 at = 0; at < t->copy.size; at++) {
		u8 right = t->copy.code[at];

		for (u8 wrong = right + 1; wrong != right; wrong++) {
			t->copy.code[at] = wrong;
			if (every_value || is_usual_damage(right, wrong))
				try(t, at, wrong);
		}
		t->copy.code[at] = right;
	}
}

static struct extent *find_instructions(const struct copy *copy, u32 *nr)
{
	u32 end = copy->marks[copy->nr_marks - 1].offset;
	struct extent *all = NULL, *e;
	ZydisDecodedInstruction i;
	ZydisDecoder decoder;

	ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64,
			 ZYDIS_STACK_WIDTH_64);
	for (u32 at = copy->kernel ? 0 : copy->bodies->gate; at < end;
	     at += i.length) {
		if (ZYAN_FAILED(ZydisDecoderDecodeInstruction(&decoder, NULL,
							      copy->code + at,
							      end - at, &i)))
			errx(EXIT_FAILURE, "a copy cannot be decoded");
		e = array_add(all, *nr);
		e->start = at;
		e->end = at + i.length;
		if (i.raw.imm[0].is_relative) {
			e->field = at + i.raw.imm[0].offset;
			e->field_bytes = i.raw.imm[0].size / 8;
		} else if (i.attributes & ZYDIS_ATTRIB_IS_RELATIVE) {
			e->field = at + i.raw.disp.offset;
			e->field_bytes = sizeof(s32);
		}
	}
	return all;
}

static void try_target(struct trial *t, const struct extent *e, s32 offset)
{
	u8 *field = t->copy.code + e->field, right[sizeof(s32)];
	s32 distance = offset - e->end;

	if ((e->field_bytes == 1 && distance != (signed char)distance) ||
	    !memcmp(field, &distance, e->field_bytes))
		return;
	memcpy(right, field, e->field_bytes);
	memcpy(field, &distance, e->field_bytes);
	try(t, e->start, offset);
	memcpy(field, right, e->field_bytes);
}

/* To each instruction of the copy, each slot before its gate, and the original. */
static void change_targets(struct trial *t)
{
	const struct original_piece *piece = t->original.pieces;
	u32 nr = 0;
	__autofree struct extent *all = find_instructions(&t->copy, &nr);

	for (const struct extent *e = all; e < all + nr; e++) {
		if (!e->field)
			continue;
		for (u32 i = 0; i < nr; i++)
			try_target(t, e, all[i].start);
		for (u32 at = 0; at < all->start; at += sizeof(u64))
			try_target(t, e, at);
		for (u32 at = 0; at < piece->size; at++)
			try_target(t, e, piece->address + at - t->copy.address);
	}
}

static void change_relocations(struct trial *t)
{
	const struct offsets right = t->copy.relocations;
	__autofree u32 *items = xcalloc(right.nr + 1, sizeof(*items));

	t->copy.relocations.items = items;
	for (u32 i = 0; i <= right.nr; i++) {
		/* The first @i are right. Add one, then move the next, then drop it. */
		for (u32 keep = i; keep <= min(i + 1, right.nr); keep++) {
			t->copy.relocations.nr = i + 1;
			for (u32 n = keep; n < right.nr; n++)
				items[t->copy.relocations.nr++] =
					right.items[n];
			for (items[i] = 0; items[i] < t->copy.size; items[i]++)
				if (keep == i || items[i] != right.items[i])
					try(t, i, items[i]);
		}
		if (i == right.nr)
			break;
		t->copy.relocations.nr = right.nr - 1;
		memmove(items + i, items + i + 1,
			(right.nr - 1 - i) * sizeof(*items));
		try(t, i, UINT32_MAX);
		items[i] = right.items[i];
	}
	t->copy.relocations = right;
}

/* The library goes by these when it writes the jump. Fewer free bytes would be safe. */
static void change_entry(struct trial *t)
{
	struct copy_body *body = t->copy.bodies;
	const struct copy_body right = *body;

	for (u32 i = 1; i < 16; i++) {
		struct copy_body wrong[] = { right, right, right, right };

		wrong[0].gate ^= i;
		wrong[1].start ^= i;
		wrong[2].first_len ^= i;
		wrong[3].free_bytes += i;
		if (t->copy.kernel) {
			wrong[2].redirect ^= i;
			wrong[3].skips = !right.skips;
		}
		for (u32 n = 0; n < ARRAY_SIZE(wrong); n++) {
			*body = wrong[n];
			try(t, n, i);
		}
	}
	*body = right;
}

static void change_words(struct trial *t, u32 *words, u32 nr)
{
	for (u32 i = 0; i < nr; i++) {
		u32 right = words[i];

		for (words[i] = 0; words[i] < t->copy.size; words[i]++)
			if (words[i] != right)
				try(t, i, words[i]);
		words[i] = right;
	}
}

/* What the kernel's loader is told to patch or to fix up. */
static void change_tables(struct trial *t)
{
	struct copy *copy = &t->copy;
	u32 *lengths[] = { &copy->returns.nr, &copy->retpolines.nr,
			   &copy->nr_faults };

	change_words(t, copy->returns.items, copy->returns.nr);
	change_words(t, copy->retpolines.items, copy->retpolines.nr);
	change_words(t, (u32 *)copy->faults,
		     copy->nr_faults * sizeof(*copy->faults) / sizeof(u32));
	for (u32 i = 0; i < ARRAY_SIZE(lengths); i++) {
		if (!*lengths[i])
			continue;
		try(t, i, --*lengths[i]);
		++*lengths[i];
	}
}

static void damage(struct trial *t, const char *kind,
		   void (*change)(struct trial *t))
{
	t->kind = kind;
	t->tried = 0;
	change(t);
	/* Otherwise one lasting fault would get all the others rejected. */
	if (copy_check(&t->copy, &t->original))
		errx(EXIT_FAILURE, "%s", error_message());
	printf("%s tried %s %u\n", t->original.pieces->name, kind, t->tried);
}

static void test_function(struct trial *t)
{
	const char *name = t->original.pieces->name;
	u64 thunk = (uintptr_t)indirect_thunk + shift;
	const struct copy_kernel kernel = {
		0xffffffffc0001000,
		0xffffffffc0002000,
		0xffffffffc0003000,
		0x30008,
		KERNEL_POINTS_ADDRESS,
		0x31000,
		KERNEL_TEXT,
		&thunk,
		1,
	};

	t->copy.address = (t->original.pieces->address + COPY_DISTANCE) & -4096;
	if (shift)
		t->copy =
			(struct copy){ KERNEL_COPY_ADDRESS, .kernel = &kernel };
	if (copy_add(&t->copy, &t->original)) {
		printf("%s refused %s\n", name, error_message());
		return;
	}
	printf("%s copied %s\n", name,
	       t->copy.bodies->skips ? "skips" : "plain");
	damage(t, "bytes", change_bytes);
	damage(t, "targets", change_targets);
	damage(t, "relocations", change_relocations);
	damage(t, "entries", change_entry);
	damage(t, "tables", change_tables);
}

int main(int argc, char **argv)
{
	every_value = argc > 1;
	for (const struct note *note = notes; note->text;) {
		struct trial t = {};

		note = read_function(&t.original, note);
		test_function(&t);
		copy_release(&t.copy);
		free(t.original.pieces);
		free(t.original.facts);
		free(t.original.stamps);
	}
	return EXIT_SUCCESS;
}
