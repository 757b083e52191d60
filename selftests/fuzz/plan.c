// SPDX-License-Identifier: GPL-2.0-only
/* A plan that the tool accepts has its indexes in range, and suits the module. */

#include <assert.h>

#include "collect/module/module.h"
#include "fuzz.h"

static void check_path(const struct plan_function *fn,
		       const struct plan_path *path)
{
	assert(path->from < fn->nr_sites);
	assert(path->to == LT_NONE || path->to < fn->nr_sites);
	for (u32 i = 0; i < path->nr_rows; i++)
		assert(path->rows[i] < fn->nr_rows);
}

static void check_values(const struct plan_function *fn)
{
	for (u32 i = 0; i < fn->nr_tests; i++)
		assert(fn->tests[i].test.value < fn->nr_values);
	for (u32 i = 0; i < fn->nr_sources; i++) {
		const struct lt_plan_source *source = &fn->sources[i];

		assert(source->site < fn->nr_sites);
		assert(source->place < fn->sites[source->site].nr_places);
		assert(source->value < fn->nr_values);
	}
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	__autofree void *table = NULL;
	static struct plan plan;

	if (plan_parse(&plan, "input", (const char *)data, size))
		return 0;
	plan_for_each(fn, &plan) {
		for (u32 n = 0; n < fn->nr_paths; n++)
			check_path(fn, &fn->paths[n]);
		check_values(fn);
	}
	table = table_build(&plan, &size);
	assert(!lt_table_load(table, size));
	plan_release(&plan);
	return 0;
}
