/* SPDX-License-Identifier: GPL-2.0-only */
/* Profiles from the compiler's hooks, as liblinetimes.so records them. */
#ifndef LT_CALLS_H
#define LT_CALLS_H

#include <sys/types.h>

#include "profile/profile.h"

/* Whether the @size bytes at @data start as the library's files do. */
bool calls_recognise(const void *data, size_t size);

/*
 * The profile of the area at @data, which is aligned as malloc() does it and
 * may hold anything. @name is for messages. @command is the process that has
 * just been waited for, or 0 if the area comes from a file. NULL on failure.
 */
struct profile *calls_profile(const char *name, const void *data, size_t size,
			      pid_t command);

#endif
