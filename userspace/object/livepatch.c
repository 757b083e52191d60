// SPDX-License-Identifier: GPL-2.0-only

#include "object/livepatch.h"
#include "object/patched.h"
#include "object/private.h"
#include "object/symbols.h"

size_t livepatch_position(struct object *object, const struct symbol *symbol)
{
	size_t position = 1;

	for_each_symbol_of_stem(other, object->symbols, symbol->name)
		if (!strcmp(other->name, symbol->name) &&
		    (object->kind == OBJECT_KERNEL ?
			     other->address < symbol->address :
			     other < symbol))
			position++;
	return position;
}

char *livepatch_of(struct object *object, const struct symbol *symbol)
{
	return livepatch_find(object->name, symbol->name,
			      livepatch_position(object, symbol));
}

/* A struct klp_func starts with pointers to the old name and the new code. */
const char *livepatch_replacement(struct object *patch, const char *name)
{
	struct table data = object_table(patch, ".data", NULL, NULL);
	const struct symbol *symbol;
	const u8 *old_name;

	for (size_t at = 0; at + 2 * sizeof(u64) <= data.size;
	     at += sizeof(u64)) {
		old_name = object_bytes(patch, table_absolute(&data, at),
					strlen(name) + 1);
		if (!old_name || memcmp(old_name, name, strlen(name) + 1))
			continue;
		symbol = object_symbol_at(patch,
					  table_absolute(&data,
							 at + sizeof(u64)));
		if (symbol && symbol->function)
			return symbol->name;
	}
	return NULL;
}
