/* SPDX-License-Identifier: GPL-2.0-only */
/* The objects that targets can name. Each is opened once, when first needed. */
#ifndef LT_CATALOG_H
#define LT_CATALOG_H

#include <sys/types.h>

#include "object/live.h"

/* A file that was named with -k. */
struct given {
	char *path;
	char *name; /* of its object */
	char *build_id; /* or NULL */
	enum object_kind kind;
	bool has_code;
	bool used; /* a target lies in its object */
};

struct catalog {
	struct given *given;
	size_t nr_given;
	pid_t pid;
	bool live;
	bool lenient; /* files of another build are passed over in silence */

	struct object **objects;
	size_t nr_objects;
	struct kallsyms *kallsyms; /* use catalog_kallsyms() */
};

/* The arguments are those of planner_create(). */
struct catalog *catalog_create(const char *const *debug_files, size_t nr,
			       pid_t pid, bool live);
/*
 * For the running system, where a name without a line is better than none. Files that
 * cannot be read, or are of another build, are left out and cause no failure.
 */
struct catalog *catalog_create_lenient(const char *const *debug_files,
				       size_t nr);
void catalog_destroy(struct catalog *catalog);

/* @where is "kernel", the name of a module or the path of a program. */
struct object *catalog_object(struct catalog *catalog, const char *where);

/*
 * For searches through many objects: NULL, and no failure, unless the debug
 * information is at hand. Only the kernel's is worth a download.
 */
struct object *catalog_object_with_dwarf(struct catalog *catalog,
					 const char *where);

/* Whether a walk over the files of -k is to search the object of the @index-th. */
bool catalog_names_object(const struct catalog *catalog, size_t index);

const struct kallsyms *catalog_kallsyms(struct catalog *catalog);

/* Notes that a target lies in @object, for catalog_check_files(). */
void catalog_use(struct catalog *catalog, const struct object *object);

/* As planner_check_files() and planner_debug_file(). */
int catalog_check_files(const struct catalog *catalog);
char *catalog_debug_file(struct catalog *catalog, const char *name);

#endif
