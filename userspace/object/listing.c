// SPDX-License-Identifier: GPL-2.0-only
/*
 * A plain name with one symbol is a target as it stands, so most of a listing needs
 * no debug information. Any other name is spelled in more and more detail, until a
 * look-up finds one function for it.
 */

#include <fnmatch.h>

#include "kmod/probes/denylist.h"
#include "object/line-lookup.h"
#include "object/listing.h"
#include "object/lookup.h"
#include "object/matches.h"
#include "object/names.h"
#include "object/private.h"
#include "object/symbols.h"
#include "util/demangle.h"

/* A symbol that matches. */
struct entry {
	char *name;
	const char *symbol_name;
	const struct symbol *symbol; /* NULL if only kallsyms knows of it */
};

struct lister {
	struct listing *listing;
	struct catalog *catalog;
	struct target pattern;
	bool exact; /* the wildcards are part of a C++ name */
	size_t room; /* for more functions that can be measured */

	/* Of the object that is being listed. */
	const char *where;
	struct object *object; /* NULL if it cannot be opened */
	struct entry *entries;
	size_t nr_entries;
};

static bool may_be_in_program(const struct catalog *catalog,
			      const struct target *target)
{
	for (size_t i = 0; !target->where && i < catalog->nr_given; i++)
		if (catalog->given[i].kind == OBJECT_PROGRAM)
			return true;
	return target->where && strchr(target->where, '/');
}

bool listing_is_pattern(struct catalog *catalog, const char *text)
{
	struct target target;
	bool pattern;

	if (target_parse(&target, text))
		return false;
	pattern = target_has_wildcard(&target);
	if (pattern && may_be_in_program(catalog, &target) &&
	    (strpbrk(target.function, "(<[") ||
	     strstr(target.function, "operator")))
		pattern = lookup_try(catalog, text) == LOOKUP_NOTHING;
	target_release(&target);
	return pattern;
}

/* As in any target, namespaces and classes may be left out. */
static bool matches_tail(const char *pattern, const char *name)
{
	const char *end = name + strcspn(name, "(<");

	for (const char *at = name; fnmatch(pattern, at, 0);
	     at += strlen("::")) {
		at = strstr(at, "::");
		if (!at || at > end)
			return false;
	}
	return true;
}

static char *without_anonymous(char *name)
{
	for (char *at = name; (at = strstr(at, ANONYMOUS));)
		memmove(at, at + strlen(ANONYMOUS),
			strlen(at) - strlen(ANONYMOUS) + 1);
	return name;
}

/* The name under which @symbol is listed, to be freed; or NULL if it is not. */
static char *matching_name(const struct lister *lister, const char *symbol)
{
	const char *pattern = lister->pattern.function;
	__autofree char *signature = NULL;
	__autofree char *generic = NULL;
	__autofree char *name = NULL;
	bool fits;

	if (lister->pattern.syscall) {
		symbol = syscall_of_symbol(symbol);
		fits = symbol && !fnmatch(lister->pattern.syscall, symbol, 0);
		return fits ? xstrdup(symbol) : NULL;
	}
	name = without_anonymous(function_name_of_symbol(symbol));
	generic = name_without_templates(name);
	if (strchr(pattern, '('))
		signature = demangle_signature(symbol);
	if (lister->exact)
		fits = target_fits_name(&lister->pattern, name, signature);
	else
		fits = matches_tail(pattern, generic) ||
		       (strchr(pattern, '<') && matches_tail(pattern, name)) ||
		       (signature &&
			matches_tail(pattern, without_anonymous(signature)));
	return fits ? xstrdup(generic) : NULL;
}

static void add_entry(struct lister *lister, const char *symbol_name,
		      const struct symbol *symbol)
{
	char *name = matching_name(lister, symbol_name);

	if (name)
		*array_add(lister->entries, lister->nr_entries) =
			(struct entry){ name, symbol_name, symbol };
}

static void add_symbols(struct lister *lister)
{
	struct object *object = lister->object;
	__autofree bool *units = NULL;
	size_t unit;

	if (lister->pattern.file)
		object_load_dwarf(object);
	if (lister->pattern.file && object->dwarf)
		units = units_with_file(object, lister->pattern.file);
	for (size_t i = 0; i < object->symbols->nr; i++) {
		const struct symbol *symbol = &object->symbols->items[i];

		if (symbol_is_target(object, symbol) &&
		    (!units ||
		     (units_index_at(object, symbol->address, &unit) &&
		      units[unit])))
			add_entry(lister, symbol->name, symbol);
	}
}

