/* SPDX-License-Identifier: GPL-2.0-only */
/* Numbers strings from 0, in the order in which they are first seen. */
#ifndef LT_INTERN_H
#define LT_INTERN_H

#include "util/util.h"

/* All zero is an empty table. */
struct intern {
	void *root;
	char **texts; /* by number */
	u32 nr;
};

/* The number of the formatted text. A new one gets what @table->nr was. */
__printf(2, 3) u32 intern(struct intern *table, const char *fmt, ...);
void intern_release(struct intern *table);

#endif
