// SPDX-License-Identifier: GPL-2.0-only
/* Checks a table, and trusts nothing in it. Also built into the tool. */

#include "table.h"

struct loader {
	char *next; /* the first byte that no array has taken */
	const char *strings;
	u32 strings_bytes;
};

static void *take(struct loader *l, u32 nr, size_t size)
{
	char *array = l->next;

	if (nr > LT_MAX_ITEMS || nr * size > (size_t)(l->strings - array))
		return NULL;
	l->next += nr * size;
	return array;
}

static bool load_string(const struct loader *l, const char **string)
{
	uintptr_t offset = (uintptr_t)*string;

	if (offset >= l->strings_bytes)
		return false;
	*string = l->strings + offset;
	return true;
}

/* They go into messages and the report, and must not steer a terminal. */
static bool strings_are_plain(const struct loader *l)
{
	const char *c, *end = l->strings + l->strings_bytes;

	for (c = l->strings; c < end; c++)
		if (*c && *c != '\n' && (*c < ' ' || *c > '~'))
			return false;
	return l->strings_bytes && !end[-1];
}

bool lt_site_makes_sense(const struct lt_plan_site *site, bool in_program)
{
	unsigned int start = site->flags & LT_SITE_START;

	if (start & (start - 1) || site->flags >> LT_NR_SITE_FLAGS)
		return false;
	if (site->flags & LT_SITE_PART && start != LT_SITE_ENTRY)
		return false;
	if (site->flags & (LT_SITE_TAIL | LT_SITE_BACK))
		return in_program && site->flags & LT_SITE_LEAVE;
	if (!in_program && start == LT_SITE_ENTRY &&
	    site->flags & LT_SITE_LEAVE)
		return false;
	return site->row != LT_NONE || site->flags & LT_SITE_SPECIAL;
}

static bool is_index(u32 index, u32 nr)
{
	return index < nr || index == LT_NONE;
}

static bool place_fits(const struct lt_plan *plan, u16 flags,
		       const struct lt_plan_place *place)
{
	return place->code < plan->nr_codes && place->len &&
	       place->len <= LT_MAX_INSN_BYTES &&
	       (u64)place->offset + place->len <=
		       plan->codes[place->code].size &&
	       is_index(place->frame_register, LT_NR_REGISTERS) &&
	       is_index(place->watch_register, LT_NR_REGISTERS) &&
	       !(flags & LT_SITE_ENTRY && place->offset) &&
	       !(flags & LT_SITE_START && place->frame_register == LT_NONE);
}

static const char *check_sites(const struct lt_plan *plan)
{
	const struct lt_plan_site *site;
	unsigned int i, flags = 0;

	for (site = plan->sites; site < plan->sites + plan->nr_sites; site++) {
		if (!lt_site_makes_sense(site, plan->type == LT_UPROBES) ||
		    !is_index(site->row, plan->nr_rows) || !site->nr_places ||
		    site->nr_places > LT_MAX_PLACES)
			return "a site makes no sense";
		for (i = 0; i < site->nr_places; i++)
			if (!place_fits(plan, site->flags, &site->places[i]))
				return "a place does not fit its site or its code";
		flags |= site->flags;
	}
	return flags & LT_SITE_START ? NULL : "no site starts a call";
}

static bool expr_makes_sense(const struct lt_expr *expr)
{
	if (expr->type >= LT_NR_TYPES || expr->nr_reads > LT_MAX_READS ||
	    !expr->size || expr->at_return > 1)
		return false;
	if (expr->type == LT_STRING)
		return expr->nr_reads && expr->size <= LT_TEXT_SIZE;
	return expr->size <= sizeof(u64) && (expr->bits || !expr->shift) &&
	       expr->shift + expr->bits <= 8 * expr->size;
}

