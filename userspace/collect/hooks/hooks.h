/* SPDX-License-Identifier: GPL-2.0-only */
/* Calls from the compiler's hooks, as liblinetimes.so records them. */
#ifndef LT_HOOKS_H
#define LT_HOOKS_H

#include "collect/collector.h"

/* Whether the @size bytes at @data start as the library's files do. */
bool hooks_recognise(const void *data, size_t size);

/*
 * Reads the buffer at @data, which is aligned as malloc() does it and may hold
 * anything. @name is for messages. @command is the process that has just been
 * waited for, or 0 if the buffer comes from a file.
 */
int hooks_parse(struct counts *counts, const char *name, const void *data,
		size_t size, pid_t command);

/* Fails with the reason why no hook ran. @loaded: the library did. */
int hooks_explain(const char *command, bool loaded);

#endif
