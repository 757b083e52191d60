// SPDX-License-Identifier: GPL-2.0-only

#include "plan/advice.h"
#include "plan/place.h"
#include "plan/values.h"

struct planner {
	const char *const *debug_files;
	size_t nr_debug_files;
	pid_t pid;
	bool live;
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
	ret = place_function(function, options, fn);
	function_free(function);
	return ret;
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
