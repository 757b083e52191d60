/* SPDX-License-Identifier: GPL-2.0-only */
/* Loads the module as modprobe would, or says why the kernel refuses it. */
#ifndef LT_LOAD_H
#define LT_LOAD_H

#include "util/util.h"

int load_module(void);

#endif
