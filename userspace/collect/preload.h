/* SPDX-License-Identifier: GPL-2.0-only */
/* Getting liblinetimes.so into a command, with memory that it shares with the tool. */
#ifndef LT_COLLECT_PRELOAD_H
#define LT_COLLECT_PRELOAD_H

#include "util/util.h"

/*
 * Makes and maps @size bytes, and sets the environment that the command will inherit, in
 * which @variable names them. The caller closes @fd. NULL on failure.
 */
void *preload_share(const char *variable, u64 size, int *fd);

#endif
