// SPDX-License-Identifier: GPL-2.0-only

#include <sys/stat.h>

#include "analysis/source.h"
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

/*
 * Takes the text of @file, as profile_set_source() means that, from @dir/@tail. A
 * file that ends before the function does is only a namesake.
 */
static bool try_file(struct profile_function *function, const char *file,
		     const char *dir, const char *tail)
{
	__autofree char *path = xasprintf("%s/%s", dir, tail);
	__autofree char *text = NULL;
	struct stat st;

	if (stat(path, &st) || !S_ISREG(st.st_mode) || !st.st_size)
		return false;
	text = file_read(path, MAX_SOURCE_BYTES, NULL);
	if (!text || count_lines(text) < profile_last_line(function, file))
		return false;
	profile_set_source(function, file, text);
	return true;
}

/* The file of line @id, if that is the first line in another file; or NULL. */
static const char *new_file(const struct profile_function *function, u32 id)
{
	const struct profile_line *line = &function->lines[id];

	return id && same_text(line->file, line[-1].file) ? NULL : line->file;
}

static bool try_trees(struct profile_function *function, const char *file,
		      const char *const *trees, size_t nr)
{
	for (const char *tail = file ?: function->file; tail;
	     tail = strchr(tail, '/')) {
		tail += strspn(tail, "/");
		for (size_t i = 0; i < nr; i++)
			if (try_file(function, file, trees[i], tail))
				return true;
	}
	return false;
}

bool source_from_trees(struct profile_function *function,
		       const char *const *trees, size_t nr)
{
	for (u32 i = 0; i < function->nr_lines; i++)
		if (new_file(function, i))
			try_trees(function, new_file(function, i), trees, nr);
	return try_trees(function, NULL, trees, nr);
}

static bool try_build(struct profile_function *function, const char *file,
		      const char *dir)
{
	const char *path = file ?: function->file;

	if (path && *path == '/')
		dir = "";
	return path && dir && try_file(function, file, dir, path);
}

bool source_from_build(struct profile_function *function, const char *dir)
{
	for (u32 i = 0; i < function->nr_lines; i++)
		if (new_file(function, i))
			try_build(function, new_file(function, i), dir);
	return try_build(function, NULL, dir);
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
		if (fn->lines[i].line == fn->line && !fn->lines[i].file)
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
