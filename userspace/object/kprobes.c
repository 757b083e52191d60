// SPDX-License-Identifier: GPL-2.0-only
/* Which code kprobes refuses, and by which names it finds the rest. */

#include "arch.h"
#include "object/live.h"
#include "object/private.h"
#include "object/symbols.h"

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
		table = object_range(object, areas[i][0], areas[i][1],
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

/* The module learns an address by trying a probe there, which is safest so. */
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
