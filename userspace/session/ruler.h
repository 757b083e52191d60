/* SPDX-License-Identifier: GPL-2.0-only */
/* Code in the tool itself on which the module measures what uprobes cost. */
#ifndef LT_RULER_H
#define LT_RULER_H

#include <stdio.h>

/*
 * Writes the ruler's functions, which go last in a plan that has a function in
 * a program. Their object is /proc/self/exe.
 */
void ruler_write_plan(FILE *out);

/* Runs it: after LT_IOC_ARM and before LT_IOC_BEGIN. */
void ruler_run(void);

#endif
