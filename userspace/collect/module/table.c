// SPDX-License-Identifier: GPL-2.0-only
/* A plan as the module takes it, with the labels of the debugfs report. */

#include "collect/module/module.h"

struct builder {
	FILE *arrays;
	FILE *strings;
};

/* The module takes only ASCII that cannot steer a terminal. */
static void put_plain(struct builder *b, const char *text)
{
	for (; *text; text++)
		fputc(*text >= ' ' && *text <= '~' ? *text : '?', b->strings);
}

/* Ends the string that was started at @offset, and gives what the table holds of it. */
static const char *end_string(struct builder *b, long offset)
{
	fputc('\0', b->strings);
	return (const char *)offset;
}

static const char *add_string(struct builder *b, const char *text)
{
	long offset = ftell(b->strings);

	put_plain(b, text);
	return end_string(b, offset);
}

/* A row with no line goes by its number in the plan. */
static char *row_name(const struct plan_function *fn, u32 id)
{
	const struct plan_row *row = &fn->rows[id];

	if (row->file)
		return xasprintf("%s:%u", basename(row->file), row->line);
	return row->line ? xasprintf("%u", row->line) : xasprintf("#%u", id);
}

static const char *add_callees(struct builder *b, const struct plan_row *row)
{
	long offset = ftell(b->strings);

	for (u32 i = 0; i < row->nr_callees; i++) {
		put_plain(b, i ? ", " : "  ");
		put_plain(b, row->callees[i].name);
		put_plain(b, row->callees[i].conditional ? "?" : "");
	}
	if (!row->nr_callees && row->label) {
		put_plain(b, "  ");
		put_plain(b, row->label);
	}
	return end_string(b, offset);
}

static void add_row(struct builder *b, const struct plan_function *fn, u32 id)
{
	const struct plan_row *row = &fn->rows[id];
	__autofree char *name = row_name(fn, id);
	__autofree char *payer = NULL;
	__autofree char *charge = NULL;
	struct lt_plan_row labels;

	if (row->charged_to != LT_NONE) {
		payer = row_name(fn, row->charged_to);
		charge = xasprintf("  (counted in line %s)", payer);
	}
	labels.name = add_string(b, name);
	labels.untimed = add_string(b, charge		   ?:
					       row->reason ? LT_NOT_PROBED :
							     "");
	labels.callees = add_callees(b, row);
	fwrite(&labels, sizeof(labels), 1, b->arrays);
}

/* The module does not know the paths, so this lists each row that any of them doubts. */
static void put_doubts(struct builder *b, const struct plan_function *fn)
{
	__autofree bool *doubted = xcalloc(fn->nr_rows, sizeof(*doubted));
	u32 nr = 0;

	for (u32 i = 0; i < fn->nr_paths; i++)
		for (u32 n = 0; n < fn->paths[i].nr_doubts; n++)
			doubted[fn->paths[i].doubts[n]] = true;
	for (u32 i = 0; i < fn->nr_rows; i++) {
		__autofree char *name = doubted[i] ? row_name(fn, i) : NULL;

		if (!name)
			continue;
		put_plain(b,
			  nr++ ? ", " : "note: hits may be inexact in line ");
		put_plain(b, name);
	}
	if (nr)
		fputc('\n', b->strings);
}

static const char *add_notes(struct builder *b, const struct plan_function *fn)
{
	long offset = ftell(b->strings);

	for (u32 i = 0; i < fn->nr_notes; i++) {
		put_plain(b, "note: ");
		put_plain(b, fn->notes[i]);
		fputc('\n', b->strings);
	}
	put_doubts(b, fn);
	return end_string(b, offset);
}

static void add_function(struct builder *b, struct lt_plan *to,
			 const struct plan_function *fn)
{
	__autofree char *title =
		fn->file ? xasprintf("%s:%s (%s)", fn->object, fn->name,
				     fn->file) :
			   xasprintf("%s:%s", fn->object, fn->name);

	to->name = add_string(b, fn->name);
	to->object = add_string(b, fn->object);
	to->title = add_string(b, title);
	to->notes = add_notes(b, fn);
	to->nr_codes = fn->nr_codes;
	to->nr_rows = fn->nr_rows;
	to->nr_sites = fn->nr_sites;
	to->nr_pairs = fn->nr_pairs;
	to->nr_sources = fn->nr_sources;
	to->nr_values = fn->nr_values;
	to->nr_tests = fn->nr_tests;
	to->returns = fn->returns;
	for (u32 i = 0; i < fn->nr_values; i++)
		to->values[i] = fn->values[i].expr;
	for (u32 i = 0; i < fn->nr_tests; i++)
		to->tests[i] = fn->tests[i].test;
	to->within = fn->within;
	to->type = fn->in_program ? LT_UPROBES :
		   fn->nr_bodies  ? LT_COPIES :
				    LT_KPROBES;
	to->is_scope = fn->scope;
	to->sparse = fn->sparse;
	to->calibrates = fn->calibrates;
	for (u32 i = 0; i < fn->nr_codes; i++) {
		const struct plan_code *from = &fn->codes[i];
		struct lt_plan_code code = { .delta = from->delta,
					     .file_offset = from->file_offset,
					     .size = from->size,
					     .inside = from->inside };

		code.symbol = add_string(b, from->symbol);
		code.anchor = add_string(b, from->anchor);
		fwrite(&code, sizeof(code), 1, b->arrays);
	}
	for (u32 i = 0; i < fn->nr_rows; i++)
		add_row(b, fn, i);
	fwrite(fn->sites, sizeof(*fn->sites), fn->nr_sites, b->arrays);
	if (fn->nr_sources)
		fwrite(fn->sources, sizeof(*fn->sources), fn->nr_sources,
		       b->arrays);
}

bool table_needs_calibration(const struct plan *plan)
{
	plan_for_each(fn, plan)
		if (fn->in_program)
			return true;
	return false;
}

void *table_build(const struct plan *plan, size_t *bytes)
{
	struct lt_table head = { .version = LT_CONTROL_VERSION,
				 .nr_plans = plan->nr_functions };
	struct lt_plan plans[LT_MAX_PLANS] = {};
	struct plan_function calibration = {};
	size_t arrays_bytes, strings_bytes;
	__autofree char *strings = NULL;
	__autofree char *arrays = NULL;
	struct builder b = { xopen_memstream(&arrays, &arrays_bytes),
			     xopen_memstream(&strings, &strings_bytes) };
	char *table;
	FILE *out;

	for (u32 i = 0; i < plan->nr_functions; i++)
		add_function(&b, &plans[i], &plan->functions[i]);
	if (table_needs_calibration(plan)) {
		calibration_plan(&calibration);
		add_function(&b, &plans[head.nr_plans++], &calibration);
		plan_function_release(&calibration);
	}
	head.strings_bytes = ftell(b.strings);
	plan_print(plan, b.strings);
	fclose(b.strings);
	fclose(b.arrays);
	head.text_bytes = strings_bytes - head.strings_bytes;

	out = xopen_memstream(&table, bytes);
	fwrite(&head, sizeof(head), 1, out);
	fwrite(plans, sizeof(*plans), head.nr_plans, out);
	fwrite(arrays, 1, arrays_bytes, out);
	fwrite(strings, 1, strings_bytes, out);
	fclose(out);
	return table;
}
