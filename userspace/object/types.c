// SPDX-License-Identifier: GPL-2.0-only

#include <dwarf.h>

#include "object/function.h"
#include "object/types.h"
#include "object/units.h"

/* No member lies further into its structure, so sums of offsets cannot overflow. */
#define MAX_MEMBER_OFFSET (1ULL << 40)

u64 die_number(Dwarf_Die *die, unsigned int attribute, u64 absent)
{
	Dwarf_Attribute attr;
	Dwarf_Word number;

	if (dwarf_formudata(dwarf_attr_integrate(die, attribute, &attr),
			    &number))
		return absent;
	return number;
}

static bool die_follow(Dwarf_Die *die, unsigned int attribute, Dwarf_Die *to)
{
	Dwarf_Attribute attr;

	return dwarf_formref_die(dwarf_attr_integrate(die, attribute, &attr),
				 to);
}

static enum type_kind kind_of_encoding(u64 encoding)
{
	switch (encoding) {
	case DW_ATE_signed:
	case DW_ATE_signed_char:
		return TYPE_SIGNED;
	case DW_ATE_unsigned:
	case DW_ATE_unsigned_char:
	case DW_ATE_boolean:
	case DW_ATE_UTF:
		return TYPE_UNSIGNED;
	case DW_ATE_float:
		return TYPE_FLOAT;
	default:
		return TYPE_OTHER;
	}
}

/* Old compilers give an enum no underlying type. Then it is like an int. */
static enum type_kind kind_of_enum(Dwarf_Die *die)
{
	Dwarf_Die base;

	if (!die_follow(die, DW_AT_type, &base) ||
	    dwarf_peel_type(&base, &base))
		base = *die;
	return kind_of_encoding(
		die_number(&base, DW_AT_encoding, DW_ATE_signed));
}

static enum type_kind kind_of(Dwarf_Die *die)
{
	switch (dwarf_tag(die)) {
	case DW_TAG_base_type:
		return kind_of_encoding(die_number(die, DW_AT_encoding, 0));
	case DW_TAG_enumeration_type:
		return kind_of_enum(die);
	case DW_TAG_pointer_type:
		return TYPE_POINTER;
	case DW_TAG_reference_type:
	case DW_TAG_rvalue_reference_type:
		return TYPE_REFERENCE;
	case DW_TAG_array_type:
		return dwarf_hasattr(die, DW_AT_GNU_vector) ? TYPE_OTHER :
							      TYPE_ARRAY;
	case DW_TAG_structure_type:
	case DW_TAG_union_type:
	case DW_TAG_class_type:
		return TYPE_STRUCT;
	default:
		return TYPE_OTHER;
	}
}

static struct type type_from(Dwarf_Die die)
{
	struct type type = { .die = die, .kind = kind_of(&die) };
	u64 encoding = die_number(&die, DW_AT_encoding, 0);
	Dwarf_Word size;

	if (!dwarf_aggregate_size(&die, &size))
		type.size = size;
	type.character =
		dwarf_tag(&die) == DW_TAG_base_type && type.size == 1 &&
		(encoding == DW_ATE_signed_char ||
		 encoding == DW_ATE_unsigned_char || encoding == DW_ATE_UTF);
	return type;
}

struct type type_of(Dwarf_Die *die)
{
	Dwarf_Die type, whole;

	if (!die_follow(die, DW_AT_type, &type) ||
	    dwarf_peel_type(&type, &type))
		return (struct type){ .kind = TYPE_VOID };
	/* After -fdebug-types-section, the type itself is in a unit of its own. */
	return type_from(die_follow(&type, DW_AT_signature, &whole) ? whole :
								      type);
}

/* The search for the definition of a structure. */
struct search {
	const char *name;
	const char *qualified;
	Dwarf_Die found;
	bool ambiguous;
};

static bool same_definition(Dwarf_Die *a, Dwarf_Die *b)
{
	return dwarf_bytesize(a) == dwarf_bytesize(b) &&
	       die_number(a, DW_AT_decl_line, 0) ==
		       die_number(b, DW_AT_decl_line, 0) &&
	       !strcmp(basename(function_file_of_die(a) ?: ""),
		       basename(function_file_of_die(b) ?: ""));
}

