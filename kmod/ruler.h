/* SPDX-License-Identifier: GPL-2.0-only */
/* The module's own code, planned like any other so that it can be measured. */
#ifndef _LT_RULER_H
#define _LT_RULER_H

#include "function.h"

#define LT_NR_KERNEL_RULERS 2

const struct lt_plan_function *lt_ruler_plan(unsigned int i);
int lt_ruler_locate(const struct lt_function *fn, unsigned long *bases,
		    char *message);
s64 lt_ruler_bare_ticks(void);
s64 lt_ruler_least_ticks(void);
void lt_ruler_repeat(unsigned int runs);
void lt_ruler_init(void);

#endif
