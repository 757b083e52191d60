// SPDX-License-Identifier: GPL-2.0-only
/* Finds the units that mention a name, by a search of their raw bytes. */

#include <dwarf.h>

#include "object/private.h"
#include "object/units.h"

/* gcc writes a name in place if it is no longer than an offset. */
#define OFFSET_BYTES sizeof(u32)

static bool may_have_string(struct image *image, const char *name, size_t len)
{
	Elf_Data *strings = image_data(image_find(image, ".debug_str"));

	/* If they cannot be read, loading the rest finds out why. */
	return !strings || memmem(strings->d_buf, strings->d_size, name, len);
}

bool units_may_name(struct object *object, const char *name)
{
	struct image *image = object_debug_image(object);

	if (!image)
		return false;
	/* A program's names may be anywhere, and may go on with <arguments>. */
	return object->kind == OBJECT_PROGRAM || strlen(name) < OFFSET_BYTES ||
	       may_have_string(image, name, strlen(name) + 1);
}

/* Offsets that a unit would hold if it referred to what is sought. */
struct needles {
	u32 *items;
	size_t nr;
};

/* The linker may keep a string only as the tail of a longer one. */
static void find_strings(struct object *object, const char *name,
			 struct needles *needles)
{
	Elf_Data *data = image_data(
		image_find(object_debug_image(object), ".debug_str"));
	size_t len = strlen(name) + 1;
	const char *strings, *end, *at;

	if (!data)
		return;
	strings = data->d_buf;
	end = strings + data->d_size;
	for (at = strings; (at = memmem(at, end - at, name, len)); at += len) {
		bool whole = at == strings || !at[-1];

		if (whole && object->kind == OBJECT_KERNEL)
			needles->nr = 0;
		*array_add(needles->items, needles->nr) = at - strings;
		if (whole && object->kind == OBJECT_KERNEL)
			return;
	}
}

/* memmem() is slow for a short needle; memchr() for a rare byte of it is not. */
static bool holds_offset(const u8 *bytes, size_t size, u32 offset)
{
	const u8 *needle = (const u8 *)&offset, *at, *end;
	size_t rare = 0;

	if (size < sizeof(offset))
		return false;
	for (size_t i = 1; i < sizeof(offset); i++)
		if (needle[i] > needle[rare])
			rare = i;
	end = bytes + size - sizeof(offset) + rare + 1;
	for (at = bytes + rare; (at = memchr(at, needle[rare], end - at)); at++)
		if (!memcmp(at - rare, needle, sizeof(offset)))
			return true;
	return false;
}

static bool holds_any(const u8 *bytes, size_t size,
		      const struct needles *needles)
{
	for (size_t i = 0; i < needles->nr; i++)
		if (holds_offset(bytes, size, needles->items[i]))
			return true;
	return false;
}

/* In DWARF 5, clang's units name strings through a table of their own. */
static const u8 *string_offsets(struct object *object, Dwarf_Die *die,
				size_t *size)
{
	/* The table's length, which counts a version and padding, precedes it. */
	const size_t header_size = 2 * sizeof(u32);
	Dwarf_Attribute attr;
	Dwarf_Word base;
	Elf_Data *data;
	u32 length;

	if (dwarf_formudata(dwarf_attr(die, DW_AT_str_offsets_base, &attr),
			    &base))
		return NULL;
	data = image_data(
		image_find(object_debug_image(object), ".debug_str_offsets"));
	if (!data || base < header_size || base > data->d_size)
		return NULL;
	memcpy(&length, (u8 *)data->d_buf + base - header_size, sizeof(length));
	*size = min((size_t)(length - sizeof(u32)), data->d_size - base);
	return (u8 *)data->d_buf + base;
}

static bool unit_names(struct object *object, size_t i, const char *name,
		       const struct needles *strings)
{
	const u8 *bytes;
	Dwarf_Die die;
	size_t size;

	if (!units_die(object, i, &die))
		return false;
	bytes = string_offsets(object, &die, &size) ?:
			units_bytes(object, i, &size);
	return holds_any(bytes, size, strings) ||
	       (strlen(name) < OFFSET_BYTES &&
		memmem(bytes, size, name, strlen(name) + 1));
}

/* With LTO, a function is described in one unit and has code in others. */
static void find_descriptions(const struct cu *unit, const char *name,
			      struct needles *needles)
{
	Dwarf_Die die = unit->die;

	if (unit->nr_scopes || dwarf_child(&die, &die))
		return;
	do {
		if (dwarf_tag(&die) == DW_TAG_subprogram &&
		    !dwarf_hasattr(&die, DW_AT_declaration) &&
		    !strcmp(dwarf_diename(&die) ?: "", name))
			*array_add(needles->items, needles->nr) =
				dwarf_dieoffset(&die);
	} while (!dwarf_siblingof(&die, &die));
}

/*
 * Parsing all of a vmlinux takes many seconds, but looking through its bytes for
 * the offset of a name does not. A false match only costs the parsing of a unit.
 */
static void mark_naming(struct object *object, const char *name, bool *marks)
{
	struct needles strings = {}, descriptions = {};
	size_t count = units_count(object);
	const u8 *bytes;
	size_t size;

	find_strings(object, name, &strings);
	for (size_t i = 0; i < count; i++) {
		marks[i] = unit_names(object, i, name, &strings);
		if (marks[i])
			find_descriptions(units_read(object, i), name,
					  &descriptions);
	}
	for (size_t i = 0; descriptions.nr && i < count; i++) {
		bytes = units_bytes(object, i, &size);
		marks[i] = marks[i] || holds_any(bytes, size, &descriptions);
	}
	free(descriptions.items);
	free(strings.items);
}

const struct cu **units_naming(struct object *object, const char *name,
			       size_t *nr)
{
	__autofree bool *marks = NULL;
	size_t count = units_count(object);
	const struct cu **found = NULL;

	if (object->kind != OBJECT_PROGRAM &&
	    image_data(image_find(object_debug_image(object), ".debug_info"))) {
		marks = xcalloc(count, sizeof(*marks));
		mark_naming(object, name, marks);
	}
	*nr = 0;
	for (size_t i = 0; i < count; i++)
		if (!marks || marks[i])
			*array_add(found, *nr) = units_read(object, i);
	return found;
}

Dwarf_Die *units_dies_naming(struct object *object, const char *name,
			     size_t *nr)
{
	size_t count = units_count(object);
	struct needles strings = {};
	Dwarf_Die *found = NULL;

	*nr = 0;
	if (object->kind != OBJECT_PROGRAM)
		find_strings(object, name, &strings);
	for (size_t i = 0; i < count; i++) {
		if (object->kind == OBJECT_PROGRAM)
			*array_add(found, *nr) = units_read(object, i)->die;
		else if (unit_names(object, i, name, &strings))
			units_die(object, i, array_add(found, *nr));
	}
	free(strings.items);
	return found;
}
