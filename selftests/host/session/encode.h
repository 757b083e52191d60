/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef LT_ENCODE_H
#define LT_ENCODE_H

#include "plan/plan.h"

/* The results that @text describes, to be freed, or NULL. @plan gets their plan. */
void *encode_results(char *text, struct plan *plan, size_t *bytes);

#endif
