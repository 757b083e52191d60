/* SPDX-License-Identifier: GPL-2.0-only */
/* The syntax of a target, and which functions it means. */
#ifndef LT_TARGET_H
#define LT_TARGET_H

#include "util/util.h"

#define ANONYMOUS "(anonymous namespace)::"

/* [WHERE:]FUNCTION[@FILE[:LINE]], [WHERE:]FILE:LINE or syscall:NAME. */
struct target {
	char *where; /* or NULL; a module's has underscores */
	char *function; /* NULL for FILE:LINE */
	char *syscall; /* the NAME, for which @function is the entry; or NULL */
	char *file; /* or NULL */
	unsigned int line; /* or 0 */
	/* A word that the function's symbols and its DW_AT_name all hold. */
	char *word;
};

/* A name that fits better hides those that fit less well. */
enum fit {
	FIT_NONE,
	FIT_PARTLY, /* the target leaves out a namespace, a class or "const" */
	FIT_EXACTLY,
};

int target_parse(struct target *target, const char *text);
void target_release(struct target *target);

/* Whether it has a *, ? or [. It may be the exact name of a C++ function even so. */
bool target_has_wildcard(const struct target *target);

/* The colon that ends the WHERE of @text, or NULL. */
const char *target_colon(const char *text);

/* @signature is @name with its parameters, or NULL if they are not known. */
enum fit target_fits_name(const struct target *target, const char *name,
			  const char *signature);

/* What the plan calls a function that fits. The caller frees it. */
char *target_label(const struct target *target, const char *name,
		   const char *signature);

/* @path is relative to the top of the sources, or absolute. */
bool target_fits_file(const struct target *target, const char *path);

#endif
