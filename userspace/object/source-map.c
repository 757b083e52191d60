// SPDX-License-Identifier: GPL-2.0-only
/*
 * A few thousand addresses lie in a third of the kernel's units, so little is read
 * of each: its line table, its top-level entries up to the function, and the inlined
 * calls of that function alone.
 */

#include <dwarf.h>

#include "object/function.h"
#include "object/line-table.h"
#include "object/private.h"
#include "object/source-map.h"
#include "object/units.h"

#define MAX_NESTING 256

struct function_range {
	u64 start, end;
	Dwarf_Die die;
};

/* What has been read of one unit. */
struct mapped_unit {
	struct line_table *lines; /* or NULL */
	struct function_range *ranges;
	size_t nr_ranges;
	Dwarf_Die next; /* the first top-level entry that has not been read */
	bool started, has_next;
};

struct source_map {
	struct mapped_unit *units; /* by index, as far as they were needed */
	size_t nr_units;
};

void source_map_free(struct source_map *map)
{
	if (!map)
		return;
	for (size_t i = 0; i < map->nr_units; i++) {
		line_table_free(map->units[i].lines);
		free(map->units[i].ranges);
	}
	free(map->units);
	free(map);
}

/* The result is valid until the next call. */
static struct mapped_unit *mapped_unit(struct object *object, size_t index)
{
	struct source_map *map;

	if (!object->source_map)
		object->source_map = xcalloc(1, sizeof(*map));
	map = object->source_map;
	while (map->nr_units <= index)
		*array_add(map->units, map->nr_units) = (struct mapped_unit){};
	return &map->units[index];
}

static void add_ranges(struct mapped_unit *unit, Dwarf_Die *die)
{
	struct function_range range = { .die = *die };
	Dwarf_Addr base, start, end;
	ptrdiff_t at = 0;

	while ((at = dwarf_ranges(die, at, &base, &start, &end)) > 0) {
		range.start = start;
		range.end = end;
		/* A function that the linker has dropped is at address 0. */
		if (start)
			*array_add(unit->ranges, unit->nr_ranges) = range;
	}
}

/* Returns false if the unit has no more functions. */
static bool read_next_function(struct mapped_unit *unit)
{
	size_t known = unit->nr_ranges;

	while (unit->has_next && unit->nr_ranges == known) {
		if (dwarf_tag(&unit->next) == DW_TAG_subprogram)
			add_ranges(unit, &unit->next);
		unit->has_next = !dwarf_siblingof(&unit->next, &unit->next);
	}
	return unit->nr_ranges > known;
}

static bool find_top_level(struct object *object, size_t index, u64 address,
			   Dwarf_Die *function)
{
	struct mapped_unit *unit = mapped_unit(object, index);

	if (!unit->started)
		unit->has_next = units_die(object, index, &unit->next) &&
				 !dwarf_child(&unit->next, &unit->next);
	unit->started = true;
	for (size_t i = 0; i < unit->nr_ranges || read_next_function(unit);
	     i++) {
		if (address >= unit->ranges[i].start &&
		    address < unit->ranges[i].end) {
			*function = unit->ranges[i].die;
			return true;
		}
	}
	return false;
}

static bool is_assembly(struct object *object, size_t index)
{
	Dwarf_Die die;

	return units_die(object, index, &die) &&
	       dwarf_srclang(&die) == DW_LANG_Mips_Assembler;
}

/*
 * Finds the @index of the unit, and the @function. In assembly code, which need not
 * describe its functions, it may leave @function as it is.
 */
static bool find_function(struct object *object, u64 address, size_t *index,
			  Dwarf_Die *function)
{
	const struct cu *unit;

	if (!units_index_at(object, address, index))
		return false;
	if (find_top_level(object, *index, address, function) ||
	    is_assembly(object, *index))
		return true;
	/* It may be in a namespace, in another function, or in a .dwo file. */
	unit = units_at(object, address);
	if (!unit)
		return false;
	*index = unit->index;
	*function = unit_function_at(unit, address)->die;
	return true;
}

static const struct line_table *lines_of(struct object *object, size_t index)
{
	struct mapped_unit *unit = mapped_unit(object, index);
	Dwarf_Die die;

	if (!unit->lines && units_die(object, index, &die))
		unit->lines = line_table_read(object, &die);
	return unit->lines;
}

/* The outermost inlined call within @scope that holds @address. */
static bool find_inlined(Dwarf_Die *scope, u64 address, unsigned int depth,
			 Dwarf_Die *call)
{
	Dwarf_Die die;

	if (depth > MAX_NESTING || dwarf_child(scope, &die))
		return false;
	do {
		switch (dwarf_tag(&die)) {
		case DW_TAG_inlined_subroutine:
			if (dwarf_haspc(&die, address) <= 0)
				break;
			*call = die;
			return true;
		/* A block need not say where its code is. */
		case DW_TAG_lexical_block:
		case DW_TAG_try_block:
		case DW_TAG_catch_block:
			if (find_inlined(&die, address, depth + 1, call))
				return true;
		}
	} while (!dwarf_siblingof(&die, &die));
	return false;
}

static void set_line(struct source_line *source, const struct line_table *table,
		     u64 file, u32 line)
{
	source->file = line ? line_table_file(table, file) : NULL;
	source->line = source->file ? line : 0;
}

static void set_call_line(struct source_line *source,
			  const struct line_table *table, Dwarf_Die *call)
{
	Dwarf_Word file, line;
	Dwarf_Attribute attr;

	if (!dwarf_formudata(dwarf_attr(call, DW_AT_call_file, &attr), &file) &&
	    !dwarf_formudata(dwarf_attr(call, DW_AT_call_line, &attr), &line))
		set_line(source, table, file, line);
}

struct source_line *object_source_at(struct object *object, u64 address,
				     size_t *nr)
{
	struct source_line *sources = NULL, *last;
	const struct line_table *table;
	Dwarf_Die scope = {};
	u32 file, line;
	size_t index;

	*nr = 0;
	object_load_dwarf(object);
	if (!object->dwarf || !find_function(object, address, &index, &scope))
		return NULL;
	table = lines_of(object, index);
	if (!table)
		return NULL;

	last = array_add(sources, *nr);
	if (scope.addr)
		last->function = function_name_of_die(&scope);
	while (scope.addr && find_inlined(&scope, address, 0, &scope)) {
		set_call_line(last, table, &scope);
		last = array_add(sources, *nr);
		last->function = function_name_of_die(&scope);
	}
	line = line_table_find(table, address, &file);
	set_line(last, table, file, line);
	units_note_read(object, index);
	return sources;
}
