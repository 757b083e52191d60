// SPDX-License-Identifier: GPL-2.0-only

#include "object/matches.h"
#include "object/names.h"
#include "object/private.h"
#include "object/symbols.h"
#include "util/demangle.h"

static bool is_wanted(const struct target *target, const struct match *match,
		      const struct cu *unit)
{
	__autofree char *full = NULL;
	Dwarf_Die die;

	if (!target->file)
		return true;
	if (!unit) /* A symbol table knows no directories. */
		return match->path &&
		       !strcmp(match->path, basename(target->file));
	if (target->line && target->line != match->line)
		return false;
	if (match->file && match->file[0] != '/' && match->dir)
		full = xasprintf("%s/%s", match->dir, match->file);
	die = unit->die;
	return target_fits_file(target, match->path) ||
	       target_fits_file(target, full ?: match->file) ||
	       target_fits_file(target, dwarf_diename(&die));
}

bool match_is_in_file(const struct match *match, const struct target *target)
{
	return is_wanted(target, match,
			 match->nr_sightings ? match->sightings->unit : NULL);
}

static void match_release(struct match *match)
{
	free(match->name);
	free(match->signature);
	free(match->path);
	free(match->sightings);
	free(match->symbols);
}

void matches_release(struct matches *matches)
{
	for (size_t i = 0; i < matches->nr; i++)
		match_release(&matches->items[i]);
	free(matches->items);
	matches->items = NULL;
	matches->nr = 0;
}

/* A unit whose line table cannot be read knows a function's line, but no file. */
static bool is_same_source(const struct match *a, const struct match *b)
{
	if (a->object != b->object || a->line != b->line ||
	    strcmp(a->name, b->name))
		return false;
	if (a->line && (!a->path || !b->path))
		return true;
	return a->wanted == b->wanted && same_text(a->path, b->path) &&
	       (a->line || same_text(a->signature, b->signature));
}

/*
 * The same lines of source are the same function, however many units or
 * instances of a template have code for them. Takes over what @new holds.
 */
static struct match *merge(struct matches *matches, struct match *new)
{
	struct match *match;

	for (size_t i = 0; i < matches->nr; i++) {
		match = &matches->items[i];
		if (!is_same_source(match, new))
			continue;
		match->wanted |= new->wanted;
		match->fit = max(match->fit, new->fit);
		match_release(new);
		return match;
	}
	match = array_add(matches->items, matches->nr);
	*match = *new;
	return match;
}

static void add_sighting(struct match *match, const struct cu *unit,
			 const Dwarf_Die *origin)
{
	for (size_t i = match->nr_sightings; i--;)
		if (match->sightings[i].unit == unit &&
		    match->sightings[i].origin.addr == origin->addr)
			return;
	*array_add(match->sightings, match->nr_sightings) =
		(struct sighting){ unit, *origin };
}

static struct match *add_scope(struct matches *matches, struct match *new,
			       const struct cu *unit, const struct scope *scope)
{
	Dwarf_Die origin = scope->origin, die = unit->die;
	Dwarf_Die code = scope->die;
	struct match *match;

	new->file = function_place_of_die(&code, &new->line);
	/* After LTO, the unit that has the code is that of the link. */
	new->dir = function_dir_of_die(&origin) ?: function_dir_of_die(&die);
	if (new->file)
		new->path = path_simplified(
			function_short_file(new->file, new->dir));
	new->wanted = is_wanted(matches->target, new, unit);
	match = merge(matches, new);
	add_sighting(match, unit, &origin);
	return match;
}

/* Whether the unit of the local @symbol has a function of its own by the stem. */
static bool has_local_original(struct object *object,
			       const struct symbol *symbol)
{
	for_each_symbol_of_stem(other, object->symbols, symbol->name)
		if (!other->global && !strchr(other->name, '.') &&
		    same_text(other->file, symbol->file))
			return true;
	return false;
}

/* The parts and clones of a global function are local, but belong to it. */
static const char *file_of_symbol(struct object *object,
				  const struct symbol *symbol)
{
	if (symbol->global || has_local_original(object, symbol))
		return symbol->file;
	for_each_symbol_of_stem(other, object->symbols, symbol->name)
		if (other->global && other->function)
			return NULL;
	return symbol->file;
}

