// SPDX-License-Identifier: GPL-2.0-only
/*
 * The System V calling convention for x86-64. Each word of an argument has a class,
 * which picks a general register, a vector register or the stack. This gives up on
 * the rarer types, and so on all the arguments after one of them.
 */

#include <dwarf.h>

#include "object/convention.h"
#include "object/types.h"
#include "object/units.h"

#define WORD_BYTES 8
#define MAX_WORDS 2 /* of an argument in registers */
#define NR_VECTOR_REGISTERS 8
#define MAX_PROMOTED_WORDS 3 /* that clang passes in place of one pointer */

/* rdi, rsi, rdx, rcx, r8 and r9 */
static const u16 argument_registers[] = { 5, 4, 1, 2, 8, 9 };

/* If a word holds members of two classes, the later in this list wins. */
enum word_class {
	CLASS_NONE,
	CLASS_VECTOR,
	CLASS_INTEGER,
};

struct passing {
	enum word_class words[MAX_WORDS];
	u64 filled_bytes[MAX_WORDS];
	u64 nr_words;
	bool in_memory;
	bool aligned; /* on the stack, it may need more than a word's alignment */
};

/* What the arguments so far have taken. */
struct taken {
	unsigned int integers, vectors;
	u64 stack_bytes;
	bool stack_unknown;
};

u16 convention_register(unsigned int index)
{
	return index < ARRAY_SIZE(argument_registers) ?
		       argument_registers[index] :
		       LT_NONE;
}

static bool classify_at(struct type *type, u64 offset, struct passing *passing,
			int depth);

/*
 * C++ passes a class by its address if copying or destroying it runs code. clang
 * says whether it does. Otherwise any method or base class leaves that in doubt.
 */
static bool classify_members(struct type *type, u64 offset,
			     struct passing *passing, int depth)
{
	u64 how = die_number(&type->die, DW_AT_calling_convention, 0);
	struct member member;
	Dwarf_Die die;

	if (how == DW_CC_pass_by_reference ||
	    dwarf_hasattr(&type->die, DW_AT_declaration))
		return false;
	for_each_child(&die, &type->die) {
		int tag = dwarf_tag(&die);

		if ((tag == DW_TAG_subprogram || tag == DW_TAG_inheritance) &&
		    how != DW_CC_pass_by_value)
			return false;
		if (!member_is_data(&die))
			continue;
		if (!member_read(&die, &member) ||
		    dwarf_hasattr(&die, DW_AT_artificial))
			return false;
		if (member.bits)
			member.type.size = 1;
		if (!classify_at(&member.type, offset + member.bit_offset / 8,
				 passing, depth + 1))
			return false;
	}
	return true;
}

static bool classify_elements(struct type *array, u64 offset,
			      struct passing *passing, int depth)
{
	struct type element = type_of(&array->die);
	u64 size = min(array->size, (u64)MAX_WORDS * WORD_BYTES);

	for (u64 at = 0; element.size && at < size; at += element.size)
		if (!classify_at(&element, offset + at, passing, depth + 1))
			return false;
	return element.size && size;
}

static bool classify_at(struct type *type, u64 offset, struct passing *passing,
			int depth)
{
	enum word_class class = CLASS_INTEGER;
	u64 word = offset / WORD_BYTES;

	if (depth > MAX_TYPE_DEPTH)
		return false;
	switch (type->kind) {
	case TYPE_STRUCT:
		return classify_members(type, offset, passing, depth);
	case TYPE_ARRAY:
		return classify_elements(type, offset, passing, depth);
	case TYPE_VOID:
	case TYPE_OTHER:
		return false;
	case TYPE_FLOAT:
		class = CLASS_VECTOR;
		break;
	default:
		break;
	}
	if (!type->size || type->size > WORD_BYTES || offset % type->size)
		return false;
	if (word < MAX_WORDS) {
		passing->words[word] = max(passing->words[word], class);
		passing->filled_bytes[word] =
			max(passing->filled_bytes[word],
			    offset % WORD_BYTES + type->size);
	}
	return true;
}

