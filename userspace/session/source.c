// SPDX-License-Identifier: GPL-2.0-only

#include <sys/stat.h>

#include "session/source.h"
#include "util/text.h"

#define MAX_SOURCE_BYTES (64 << 20)
/* Fewer lines than this may all make their calls through macros. */
#define LEAST_CALLING_LINES 3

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

/* C++ source seldom spells a name with all its scopes. */
static bool spells(const char *source, const char *name)
{
	__autofree char *bare = xstrndup(name, strcspn(name, "(<."));
	const char *colon = strrchr(bare, ':');

	return source && text_mentions(source, colon ? colon + 1 : bare);
}

static bool is_declared_in_place(const struct profile_function *fn)
{
	for (u32 i = 0; i < fn->nr_lines; i++)
		if (fn->lines[i].line == fn->line)
			return spells(fn->lines[i].source, fn->name);
	return fn->nr_context && spells(fn->context[0].source, fn->name);
}

static bool spells_a_callee(const struct profile_line *line)
{
	for (u32 i = 0; i < line->callees.nr; i++)
		if (spells(line->source, line->callees.items[i]))
			return true;
	return false;
}

bool source_seems_wrong(const struct profile_function *function)
{
	u32 calling = 0, spelled = 0;

	for (u32 i = 0; i < function->nr_lines; i++) {
		const struct profile_line *line = &function->lines[i];

		calling += line->source && line->callees.nr;
		spelled += spells_a_callee(line);
	}
	return calling >= LEAST_CALLING_LINES && 4 * spelled < calling &&
	       !is_declared_in_place(function);
}
