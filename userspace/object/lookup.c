// SPDX-License-Identifier: GPL-2.0-only
/*
 * Looks in the cheap places first: the files of -k, then the objects that have
 * a symbol of the name, and only then at the names in all debug information.
 */

#include <unistd.h>

#include "kmod/probes/denylist.h"
#include "object/line-lookup.h"
#include "object/locate.h"
#include "object/lookup.h"
#include "object/matches.h"
#include "object/names.h"
#include "object/private.h"
#include "object/suggest.h"
#include "object/symbols.h"

struct lookup {
	struct catalog *catalog;
	struct target target;
	struct matches matches;
	struct alternatives *alternatives; /* or NULL */
	struct object **objects; /* those that were searched for symbols */
	size_t nr_objects;
	bool system; /* the running kernel and its modules were searched */
};

static bool has_wanted(const struct matches *matches)
{
	for (size_t i = 0; i < matches->nr; i++)
		if (matches->items[i].wanted)
			return true;
	return false;
}

static bool was_searched(const struct lookup *lookup,
			 const struct object *object)
{
	for (size_t i = 0; i < lookup->nr_objects; i++)
		if (lookup->objects[i] == object)
			return true;
	return false;
}

static int search_symbols(struct lookup *lookup, const char *where)
{
	struct object *object = catalog_object(lookup->catalog, where);

	if (!object)
		return -1;
	if (!was_searched(lookup, object)) {
		*array_add(lookup->objects, lookup->nr_objects) = object;
		matches_add_symbols(&lookup->matches, object);
	}
	return 0;
}

/* Every Rust name has a path, so a tail of one hides no inlined function. */
static bool fits_rust_partly(const struct matches *matches)
{
	for (size_t i = 0; i < matches->nr; i++)
		if (matches->items[i].fit == FIT_PARTLY &&
		    matches->items[i].nr_sightings &&
		    unit_is_rust(matches->items[i].sightings->unit))
			return true;
	return false;
}

static void search_inlined(struct lookup *lookup)
{
	if (lookup->target.syscall)
		return;
	if (has_wanted(&lookup->matches) && !fits_rust_partly(&lookup->matches))
		return;
	for (size_t i = 0; i < lookup->nr_objects; i++)
		matches_add_inlined(&lookup->matches, lookup->objects[i]);
}

static void search_system_inlined(struct lookup *lookup, const char *where)
{
	struct object *object =
		catalog_object_with_dwarf(lookup->catalog, where);

	if (object)
		matches_add_inlined(&lookup->matches, object);
}

static int search_system(struct lookup *lookup)
{
	const struct kallsyms *kallsyms = catalog_kallsyms(lookup->catalog);
	const char *word = lookup->target.word;
	size_t len = strlen(word), nr;
	char **modules;

	lookup->system = true;
	if (!kallsyms->nr && search_symbols(lookup, "kernel"))
		return -1;
	for (size_t i = 0; i < kallsyms->nr; i++) {
		const struct kallsym *sym = &kallsyms->items[i];

		if (sym->text && !strncmp(sym->name, word, len) &&
		    (!sym->name[len] || sym->name[len] == '.') &&
		    /* BPF programs and trampolines pose as modules. */
		    (!sym->module || live_module_is_loaded(sym->module)) &&
		    search_symbols(lookup, sym->module ?: "kernel"))
			return -1;
	}
	if (has_wanted(&lookup->matches))
		return 0;

	search_system_inlined(lookup, "kernel");
	modules = live_modules(&nr);
	for (size_t i = 0; i < nr; i++) {
		if (!lt_denylist_reason(modules[i], word))
			search_system_inlined(lookup, modules[i]);
		free(modules[i]);
	}
	free(modules);
	return 0;
}

/* Fortran ignores case, and its compilers write names in small letters. */
static void search_fortran(struct lookup *lookup)
{
	struct target typed = lookup->target, *target = &lookup->target;
	__autofree char *function = xstrdup(typed.function);
	__autofree char *word = xstrdup(typed.word);

	for (char *at = function; *at; at++)
		*at = tolower((u8)*at);
	for (char *at = word; *at; at++)
		*at = tolower((u8)*at);
	if (lookup->matches.nr || !strcmp(function, typed.function))
		return;
	target->function = function;
	target->word = word;
	lookup->matches.only_fortran = true;
	for (size_t i = 0; i < lookup->nr_objects; i++)
		if (lookup->objects[i]->kind == OBJECT_PROGRAM)
			matches_add_inlined(&lookup->matches,
					    lookup->objects[i]);
	*target = typed;
}