static void search_consider(struct search *search, Dwarf_Die *die)
{
	__autofree char *qualified = NULL;

	if (dwarf_hasattr(die, DW_AT_declaration) ||
	    !same_text(dwarf_diename(die), search->name))
		return;
	qualified = function_name_of_die(die);
	if (strcmp(qualified, search->qualified))
		return;
	if (!search->found.addr)
		search->found = *die;
	else if (!same_definition(&search->found, die))
		search->ambiguous = true;
}

static void search_scope(struct search *search, Dwarf_Die *scope, int depth)
{
	bool nested = strstr(search->qualified, "::");
	Dwarf_Die die;

	if (depth > MAX_TYPE_DEPTH)
		return;
	for_each_child(&die, scope) {
		int tag = dwarf_tag(&die);
		bool is_struct = tag == DW_TAG_structure_type ||
				 tag == DW_TAG_union_type ||
				 tag == DW_TAG_class_type;

		if (is_struct)
			search_consider(search, &die);
		if (nested && (is_struct || tag == DW_TAG_namespace))
			search_scope(search, &die, depth + 1);
	}
}

/* This can take seconds in a vmlinux, so what it finds is kept. */
static void search_object(struct search *search, struct object *object)
{
	__autofree Dwarf_Die *units = NULL;
	size_t nr;

	for (size_t i = 0; i < object->nr_definitions; i++)
		search_consider(search, &object->definitions[i]);
	if (search->found.addr)
		return;
	units = units_dies_naming(object, search->name, &nr);
	for (size_t i = 0; i < nr && !search->ambiguous; i++)
		search_scope(search, &units[i], 0);
	if (search->found.addr && !search->ambiguous)
		*array_add(object->definitions, object->nr_definitions) =
			search->found;
}

int type_complete(struct object *object, struct type *type)
{
	__autofree char *qualified = NULL;
	struct search search = {};

	if (type->kind != TYPE_STRUCT ||
	    !dwarf_hasattr(&type->die, DW_AT_declaration))
		return 0;
	search.name = dwarf_diename(&type->die) ?: "?";
	search.qualified = qualified = function_name_of_die(&type->die);
	search_object(&search, object);
	if (!search.found.addr)
		return fail(
			"leads to the type %s, which the debug information of %s declares but does not define",
			qualified, object->name);
	if (search.ambiguous)
		return fail(
			"leads to the type %s, which is only declared here and has several different definitions in %s",
			qualified, object->name);
	*type = type_from(search.found);
	return 0;
}

bool member_is_data(Dwarf_Die *die)
{
	return dwarf_tag(die) == DW_TAG_inheritance ||
	       (dwarf_tag(die) == DW_TAG_member &&
		!dwarf_hasattr(die, DW_AT_declaration));
}

/* The place of a virtual base is a longer expression, which reads the object. */
static bool member_offset(Dwarf_Die *die, u64 *offset)
{
	Dwarf_Attribute attr;
	Dwarf_Word number = 0;
	Dwarf_Op *ops;
	size_t nr;

	if (dwarf_attr(die, DW_AT_data_member_location, &attr) &&
	    dwarf_formudata(&attr, &number)) {
		if (dwarf_getlocation(&attr, &ops, &nr) || nr != 1 ||
		    ops->atom != DW_OP_plus_uconst)
			return false;
		number = ops->number;
	}
	*offset = number;
	return number < MAX_MEMBER_OFFSET;
}

bool member_read(Dwarf_Die *die, struct member *member)
{
	u64 offset;

	*member = (struct member){ .type = type_of(die) };
	if (!member_offset(die, &offset))
		return false;
	member->bits = die_number(die, DW_AT_bit_size, 0);
	member->bit_offset = 8 * offset +
			     die_number(die, DW_AT_data_bit_offset, 0);
	/* The older form counts from the most significant bit of a whole word. */
	if (dwarf_hasattr(die, DW_AT_bit_offset))
		member->bit_offset += 8 * die_number(die, DW_AT_byte_size,
						     member->type.size) -
				      die_number(die, DW_AT_bit_offset, 0) -
				      member->bits;
	return member->bit_offset < 8 * MAX_MEMBER_OFFSET;
}

/* The search for a member. */
struct member_search {
	struct object *object;
	const char *name;
	struct member found;
	unsigned int nr_found;
	bool fixed; /* what was found is at a fixed offset */
	FILE *others; /* takes their names, each after ", "; or NULL */
};

