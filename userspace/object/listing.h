/* SPDX-License-Identifier: GPL-2.0-only */
/* The functions whose names match a shell pattern, each spelled as a target. */
#ifndef LT_LISTING_H
#define LT_LISTING_H

#include "util/util.h"

struct catalog;

struct listed {
	char *target;
	char *refusal; /* why it cannot be measured; or NULL */
};

struct listing {
	struct listed *items; /* by object, and then by name */
	size_t nr;
	char *unchecked; /* why only the names of some are known; or NULL */
};

/* Whether @text has wildcards, and is not the exact name of a function. */
bool listing_is_pattern(struct catalog *catalog, const char *text);

/*
 * Only functions with a symbol are found. The refusals are those that a symbol
 * shows. This stops once about @limit have none.
 */
int listing_find(struct listing *listing, struct catalog *catalog,
		 const char *pattern, size_t limit);

static inline size_t listing_count_usable(const struct listing *listing)
{
	size_t nr = 0;

	for (size_t i = 0; i < listing->nr; i++)
		nr += !listing->items[i].refusal;
	return nr;
}

static inline void listing_release(struct listing *listing)
{
	for (size_t i = 0; i < listing->nr; i++) {
		free(listing->items[i].target);
		free(listing->items[i].refusal);
	}
	free(listing->items);
	free(listing->unchecked);
}

#endif
