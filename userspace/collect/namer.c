// SPDX-License-Identifier: GPL-2.0-only

#include "collect/namer.h"
#include "object/catalog.h"
#include "object/function.h"
#include "util/demangle.h"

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