static int search(struct lookup *lookup)
{
	struct catalog *catalog = lookup->catalog;

	if (lookup->target.where) {
		if (search_symbols(lookup, lookup->target.where))
			return -1;
		search_inlined(lookup);
		search_fortran(lookup);
		return 0;
	}
	for (size_t i = 0; i < catalog->nr_given; i++)
		if (catalog_names_object(catalog, i) &&
		    search_symbols(lookup, catalog->given[i].name))
			return -1;
	search_inlined(lookup);
	search_fortran(lookup);
	/* A plan from files may be for another kernel than the running one. */
	if (has_wanted(&lookup->matches) ||
	    (lookup->nr_objects && !catalog->live))
		return 0;
	return search_system(lookup);
}

static void suggest(struct lookup *lookup)
{
	const struct target *target = &lookup->target;
	struct suggestions suggestions = { .wanted = target->syscall ?:
							     target->function };
	const struct kallsyms *kallsyms = lookup->catalog->kallsyms;
	struct alternatives *found = lookup->alternatives;

	if (!found)
		return;
	for (size_t i = 0; lookup->system && i < kallsyms->nr; i++) {
		__autofree char *name = NULL;

		if (!kallsyms->items[i].text)
			continue;
		name = function_name_of_symbol(kallsyms->items[i].name);
		suggestions_offer(&suggestions, name);
	}
	for (size_t i = 0; i < lookup->nr_objects; i++) {
		const struct symbols *symbols = lookup->objects[i]->symbols;

		for (size_t j = 0; j < symbols->nr; j++) {
			__autofree char *name = NULL;

			if (!symbols->items[j].function ||
			    symbols->items[j].imported)
				continue;
			name = target->syscall ?
				       xstrdup(syscall_of_symbol(
					       symbols->items[j].name)) :
				       function_name_of_symbol(
					       symbols->items[j].name);
			if (name)
				suggestions_offer(&suggestions, name);
		}
	}
	found->where = xstrdup(target->syscall ? "syscall" : target->where);
	for (size_t i = 0; i < MAX_SUGGESTIONS && suggestions.names[i]; i++)
		*array_add(found->similar, found->nr_similar) =
			suggestions.names[i];
}

static bool imports(const struct object *object, const char *name)
{
	for (size_t i = 0; i < object->symbols->nr; i++)
		if (object->symbols->items[i].imported &&
		    !strcmp(object->symbols->items[i].name, name))
			return true;
	return false;
}

/* What else to try, when no object that was searched has the name. */
static char *unknown_hint(struct lookup *lookup)
{
	const char *name = lookup->target.function;
	__autofree char *remedy = NULL;

	if (lookup->system) {
		if (catalog_object_with_dwarf(lookup->catalog, "kernel"))
			return xstrdup(" (is its module loaded?)");
		remedy = debug_remedy(OBJECT_KERNEL, NULL);
		return xasprintf(
			" (if it is inlined, it takes debug information: %s)",
			remedy);
	}
	for (size_t i = 0; i < lookup->nr_objects; i++) {
		struct object *object = lookup->objects[i];

		if (imports(object, name))
			return xasprintf(
				" (%s only calls it: name the %s that defines it)",
				object->name,
				object->kind == OBJECT_PROGRAM ?
					"library" :
					"kernel or module");
		if (object_symbol_named(object, name))
			return xstrdup(" (that symbol is data or a label)");
		if (object->kind != OBJECT_PROGRAM && object->dwarf &&
		    units_may_name(object, name))
			return xstrdup(
				" (if it is inlined, no code was left of it)");
		if (object->no_lines)
			return xasprintf(
				" (it may be inlined or stripped, and %s)",
				object->no_lines);
	}
	return xstrdup("");
}

static void fail_unknown(struct lookup *lookup)
{
	__autofree char *hint = unknown_hint(lookup);
	const char *where = "the files named with -k";

	if (lookup->system)
		where = "the kernel or its loaded modules";
	else if (lookup->nr_objects == 1)
		where = lookup->objects[0]->name;
	suggest(lookup);
	if (lookup->target.syscall)
		fail("the kernel has no system call %s",
		     lookup->target.syscall);
	else
		fail("no function %s in %s%s", lookup->target.function, where,
		     hint);
}

