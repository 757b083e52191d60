/* SPDX-License-Identifier: GPL-2.0-only */
/* One description of the profile, by which it is read, written, copied and freed. */
#ifndef LT_SCHEMA_H
#define LT_SCHEMA_H

#include "profile/profile.h"

enum schema_type {
	SCHEMA_U64,
	SCHEMA_U32,
	SCHEMA_ID, /* a u32, where PROFILE_NONE is null */
	SCHEMA_BOOL,
	SCHEMA_STRING,
	SCHEMA_STRINGS,
	SCHEMA_HISTOGRAM,
	SCHEMA_INLINE, /* a structure whose keys are its owner's */
	SCHEMA_OBJECT,
	SCHEMA_ARRAY,
	SCHEMA_TREE, /* an array of nodes, which is saved nested */
	SCHEMA_VALUES, /* an array of values, which is saved as one object */
};

/*
 * A field with a HAS_ bit is saved if its structure, which then starts with the
 * bits, has that one. Any other is saved if it is not empty, or if @always.
 */
struct schema_field {
	const char *key;
	enum schema_type type;
	size_t offset;
	size_t nr_offset; /* of an array's count */
	const struct schema *of;
	u32 has;
	bool always;
	bool required; /* when reading */
};

struct schema {
	const struct schema_field *fields;
	size_t nr_fields;
	size_t size;
};

#define schema_for_each(field, schema) \
	for (field = (schema)->fields; \
	     field < (schema)->fields + (schema)->nr_fields; field++)

/* A histogram's bucket, as it is saved. */
struct schema_bucket {
	u64 from_ns;
	u64 to_ns;
	u64 count;
};

extern const struct schema profile_schema, function_schema, bucket_schema;
extern const struct schema slow_call_schema, open_call_schema, followed_schema;
extern const struct schema node_schema, call_schema, times_schema;
extern const struct schema frame_schema, stack_schema, group_schema;

/* Frees all that @item points to, and zeroes it. */
void schema_clear(const struct schema *schema, void *item);
/* Overwrites @to with a copy of @from and of all that it points to. */
void schema_copy(const struct schema *schema, void *to, const void *from);

#endif
