/* SPDX-License-Identifier: GPL-2.0-only */
/* Getting liblinetimes.so into a command, and its measurements out. */
#ifndef LT_CALLS_PRELOAD_H
#define LT_CALLS_PRELOAD_H

#include "lib/area.h"
#include "util/util.h"

struct preload {
	int fd;
	struct area *shared;
	struct area *copy;
	struct area header; /* as it began, out of the command's reach */
};

/* Makes the area, and sets the environment that the command will inherit. */
int preload_begin(struct preload *preload, u32 max_paths, u32 max_trace);
/* Stops the clock and copies the area. The copy lasts until preload_end(). */
struct area *preload_collect(struct preload *preload);
void preload_end(struct preload *preload);

/* Fails with the reason why no hook ran. @loaded: the library did. */
int preload_explain(const char *command, bool loaded);

#endif
