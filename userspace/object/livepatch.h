/* SPDX-License-Identifier: GPL-2.0-only */
/* Which functions of the running kernel are replaced by live patches. */
#ifndef LT_LIVEPATCH_H
#define LT_LIVEPATCH_H

#include "object/object.h"

/* Live patches count namesakes from 1, in the order of kallsyms. */
size_t livepatch_position(struct object *object, const struct symbol *symbol);

/* The module of the live patch that replaces @symbol, to be freed; or NULL. */
char *livepatch_of(struct object *object, const struct symbol *symbol);

/* The function that the live patch @patch puts in place of @name, or NULL. */
const char *livepatch_replacement(struct object *patch, const char *name);

#endif
