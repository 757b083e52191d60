// SPDX-License-Identifier: GPL-2.0-only

#include "collect/bare-frame.h"
#include "collect/namer.h"
#include "object/catalog.h"
#include "object/function.h"
#include "object/source-map.h"
#include "util/demangle.h"
#include "util/intern.h"

struct namer {
	struct catalog *catalog;
	struct object *object;
};

static struct object *open_build(struct catalog *catalog, const char *path,
				 const char *build_id)
{
	struct object *object;

	/* Without a slash, the catalog would take it for a kernel module. */
	if (*path != '/') {
		fail("%s is not a file", path);
		return NULL;
	}
	object = catalog_object(catalog, path);
	if (!object || !build_id || !strcmp(object->build_id ?: "", build_id))
		return object;
	fail("%s has build ID %s, but the one that ran had %s; run it again, or put that build back",
	     path, object->build_id ?: "none", build_id);
	return NULL;
}

struct namer *namer_open(const char *path, const char *build_id)
{
	struct namer *namer = xcalloc(1, sizeof(*namer));

	namer->catalog = catalog_create(NULL, 0, 0, false);
	namer->object = open_build(namer->catalog, path, build_id);
	if (!namer->object) {
		namer_close(namer);
		return NULL;
	}
	return namer;
}

void namer_close(struct namer *namer)
{
	catalog_destroy(namer->catalog);
	free(namer);
}

static void describe_from_dwarf(Dwarf_Die *die,
				struct profile_function *function)
{
	const char *file = function_place_of_die(die, &function->line);

	function->name = function_name_of_die(die);
	function->file =
		xstrdup(function_short_file(file, function_dir_of_die(die)));
}

char *namer_describe(struct namer *namer, u64 address,
		     struct profile_function *function)
{
	const struct symbol *symbol = object_symbol_at(namer->object, address);
	char *signature = symbol ? demangle_signature(symbol->name) : NULL;
	Dwarf_Die die;

	if (object_function_at(namer->object, address, &die))
		describe_from_dwarf(&die, function);
	/* gcc's DWARF leaves out the mangled names of static functions. */
	if (symbol && (signature || !function->name)) {
		free(function->name);
		function->name = function_name_of_symbol(symbol->name);
	}
	return signature;
}

struct frame_namer {
	struct catalog *catalog;
	/* Each object is searched for only once, whether or not it is found. */
	struct intern sought;
	struct object **objects; /* by their numbers in @sought; or NULL */
	size_t nr_objects;
};

struct frame_namer *frame_namer_create(const char *const *debug_files,
				       size_t nr)
{
	struct frame_namer *namer = xcalloc(1, sizeof(*namer));

	namer->catalog = catalog_create_lenient(debug_files, nr);
	return namer;
}

void frame_namer_destroy(struct frame_namer *namer)
{
	if (!namer)
		return;
	catalog_destroy(namer->catalog);
	intern_release(&namer->sought);
	free(namer->objects);
	free(namer);
}

static struct object *kernel_object(struct frame_namer *namer, const char *name)
{
	u32 i = intern(&namer->sought, "%s", name);

	if (i == namer->nr_objects)
		*array_add(namer->objects, namer->nr_objects) =
			catalog_object_with_dwarf(namer->catalog, name);
	return namer->objects[i];
}

static struct object *program_object(struct frame_namer *namer,
				     const struct plan_function *fn)
{
	u32 i = intern(&namer->sought, "%s %s", fn->object, fn->build_id ?: "");
	struct object *object = NULL;

	if (i < namer->nr_objects)
		return namer->objects[i];
	/* The first path may lead through a process that has ended. */
	if (fn->open)
		object = open_build(namer->catalog, fn->open, fn->build_id);
	if (!object)
		object = open_build(namer->catalog, fn->object, fn->build_id);
	*array_add(namer->objects, namer->nr_objects) = object;
	return object;
}

/* Appends the frames of @address, in @symbol of the object called @name. */
static void add_frames(struct profile_frames *frames, struct object *object,
		       const char *name, const char *symbol, u64 address)
{
	size_t nr;
	__autofree struct source_line *sources =
		object_source_at(object, address, &nr);

	if (!nr) {
		bare_frame_add(frames, name, symbol);
		return;
	}
	/* gcc's DWARF leaves out the mangled names of static functions. */
	if (!sources[0].function || (symbol && may_be_mangled(symbol))) {
		free(sources[0].function);
		sources[0].function =
			function_name_of_symbol(symbol ?: UNKNOWN_FUNCTION);
	}
	while (nr--)
		*array_add(frames->items, frames->nr) = (struct profile_frame){
			.function = sources[nr].function,
			.object = xstrdup(name),
			.file = sources[nr].file,
			.line = sources[nr].line,
			.inlined = nr > 0,
		};
}

void frame_namer_kernel(struct frame_namer *namer, const char *object,
			const char *symbol, u64 offset, u64 symbol_size,
			bool returns, struct profile_frames *frames)
{
	struct object *found = NULL;
	u64 address;

	/* No call in @symbol returns to its start, so that address has no line. */
	if (*symbol && (offset || !returns))
		found = kernel_object(namer, object);
	if (found && object_kernel_address(found, symbol, offset - returns,
					   symbol_size, &address))
		add_frames(frames, found, object, symbol, address);
	else
		bare_frame_add(frames, object, symbol);
}

void frame_namer_program(struct frame_namer *namer,
			 const struct plan_function *fn, u64 file_offset,
			 struct profile_frames *frames)
{
	struct object *object = program_object(namer, fn);
	const struct symbol *symbol;
	u64 address;

	if (!object) {
		/* The catalog refuses programs that cannot be probed, as in Go. */
		bare_frame_add_offset(frames, fn, file_offset);
	} else if (!object_code_address(object, file_offset, &address)) {
		bare_frame_add(frames, NULL, ANOTHER_FILE);
	} else {
		symbol = object_symbol_at(object, address);
		add_frames(frames, object, fn->object,
			   symbol ? symbol->name : NULL, address);
	}
}
