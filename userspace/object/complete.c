// SPDX-License-Identifier: GPL-2.0-only
/* Completes targets for the shell. Only what has a symbol is offered. */

#include "object/lookup.h"
#include "object/names.h"
#include "object/symbols.h"
#include "object/target.h"

struct completions {
	const char *prefix;
	char **items;
	size_t nr;
};

/* Takes over @name. */
static void offer(struct completions *completions, char *name)
{
	if (starts_with(name, completions->prefix))
		*array_add(completions->items, completions->nr) = name;
	else
		free(name);
}

static void offer_object(struct completions *completions,
			 struct catalog *catalog, const char *where)
{
	struct object *object = catalog_object(catalog, where);

	for (size_t i = 0; object && i < object->symbols->nr; i++) {
		const struct symbol *symbol = &object->symbols->items[i];

		if (symbol->function && !symbol->imported)
			offer(completions,
			      function_name_of_symbol(symbol->name));
	}
}

/* A @where of NULL stands for the kernel and all modules. */
static void offer_kallsyms(struct completions *completions,
			   struct catalog *catalog, const char *where)
{
	const struct kallsyms *kallsyms = catalog_kallsyms(catalog);

	for (size_t i = 0; i < kallsyms->nr; i++) {
		const struct kallsym *sym = &kallsyms->items[i];

		if (sym->text &&
		    (!where || !strcmp(where, sym->module ?: "kernel")))
			offer(completions, function_name_of_symbol(sym->name));
	}
}

static void offer_syscall(struct completions *completions, const char *symbol)
{
	if (syscall_of_symbol(symbol))
		offer(completions, xstrdup(syscall_of_symbol(symbol)));
}

static void offer_syscalls(struct completions *completions,
			   struct catalog *catalog)
{
	struct object *kernel =
		catalog->nr_given ? catalog_object(catalog, "kernel") : NULL;
	const struct kallsyms *kallsyms = kernel ? NULL :
						   catalog_kallsyms(catalog);

	for (size_t i = 0; kernel && i < kernel->symbols->nr; i++)
		offer_syscall(completions, kernel->symbols->items[i].name);
	for (size_t i = 0; kallsyms && i < kallsyms->nr; i++)
		offer_syscall(completions, kallsyms->items[i].name);
}

static void offer_anywhere(struct completions *completions,
			   struct catalog *catalog)
{
	char **modules;
	size_t nr;

	offer(completions, xstrdup("syscall:"));
	for (size_t i = 0; i < catalog->nr_given; i++)
		offer_object(completions, catalog, catalog->given[i].name);
	if (catalog->nr_given)
		return;
	offer_kallsyms(completions, catalog, NULL);
	offer(completions, xstrdup("kernel:"));
	modules = live_modules(&nr);
	for (size_t i = 0; i < nr; i++) {
		offer(completions, xasprintf("%s:", modules[i]));
		free(modules[i]);
	}
	free(modules);
}

static void offer_in(struct completions *completions, struct catalog *catalog,
		     const char *text, size_t len)
{
	__autofree char *where = memchr(text, '/', len) ?
					 xstrndup(text, len) :
					 module_name_of(text, len);

	if (!strcmp(where, "syscall"))
		offer_syscalls(completions, catalog);
	else if (!catalog->nr_given &&
		 (!strcmp(where, "kernel") || live_module_is_loaded(where)))
		offer_kallsyms(completions, catalog, where);
	else
		offer_object(completions, catalog, where);
}

static int compare_names(const void *a, const void *b)
{
	return strcmp(*(char *const *)a, *(char *const *)b);
}

void lookup_complete(struct catalog *catalog, const char *prefix, FILE *out)
{
	const char *colon = target_colon(prefix);
	struct completions completions = { .prefix = colon ? colon + 1 :
							     prefix };
	int where_len = completions.prefix - prefix;
	char **names;

	if (colon)
		offer_in(&completions, catalog, prefix, colon - prefix);
	else
		offer_anywhere(&completions, catalog);
	names = completions.items;
	if (names)
		qsort(names, completions.nr, sizeof(*names), compare_names);
	for (size_t i = 0; i < completions.nr; i++) {
		if (i + 1 == completions.nr || strcmp(names[i], names[i + 1]))
			fprintf(out, "%.*s%s\n", where_len, prefix, names[i]);
		free(names[i]);
	}
	free(names);
}
