/* SPDX-License-Identifier: GPL-2.0-only */
/* Picks the names that somebody may have meant. */
#ifndef LT_SUGGEST_H
#define LT_SUGGEST_H

#include "util/util.h"

#define MAX_SUGGESTIONS 8

struct suggestions {
	const char *wanted;
	char *names[MAX_SUGGESTIONS]; /* the nearest first; the user frees them */
	size_t distances[MAX_SUGGESTIONS];
};

void suggestions_offer(struct suggestions *suggestions, const char *name);

#endif
