/* SPDX-License-Identifier: GPL-2.0-only */
/* The parts of an object that only this directory uses. */
#ifndef LT_OBJECT_PRIVATE_H
#define LT_OBJECT_PRIVATE_H

#include "object/image.h"

/* An array that the kernel's build made. Its size is 0 if there is none. */
struct table {
	const u8 *bytes;
	u64 address;
	u64 size;
};

/* The address that the offset stored @at bytes into @table leads to. */
static inline u64 table_relative(const struct table *table, size_t at)
{
	s32 offset;

	memcpy(&offset, table->bytes + at, sizeof(offset));
	return table->address + at + offset;
}

static inline u64 table_absolute(const struct table *table, size_t at)
{
	u64 address;

	memcpy(&address, table->bytes + at, sizeof(address));
	return address;
}

/*
 * A module keeps a table in a @section of its own. In the kernel it may be
 * merged into another, between the symbols @start and @stop.
 */
struct table object_table(struct object *object, const char *section,
			  const char *start, const char *stop);
/* The same without the bytes. */
struct table object_range(struct object *object, const char *name,
			  const char *start, const char *stop);

/*
 * Takes over the images. @debug is NULL if there is no separate debug file. The
 * running kernel has no symbols in its image, so it passes @symbols.
 */
struct object *object_create(const char *name, struct image *code,
			     struct image *debug, struct symbols *symbols);
void object_destroy(struct object *object);

/* Sets object->no_lines. */
__printf(2, 3) void object_lacks_lines(struct object *object, const char *fmt,
				       ...);

/* The image that holds the debug information, or NULL. */
struct image *object_debug_image(struct object *object);

/* Sets object->dwarf, if it can. That takes long enough to wait for a need. */
void object_load_dwarf(struct object *object);

/* Whether @address is in code that the kernel frees once it has run. */
bool object_is_init(struct object *object, u64 address);

void frames_free(struct frames *frames);
void patches_free(struct patches *patches);

#endif
