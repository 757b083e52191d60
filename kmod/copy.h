/* SPDX-License-Identifier: GPL-2.0-only */
/* What the tool links into a stub module. Like control.h, it is private to one release. */
#ifndef _LT_COPY_H
#define _LT_COPY_H

#include "portable.h"

/* A stamp, or a way in or out of a body. The copy hands its address to the module. */
struct lt_copy_point {
	u64 state[6]; /* the module's */
};

#endif
