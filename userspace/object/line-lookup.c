// SPDX-License-Identifier: GPL-2.0-only
/*
 * DWARF says where a function starts in the source, but not where it ends. So a line
 * is taken to be in a function if the next line with code is, and the function has
 * started by then. This also places comments, blank lines and the parameters.
 *
 * A header has code in thousands of the kernel's units. Their line tables are quick
 * to read, and only the unit that has that next line is parsed.
 */

#include <dwarf.h>

#include "object/line-lookup.h"
#include "object/line-table.h"
#include "object/names.h"
#include "object/private.h"
#include "object/symbols.h"
#include "object/units.h"

#define MAX_FILES_SHOWN 20

/* A row of a line table. */
struct code {
	u32 line; /* 0 if there is no such row */
	u64 address;
	size_t unit;
};

/* A file that fits the target, and its code nearest to the target's line. */
struct source_file {
	struct object *object;
	char *path;
	struct code before, from; /* below the line; at the line or above it */
};

struct file_search {
	const struct target *target;
	struct source_file *files;
	size_t nr_files;
	char *no_lines; /* why the first object without lines has none; or NULL */
};

/* A function that may hold a line. */
struct holder {
	char *name; /* or NULL */
	const char *file;
	unsigned int line;
	int merit; /* decides among the functions of one line */
};

static struct line_table *read_table(struct object *object, size_t unit,
				     const char *file)
{
	Dwarf_Die die;

	/* The units that dwz or -fdebug-types-section make borrow another's table. */
	if (!units_die(object, unit, &die) ||
	    dwarf_tag(&die) == DW_TAG_partial_unit ||
	    dwarf_tag(&die) == DW_TAG_type_unit)
		return NULL;
	units_note_read(object, unit);
	return line_table_read_naming(object, &die, basename(file));
}

bool *units_with_file(struct object *object, const char *file)
{
	size_t count = units_count(object), nr_rows;
	bool *marks = xcalloc(count, sizeof(*marks));

	for (size_t i = 0; i < count; i++) {
		struct line_table *table = read_table(object, i, file);

		marks[i] = table && line_table_rows(table, &nr_rows);
		line_table_free(table);
	}
	return marks;
}

/* The entry for the file @name of @unit, or NULL if that does not fit the target. */
static struct source_file *file_named(struct file_search *search,
				      struct object *object, size_t unit,
				      const char *name)
{
	__autofree char *path = NULL;
	__autofree char *full = NULL;
	struct source_file *file;
	Dwarf_Die die;

	if (!name || strcmp(basename(name), basename(search->target->file)))
		return NULL;
	if (*name != '/' && units_die(object, unit, &die))
		full = xasprintf("%s/%s", function_dir_of_die(&die) ?: ".",
				 name);
	if (!target_fits_file(search->target, name) &&
	    !target_fits_file(search->target, full))
		return NULL;
	path = path_simplified(name);
	for (size_t i = 0; i < search->nr_files; i++)
		if (search->files[i].object == object &&
		    !strcmp(search->files[i].path, path))
			return &search->files[i];
	file = array_add(search->files, search->nr_files);
	file->object = object;
	file->path = xstrdup(path);
	return file;
}

static void search_unit(struct file_search *search, struct object *object,
			size_t unit)
{
	struct line_table *table =
		read_table(object, unit, search->target->file);
	const struct line_start *rows;
	struct source_file *file = NULL;
	size_t nr = 0;

	rows = table ? line_table_rows(table, &nr) : NULL;
	for (size_t i = 0; i < nr; i++) {
		struct code code = { rows[i].line, rows[i].address, unit };

		if (!i || rows[i].file != rows[i - 1].file) {
			__autofree char *name =
				line_table_file(table, rows[i].file);

			file = file_named(search, object, unit, name);
		}
		if (!file || !code.line)
			continue;
		if (code.line < search->target->line) {
			if (code.line > file->before.line)
				file->before = code;
		} else if (!file->from.line || code.line < file->from.line) {
			file->from = code;
		}
	}
	line_table_free(table);
}