static void add_kallsyms(struct lister *lister)
{
	const struct kallsyms *kallsyms = catalog_kallsyms(lister->catalog);

	for (size_t i = 0; i < kallsyms->nr; i++) {
		const struct kallsym *sym = &kallsyms->items[i];

		if (sym->text &&
		    !strcmp(sym->module ?: "kernel", lister->where) &&
		    !strstr(sym->name, ".cold"))
			add_entry(lister, sym->name, NULL);
	}
}

static void drop_entries(struct lister *lister)
{
	while (lister->nr_entries)
		free(lister->entries[--lister->nr_entries].name);
	free(lister->entries);
	lister->entries = NULL;
}

/* Takes over @refusal. */
static void add_item(struct lister *lister, const char *name, char *refusal)
{
	struct listing *listing = lister->listing;
	const char *where = lister->pattern.syscall ? "syscall" : lister->where;

	*array_add(listing->items, listing->nr) =
		(struct listed){ xasprintf("%s:%s", where, name), refusal };
	lister->room -= !refusal && lister->room;
}

static char *refusal_of(const struct lister *lister,
			const struct symbol *symbol, const char *name)
{
	if (!symbol->size)
		return xasprintf("the symbol of %s has no size", name);
	return symbol_refusal(lister->catalog, lister->object, symbol, name);
}

/* A function can be measured if any of its symbols can. */
static char *refusal_of_match(const struct lister *lister,
			      const struct match *match)
{
	char *why = NULL;

	for (size_t i = 0; i < match->nr_symbols && (why || !i); i++) {
		free(why);
		why = refusal_of(lister, match->symbols[i], match->name);
	}
	return why;
}

static void add_match(struct lister *lister, const struct match *match,
		      bool alone)
{
	const char *symbol = match->symbols[0]->name, *path = match->path;
	/* Each of these fits @match, so if it fits only one function, it is that. */
	char *spellings[] = {
		alone ? xstrdup(match->name) : NULL,
		match->signature && !strchr(match->signature, '<') ?
			without_anonymous(xstrdup(match->signature)) :
			NULL,
		path ? xasprintf("%s@%s", match->name, path) : NULL,
		path && match->line ?
			xasprintf("%s@%s:%u", match->name, path, match->line) :
			NULL,
		xstrdup(symbol),
		path ? xasprintf("%s@%s", symbol, path) : NULL,
	};
	bool found = false;

	for (size_t i = 0; i < ARRAY_SIZE(spellings); i++) {
		__autofree char *name = spellings[i];
		__autofree char *target = NULL;

		if (found || !name)
			continue;
		target = xasprintf("%s:%s", lister->where, name);
		found = lookup_try(lister->catalog, target) == LOOKUP_ONE;
		if (found)
			add_item(lister, name, refusal_of_match(lister, match));
	}
	if (!found)
		add_item(lister, match->name, xstrdup(error_message()));
}

static bool has_entry(const struct match *match, const struct entry *entries,
		      size_t nr)
{
	for (size_t i = 0; i < match->nr_symbols; i++)
		for (size_t j = 0; j < nr; j++)
			if (match->symbols[i] == entries[j].symbol)
				return true;
	return false;
}

/* Lists the functions that have the name of @entries and one of their symbols. */
static void add_namesakes(struct lister *lister, const struct entry *entries,
			  size_t nr)
{
	__autofree char *text =
		xasprintf("%s:%s", lister->where, entries->name);
	struct matches matches = {};
	size_t nr_exact = 0;
	struct target target;

	if (target_parse(&target, text))
		return;
	matches.target = &target;
	matches_add_symbols(&matches, lister->object);
	for (size_t i = 0; i < matches.nr; i++)
		nr_exact += matches.items[i].fit == FIT_EXACTLY;
	for (size_t i = 0; i < matches.nr; i++) {
		struct match *match = &matches.items[i];

		without_anonymous(match->name);
		if (has_entry(match, entries, nr) &&
		    (!lister->pattern.file ||
		     match_is_in_file(match, &lister->pattern)))
			add_match(lister, match, nr_exact == 1);
	}
	matches_release(&matches);
	target_release(&target);
}

/* What can be told from names alone. */
static char *refusal_by_name(const struct lister *lister,
			     const struct entry *entries, size_t nr)
{
	const char *reason =
		lt_denylist_reason(lister->where, entries->symbol_name);

	if (reason)
		return xasprintf("%s is unsafe to probe, because %s",
				 entries->name, reason);
	for (size_t i = 1; i < nr; i++)
		if (!strcmp(entries[i].symbol_name, entries[i - 1].symbol_name))
			return xasprintf(
				"%s has namesakes, which only debug information tells apart",
				entries->name);
	return NULL;
}

