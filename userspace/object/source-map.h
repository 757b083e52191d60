/* SPDX-License-Identifier: GPL-2.0-only */
/* From an address to the functions and lines of the source that it was made of. */
#ifndef LT_SOURCE_MAP_H
#define LT_SOURCE_MAP_H

#include "object/object.h"

struct source_line {
	char *function; /* NULL in assembly code that has only a symbol */
	char *file; /* NULL with the line 0 */
	u32 line;
};

/*
 * The function that holds @address, followed by those that are inlined there, each
 * into the one before it. The last has the line of the instruction, and each other
 * has the line of its inlined call. There are none if the debug information does not
 * cover @address. The caller frees the array and its strings.
 */
struct source_line *object_source_at(struct object *object, u64 address,
				     size_t *nr);

void source_map_free(struct source_map *map);

#endif
