// SPDX-License-Identifier: GPL-2.0-only
/* The module relies on every index in a parsed plan being in range. */

#include <assert.h>

#include "fuzz.h"
#include "session/plans.h"

static void check_site(const struct lt_plan_function *fn,
		       const struct lt_plan_site *site)
{
	assert(site->row == LT_NONE || site->row < fn->nr_rows);
	assert(site->nr_places && site->nr_places <= LT_MAX_PLACES);
	for (u32 i = 0; i < site->nr_places; i++) {
		const struct lt_plan_place *place = &site->places[i];

		assert(place->code < fn->nr_codes && place->len);
		assert(place->offset + place->len <=
		       fn->codes[place->code].size);
	}
}

static void check_path(const struct lt_plan_function *fn,
		       const struct lt_plan_path *path)
{
	assert(path->from < fn->nr_sites);
	assert(path->to == LT_NONE || path->to < fn->nr_sites);
	for (u32 i = 0; i < path->nr_rows; i++)
		assert(path->rows[i] < fn->nr_rows);
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	struct plan_text text = { .len = size }, whole;
	char error[LT_ERROR_SIZE];

	if (lt_plan_parse(&text.plan, (const char *)data, size, error))
		return 0;
	for (u32 i = 0; i < text.plan->nr_functions; i++) {
		const struct lt_plan_function *fn = &text.plan->functions[i];

		for (u32 n = 0; n < fn->nr_sites; n++)
			check_site(fn, &fn->sites[n]);
		for (u32 n = 0; n < fn->nr_paths; n++)
			check_path(fn, &fn->paths[n]);
	}
	text.text = xstrndup((const char *)data, size);
	if (!plan_text_add_ruler(&whole, &text))
		plan_text_release(&whole);
	plan_text_release(&text);
	return 0;
}
