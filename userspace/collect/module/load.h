/* SPDX-License-Identifier: GPL-2.0-only */
/* Loads the module as modprobe would, or says why the kernel refuses it. */
#ifndef LT_LOAD_H
#define LT_LOAD_H

#include "kmod/copy/unit.h"

#define STUBS_PATTERN "/sys/module/" LT_STUB_NAME "_*"

#include "util/util.h"

int load_module(void);

/* The file of an installed module, to be freed; or NULL. */
char *load_path_of(const char *name);

/* Unloads those modules of the copy engine that are no longer in use. */
void unload_stubs(void);

#endif
