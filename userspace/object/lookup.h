/* SPDX-License-Identifier: GPL-2.0-only */
/* From a target's text to its function. */
#ifndef LT_LOOKUP_H
#define LT_LOOKUP_H

#include "object/catalog.h"
#include "object/function.h"

/* A target, and another spelling of it in case that one fits others too. */
struct alternative {
	char *target;
	char *fallback; /* or NULL */
	size_t where_bytes; /* of the "WHERE:" that starts both */
};

/* What a failed look-up may suggest. None of it has been tried. */
struct alternatives {
	/* Similar names, which are to follow @where if that is not NULL. */
	char **similar;
	char *where;
	/* Whole targets that the name fits, and the words that announce them. */
	struct alternative *namesakes;
	const char *heading;
	/* Code that is no target, but whose callers or callees may be. */
	struct object *object;
	const struct symbol *symbol;
	size_t nr_similar, nr_namesakes;
};

void alternatives_release(struct alternatives *alternatives);

/* @inside is that of struct plan_options. @alternatives may be NULL. */
struct function *lookup_function(struct catalog *catalog, const char *text,
				 const char *inside,
				 struct alternatives *alternatives);

enum lookup_result {
	LOOKUP_NOTHING,
	LOOKUP_ONE,
	LOOKUP_NAMESAKES, /* the name is known, but the target picks no one function */
};

/* What lookup_function() would find for a name, without gathering its code. */
enum lookup_result lookup_try(struct catalog *catalog, const char *text);

/* Writes the targets that start with @prefix, one a line, in order. */
void lookup_complete(struct catalog *catalog, const char *prefix, FILE *out);

#endif
