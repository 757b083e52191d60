// SPDX-License-Identifier: GPL-2.0-only
/* Lists the functions and inlined copies of one compilation unit. */

#include <dwarf.h>

#include "object/function.h"
#include "object/units.h"

#define MAX_NESTING 256
#define MAX_ORIGINS 16
#define NO_SCOPE UINT32_MAX

Dwarf_Die die_origin(Dwarf_Die *die)
{
	Dwarf_Die origin = *die, next;
	Dwarf_Attribute attr;

	for (int i = 0; i < MAX_ORIGINS; i++) {
		if (!dwarf_attr(&origin, DW_AT_abstract_origin, &attr) ||
		    !dwarf_formref_die(&attr, &next))
			break;
		origin = next;
	}
	return origin;
}

static Dwarf_Attribute *unit_attribute(Dwarf_Die *die, unsigned int name,
				       Dwarf_Attribute *attr)
{
	Dwarf_Die unit;

	return dwarf_attr_integrate(dwarf_diecu(die, &unit, NULL, NULL), name,
				    attr);
}

static const char *producer_of(Dwarf_Die *die)
{
	Dwarf_Attribute attr;

	return dwarf_formstring(unit_attribute(die, DW_AT_producer, &attr)) ?:
									      "";
}

bool die_is_by_gcc(Dwarf_Die *die)
{
	return starts_with(producer_of(die), "GNU ");
}

unsigned int die_clang_version(Dwarf_Die *die)
{
	static const char words[] = "clang version ";
	const char *at = strstr(producer_of(die), words);

	return at ? strtoul(at + strlen(words), NULL, 10) : 0;
}

bool die_is_c_family(Dwarf_Die *die)
{
	Dwarf_Attribute attr;
	Dwarf_Word language;

	if (dwarf_formudata(unit_attribute(die, DW_AT_language, &attr),
			    &language))
		return false;
	switch (language) {
	case DW_LANG_C89:
	case DW_LANG_C:
	case DW_LANG_C99:
	case DW_LANG_C11:
	case DW_LANG_C_plus_plus:
	case DW_LANG_C_plus_plus_03:
	case DW_LANG_C_plus_plus_11:
	case DW_LANG_C_plus_plus_14:
		return true;
	}
	return false;
}

/* A linker that drops a function keeps its description, at address 0. */
static bool has_code(struct cu *unit, Dwarf_Die *die)
{
	Dwarf_Addr base, start, end;
	bool found = false;
	ptrdiff_t at = 0;

	if (!dwarf_hasattr(die, DW_AT_low_pc) &&
	    !dwarf_hasattr(die, DW_AT_ranges))
		return false;
	while (!found &&
	       (at = dwarf_ranges(die, at, &base, &start, &end)) > 0) {
		if (start)
			found = start < end;
		else
			unit->dropped_end = max(unit->dropped_end, end);
	}
	return found;
}

static u32 add_scope(struct cu *unit, Dwarf_Die *die, u32 parent)
{
	u32 i = unit->nr_scopes;
	struct scope *scope = array_add(unit->scopes, unit->nr_scopes);

	scope->die = *die;
	scope->origin = die_origin(die);
	scope->inlined = parent != NO_SCOPE;
	scope->parent = scope->inlined ? parent : i;
	scope->host = scope->inlined ? unit->scopes[parent].host : i;
	return i;
}

/* In C++ a type can hold code: gcc puts lambdas and local classes' there. */
static void read_scopes(struct cu *unit, Dwarf_Die *parent, u32 around,
			int depth, bool local)
{
	Dwarf_Die die;

	if (depth > MAX_NESTING || dwarf_child(parent, &die))
		return;
	do {
		u32 scope = around;

		switch (dwarf_tag(&die)) {
		case DW_TAG_subprogram:
			scope = has_code(unit, &die) ?
					add_scope(unit, &die, NO_SCOPE) :
					NO_SCOPE;
			read_scopes(unit, &die, scope, depth + 1, true);
			break;
		case DW_TAG_inlined_subroutine:
			if (around != NO_SCOPE && has_code(unit, &die))
				scope = add_scope(unit, &die, around);
			read_scopes(unit, &die, scope, depth + 1, local);
			break;
		case DW_TAG_class_type:
		case DW_TAG_structure_type:
		case DW_TAG_union_type:
			if (local)
				read_scopes(unit, &die, NO_SCOPE, depth + 1,
					    local);
			break;
		case DW_TAG_namespace:
		case DW_TAG_module:
		case DW_TAG_lexical_block:
		case DW_TAG_try_block:
		case DW_TAG_catch_block:
			read_scopes(unit, &die, around, depth + 1, local);
		}
	} while (!dwarf_siblingof(&die, &die));
}

void unit_read_scopes(struct cu *unit)
{
	read_scopes(unit, &unit->die, NO_SCOPE, 0, false);
}

const struct scope *unit_function_named(const struct cu *unit, u64 address,
					const char *name)
{
	for (size_t i = 0; i < unit->nr_scopes; i++) {
		struct scope *scope = &unit->scopes[i];
		__autofree char *own = NULL;

		if (scope->inlined || dwarf_haspc(&scope->die, address) <= 0)
			continue;
		own = name ? function_name_of_die(&scope->die) : NULL;
		if (same_text(own, name))
			return scope;
	}
	return NULL;
}

bool unit_is_fortran(const struct cu *unit)
{
	Dwarf_Die die = unit->die;

	switch (dwarf_srclang(&die)) {
	case DW_LANG_Fortran77:
	case DW_LANG_Fortran90:
	case DW_LANG_Fortran95:
	case DW_LANG_Fortran03:
	case DW_LANG_Fortran08:
		return true;
	}
	return false;
}

bool unit_is_rust(const struct cu *unit)
{
	Dwarf_Die die = unit->die;

	return dwarf_srclang(&die) == DW_LANG_Rust;
}

bool unit_is_assembly(const struct cu *unit)
{
	Dwarf_Die die = unit->die;

	return dwarf_srclang(&die) == DW_LANG_Mips_Assembler;
}
