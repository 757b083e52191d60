// SPDX-License-Identifier: GPL-2.0-only

#include "object/live.h"
#include "object/private.h"
#include "object/source-map.h"
#include "object/symbols.h"
#include "object/units.h"

#define BANNER "Linux version "

static char *first_word(const char *text, size_t max_len)
{
	char *word = xstrndup(text, max_len);

	word[strcspn(word, " ")] = '\0';
	return word;
}

static char *read_release(struct object *object)
{
	const struct symbol *banner;
	const char *text;

	if (object->live_text)
		return xstrdup(live_release());
	if (object->kind == OBJECT_MODULE) {
		text = module_info(object->image, "vermagic");
		return text ? first_word(text, strlen(text)) : NULL;
	}
	banner = object_symbol_named(object, "linux_banner");
	if (!banner || banner->size < sizeof(BANNER))
		return NULL;
	text = (const char *)object_bytes(object, banner->address,
					  banner->size);
	if (!text)
		return NULL;
	return first_word(text + strlen(BANNER), banner->size - strlen(BANNER));
}

struct object *object_create(const char *name, struct image *code,
			     struct image *debug, struct symbols *symbols)
{
	struct object *object = xcalloc(1, sizeof(*object));

	object->kind = code->kind;
	object->name = xstrdup(name);
	object->image = code;
	object->debug = debug;
	object->live_text = code->kcore;
	object->symbols = symbols ?: symbols_read(code, debug);
	if (code->build_id)
		object->build_id = xstrdup(code->build_id);
	if (object->kind != OBJECT_PROGRAM)
		object->release = read_release(object);
	return object;
}

void object_destroy(struct object *object)
{
	if (!object)
		return;
	source_map_free(object->source_map);
	free(object->definitions);
	units_free(object->units);
	patches_free(object->patches);
	frames_free(object->frames);
	symbols_free(object->symbols);
	dwarf_end(object->dwarf);
	dwarf_end(object->shared_dwarf);
	image_close(object->shared);
	image_close(object->debug);
	image_close(object->image);
	free(object->no_lines);
	free(object->release);
	free(object->build_id);
	free(object->open_path);
	free(object->name);
	free(object);
}

struct image *object_debug_image(struct object *object)
{
	struct image *image = object->debug ?: object->image;

	return image->has_dwarf ? image : NULL;
}

void object_lacks_lines(struct object *object, const char *fmt, ...)
{
	va_list args;

	free(object->no_lines);
	va_start(args, fmt);
	object->no_lines = xvasprintf(fmt, args);
	va_end(args);
}

void object_load_dwarf(struct object *object)
{
	struct image *image = object_debug_image(object);
	Elf_Data *info;

	if (object->dwarf || !image)
		return;
	if (object->kind == OBJECT_MODULE)
		module_relocate_dwarf(image);
	/* libdw passes over a section that libelf cannot unpack. */
	info = image_data(image_find(image, ".debug_info"));
	if (info)
		object->dwarf = dwarf_begin_elf(image->elf, DWARF_C_READ, NULL);
	if (!object->dwarf) {
		image->has_dwarf = false;
		object_lacks_lines(
			object,
			"the debug information in %s cannot be read (%s)",
			image->path, info ? dwarf_errmsg(-1) : elf_errmsg(-1));
	} else if (object->shared) {
		object->shared_dwarf = dwarf_begin_elf(object->shared->elf,
						       DWARF_C_READ, NULL);
		dwarf_setalt(object->dwarf, object->shared_dwarf);
	}
}

const u8 *object_bytes(struct object *object, u64 address, size_t size)
{
	return image_bytes(object->image, address, size);
}

bool object_code_section(struct object *object, size_t index, u64 *start,
			 u64 *end)
{
	for (size_t i = 0; i < object->image->nr_sections; i++) {
		const struct section *section = &object->image->sections[i];

		if (section->code && !index--) {
			*start = section->address;
			*end = section->address + section->size;
			return true;
		}
	}
	return false;
}

bool object_section_holds(struct object *object, const char *name, u64 address)
{
	const struct section *section = image_section(object->image, name);

	return section && address - section->address < section->size;
}

u64 object_file_offset(struct object *object, u64 address)
{
	const struct section *section =
		image_section_at(object->image, address);

	return section ? address - section->address + section->file_offset : 0;
}

bool object_code_address(struct object *object, u64 offset, u64 *address)
{
	for (size_t i = 0; i < object->image->nr_sections; i++) {
		const struct section *section = &object->image->sections[i];

		if (section->code &&
		    offset - section->file_offset < section->size) {
			*address = offset - section->file_offset +
				   section->address;
			return true;
		}
	}
	return false;
}

bool object_function_at(struct object *object, u64 address, Dwarf_Die *die)
{
	const struct cu *unit;

	object_load_dwarf(object);
	unit = object->dwarf ? units_at(object, address) : NULL;
	if (unit)
		*die = unit_function_at(unit, address)->die;
	return unit;
}

struct table object_range(struct object *object, const char *name,
			  const char *start, const char *stop)
{
	const struct section *section = image_section(object->image, name);
	const struct symbol *first, *last;

	if (section)
		return (struct table){ NULL, section->address, section->size };
	if (!start || object->kind != OBJECT_KERNEL)
		return (struct table){};
	first = object_symbol_named(object, start);
	last = object_symbol_named(object, stop);
	if (!first || !last || last->address < first->address)
		return (struct table){};
	return (struct table){ NULL, first->address,
			       last->address - first->address };
}

struct table object_table(struct object *object, const char *section,
			  const char *start, const char *stop)
{
	struct table table = object_range(object, section, start, stop);

	if (table.size)
		table.bytes = object_bytes(object, table.address, table.size);
	return table.bytes ? table : (struct table){};
}
