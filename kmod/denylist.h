/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _LT_DENYLIST_H
#define _LT_DENYLIST_H

#include "portable.h"

/* Whether probing @symbol of @object ("kernel" or a module) is unsafe. */
bool lt_denylist_has(const char *object, const char *symbol);

#endif
