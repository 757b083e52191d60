// SPDX-License-Identifier: GPL-2.0-only
/* Takes the place of namer.c in a tool built with PLANNER=n. */

#include "collect/namer.h"

struct namer *namer_open(const char *path, const char *build_id)
{
	fail("%s: this linetimes was built without libdw (PLANNER=n); for names, preload liblinetimes.so yourself and give its file to a full linetimes",
	     path);
	return NULL;
}

void namer_close(struct namer *namer)
{
}

char *namer_describe(struct namer *namer, u64 address,
		     struct profile_function *function)
{
	return NULL;
}