/* A symbol of an unknown file may be in any that has no namesake of it. */
static bool may_be_wanted(const struct target *target, struct object *object,
			  const struct symbol *symbol)
{
	if (!target->file)
		return true;
	for_each_symbol_of_stem(other, object->symbols, symbol->name)
		if (same_text(file_of_symbol(object, other),
			      basename(target->file)))
			return false;
	return !object->dwarf;
}

static bool has_current_version(struct object *object,
				const struct symbol *symbol)
{
	for_each_symbol_of_stem(other, object->symbols, symbol->name)
		if (other->global && !other->outdated)
			return true;
	return false;
}

char *folded_twin(struct object *object, const struct symbol *symbol)
{
	__autofree char *name = function_name_of_symbol(symbol->name);
	struct symbols *symbols = object->symbols;
	size_t rank, end;

	if (object->kind != OBJECT_PROGRAM)
		return NULL;
	rank = symbols_below(symbols, symbol->address);
	for (end = symbols_below(symbols, symbol->address + 1); rank < end;
	     rank++) {
		const struct symbol *other = symbols_ranked(symbols, rank);
		char *twin = function_name_of_symbol(other->name);
		const char *a = name + strspn(name, "_");
		const char *b = twin + strspn(twin, "_");

		/* malloc and __libc_malloc are one function. */
		if (other->function && strcmp(a, b) &&
		    (*name != '_' || !strstr(a, b)) &&
		    (*twin != '_' || !strstr(b, a)))
			return twin;
		free(twin);
	}
	return NULL;
}

/* The description of @symbol, whose name is @name, and its @unit; or NULL. */
static const struct scope *scope_of(struct object *object,
				    const struct symbol *symbol,
				    const char *name, const struct cu **unit)
{
	__autofree char *twin = folded_twin(object, symbol);

	object_load_dwarf(object);
	if (!object->dwarf)
		return NULL;
	*unit = twin ? units_named_at(object, symbol->address, name) : NULL;
	if (*unit)
		return unit_function_named(*unit, symbol->address, name);
	*unit = units_at(object, symbol->address);
	if (!*unit || unit_is_assembly(*unit))
		return NULL;
	return unit_function_at(*unit, symbol->address);
}

/* Whether a target that names the function's stem leaves @symbol out. */
static bool is_accessory(struct object *object, const struct symbol *symbol)
{
	if (symbol_is_cold(symbol) || symbol_is_helper(symbol) ||
	    symbol_name_is_outlined(symbol->name))
		return true;
	if (!symbol->chooser)
		return false;
	/* The ifunc of target_clones stands for the clones. */
	for_each_symbol_of_stem(other, object->symbols, symbol->name)
		if (strstr(other->name, ".default"))
			return true;
	return false;
}

static void add_symbol(struct matches *matches, struct object *object,
		       const struct symbol *symbol, enum fit fit)
{
	__autofree char *name = function_name_of_symbol(symbol->name);
	struct match new = { .object = object, .fit = fit }, *match;
	const struct scope *scope;
	const struct cu *unit;
	const char *file;

	if (symbol->outdated && has_current_version(object, symbol))
		return;
	new.signature = demangle_signature(symbol->name);
	new.name = target_label(matches->target, name, new.signature);
	scope = scope_of(object, symbol, name, &unit);
	if (scope) {
		match = add_scope(matches, &new, unit, scope);
	} else {
		file = file_of_symbol(object, symbol);
		new.path = file ? xstrdup(basename(file)) : NULL;
		new.wanted =
			file ? is_wanted(matches->target, &new, NULL) :
			       may_be_wanted(matches->target, object, symbol);
		match = merge(matches, &new);
	}
	*array_add(match->symbols, match->nr_symbols) = symbol;
}

/* Thunks, tables and guards are named after functions, but are not them. */
static bool is_mangled_function(const struct symbol *symbol)
{
	return symbol->function && !symbol->imported &&
	       may_be_mangled(symbol->name) &&
	       !starts_with(symbol->name, "_ZT") &&
	       !starts_with(symbol->name, "_ZG");
}

