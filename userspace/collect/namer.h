/* SPDX-License-Identifier: GPL-2.0-only */
/* Names for the addresses in a program or a library. */
#ifndef LT_NAMER_H
#define LT_NAMER_H

#include "profile/profile.h"

struct namer;

/* @build_id may be NULL. Fails if the file is no longer that build. */
struct namer *namer_open(const char *path, const char *build_id);
void namer_close(struct namer *namer);

/*
 * Sets what is known of @function's name, file and line. For C++, returns its
 * name with its parameters, for the caller to free.
 */
char *namer_describe(struct namer *namer, u64 address,
		     struct profile_function *function);

#endif