static const char *check_values(const struct lt_plan *plan)
{
	const struct lt_plan_source *s;
	const struct lt_test *t;
	unsigned int i;

	if (plan->nr_values > LT_MAX_VALUES || plan->nr_tests > LT_MAX_TESTS)
		return "it has too many values";
	for (i = 0; i < plan->nr_values; i++)
		if (!expr_makes_sense(&plan->values[i]))
			return "a value makes no sense";
	for (t = plan->tests; t < plan->tests + plan->nr_tests; t++)
		if (t->value >= plan->nr_values || t->op >= LT_NR_OPS ||
		    t->text[LT_TEXT_SIZE - 1])
			return "a test makes no sense";
	for (s = plan->sources; s < plan->sources + plan->nr_sources; s++)
		if (s->site >= plan->nr_sites || s->value >= plan->nr_values ||
		    s->place >= plan->sites[s->site].nr_places ||
		    !is_index(s->base_register, LT_NR_REGISTERS))
			return "the source of a value makes no sense";
	return NULL;
}

static const char *load_plan(struct loader *l, struct lt_plan *plan)
{
	bool ok = load_string(l, &plan->name) &&
		  load_string(l, &plan->object) &&
		  load_string(l, &plan->title) && load_string(l, &plan->notes);
	unsigned int i;

	plan->codes = take(l, plan->nr_codes, sizeof(*plan->codes));
	plan->rows = take(l, plan->nr_rows, sizeof(*plan->rows));
	plan->sites = take(l, plan->nr_sites, sizeof(*plan->sites));
	plan->sources = take(l, plan->nr_sources, sizeof(*plan->sources));
	if (!plan->codes || !plan->rows || !plan->sites || !plan->sources)
		return "an array is too long";
	for (i = 0; ok && i < plan->nr_codes; i++)
		ok = load_string(l, &plan->codes[i].symbol) &&
		     load_string(l, &plan->codes[i].anchor) &&
		     plan->codes[i].size <= LT_MAX_CODE_BYTES &&
		     plan->codes[i].inside <= LT_MAX_CODE_BYTES;
	for (i = 0; ok && i < plan->nr_rows; i++)
		ok = load_string(l, &plan->rows[i].name) &&
		     load_string(l, &plan->rows[i].untimed) &&
		     load_string(l, &plan->rows[i].callees);
	if (!ok || plan->type >= LT_NR_PROBE_TYPES ||
	    plan->nr_pairs > LT_MAX_PAIRS)
		return "a field is out of range";
	return check_sites(plan) ?: check_values(plan);
}

/*
 * Returns NULL, or what is wrong with the @bytes at @table. Afterwards every index
 * and pointer in it is in range, and every place lies inside its code.
 */
const char *lt_table_load(struct lt_table *table, size_t bytes)
{
	unsigned int i, nr_sites = 0;
	const char *fault = NULL;
	struct loader l;

	if (bytes < sizeof(*table) || table->version != LT_CONTROL_VERSION)
		return "it is not of this release";
	if (bytes > LT_MAX_TABLE_BYTES ||
	    (u64)table->strings_bytes + table->text_bytes >
		    bytes - sizeof(*table))
		return "its size is wrong";
	l.next = (char *)table->plans;
	l.strings_bytes = table->strings_bytes;
	l.strings = (char *)table + bytes - table->text_bytes - l.strings_bytes;
	if (!strings_are_plain(&l))
		return "its strings are not plain text";
	if (!table->nr_plans ||
	    !take(&l, table->nr_plans, sizeof(*table->plans)))
		return "it has no room for its functions";
	for (i = 0; i < table->nr_plans && !fault; i++) {
		struct lt_plan *plan = &table->plans[i];
		bool may_calibrate = i && i == table->nr_plans - 1 &&
				     plan->type == LT_UPROBES;

		nr_sites += plan->calibrates ? 0 : plan->nr_sites;
		if (plan->calibrates ? !may_calibrate : i >= LT_MAX_FUNCTIONS)
			return "it has too many functions";
		if (!is_index(plan->within, i) || nr_sites > LT_MAX_SITES)
			return "a field is out of range";
		fault = load_plan(&l, plan);
	}
	return fault;
}