static bool is_plain(const char *name)
{
	while (isalnum((u8)*name) || *name == '_' || *name == ':')
		name++;
	return !*name;
}

/* The @nr @entries have one name. */
static void add_name(struct lister *lister, const struct entry *entries,
		     size_t nr)
{
	const struct target *pattern = &lister->pattern;
	/* A pattern with parameters may have left out some overloads. */
	bool alone = nr == 1 && !strpbrk(pattern->function, "(<");

	if (!lister->object)
		add_item(lister, entries->name,
			 refusal_by_name(lister, entries, nr));
	else if (pattern->syscall ||
		 (alone && !pattern->file && is_plain(entries->name)))
		add_item(lister, entries->name,
			 refusal_of(lister, entries->symbol, entries->name));
	else
		add_namesakes(lister, entries, nr);
}

static int compare_entries(const void *a, const void *b)
{
	const struct entry *x = a, *y = b;

	return strcmp(x->name, y->name) ?:
					  strcmp(x->symbol_name, y->symbol_name);
}

static void add_entries(struct lister *lister)
{
	struct entry *entries = lister->entries;
	size_t nr = lister->nr_entries, end;

	if (nr)
		qsort(entries, nr, sizeof(*entries), compare_entries);
	for (size_t i = 0; i < nr && lister->room; i = end) {
		for (end = i + 1;
		     end < nr && !strcmp(entries[i].name, entries[end].name);)
			end++;
		add_name(lister, entries + i, end - i);
	}
	drop_entries(lister);
}

static int list_file(struct lister *lister, const char *where)
{
	size_t before = lister->listing->nr;

	lister->where = where;
	lister->object = catalog_object(lister->catalog, where);
	if (!lister->object)
		return -1;
	add_symbols(lister);
	add_entries(lister);
	if (lister->listing->nr > before)
		catalog_use(lister->catalog, lister->object);
	return 0;
}

/* kallsyms says whether the file is worth opening, and stands in for a missing one. */
static void list_running(struct lister *lister, const char *where)
{
	struct listing *listing = lister->listing;
	bool any;

	lister->where = where;
	add_kallsyms(lister);
	any = lister->nr_entries || !catalog_kallsyms(lister->catalog)->nr;
	drop_entries(lister);
	if (!any || !list_file(lister, where))
		return;
	if (!listing->unchecked)
		listing->unchecked = xstrdup(error_message());
	if (!lister->pattern.file)
		add_kallsyms(lister);
	add_entries(lister);
}

static bool is_wanted(const struct lister *lister, const char *name)
{
	return lister->room && !fnmatch(lister->pattern.where ?: "*", name, 0);
}

/* In the same order as the search for a name. */
static int list_objects(struct lister *lister)
{
	struct catalog *catalog = lister->catalog;
	const char *where = lister->pattern.where;
	char **modules;
	size_t nr;

	if (where && !strpbrk(where, "*?[") &&
	    (catalog->nr_given ||
	     (strcmp(where, "kernel") && !live_module_is_loaded(where))))
		return list_file(lister, where);
	if (where && strchr(where, '/'))
		return list_file(lister, where);
	for (size_t i = 0; i < catalog->nr_given; i++)
		if (catalog_names_object(catalog, i) &&
		    is_wanted(lister, catalog->given[i].name) &&
		    list_file(lister, catalog->given[i].name))
			return -1;
	if (lister->listing->nr || (catalog->nr_given && !catalog->live))
		return 0;
	if (is_wanted(lister, "kernel"))
		list_running(lister, "kernel");
	modules = live_modules(&nr);
	for (size_t i = 0; i < nr; i++) {
		if (is_wanted(lister, modules[i]))
			list_running(lister, modules[i]);
		free(modules[i]);
	}
	free(modules);
	return 0;
}

int listing_find(struct listing *listing, struct catalog *catalog,
		 const char *pattern, size_t limit)
{
	struct lister lister = { .listing = listing,
				 .catalog = catalog,
				 .room = limit };
	int ret;

	if (target_parse(&lister.pattern, pattern))
		return -1;
	lister.exact = may_be_in_program(catalog, &lister.pattern) &&
		       !listing_is_pattern(catalog, pattern);
	ret = lister.pattern.function ? list_objects(&lister) : 0;
	target_release(&lister.pattern);
	if (!ret && !listing->nr && listing->unchecked)
		return fail("%s", listing->unchecked);
	return ret;
}
