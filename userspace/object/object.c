// SPDX-License-Identifier: GPL-2.0-only

#include "object/live.h"
#include "object/private.h"
#include "object/symbols.h"
#include "object/text.h"
#include "object/units.h"
#include "object/x86.h"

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

u64 object_file_offset(struct object *object, u64 address)
{
	const struct section *section =
		image_section_at(object->image, address);

	return section ? address - section->address + section->file_offset : 0;
}

u64 object_address_of_offset(struct object *object, u64 offset)
{
	for (size_t i = 0; i < object->image->nr_sections; i++) {
		const struct section *section = &object->image->sections[i];

		if (section->code &&
		    offset - section->file_offset < section->size)
			return offset - section->file_offset + section->address;
	}
	return 0;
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

static struct table find_range(struct object *object, const char *name,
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
	struct table table = find_range(object, section, start, stop);

	if (table.size)
		table.bytes = object_bytes(object, table.address, table.size);
	return table.bytes ? table : (struct table){};
}

bool object_is_init(struct object *object, u64 address)
{
	const struct section *section =
		image_section_at(object->image, address);

	if (!section || object->kind == OBJECT_PROGRAM)
		return false;
	/* What is built in never exits, so that code is freed as well. */
	return starts_with(section->name, ".init") ||
	       (object->kind == OBJECT_KERNEL &&
		!strcmp(section->name, ".exit.text"));
}

/* As populate_kprobe_blacklist() and add_module_kprobe_blacklist() have it. */
static bool is_listed(struct object *object, const struct symbol *symbol)
{
	static const char *const areas[][3] = {
		{ ".kprobes.text", "__kprobes_text_start",
		  "__kprobes_text_end" },
		{ ".noinstr.text", "__noinstr_text_start",
		  "__noinstr_text_end" },
		{ ".entry.text", "__entry_text_start", "__entry_text_end" },
	};
	struct table table;

	for (size_t i = 0; i < ARRAY_SIZE(areas); i++) {
		table = find_range(object, areas[i][0], areas[i][1],
				   areas[i][2]);
		if (symbol->address - table.address < table.size)
			return true;
	}
	if (object->live_text)
		return live_blacklist_has(symbol->address);
	table = object_table(object, "_kprobe_blacklist",
			     "__start_kprobe_blacklist",
			     "__stop_kprobe_blacklist");
	for (size_t at = 0; at + sizeof(u64) <= table.size; at += sizeof(u64))
		if (table_absolute(&table, at) == symbol->address)
			return true;
	return false;
}

bool object_is_blacklisted(struct object *object, u64 address)
{
	__autofree char *stem = NULL;
	const struct symbol *symbol = object_symbol_at(object, address);

	if (!symbol || object->kind == OBJECT_PROGRAM)
		return false;
	if (is_listed(object, symbol))
		return true;
	if (!strchr(symbol->name, '.'))
		return false;
	/* kprobes also refuses the clones and parts of a listed function. */
	stem = xstrndup(symbol->name, strcspn(symbol->name, "."));
	symbol = object_symbol_named(object, stem);
	return symbol && is_listed(object, symbol);
}

/* Under LTO, some kernels ignore what follows a dot when they look a name up. */
static bool has_unique_stem(struct object *object, const struct symbol *symbol)
{
	for_each_symbol_of_stem(other, object->symbols, symbol->name)
		if (other != symbol)
			return false;
	return !strchr(symbol->name, '.');
}

/* Of a module's namesakes, the kernel finds the first in the symbol table. */
static bool is_found_by_name(struct object *object, const struct symbol *symbol)
{
	for_each_symbol_of_stem(other, object->symbols, symbol->name)
		if (other != symbol && !strcmp(other->name, symbol->name) &&
		    (object->kind == OBJECT_KERNEL || other < symbol))
			return false;
	return true;
}

/* The module learns an address by registering a probe, so that must succeed. */
static bool is_good_anchor(struct object *object, const struct symbol *symbol)
{
	const u8 *code =
		object_bytes(object, symbol->address, ARCH_ENTRY_BYTES);

	return code && arch_starts_with_fentry(code) &&
	       has_unique_stem(object, symbol) &&
	       !object_is_blacklisted(object, symbol->address);
}

static bool is_fair_anchor(struct object *object, const struct symbol *symbol)
{
	return is_found_by_name(object, symbol) &&
	       !object_is_blacklisted(object, symbol->address);
}

static const struct symbol *
first_function(struct object *object, const struct section *section,
	       bool (*suits)(struct object *, const struct symbol *))
{
	struct symbols *symbols = object->symbols;
	size_t end = symbols_below(symbols, section->address + section->size);

	for (size_t i = symbols_below(symbols, section->address); i < end;
	     i++) {
		const struct symbol *symbol = symbols_ranked(symbols, i);

		if (symbol->function && suits(object, symbol))
			return symbol;
	}
	return NULL;
}

/*
 * All the code of a section shares its first suitable function, because older
 * kernels look each name up by walking their symbols from the first.
 */
const struct symbol *object_anchor(struct object *object,
				   const struct symbol *symbol)
{
	const struct section *section =
		image_section_at(object->image, symbol->address);
	const struct symbol *anchor = NULL;

	if (section)
		anchor =
			first_function(object, section, is_good_anchor) ?:
				first_function(object, section, is_fair_anchor);
	if (!anchor)
		fail("%s in %s cannot be told from its namesakes: no function in its section has a unique name",
		     symbol->name, object->name);
	return anchor;
}
