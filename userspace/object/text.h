/* SPDX-License-Identifier: GPL-2.0-only */
/* Small questions about names and paths. */
#ifndef LT_OBJECT_TEXT_H
#define LT_OBJECT_TEXT_H

#include "util/util.h"

static inline bool starts_with(const char *text, const char *prefix)
{
	return !strncmp(text, prefix, strlen(prefix));
}

static inline bool ends_with(const char *text, const char *suffix)
{
	size_t len = strlen(text), n = strlen(suffix);

	return len >= n && !strcmp(text + len - n, suffix);
}

/* The kernel spells a module's name with underscores. */
static inline char *module_name_of(const char *text, size_t len)
{
	char *name = xstrndup(text, len);

	for (char *dash = name; (dash = strchr(dash, '-'));)
		*dash = '_';
	return name;
}

#endif
