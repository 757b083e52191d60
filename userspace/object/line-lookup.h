/* SPDX-License-Identifier: GPL-2.0-only */
/* From FILE:LINE to the function that holds the line. */
#ifndef LT_LINE_LOOKUP_H
#define LT_LINE_LOOKUP_H

#include "object/catalog.h"
#include "object/target.h"

/* A target that names the function of @target's file and line, to be freed. */
char *line_lookup(struct catalog *catalog, const struct target *target);

/*
 * For each unit, whether it may have code from a file with the base name of @file.
 * This needs object->dwarf. The caller frees the array.
 */
bool *units_with_file(struct object *object, const char *file);

#endif
