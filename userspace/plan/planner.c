// SPDX-License-Identifier: GPL-2.0-only

#include "plan/advice.h"
#include "plan/place.h"

struct planner {
	const char *const *debug_files;
	size_t nr_debug_files;
	pid_t pid;
	bool live;
	struct catalog *catalog; /* made on first use, which can fail */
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
	if (planner)
		catalog_destroy(planner->catalog);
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
	ret = place_function(function, options, fn);
	function_free(function);
	return ret;
}

int planner_check_files(struct planner *planner)
{
	return catalog_of(planner) ? catalog_check_files(planner->catalog) : -1;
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