/* Spells @match as a target that picks it, as far as one can. */
static struct alternative spell(const struct match *match, bool with_line)
{
	bool signs = match->signature && !strchr(match->name, '(') &&
		     !strchr(match->signature, '<');
	const char *object = match->object->name, *path = match->path;
	u32 line = path && with_line ? match->line : 0;
	__autofree char *place = xasprintf("%s%s%s%.0u", path ? "@" : "",
					   path ?: "", line ? ":" : "", line);

	return (struct alternative){
		xasprintf("%s:%s%s", object,
			  signs ? match->signature : match->name, place),
		match->nr_symbols ? xasprintf("%s:%s%s", object,
					      match->symbols[0]->name, place) :
				    NULL,
		strlen(object) + strlen(":"),
	};
}

static bool shares_file(const struct matches *matches,
			const struct match *match)
{
	for (size_t i = 0; i < matches->nr; i++)
		if (&matches->items[i] != match &&
		    matches->items[i].object == match->object &&
		    same_text(matches->items[i].path, match->path))
			return true;
	return false;
}

/* Offers the wanted matches that have @fit, or with FIT_NONE all of them. */
static void offer_matches(struct lookup *lookup, enum fit fit,
			  const char *heading)
{
	const struct matches *matches = &lookup->matches;
	struct alternatives *found = lookup->alternatives;

	for (size_t i = 0; found && i < matches->nr; i++) {
		const struct match *match = &matches->items[i];

		if (fit && (!match->wanted || match->fit != fit))
			continue;
		found->heading = heading;
		*array_add(found->namesakes, found->nr_namesakes) =
			spell(match, matches->target->line ||
					     shares_file(matches, match));
	}
}

/* Without debug information, one match can stand for several functions. */
static bool has_twins(const struct match *match)
{
	for (size_t i = 0; !match->nr_sightings && i < match->nr_symbols; i++)
		for (size_t j = 0; j < i; j++)
			if (!strcmp(match->symbols[i]->name,
				    match->symbols[j]->name) &&
			    match->symbols[i]->address !=
				    match->symbols[j]->address)
				return true;
	return false;
}

static const struct match *choose(struct lookup *lookup)
{
	const struct matches *matches = &lookup->matches;
	const struct target *target = &lookup->target;
	const struct match *best = NULL;
	bool tied = false;

	for (size_t i = 0; i < matches->nr; i++) {
		const struct match *match = &matches->items[i];

		if (!match->wanted || (best && match->fit < best->fit))
			continue;
		tied = best && match->fit == best->fit;
		best = match;
	}
	if (best && !tied && !has_twins(best))
		return best;

	if (!matches->nr) {
		fail_unknown(lookup);
	} else if (tied) {
		offer_matches(lookup, best->fit, "name one of");
		fail("%s is ambiguous", target->function);
	} else if (best || (matches->items->object->no_lines &&
			    has_twins(matches->items))) {
		fail("%s is ambiguous, and its namesakes cannot be told apart because %s",
		     target->function,
		     (best ?: matches->items)->object->no_lines ?:
			     "they have no debug information");
	} else {
		offer_matches(lookup, FIT_NONE, "there is");
		fail("no function %s is defined %s %s", target->function,
		     target->line ? "at that line of" : "in", target->file);
	}
	return NULL;
}

static bool kallsyms_has(const struct kallsyms *kallsyms, const char *name)
{
	for (size_t i = 0; i < kallsyms->nr; i++)
		if (!strcmp(kallsyms->items[i].name, name))
			return true;
	return false;
}

/* perf and bpftrace name a tracepoint as GROUP:NAME. */
static bool explain_tracepoint(struct lookup *lookup, const char *text)
{
	const char *name = lookup->target.function;
	__autofree char *data = xasprintf("__tracepoint_%s", name);
	__autofree char *call = xasprintf("__SCT__tp_func_%s", name);
	struct catalog *catalog = lookup->catalog;
	struct object *kernel = NULL;
	bool live = kallsyms_has(catalog_kallsyms(catalog), data),
	     given = false;

	for (size_t i = 0; i < catalog->nr_given; i++)
		given |= catalog->given[i].kind == OBJECT_KERNEL;
	if (live || given)
		kernel = catalog_object(catalog, "kernel");
	if (!live && !(kernel && object_symbol_named(kernel, data)))
		return false;
	lookup->alternatives->object = kernel;
	if (kernel)
		lookup->alternatives->symbol =
			object_symbol_named(kernel, call);
	fail("%s is a tracepoint, not a function", text);
	return true;
}

