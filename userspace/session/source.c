// SPDX-License-Identifier: GPL-2.0-only

#include <sys/stat.h>

#include "session/source.h"

#define MAX_SOURCE_BYTES (64 << 20)

static u32 count_lines(const char *text)
{
	u32 nr = 1;

	while ((text = strchr(text, '\n')) && *++text)
		nr++;
	return nr;
}

static u32 last_line(const struct profile_function *function)
{
	u32 last = 0;

	for (u32 i = 0; i < function->nr_lines; i++)
		last = max(last, function->lines[i].line);
	return last;
}

/* A file that ends before the function does is only a namesake. */
static bool try_file(struct profile_function *function, const char *dir,
		     const char *file)
{
	__autofree char *path = xasprintf("%s/%s", dir, file);
	__autofree char *text = NULL;
	struct stat st;

	if (stat(path, &st) || !S_ISREG(st.st_mode) || !st.st_size)
		return false;
	text = file_read(path, MAX_SOURCE_BYTES, NULL);
	if (!text || count_lines(text) < last_line(function))
		return false;
	profile_set_source(function, text);
	return true;
}

bool source_from_trees(struct profile_function *function,
		       const char *const *trees, size_t nr)
{
	for (const char *tail = function->file; tail;
	     tail = strchr(tail, '/')) {
		tail += strspn(tail, "/");
		for (size_t i = 0; i < nr; i++)
			if (try_file(function, trees[i], tail))
				return true;
	}
	return false;
}

bool source_from_build(struct profile_function *function, const char *dir)
{
	if (!function->file)
		return false;
	if (function->file[0] == '/')
		return try_file(function, "", function->file);
	return dir && try_file(function, dir, function->file);
}
