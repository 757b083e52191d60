// SPDX-License-Identifier: GPL-2.0-only
/* No target is suggested before it has been planned, so each of them works. */

#include "object/insn.h"
#include "plan/advice.h"
#include "plan/place.h"

#define MAX_SIMILAR 4
#define MAX_NAMESAKES 20
/* Of the callers, and of the callees. Planning one takes tens of milliseconds. */
#define MAX_TRIED 12

static bool works(struct catalog *catalog, const char *target)
{
	struct function *function =
		target ? lookup_function(catalog, target, NULL, NULL) : NULL;
	const struct plan_options options = {};
	struct plan_function fn = {};
	bool planned;

	if (!function)
		return false;
	planned = !place_function(function, &options, COPY_NOTHING, &fn);
	plan_function_release(&fn);
	function_free(function);
	return planned;
}

struct names {
	char *items[MAX_SIMILAR];
	size_t nr;
};

/* Adds @name if it works, or else the namesakes that make it ambiguous. */
static void try_similar(struct names *names, struct catalog *catalog,
			const char *where, const char *name)
{
	__autofree char *target =
		xasprintf("%s%s%s", where ?: "", where ? ":" : "", name);
	struct alternatives found = {};

	if (works(catalog, target)) {
		names->items[names->nr++] = xstrdup(name);
		return;
	}
	function_free(lookup_function(catalog, target, NULL, &found));
	for (size_t i = 0; i < found.nr_namesakes && names->nr < MAX_SIMILAR;
	     i++) {
		const char *whole = found.namesakes[i].target;

		if (works(catalog, whole))
			names->items[names->nr++] = xstrdup(
				where ? whole + found.namesakes[i].where_bytes :
					whole);
	}
	alternatives_release(&found);
}

static void add_similar(FILE *out, struct catalog *catalog,
			const struct alternatives *found)
{
	struct names names = {};

	for (size_t i = 0; i < found->nr_similar && names.nr < MAX_SIMILAR; i++)
		try_similar(&names, catalog, found->where, found->similar[i]);
	for (size_t i = 0; i < names.nr; i++) {
		bool last = i + 1 == names.nr;
		const char *joint = last ? " or " : ", ";

		fprintf(out, "%s%s%s", i ? joint : "; did you mean ",
			names.items[i], last ? "?" : "");
		free(names.items[i]);
	}
}

static void add_namesakes(FILE *out, struct catalog *catalog,
			  const struct alternatives *found)
{
	__autofree char *refusal = NULL;
	size_t i, listed = 0;

	for (i = 0; i < found->nr_namesakes && listed < MAX_NAMESAKES; i++) {
		const char *target = found->namesakes[i].target;

		if (!works(catalog, target)) {
			__autofree char *cause = xstrdup(error_message());

			target = found->namesakes[i].fallback;
			if (!works(catalog, target)) {
				refusal = refusal ?: xstrdup(cause);
				continue;
			}
		}
		if (!listed++)
			fprintf(out, "; %s:", found->heading);
		fprintf(out, "\n  %s", target);
	}
	if (i < found->nr_namesakes)
		fprintf(out, "\n  and %zu more", found->nr_namesakes - i);
	if (refusal && listed)
		fprintf(out, "\nAnother of that name cannot be measured: %s",
			refusal);
	else if (refusal)
		fprintf(out, "; and %s", refusal);
}

/* The target for the function at @address, to be freed, if it works; or NULL. */
static char *try_address(struct catalog *catalog, struct object *object,
			 u64 address)
{
	const struct symbol *symbol = object_symbol_at(object, address);
	__autofree char *name = NULL;
	__autofree char *target = NULL;

	if (!symbol)
		return NULL;
	name = function_name_of_symbol(symbol->name);
	target = xasprintf("%s:%s", symbol->imported ? "kernel" : object->name,
			   name);
	return works(catalog, target) ? xstrdup(target) : NULL;
}

static char *find_caller(struct catalog *catalog, struct object *object,
			 const struct symbol *symbol)
{
	unsigned int tried = 0;
	char *target = NULL;
	u64 at, end;

	for (size_t i = 0; object_code_section(object, i, &at, &end); i++)
		while (!target && tried < MAX_TRIED &&
		       (at = insn_search_call(object, at, end,
					      symbol->address))) {
			target = try_address(catalog, object, at++);
			tried++;
		}
	return target;
}

static char *find_callee(struct catalog *catalog, struct object *object,
			 const struct symbol *symbol)
{
	u64 end = symbol->address + symbol->size;
	unsigned int tried = 0;
	char *target = NULL;
	struct insn insn;

	for (u64 at = symbol->address; !target && at < end && tried < MAX_TRIED;
	     at += insn.len) {
		insn_decode(object, at, end - at, &insn);
		if (insn.flow != FLOW_CALL || insn.indirect ||
		    object_is_blacklisted(object, insn.target))
			continue;
		target = try_address(catalog, object, insn.target);
		tried++;
	}
	return target;
}

static void add_neighbour(FILE *out, struct catalog *catalog,
			  const struct alternatives *found)
{
	__autofree char *target =
		find_caller(catalog, found->object, found->symbol);

	if (target) {
		fprintf(out, "; measure a caller, such as %s", target);
		return;
	}
	target = find_callee(catalog, found->object, found->symbol);
	if (target)
		fprintf(out, "; measure a function that it calls, such as %s",
			target);
	else
		fputs("; measure a function further up its call chain", out);
}

void advise(struct catalog *catalog, const struct alternatives *alternatives)
{
	__autofree char *text = NULL;
	size_t len;
	FILE *out = xopen_memstream(&text, &len);

	fputs(error_message(), out);
	add_similar(out, catalog, alternatives);
	add_namesakes(out, catalog, alternatives);
	if (alternatives->symbol)
		add_neighbour(out, catalog, alternatives);
	fclose(out);
	fail("%s", text);
}