static bool classify(struct type *type, struct passing *passing)
{
	*passing = (struct passing){
		.nr_words = (type->size + WORD_BYTES - 1) / WORD_BYTES,
		.in_memory = type->size > MAX_WORDS * WORD_BYTES,
		/* A size is a multiple of the alignment. */
		.aligned = type->size % (2 * WORD_BYTES) == 0,
	};
	if (!type->size || !classify_at(type, 0, passing, 0))
		return false;
	/* A gap may be a bit field without a name, which DWARF leaves out. */
	for (u64 i = 0; !passing->in_memory && i < passing->nr_words; i++)
		if (passing->words[i] != CLASS_INTEGER &&
		    passing->filled_bytes[i] <
			    min(type->size - i * WORD_BYTES, (u64)WORD_BYTES))
			return false;
	return true;
}

static unsigned int count_words(const struct passing *passing, u64 end,
				enum word_class class)
{
	unsigned int nr = 0;

	for (u64 i = 0; i < end && i < MAX_WORDS; i++)
		nr += passing->words[i] == class;
	return nr;
}

/* Takes room for one argument, and returns whether its @word has a @location. */
static bool pass(struct taken *taken, const struct passing *passing, u64 word,
		 struct location *location)
{
	unsigned int integers = count_words(passing, MAX_WORDS, CLASS_INTEGER);
	unsigned int vectors = count_words(passing, MAX_WORDS, CLASS_VECTOR);

	if (!passing->in_memory &&
	    taken->integers + integers <= ARRAY_SIZE(argument_registers) &&
	    taken->vectors + vectors <= NR_VECTOR_REGISTERS) {
		*location = (struct location){
			.reg = convention_register(
				taken->integers +
				count_words(passing, word, CLASS_INTEGER)),
		};
		taken->integers += integers;
		taken->vectors += vectors;
		return word < MAX_WORDS &&
		       passing->words[word] == CLASS_INTEGER;
	}
	taken->stack_unknown |= passing->aligned && taken->stack_bytes;
	*location = (struct location){
		.offset = taken->stack_bytes + word * WORD_BYTES,
		.reg = LOCATION_FRAME,
		.load = true,
	};
	taken->stack_bytes += passing->nr_words * WORD_BYTES;
	return !taken->stack_unknown;
}

bool convention_locate(Dwarf_Die *function, unsigned int index,
		       struct slice slice, struct location *location)
{
	struct type type = type_of(function);
	struct passing passing = {};
	struct taken taken = {};
	bool found = false;
	u32 nr;
	__autofree Dwarf_Die *parameters = parameters_declared(function, &nr);

	if (index >= nr ||
	    (type.kind != TYPE_VOID && !classify(&type, &passing)))
		return false;
	/* The caller passes the address for a large result first. */
	taken.integers = passing.in_memory;
	for (u32 i = 0; i <= index; i++) {
		/* Only some variants of a constructor take its hidden arguments. */
		if (i && dwarf_hasattr(&parameters[i], DW_AT_artificial))
			return false;
		type = type_of(&parameters[i]);
		if (!classify(&type, &passing))
			return false;
		found = pass(&taken, &passing, slice.offset / WORD_BYTES,
			     location);
	}
	return found;
}

bool convention_needs_no_stack(Dwarf_Die *function, bool promoted)
{
	Dwarf_Die origin = die_origin(function), die;
	struct type type = type_of(function);
	struct location location;
	struct passing passing;
	struct taken taken = {
		.integers = type.kind != TYPE_VOID &&
			    (!classify(&type, &passing) || passing.in_memory),
	};
	/* With -g1, and for a thunk, parameters are just not listed. */
	bool listed = dwarf_hasattr(&origin, DW_AT_prototyped);

	for_each_child(&die, &origin) {
		if (dwarf_tag(&die) == DW_TAG_GNU_formal_parameter_pack)
			return false;
		if (dwarf_tag(&die) != DW_TAG_formal_parameter)
			continue;
		listed = true;
		type = type_of(&die);
		if (!classify(&type, &passing))
			return false;
		if (promoted && (type.kind == TYPE_POINTER ||
				 type.kind == TYPE_REFERENCE)) {
			taken.integers += MAX_PROMOTED_WORDS - 1;
			taken.vectors += MAX_PROMOTED_WORDS;
		}
		pass(&taken, &passing, 0, &location);
	}
	return listed && !taken.stack_bytes;
}

bool convention_returns_word(Dwarf_Die *function)
{
	struct type type = type_of(function);
	struct passing passing;

	return classify(&type, &passing) && !passing.in_memory &&
	       passing.words[0] == CLASS_INTEGER;
}
