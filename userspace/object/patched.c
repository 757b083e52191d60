// SPDX-License-Identifier: GPL-2.0-only

#include <glob.h>

#include "object/patched.h"

#define LIVEPATCH "/sys/kernel/livepatch/"
#define MAX_ATTRIBUTE_BYTES 4096

/* @path is LIVEPATCH/PATCH/OBJECT/FUNCTION,POSITION. */
static char *enabled_patch(const char *path, size_t position)
{
	const char *patch = path + strlen(LIVEPATCH);
	int len = strcspn(patch, "/");
	size_t patched = strtoul(strrchr(path, ',') + 1, NULL, 10);
	__autofree char *file = xasprintf(LIVEPATCH "%.*s/enabled", len, patch);
	__autofree char *enabled = file_read(file, MAX_ATTRIBUTE_BYTES, NULL);

	if (!enabled || *enabled != '1' ||
	    (position && patched && patched != position))
		return NULL;
	return xstrndup(patch, len);
}

char *livepatch_find(const char *object, const char *symbol, size_t position)
{
	__autofree char *pattern =
		xasprintf(LIVEPATCH "*/%s/%s,*",
			  strcmp(object, "kernel") ? object : "vmlinux",
			  symbol);
	char *patch = NULL;
	glob_t found;

	if (glob(pattern, 0, NULL, &found))
		return NULL;
	for (size_t i = 0; !patch && i < found.gl_pathc; i++)
		patch = enabled_patch(found.gl_pathv[i], position);
	globfree(&found);
	return patch;
}
