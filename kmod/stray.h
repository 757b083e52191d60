/* SPDX-License-Identifier: GPL-2.0-only */
/* Hits of calls that have no record. */
#ifndef _LT_STRAY_H
#define _LT_STRAY_H

#include "function.h"

void lt_stray_init(void);
void lt_stray_count_from(u64 ns);
void lt_stray_hit(const struct lt_site *site, unsigned long frame);
bool lt_stray_enters_part(const struct lt_function *fn);
u64 lt_stray_hits(const struct lt_function *fn);
u64 lt_stray_unexplained(const struct lt_function *fn);

#endif
