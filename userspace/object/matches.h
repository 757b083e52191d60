/* SPDX-License-Identifier: GPL-2.0-only */
/* The functions of the source that a target could mean. */
#ifndef LT_MATCHES_H
#define LT_MATCHES_H

#include "object/catalog.h"
#include "object/function.h"
#include "object/target.h"
#include "object/units.h"

/* The function's origin in one unit. */
struct sighting {
	const struct cu *unit;
	Dwarf_Die origin;
};

struct match {
	struct object *object;
	enum fit fit;
	char *name;
	char *signature; /* or NULL */
	const char *file; /* or NULL */
	const char *dir; /* or NULL */
	char *path; /* @file, for comparing and for messages; or NULL */
	unsigned int line; /* 0 without debug information */
	bool wanted; /* it is in the target's FILE, or the target names none */
	bool everywhere; /* all units were searched */

	struct sighting *sightings; /* none without debug information */
	size_t nr_sightings;
	const struct symbol **symbols; /* those that fit the target */
	size_t nr_symbols;
};

struct matches {
	const struct target *target;
	const char *inside; /* as in struct plan_options */
	bool only_fortran; /* for matches_add_inlined() */
	struct match *items;
	size_t nr;
};

/* Adds the functions that have a symbol. This reads their own units only. */
void matches_add_symbols(struct matches *matches, struct object *object);

/* Adds those without a symbol too, and finds all the copies of the others. */
void matches_add_inlined(struct matches *matches, struct object *object);

/* Whether @symbol is the code of a function that some target can name. */
bool symbol_is_target(struct object *object, const struct symbol *symbol);

/* Whether @match is in the FILE of @target, which need not be the one it was for. */
bool match_is_in_file(const struct match *match, const struct target *target);

/* Whether the copies of @match that matter can lie in units not yet read. */
bool match_is_incomplete(const struct match *match);

/* The name of another function that has the code of @symbol, to free; or NULL. */
char *folded_twin(struct object *object, const struct symbol *symbol);

void matches_release(struct matches *matches);

/* function.c */

/* Why the code at @symbol, which is called @name, cannot be measured; or NULL. */
char *symbol_refusal(struct catalog *catalog, struct object *object,
		     const struct symbol *symbol, const char *name);
/* Whether @symbol is kernel code that does run, but must not be probed. */
bool object_is_forbidden(struct object *object, const struct symbol *symbol);
struct function *function_create(const struct match *match,
				 struct catalog *catalog, const char *inside);

#endif
