/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _LT_DENYLIST_H
#define _LT_DENYLIST_H

#include "../portable.h"

/*
 * Why @symbol of @object ("kernel" or a module) must not be probed, as a clause
 * that can follow "because"; or NULL if it may be.
 */
const char *lt_denylist_reason(const char *object, const char *symbol);

#endif
