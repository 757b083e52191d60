/* SPDX-License-Identifier: GPL-2.0-only */
/* Live patches that arrive during a session. */
#ifndef _LT_LIVEPATCH_H
#define _LT_LIVEPATCH_H

#include "function.h"

void lt_livepatch_event(const struct module *patch, unsigned long event);
void lt_livepatch_apply(struct lt_function *fn);

#endif
