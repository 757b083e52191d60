// SPDX-License-Identifier: GPL-2.0-only
/* The module follows each index and pointer of a table that has passed its checks. */

#include <assert.h>

#include "fuzz.h"
#include "kmod/table.h"

static void check_text(const char *text)
{
	for (; *text; text++)
		assert(*text == '\n' || (*text >= ' ' && *text <= '~'));
}

static void check_site(const struct lt_plan *plan,
		       const struct lt_plan_site *site)
{
	assert(site->row == LT_NONE || site->row < plan->nr_rows);
	assert(site->nr_places && site->nr_places <= LT_MAX_PLACES);
	for (u32 i = 0; i < site->nr_places; i++) {
		const struct lt_plan_place *place = &site->places[i];

		assert(place->code < plan->nr_codes);
		assert(place->len && place->len <= sizeof(place->bytes));
		assert((u64)place->offset + place->len <=
		       plan->codes[place->code].size);
		assert(place->frame_register == LT_NONE ||
		       place->frame_register < LT_NR_REGISTERS);
		assert(place->watch_register == LT_NONE ||
		       place->watch_register < LT_NR_REGISTERS);
	}
}

static void check_values(const struct lt_plan *plan)
{
	assert(plan->nr_values <= LT_MAX_VALUES);
	assert(plan->nr_tests <= LT_MAX_TESTS);
	for (u32 i = 0; i < plan->nr_values; i++) {
		const struct lt_expr *expr = &plan->values[i];

		assert(expr->nr_reads <= LT_MAX_READS && expr->size);
		assert(expr->size <=
		       (expr->type == LT_STRING ? LT_TEXT_SIZE : 8));
		assert(expr->type == LT_STRING ?
			       expr->nr_reads :
			       expr->shift < 64 && expr->bits <= 64);
	}
	for (u32 i = 0; i < plan->nr_tests; i++) {
		assert(plan->tests[i].value < plan->nr_values);
		assert(memchr(plan->tests[i].text, 0, LT_TEXT_SIZE));
	}
	for (u32 i = 0; i < plan->nr_sources; i++) {
		const struct lt_plan_source *source = &plan->sources[i];

		assert(source->site < plan->nr_sites);
		assert(source->place < plan->sites[source->site].nr_places);
		assert(source->base_register == LT_NONE ||
		       source->base_register < LT_NR_REGISTERS);
	}
}

static void check_plan(const struct lt_plan *plan)
{
	check_text(plan->name);
	check_text(plan->object);
	check_text(plan->title);
	check_text(plan->notes);
	for (u32 i = 0; i < plan->nr_codes; i++) {
		check_text(plan->codes[i].symbol);
		check_text(plan->codes[i].anchor);
	}
	for (u32 i = 0; i < plan->nr_rows; i++) {
		check_text(plan->rows[i].name);
		check_text(plan->rows[i].untimed);
		check_text(plan->rows[i].callees);
	}
	for (u32 i = 0; i < plan->nr_sites; i++)
		check_site(plan, &plan->sites[i]);
	check_values(plan);
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	__autofree struct lt_table *table = memcpy(malloc(size), data, size);

	if (lt_table_load(table, size))
		return 0;
	assert(table->nr_plans <= LT_MAX_PLANS);
	for (u32 i = 0; i < table->nr_plans; i++) {
		assert(table->plans[i].within == LT_NONE ||
		       table->plans[i].within < i);
		check_plan(&table->plans[i]);
	}
	return 0;
}
