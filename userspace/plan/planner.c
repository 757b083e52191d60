// SPDX-License-Identifier: GPL-2.0-only

#include "plan/advice.h"
#include "plan/place.h"
#include "plan/values.h"
#include "util/progress.h"

/* Planning a function takes from a few milliseconds to a third of a second. */
#define MAX_TRIED (2 * LT_MAX_FUNCTIONS)

struct planner {
	const char *const *debug_files;
	size_t nr_debug_files;
	pid_t pid;
	bool live;
	enum plan_copying copying;
	struct catalog *catalog; /* made on first use, which can fail */
	char *names; /* what expressions can name in the targets so far; or NULL */
};

struct planner *planner_create(const char *const *debug_files, size_t nr,
			       pid_t pid, bool live)
{
	struct planner *planner = xcalloc(1, sizeof(*planner));

	planner->debug_files = debug_files;
	planner->nr_debug_files = nr;
	planner->pid = pid;
	planner->live = live;
	return planner;
}

void planner_set_copying(struct planner *planner, enum plan_copying copying)
{
	planner->copying = copying;
}

void planner_destroy(struct planner *planner)
{
	if (!planner)
		return;
	catalog_destroy(planner->catalog);
	free(planner->names);
	free(planner);
}

static struct catalog *catalog_of(struct planner *planner)
{
	if (!planner->catalog)
		planner->catalog = catalog_create(planner->debug_files,
						  planner->nr_debug_files,
						  planner->pid, planner->live);
	return planner->catalog;
}

static void note_names(struct planner *planner, const struct function *function)
{
	__autofree char *names = values_list_names(function);
	__autofree char *earlier = planner->names;

	planner->names =
		xasprintf("%s%s%s", earlier ?: "", earlier ? "; " : "", names);
}

int planner_plan(struct planner *planner, const char *target,
		 const struct plan_options *options, struct plan_function *fn)
{
	struct alternatives alternatives = {};
	struct function *function;
	int ret;

	*fn = (struct plan_function){};
	if (!catalog_of(planner))
		return -1;
	function = lookup_function(planner->catalog, target, options->inside,
				   options->no_advice ? NULL : &alternatives);
	if (!function)
		advise(planner->catalog, &alternatives);
	alternatives_release(&alternatives);
	if (!function)
		return -1;
	if (options->request)
		note_names(planner, function);
	ret = options->only_copies ? function_keep_copies(function) : 0;
	if (!ret)
		ret = place_function(function, options, planner->copying, fn);
	function_free(function);
	return ret;
}

bool planner_is_pattern(struct planner *planner, const char *target)
{
	return catalog_of(planner) &&
	       listing_is_pattern(planner->catalog, target);
}

static void try_listed(struct planner *planner, struct plan_options options,
		       struct listing *listing)
{
	options.no_advice = true;
	options.request = NULL;
	for (size_t i = 0; i < listing->nr; i++) {
		struct listed *item = &listing->items[i];
		struct plan_function fn;

		if (item->refusal)
			continue;
		progress_show("trying %s", item->target);
		if (planner_plan(planner, item->target, &options, &fn))
			item->refusal = xstrdup(error_message());
		plan_function_release(&fn);
	}
	progress_clear();
}

/* An inlined function and FILE:LINE match no symbol, but they can be looked up. */
static int find_exactly(struct planner *planner, const char *target,
			const struct plan_options *options,
			struct listing *listing)
{
	struct plan_function fn;

	if (planner_plan(planner, target, options, &fn))
		return -1;
	array_add(listing->items, listing->nr)->target =
		fn.file && fn.line ? xasprintf("%s:%s@%s:%u", fn.object,
					       fn.name, fn.file, fn.line) :
				     xasprintf("%s:%s", fn.object, fn.name);
	plan_function_release(&fn);
	return 0;
}

int planner_find(struct planner *planner, const char *pattern,
		 const struct plan_options *options, bool few,
		 struct listing *listing)
{
	*listing = (struct listing){};
	if (!catalog_of(planner) ||
	    listing_find(listing, planner->catalog, pattern,
			 few ? MAX_TRIED + 1 : SIZE_MAX))
		return -1;
	if (!listing->nr && !planner_is_pattern(planner, pattern))
		return find_exactly(planner, pattern, options, listing);
	if (!listing->nr)
		return fail(
			"no function matches '%s'; a pattern must match the whole name, and finds no function that exists only inlined",
			pattern);
	if (!listing->unchecked && listing_count_usable(listing) <= MAX_TRIED)
		try_listed(planner, *options, listing);
	return 0;
}

int planner_check_files(struct planner *planner)
{
	return catalog_of(planner) ? catalog_check_files(planner->catalog) : -1;
}

static bool has_value(const struct plan *plan, const char *text)
{
	plan_for_each(fn, plan)
		for (u32 i = 0; i < fn->nr_values; i++)
			if (!strcmp(fn->values[i].text, text))
				return true;
	return false;
}

int planner_check_request(struct planner *planner, const struct plan *plan,
			  const struct request *request)
{
	for (u32 i = 0; i < request->nr_expressions; i++)
		if (!has_value(plan, request->expressions[i].text))
			return fail("no target has '%s': %s",
				    request->expressions[i].name,
				    planner->names);
	return 0;
}

int planner_list(struct planner *planner, const char *prefix, FILE *out)
{
	if (!catalog_of(planner))
		return -1;
	lookup_complete(planner->catalog, prefix, out);
	return 0;
}

char *planner_debug_file(struct planner *planner, const char *where)
{
	if (!catalog_of(planner))
		return NULL;
	return catalog_debug_file(planner->catalog, where);
}