static void search_members(struct member_search *search, struct type *type,
			   u64 bit_offset, bool fixed, int depth);

static void search_member(struct member_search *search, Dwarf_Die *die,
			  u64 bit_offset, bool fixed, int depth)
{
	const char *name = dwarf_diename(die);
	struct member member;

	fixed &= member_read(die, &member);
	member.bit_offset += bit_offset;
	if (same_text(name, search->name)) {
		search->found = member;
		search->fixed = fixed;
		search->nr_found++;
	} else if (name) {
		if (search->others && !dwarf_hasattr(die, DW_AT_artificial))
			fprintf(search->others, ", %s", name);
	} else if (member.type.kind == TYPE_STRUCT &&
		   !type_complete(search->object, &member.type)) {
		search_members(search, &member.type, member.bit_offset, fixed,
			       depth + 1);
	}
}

/* A class's own members hide those of its bases. */
static void search_members(struct member_search *search, struct type *type,
			   u64 bit_offset, bool fixed, int depth)
{
	unsigned int before = search->nr_found;
	Dwarf_Die die;

	if (depth > MAX_TYPE_DEPTH)
		return;
	for_each_child(&die, &type->die)
		if (dwarf_tag(&die) == DW_TAG_member && member_is_data(&die))
			search_member(search, &die, bit_offset, fixed, depth);
	if (search->nr_found > before)
		return;
	for_each_child(&die, &type->die)
		if (dwarf_tag(&die) == DW_TAG_inheritance)
			search_member(search, &die, bit_offset, fixed, depth);
}

char *type_list_members(struct object *object, struct type *type)
{
	struct member_search search = { .object = object, .name = "" };
	__autofree char *names = NULL;
	size_t len;

	search.others = xopen_memstream(&names, &len);
	search_members(&search, type, 0, true, 0);
	fclose(search.others);
	return xstrdup(len ? names + strlen(", ") : "none");
}

int type_find_member(struct object *object, struct type *type, const char *name,
		     struct member *member)
{
	struct member_search search = { .object = object, .name = name };
	__autofree char *others = NULL;

	if (type_complete(object, type))
		return -1;
	search_members(&search, type, 0, true, 0);
	if (!search.nr_found) {
		others = type_list_members(object, type);
		return fail("has no member '%s'; it has %s", name, others);
	}
	if (search.nr_found > 1)
		return fail("inherits '%s' from more than one base class",
			    name);
	if (!search.fixed)
		return fail(
			"has '%s' at no fixed offset, as in a virtual base class",
			name);
	*member = search.found;
	return 0;
}

bool type_dimension(struct type *array, unsigned int dimension, u64 *length)
{
	Dwarf_Die die;

	for_each_child(&die, &array->die) {
		if (dwarf_tag(&die) != DW_TAG_subrange_type || dimension--)
			continue;
		*length =
			die_number(&die, DW_AT_count,
				   die_number(&die, DW_AT_upper_bound, -1) + 1);
		return true;
	}
	return false;
}

bool type_find_enumerator(struct type *type, const char *name, u64 *value)
{
	Dwarf_Die die;

	for_each_child(&die, &type->die) {
		if (dwarf_tag(&die) == DW_TAG_enumerator &&
		    same_text(dwarf_diename(&die), name)) {
			*value = die_number(&die, DW_AT_const_value, 0);
			return true;
		}
	}
	return false;
}

Dwarf_Die *parameters_declared(Dwarf_Die *function, u32 *nr)
{
	Dwarf_Die origin = die_origin(function), die, *parameters = NULL;

	*nr = 0;
	for_each_child(&die, &origin) {
		/* The parameters of a pack have no names of their own. */
		if (dwarf_tag(&die) == DW_TAG_GNU_formal_parameter_pack)
			break;
		if (dwarf_tag(&die) == DW_TAG_formal_parameter)
			*array_add(parameters, *nr) = die;
	}
	return parameters;
}

bool parameter_in(Dwarf_Die *scope, Dwarf_Die *declared, Dwarf_Die *found)
{
	for_each_child(found, scope)
		if (dwarf_tag(found) == DW_TAG_formal_parameter &&
		    die_origin(found).addr == declared->addr)
			return true;
	return false;
}
