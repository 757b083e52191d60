/* SPDX-License-Identifier: GPL-2.0-only */
/* Tells the user what to measure in place of a target that has failed. */
#ifndef LT_ADVICE_H
#define LT_ADVICE_H

#include "object/lookup.h"

/* Adds those of the @alternatives that can be planned to the error's message. */
void advise(struct catalog *catalog, const struct alternatives *alternatives);

#endif
