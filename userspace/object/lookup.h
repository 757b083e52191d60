/* SPDX-License-Identifier: GPL-2.0-only */
/* From a target's text to its function. */
#ifndef LT_LOOKUP_H
#define LT_LOOKUP_H

#include "object/catalog.h"
#include "object/function.h"

/* @inside is that of struct plan_options. */
struct function *lookup_function(struct catalog *catalog, const char *text,
				 const char *inside);

/* Writes the targets that start with @prefix, one a line, in order. */
void lookup_complete(struct catalog *catalog, const char *prefix, FILE *out);

#endif
