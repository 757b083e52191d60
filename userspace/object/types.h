/* SPDX-License-Identifier: GPL-2.0-only */
/* Types, their members, and the parameters of functions, from DWARF. */
#ifndef LT_TYPES_H
#define LT_TYPES_H

#include "object/object.h"

/* How deep types are followed into each other. Broken DWARF may have a cycle. */
#define MAX_TYPE_DEPTH 32

enum type_kind {
	TYPE_VOID,
	TYPE_SIGNED, /* these two include characters, bool and enums */
	TYPE_UNSIGNED,
	TYPE_FLOAT,
	TYPE_POINTER,
	TYPE_REFERENCE,
	TYPE_ARRAY,
	TYPE_STRUCT, /* or union, or class */
	TYPE_OTHER,
};

/* A type without its typedefs and qualifiers. */
struct type {
	Dwarf_Die die;
	enum type_kind kind;
	u64 size; /* or 0 if that is not known */
	bool character;
};

struct member {
	struct type type;
	u64 bit_offset;
	u32 bits; /* of a bit field; or 0 */
};

/* The value of a constant attribute of @die or of its origin. */
u64 die_number(Dwarf_Die *die, unsigned int attribute, u64 absent);

/* Of a parameter, a member, a function's result, or what a pointer or array has. */
struct type type_of(Dwarf_Die *die);

/* Replaces a structure that is only declared with its definition in another unit. */
int type_complete(struct object *object, struct type *type);

/* For a DW_TAG_member or DW_TAG_inheritance. False if it has no fixed place. */
bool member_read(Dwarf_Die *die, struct member *member);
/* Whether @die, a child of a structure, is a member or a base that takes room in it. */
bool member_is_data(Dwarf_Die *die);

/*
 * Also looks into anonymous members and base classes. The message of a failure
 * continues a sentence whose subject is the structure.
 */
int type_find_member(struct object *object, struct type *type, const char *name,
		     struct member *member);

/* Their names with commas between, or "none". To be freed. */
char *type_list_members(struct object *object, struct type *type);

/* The length of a @dimension of an array, or 0 if it is open. False past the last. */
bool type_dimension(struct type *array, unsigned int dimension, u64 *length);

bool type_find_enumerator(struct type *type, const char *name, u64 *value);

/* The parameters as the source declares them. The caller frees the array. */
Dwarf_Die *parameters_declared(Dwarf_Die *function, u32 *nr);
/* The entry that the body or inlined copy @scope has for a @declared parameter. */
bool parameter_in(Dwarf_Die *scope, Dwarf_Die *declared, Dwarf_Die *found);

#endif