/* The target's WHERE is no module that can be used. It may mean something else. */
static void explain_where(struct lookup *lookup, const char *text)
{
	__autofree char *cause = xstrdup(error_message());
	const char *colon = target_colon(text);
	__autofree char *where = trimmed_span(text, colon);
	__autofree char *program = program_find(where);
	struct alternatives *found = lookup->alternatives;

	if (strchr(where, '/') || explain_tracepoint(lookup, text))
		return;
	if (!access(program, R_OK)) {
		found->heading = "there is";
		array_add(found->namesakes, found->nr_namesakes)->target =
			xasprintf("%s%s", program, colon);
	}
	fail("%s", cause);
}

void alternatives_release(struct alternatives *alternatives)
{
	for (size_t i = 0; i < alternatives->nr_similar; i++)
		free(alternatives->similar[i]);
	for (size_t i = 0; i < alternatives->nr_namesakes; i++) {
		free(alternatives->namesakes[i].target);
		free(alternatives->namesakes[i].fallback);
	}
	free(alternatives->similar);
	free(alternatives->namesakes);
	free(alternatives->where);
}

/* The report names the file itself, which the user may not recognise. */
static void note_other_name(struct function *function, const char *where)
{
	const char *name = function->object->name;

	if (where && strchr(where, '/') &&
	    strcmp(basename(where), basename(name)))
		function_add_note(
			function,
			xasprintf(
				"%s stands for the file %s, whose calls count under all its names",
				where, name));
}

/* When gcc has split a function and inlined all of its heads, they matter. */
static bool has_only_parts(const struct match *match)
{
	for (size_t i = 0; i < match->nr_symbols; i++)
		if (!symbol_is_part(match->symbols[i]))
			return false;
	return true;
}

enum lookup_result lookup_try(struct catalog *catalog, const char *text)
{
	struct lookup lookup = { .catalog = catalog };
	enum lookup_result result = LOOKUP_NOTHING;

	if (target_parse(&lookup.target, text))
		return result;
	lookup.matches.target = &lookup.target;
	if (lookup.target.function && !search(&lookup) && lookup.matches.nr)
		result = choose(&lookup) ? LOOKUP_ONE : LOOKUP_NAMESAKES;
	matches_release(&lookup.matches);
	target_release(&lookup.target);
	free(lookup.objects);
	return result;
}

/* Turns FILE:LINE into a target that names its function. */
static int parse_to_name(struct catalog *catalog, struct target *target,
			 const char *text)
{
	__autofree char *named = NULL;

	if (target_parse(target, text))
		return -1;
	if (target->function)
		return 0;
	named = line_lookup(catalog, target);
	target_release(target);
	return named ? target_parse(target, named) : -1;
}

struct function *lookup_function(struct catalog *catalog, const char *text,
				 const char *inside,
				 struct alternatives *alternatives)
{
	struct lookup lookup = { .catalog = catalog,
				 .alternatives = alternatives };
	struct function *function = NULL;
	const struct match *match = NULL;
	size_t chosen;

	if (parse_to_name(catalog, &lookup.target, text))
		return NULL;
	lookup.matches.target = &lookup.target;
	lookup.matches.inside = inside;
	if (!search(&lookup))
		match = choose(&lookup);
	else if (alternatives && lookup.target.where && !lookup.target.line)
		explain_where(&lookup, text);
	if (match) {
		catalog_use(catalog, match->object);
		chosen = match - lookup.matches.items;
		if (has_only_parts(match) && match_is_incomplete(match)) {
			free(lookup.target.function);
			lookup.target.function = xstrdup(match->name);
			matches_add_inlined(&lookup.matches, match->object);
		}
		match = &lookup.matches.items[chosen];
		function = function_create(match, catalog, inside);
	}
	if (function) {
		note_other_name(function, lookup.target.where);
	} else if (match && alternatives && match->nr_symbols &&
		   object_is_forbidden(match->object, match->symbols[0])) {
		alternatives->object = match->object;
		alternatives->symbol = match->symbols[0];
	}
	matches_release(&lookup.matches);
	target_release(&lookup.target);
	free(lookup.objects);
	return function;
}
