/* SPDX-License-Identifier: GPL-2.0-only */
/* Running the tool to plan the targets of func=. */
#ifndef _LT_HELPER_H
#define _LT_HELPER_H

#include "control.h"

int lt_helper_plan(const char *path, const char *targets, char **text,
		   u32 *bytes);

#endif
