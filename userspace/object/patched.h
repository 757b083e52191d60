/* SPDX-License-Identifier: GPL-2.0-only */
/* Which functions of the running kernel live patches have replaced. */
#ifndef LT_PATCHED_H
#define LT_PATCHED_H

#include "util/util.h"

/*
 * The name of an enabled patch that replaces @symbol of @object ("kernel" or a
 * module), to be freed; or NULL. @position counts namesakes from 1; 0 is any.
 */
char *livepatch_find(const char *object, const char *symbol, size_t position);

#endif
