/* SPDX-License-Identifier: GPL-2.0-only */
/* Files as a process sees them. A @pid of 0 stands for the tool itself. */
#ifndef LT_PROCESS_H
#define LT_PROCESS_H

#include <sys/types.h>

#include "util/util.h"

/* A path by which the tool can open @path, to be freed; NULL if none exists. */
char *process_path(pid_t pid, const char *path);

/*
 * Likewise for a program or library, but the file that the process has mapped
 * comes first, even if it was deleted or replaced since. Sets @name to the
 * absolute path that the process knows it by.
 */
char *process_program(pid_t pid, const char *path, char **name);

#endif
