/* SPDX-License-Identifier: GPL-2.0-only */
/* Finds the compilation units that matter, without reading the others. */
#ifndef LT_UNITS_H
#define LT_UNITS_H

#include "object/object.h"

/* A function, or an inlined copy of one, that has code. */
struct scope {
	Dwarf_Die die;
	Dwarf_Die origin; /* what all copies in the unit have in common */
	/* Indexes into the unit's scopes, which are its own in a function. */
	u32 parent;
	u32 host; /* the function around it */
	bool inlined;
};

struct cu {
	Dwarf_Die die;
	struct scope *scopes; /* each after the one around it */
	size_t nr_scopes;
	u64 dropped_end; /* below it the line table also has dropped code */

	Dwarf_Off offset; /* in the object's .debug_info */
	size_t index; /* among all units */
};

/* These need object->dwarf. Units live as long as the object. */
const struct cu *units_named_at(struct object *object, u64 address,
				const char *name);

static inline const struct cu *units_at(struct object *object, u64 address)
{
	return units_named_at(object, address, NULL);
}

/* All the units, by an @i below their count. Only units_read() parses one. */
size_t units_count(struct object *object);
const struct cu *units_read(struct object *object, size_t i);
bool units_die(struct object *object, size_t i, Dwarf_Die *die);
const u8 *units_bytes(struct object *object, size_t i, size_t *size);

/* The first unit that claims @address. Unlike units_at(), this parses none. */
bool units_index_at(struct object *object, u64 address, size_t *i);
/* For those who read units in no order: limits how much of them stays mapped. */
void units_note_read(struct object *object, size_t i);

void units_free(struct units *units);

/* naming.c */

/*
 * The units that may hold code of a function with the unqualified @name. The
 * caller frees the array.
 */
const struct cu **units_naming(struct object *object, const char *name,
			       size_t *nr);

/* The same for any @name, but only the units' own entries, so it parses less. */
Dwarf_Die *units_dies_naming(struct object *object, const char *name,
			     size_t *nr);

/* A quick test, before the DWARF is loaded: false if no unit has @name. */
bool units_may_name(struct object *object, const char *name);

/* scopes.c */

#define for_each_child(die, parent)                            \
	for (int no_more = dwarf_child(parent, die); !no_more; \
	     no_more = dwarf_siblingof(die, die))

/* The entry that @die is a copy of, or else @die. */
Dwarf_Die die_origin(Dwarf_Die *die);
/* These go by the unit in which @die was compiled. */
bool die_is_by_gcc(Dwarf_Die *die);
unsigned int die_clang_version(Dwarf_Die *die); /* the major one; or 0 */
bool die_is_c_family(Dwarf_Die *die);

void unit_read_scopes(struct cu *unit);

/*
 * The function that holds @address, or NULL. Functions that the linker has folded
 * share their addresses, and a @name other than NULL picks one of them.
 */
const struct scope *unit_function_named(const struct cu *unit, u64 address,
					const char *name);

static inline const struct scope *unit_function_at(const struct cu *unit,
						   u64 address)
{
	return unit_function_named(unit, address, NULL);
}

bool unit_is_fortran(const struct cu *unit);
bool unit_is_rust(const struct cu *unit);
bool unit_is_assembly(const struct cu *unit);

#endif