bool symbol_is_target(struct object *object, const struct symbol *symbol)
{
	if (!symbol->function || symbol->imported ||
	    (may_be_mangled(symbol->name) && !is_mangled_function(symbol)))
		return false;
	return symbol_name_is_outlined(symbol->name) ||
	       !is_accessory(object, symbol);
}

static void add_mangled(struct matches *matches, struct object *object)
{
	for (size_t i = 0; i < object->symbols->nr; i++) {
		const struct symbol *symbol = &object->symbols->items[i];
		__autofree char *signature = NULL;
		__autofree char *name = NULL;
		enum fit fit;

		if (!is_mangled_function(symbol) ||
		    !strstr(symbol->name, matches->target->word) ||
		    is_accessory(object, symbol))
			continue;
		name = function_name_of_symbol(symbol->name);
		signature = demangle_signature(symbol->name);
		fit = target_fits_name(matches->target, name, signature);
		if (fit)
			add_symbol(matches, object, symbol, fit);
	}
}

void matches_add_symbols(struct matches *matches, struct object *object)
{
	const struct target *target = matches->target;
	const char *name = target->word;
	/* The symbol of a clone tells its function from the namesakes. */
	bool exact = strchr(target->function, '.') &&
		     object_symbol_named(object, target->function);

	if (exact || target_fits_name(target, name, NULL) == FIT_EXACTLY) {
		for_each_symbol_of_stem(symbol, object->symbols, name) {
			if (!symbol->function ||
			    (exact && strcmp(symbol->name, target->function)))
				continue;
			if (exact || !is_accessory(object, symbol))
				add_symbol(matches, object, symbol,
					   FIT_EXACTLY);
		}
	}
	if (object->kind == OBJECT_PROGRAM)
		add_mangled(matches, object);
}

static bool has_word(Dwarf_Die *die, const char *word)
{
	const char *name = dwarf_diename(die);

	if (!name)
		return false;
	if (!*word)
		return starts_with(name, "operator");
	name += *name == '~';
	return starts_with(name, word) &&
	       (!name[strlen(word)] || name[strlen(word)] == '<');
}

static void add_if_named(struct matches *matches, struct object *object,
			 const struct cu *unit, const struct scope *scope)
{
	struct match new = { .object = object };
	Dwarf_Die origin = scope->origin;
	__autofree char *name = NULL;

	if (!has_word(&origin, matches->target->word) ||
	    (matches->only_fortran && !unit_is_fortran(unit)))
		return;
	name = function_name_of_die(&origin);
	new.signature = signature_of_die(&origin);
	new.fit = target_fits_name(matches->target, name, new.signature);
	if (!new.fit) {
		free(new.signature);
		return;
	}
	new.name = target_label(matches->target, name, new.signature);
	add_scope(matches, &new, unit, scope)->everywhere = true;
}

static void add_all_named(struct matches *matches, struct object *object,
			  const struct cu *unit)
{
	for (size_t i = 0; unit && i < unit->nr_scopes; i++)
		add_if_named(matches, object, unit, &unit->scopes[i]);
}

/* The copies inside a function are in its units, which symbols lead to. */
static bool add_inside(struct matches *matches, struct object *object)
{
	bool found = false;

	for_each_symbol_of_stem(symbol, object->symbols, matches->inside) {
		if (!symbol->function)
			continue;
		add_all_named(matches, object,
			      units_at(object, symbol->address));
		found |= !symbol_is_part(symbol) && !symbol_is_cold(symbol);
	}
	return found;
}

void matches_add_inlined(struct matches *matches, struct object *object)
{
	__autofree const struct cu **units = NULL;
	size_t nr, before = matches->nr;

	if (!units_may_name(object, matches->target->word))
		return;
	object_load_dwarf(object);
	if (!object->dwarf)
		return;
	if (matches->inside && add_inside(matches, object) &&
	    matches->nr > before)
		return;
	units = units_naming(object, matches->target->word, &nr);
	for (size_t i = 0; i < nr; i++)
		add_all_named(matches, object, units[i]);
}

bool match_is_incomplete(const struct match *match)
{
	Dwarf_Die unit;

	if (match->everywhere || !match->nr_sightings)
		return false;
	unit = match->sightings[0].unit->die;
	return match->object->symbols->lto || !match->file ||
	       strcmp(basename(match->file),
		      basename(dwarf_diename(&unit) ?: ""));
}
