// SPDX-License-Identifier: GPL-2.0-only
/* Which function a node stands for, whatever process and address it had. */
#include <search.h>

#include "collect/hooks/reader.h"
#include "collect/namer.h"
#include "object/build-id.h"

/* More than a real run has; it bounds the work that a bad file can cause. */
#define MAX_FILES 4096
#define MAX_TEXT_BYTES 8192UL

struct code_file {
	char *path;
	char *build_id; /* or NULL */
	struct namer *namer; /* or NULL */
	u32 nr_unnamed;
};

static const char *text_at(const struct reader *reader, const char *text)
{
	size_t left = reader->data + reader->size - text;

	return memchr(text, '\0', min(left, MAX_TEXT_BYTES)) ? text : NULL;
}

static u32 file_find(struct reader *reader, const struct buffer_object *object)
{
	__autofree char *path = realpath(object->path, NULL) ?:
					xstrdup(object->path);
	__autofree char *build_id =
		object->build_id_size ? build_id_format(object->build_id,
							object->build_id_size) :
					NULL;
	struct code_file *file;

	for (u32 i = 0; i < reader->nr_files; i++)
		if (!strcmp(reader->files[i].path, path) &&
		    !strcmp(reader->files[i].build_id ?: "", build_id ?: ""))
			return i;
	if (reader->nr_files == MAX_FILES)
		return PROFILE_NONE;
	file = array_add(reader->files, reader->nr_files);
	file->path = xstrdup(path);
	file->build_id = xstrdup(build_id);
	if (!*path)
		return reader->nr_files - 1;
	file->namer = namer_open(path, build_id);
	if (!file->namer)
		profile_strings_addf(&reader->profile->warnings,
				     "functions are shown by address: %s",
				     error_message());
	return reader->nr_files - 1;
}

static struct profile_function *function_add(struct reader *reader)
{
	struct profile *profile = reader->profile;
	struct profile_function *function =
		array_add(profile->functions, profile->nr_functions);

	*array_add(reader->signatures, reader->nr_signatures) = NULL;
	function->has = HAS_UNWOUND;
	function->times.has = HAS_MAX;
	return function;
}

static void add_by_address(struct reader *reader, struct code_file *file,
			   u64 address)
{
	struct profile_function *function = function_add(reader);

	if (*file->path)
		function->object = xstrdup(file->path);
	function->build_id = xstrdup(file->build_id);
	if (file->namer)
		reader->signatures[reader->nr_signatures - 1] =
			namer_describe(file->namer, address, function);
	if (function->name)
		return;
	function->name = xasprintf("%s+%#llx", basename(file->path), address);
	file->nr_unnamed++;
}

static u32 find_by_address(struct reader *reader,
			   const struct buffer_node *node)
{
	const struct buffer_object *object =
		reader_at(reader, node->code, sizeof(*object));
	u32 *file, *index;
	u64 address;

	if (!object || object->build_id_size > BUFFER_MAX_BUILD_ID ||
	    !text_at(reader, object->path))
		return PROFILE_NONE;
	file = reader_index(&reader->files_by_record, node->code, 0);
	if (*file == PROFILE_NONE)
		*file = file_find(reader, object);
	if (*file == PROFILE_NONE)
		return PROFILE_NONE;
	address = node->key - object->bias;
	index = reader_index(&reader->functions_by_place, *file, address);
	if (*index == PROFILE_NONE) {
		*index = reader->profile->nr_functions;
		add_by_address(reader, &reader->files[*file], address);
	}
	return *index;
}

static u64 hash_text(const char *text)
{
	u64 hash = 0xcbf29ce484222325;

	while (*text)
		hash = (hash ^ (u8)*text++) * 0x100000001b3;
	return hash;
}

static u32 find_by_name(struct reader *reader, const struct buffer_node *node)
{
	const struct buffer_name *name =
		reader_at(reader, node->code, sizeof(*name));
	struct profile_function *function;
	const char *file;
	u32 *index;

	if (!name || !text_at(reader, name->text))
		return PROFILE_NONE;
	file = text_at(reader, name->text + strlen(name->text) + 1);
	if (!file)
		return PROFILE_NONE;
	/* The high bit keeps these keys apart from the indexes of files. */
	index = reader_index(&reader->functions_by_place,
			     hash_text(file) | BIT(63), hash_text(name->text));
	if (*index != PROFILE_NONE)
		return *index;
	*index = reader->profile->nr_functions;
	function = function_add(reader);
	function->name = xstrdup(*name->text ? name->text : "?");
	function->file = *file ? xstrdup(file) : NULL;
	function->line = name->line;
	return *index;
}

u32 functions_find(struct reader *reader, const struct buffer_node *node)
{
	if (node->kind == NODE_ADDRESS)
		return find_by_address(reader, node);
	if (node->kind == NODE_NAMED)
		return find_by_name(reader, node);
	return PROFILE_NONE;
}

/* Overloads get their parameters; other names are shorter without. */
static void name_overloads(struct reader *reader)
{
	struct profile_function *functions = reader->profile->functions;
	__autofree bool *overloaded =
		xcalloc(reader->nr_signatures + 1, sizeof(bool));
	char **signatures = reader->signatures;
	void *by_name = NULL;

	for (u32 i = 0; i < reader->nr_signatures; i++) {
		u32 *first;

		if (!signatures[i])
			continue;
		first = reader_index(&by_name, hash_text(functions[i].name), 0);
		if (*first == PROFILE_NONE)
			*first = i;
		overloaded[*first] |=
			!!strcmp(signatures[*first], signatures[i]);
	}
	for (u32 i = 0; i < reader->nr_signatures; i++) {
		u64 hash = hash_text(functions[i].name);

		if (signatures[i] &&
		    overloaded[*reader_index(&by_name, hash, 0)]) {
			free(functions[i].name);
			functions[i].name = signatures[i];
		} else {
			free(signatures[i]);
		}
	}
	tdestroy(by_name, free);
}

void functions_finish(struct reader *reader)
{
	name_overloads(reader);
	for (u32 i = 0; i < reader->nr_files; i++) {
		struct code_file *file = &reader->files[i];

		if (file->namer && file->nr_unnamed)
			profile_strings_addf(
				&reader->profile->warnings,
				"functions are shown by address: %s has no symbols for %u of them; build it with -g and do not strip it, or install its debug file",
				file->path, file->nr_unnamed);
		if (file->namer)
			namer_close(file->namer);
		free(file->path);
		free(file->build_id);
	}
	free(reader->files);
	free(reader->signatures);
	tdestroy(reader->files_by_record, free);
	tdestroy(reader->functions_by_place, free);
}
