// SPDX-License-Identifier: GPL-2.0-only

#include <dwarf.h>

#include "calls/namer.h"
#include "object/catalog.h"
#include "object/names.h"
#include "object/private.h"
#include "object/units.h"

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
	object_load_dwarf(namer->object);
	return namer;
}

void namer_close(struct namer *namer)
{
	catalog_destroy(namer->catalog);
	free(namer);
}

static void describe_from_dwarf(struct object *object, u64 address,
				struct profile_function *function)
{
	const struct cu *unit = units_at(object, address);
	const struct scope *scope = unit ? unit_function_at(unit, address) :
					   NULL;
	Dwarf_Die die, unit_die;
	Dwarf_Attribute dir;
	const char *file;
	int line;

	if (!scope)
		return;
	die = scope->die;
	unit_die = unit->die;
	function->name = function_name_of_die(&die);
	file = function_short_file(function_file_of_die(&die),
				   dwarf_formstring(dwarf_attr(&unit_die,
							       DW_AT_comp_dir,
							       &dir)));
	if (file)
		function->file = xstrdup(file);
	if (!dwarf_decl_line(&die, &line) && line > 0)
		function->line = line;
}

char *namer_describe(struct namer *namer, u64 address,
		     struct profile_function *function)
{
	const struct symbol *symbol = object_symbol_at(namer->object, address);
	char *signature = symbol ? signature_of_symbol(symbol->name) : NULL;

	if (namer->object->dwarf)
		describe_from_dwarf(namer->object, address, function);
	/* gcc's DWARF leaves out the mangled names of static functions. */
	if (symbol && (signature || !function->name)) {
		free(function->name);
		function->name = function_name_of_symbol(symbol->name);
	}
	return signature;
}