static void search_object(struct file_search *search, struct object *object)
{
	object_load_dwarf(object);
	if (!object->dwarf && !search->no_lines)
		search->no_lines = xstrdup(object->no_lines);
	for (size_t i = 0; object->dwarf && i < units_count(object); i++)
		search_unit(search, object, i);
}

static int search_named(struct file_search *search, struct catalog *catalog,
			const char *where)
{
	struct object *object = catalog_object(catalog, where);

	if (object)
		search_object(search, object);
	return object ? 0 : -1;
}

static bool is_exact(const struct file_search *search,
		     const struct source_file *file)
{
	__autofree char *wanted = path_simplified(search->target->file);

	return !strcmp(file->path, wanted);
}

static void search_system(struct file_search *search, struct catalog *catalog)
{
	char **modules;
	size_t nr;

	if (search_named(search, catalog, "kernel")) {
		free(search->no_lines);
		search->no_lines = xstrdup(error_message());
	}
	for (size_t i = 0; i < search->nr_files; i++)
		if (is_exact(search, &search->files[i]))
			return;
	modules = live_modules(&nr);
	for (size_t i = 0; i < nr; i++) {
		struct object *module =
			catalog_object_with_dwarf(catalog, modules[i]);

		if (module)
			search_object(search, module);
		free(modules[i]);
	}
	free(modules);
}

/* In the same order as the search for a name. */
static int search_files(struct file_search *search, struct catalog *catalog)
{
	if (search->target->where)
		return search_named(search, catalog, search->target->where);
	for (size_t i = 0; i < catalog->nr_given; i++)
		if (catalog_names_object(catalog, i) &&
		    search_named(search, catalog, catalog->given[i].name))
			return -1;
	if (!search->nr_files && (catalog->live || !catalog->nr_given))
		search_system(search, catalog);
	return 0;
}

/* A whole path hides the longer ones, and the kernel's use of a header a module's. */
static bool is_hidden(const struct file_search *search,
		      const struct source_file *file)
{
	for (size_t i = 0; i < search->nr_files; i++) {
		const struct source_file *other = &search->files[i];

		if (is_exact(search, other) && !is_exact(search, file))
			return true;
		if (other != file && other->object->kind == OBJECT_KERNEL &&
		    !strcmp(other->path, file->path))
			return true;
	}
	return false;
}

static void fail_no_file(const struct file_search *search)
{
	const struct target *target = search->target;

	if (search->no_lines)
		fail("cannot find %s:%u, because %s", target->file,
		     target->line, search->no_lines);
	else if (target->where)
		fail("%s has no code from a file %s", target->where,
		     target->file);
	else
		fail("found no code from a file %s: load its module, or for a program write PROGRAM:%s:%u",
		     target->file, target->file, target->line);
}

static const struct source_file *choose_file(const struct file_search *search)
{
	const struct source_file *chosen = NULL;
	__autofree char *list = NULL;
	size_t nr = 0, len;
	FILE *out = xopen_memstream(&list, &len);

	for (size_t i = 0; i < search->nr_files; i++) {
		if (is_hidden(search, &search->files[i]))
			continue;
		chosen = &search->files[i];
		if (nr++ < MAX_FILES_SHOWN)
			fprintf(out, "\n  %s:%s:%u", chosen->object->name,
				chosen->path, search->target->line);
	}
	if (nr > MAX_FILES_SHOWN)
		fprintf(out, "\n  and %zu more", nr - MAX_FILES_SHOWN);
	fclose(out);
	if (!nr)
		fail_no_file(search);
	else if (nr > 1)
		fail("%s is ambiguous; name the file as one of:%s",
		     search->target->file, list);
	return nr == 1 ? chosen : NULL;
}

/* A lambda, a closure, a local class's method or the body of an OpenMP region. */
static bool is_nested(const char *name)
{
	return strchr(name, '{') || strstr(name, ")::") ||
	       strstr(name, "<lambda") || symbol_name_is_outlined(name);
}

static bool is_declared_in(const struct source_file *file, Dwarf_Die *die,
			   const char *name)
{
	__autofree char *path = NULL;

	if (!name || strcmp(basename(name), basename(file->path)))
		return false;
	path = path_simplified(
		function_short_file(name, function_dir_of_die(die)));
	return path_has_tail(path, file->path) ||
	       path_has_tail(file->path, path);
}

