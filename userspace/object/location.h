/* SPDX-License-Identifier: GPL-2.0-only */
/* Where DWARF says that a parameter is, in the few forms that a probe can read. */
#ifndef LT_LOCATION_H
#define LT_LOCATION_H

#include "kmod/core/site.h"
#include "object/object.h"

/* In place of a register: the canonical frame address. */
#define LOCATION_FRAME (LT_NONE - 1)

/* A register plus @offset or, with @load, the word that is stored there. */
struct location {
	s64 offset;
	u16 reg; /* LT_NONE for a constant */
	bool load;
};

/* The first @size bytes of the word that lies @offset bytes into a parameter. */
struct slice {
	u32 offset;
	u32 size;
};

enum located {
	LOCATED_NOWHERE, /* it is optimised out there */
	LOCATED_UNUSABLE, /* it would take more than a struct location */
	LOCATED_HERE,
};

/*
 * A point in a run of a function. Statements that need no instruction share an
 * address, and gcc 8 and later number them there as its views.
 */
struct point {
	struct object *object;
	Dwarf_Die body; /* the function that has the code, and the frame */
	u64 address;
	u64 view;
};

/* Without views, this finds the first location that DWARF lists for the address. */
enum located location_find(Dwarf_Die *parameter, struct point *point,
			   struct slice slice, struct location *location);
bool location_has_views(struct object *object, Dwarf_Die *parameter);

static inline bool location_same(const struct location *a,
				 const struct location *b)
{
	return a->reg == b->reg && a->offset == b->offset && a->load == b->load;
}

static inline bool location_is_register(const struct location *location)
{
	return location->reg < LOCATION_FRAME && !location->offset &&
	       !location->load;
}

#endif