/* Makes @die the @best holder of @code, if it is the last to start before that. */
static void consider(struct holder *best, const struct source_file *file,
		     const struct code *code, u32 wanted, Dwarf_Die *die)
{
	bool has_address = dwarf_haspc(die, code->address) > 0;
	__autofree char *name = NULL;
	struct holder new = {};

	/* The rows of inlined code often lie outside its ranges, or it has none. */
	if (!has_address && dwarf_tag(die) != DW_TAG_inlined_subroutine &&
	    !dwarf_hasattr(die, DW_AT_inline))
		return;
	new.file = function_place_of_die(die, &new.line);
	if (!new.line || new.line > code->line || new.line < best->line ||
	    !is_declared_in(file, die, new.file))
		return;
	name = function_name_of_die(die);
	/* The line on which a lambda starts is a statement of the function around it. */
	if (is_nested(name) && (!has_address || new.line >= wanted))
		return;
	/* SYSCALL_DEFINE makes several functions, and the last has the statements. */
	new.merit = 2 * starts_with(name, "__do_") + has_address;
	if (new.line == best->line &&new.merit < best->merit)
		return;
	free(best->name);
	new.name = name_without_templates(name);
	*best = new;
}

static struct holder holder_of(const struct source_file *file,
			       const struct code *code, u32 wanted)
{
	struct holder best = {};
	const struct scope *host;
	const struct cu *unit;
	Dwarf_Die top, die;

	if (!code->line)
		return best;
	unit = units_read(file->object, code->unit);
	top = unit->die;
	for_each_child(&die, &top)
		if (dwarf_tag(&die) == DW_TAG_subprogram &&
		    dwarf_hasattr(&die, DW_AT_inline))
			consider(&best, file, code, wanted, &die);
	for (size_t i = 0; i < unit->nr_scopes; i++)
		consider(&best, file, code, wanted, &unit->scopes[i].die);
	/* #line and #include put statements into another file than their function's. */
	host = unit_function_at(unit, code->address);
	if (!best.name && host && code->line == wanted) {
		__autofree char *name = NULL;

		die = host->die;
		name = function_name_of_die(&die);
		best.name = name_without_templates(name);
		best.file = function_place_of_die(&die, &best.line);
	}
	return best;
}

static void fail_outside(const struct source_file *file, u32 line,
			 const struct holder *next)
{
	struct holder last = holder_of(file, &file->before, file->before.line);
	__autofree char *before = NULL;
	__autofree char *after = NULL;

	if (last.name)
		before = xasprintf("; the code of %s ends at line %u",
				   last.name, file->before.line);
	if (next->name)
		after = xasprintf("; %s starts at line %u", next->name,
				  next->line);
	fail("line %u of %s is in no function that has code in %s%s%s", line,
	     file->path, file->object->name, before ?: "", after ?: "");
	free(last.name);
}

static char *name_holder(const struct source_file *file, u32 line)
{
	struct holder holder = holder_of(file, &file->from, line);
	const char *where = file->object->name;
	const struct symbol *symbol;
	char *target = NULL;

	/* Assembly code has lines, but seldom describes its functions. */
	symbol = object_symbol_at(file->object, file->from.address);
	if (holder.name && holder.file && holder.line &&
	    (holder.line <= line || file->from.line == line))
		target = xasprintf("%s:%s@%s:%u", where, holder.name,
				   holder.file, holder.line);
	else if (symbol && file->from.line == line)
		target = xasprintf("%s:%s", where, symbol->name);
	else
		fail_outside(file, line, &holder);
	free(holder.name);
	return target;
}

char *line_lookup(struct catalog *catalog, const struct target *target)
{
	struct file_search search = { .target = target };
	const struct source_file *file;
	char *named;

	file = search_files(&search, catalog) ? NULL : choose_file(&search);
	named = file ? name_holder(file, target->line) : NULL;
	for (size_t i = 0; i < search.nr_files; i++)
		free(search.files[i].path);
	free(search.files);
	free(search.no_lines);
	return named;
}
