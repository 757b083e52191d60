// SPDX-License-Identifier: GPL-2.0-only
/* A plan's memory, and its text. */

#include "arch.h"
#include "plan/fields.h"
#include "plan/plan.h"

const char *const plan_flag_names[LT_NR_SITE_FLAGS] = {
	"entry", "part", "handoff", "enter", "open",
	"leave", "tail", "back",    "mark",  "fresh",
};

const char *const plan_type_names[LT_NR_TYPES] = {
	"signed",
	"unsigned",
	"pointer",
	"string",
};

const char *const plan_op_names[LT_NR_OPS] = {
	"eq", "ne", "lt", "le", "gt", "ge", "and",
};

const char *const plan_fact_names[NR_FACT_KINDS] = {
	"tail", "label",  "loads", "looks_up", "padding",
	"hook", "switch", "fault", "frame",    "patched",
};

const char *plan_keep(struct plan_function *fn, const char *text)
{
	if (!text)
		return NULL;
	return *array_add(fn->strings, fn->nr_strings) = xstrdup(text);
}

void plan_forgo_copy(struct plan_function *fn, const char *reason)
{
	__autofree char *note = xasprintf(
		"%s is measured with kprobes, since it cannot be copied: %s",
		fn->name, reason);

	*array_add(fn->notes, fn->nr_notes) = plan_keep(fn, note);
	fn->nr_bodies = 0;
	fn->nr_facts = 0;
}

void plan_function_release(struct plan_function *fn)
{
	for (u32 i = 0; i < fn->nr_rows; i++)
		free(fn->rows[i].callees);
	for (u32 i = 0; i < fn->nr_paths; i++) {
		free(fn->paths[i].rows);
		free(fn->paths[i].doubts);
	}
	for (u32 i = 0; i < fn->nr_strings; i++)
		free(fn->strings[i]);
	free(fn->strings);
	free(fn->notes);
	free(fn->codes);
	free(fn->rows);
	free(fn->sites);
	free(fn->sources);
	free(fn->paths);
	free(fn->bodies);
	free(fn->facts);
	*fn = (struct plan_function){};
}

void plan_release(struct plan *plan)
{
	while (plan->nr_functions)
		plan_function_release(&plan->functions[--plan->nr_functions]);
}

u32 plan_count_sites(const struct plan *plan)
{
	u32 nr = 0;

	plan_for_each(fn, plan)
		nr += fn->nr_sites;
	return nr;
}

static void print_text(FILE *out, const char *key, const char *text)
{
	if (!text)
		return;
	fprintf(out, " %s=", key);
	for (; *text; text++) {
		if (fields_escaped(*text))
			fprintf(out, "%%%02X", (u8)*text);
		else
			fputc(*text, out);
	}
}

/* Leaves out a number that has the value which its absence stands for. */
static void print_number(FILE *out, const char *key, u32 value, u32 absent)
{
	if (value != absent)
		fprintf(out, " %s=%u", key, value);
}

static void print_list(FILE *out, const char *key, const u16 *items, u32 nr)
{
	if (nr)
		fprintf(out, " %s=", key);
	for (u32 i = 0; i < nr; i++)
		fprintf(out, "%s%u", i ? "," : "", items[i]);
}

static void print_value(FILE *out, const struct plan_value *value, u32 id)
{
	const struct lt_expr *expr = &value->expr;

	fprintf(out, "\nvalue id=%u", id);
	print_text(out, "text", value->text);
	print_text(out, "type", plan_type_names[expr->type]);
	fprintf(out, " size=%u", expr->size);
	print_number(out, "shift", expr->shift, 0);
	print_number(out, "bits", expr->bits, 0);
	for (u32 i = 0; i < expr->nr_reads; i++)
		fprintf(out, "%s%d", i ? "," : " reads=", expr->offsets[i]);
	print_number(out, "return", expr->at_return, 0);
	print_number(out, "show", value->show, 0);
	print_number(out, "by", expr->groups, 0);
}

static void print_test(FILE *out, const struct plan_function *fn, u32 id)
{
	const struct lt_test *test = &fn->tests[id].test;

	fputs("\ntest", out);
	print_text(out, "text", fn->tests[id].text);
	fprintf(out, " value=%u op=%s", test->value, plan_op_names[test->op]);
	if (fn->values[test->value].expr.type == LT_STRING)
		print_text(out, "string", test->text);
	else
		fprintf(out, " number=%#llx", test->number);
}

static void print_source(FILE *out, const struct lt_plan_source *source)
{
	fprintf(out, "\nsource value=%u", source->value);
	if (source->base_register == LT_NONE) {
		fprintf(out, " constant=%#llx", (u64)source->offset);
		return;
	}
	print_text(out, "register", arch_register_names[source->base_register]);
	if (source->offset)
		fprintf(out, " offset=%lld", source->offset);
	print_number(out, "load", source->load, 0);
}

static void print_code(FILE *out, const struct plan_function *fn, u32 id)
{
	const struct plan_code *code = &fn->codes[id];

	fprintf(out, "\ncode id=%u", id);
	print_text(out, "symbol", code->symbol);
	fprintf(out, " size=%u", code->size);
	if (fn->in_program) {
		fprintf(out, " file_offset=%#llx", code->file_offset);
		return;
	}
	fprintf(out, " position=%u", code->position);
	print_number(out, "inside", code->inside, 1);
	if (code->delta || strcmp(code->anchor, code->symbol)) {
		print_text(out, "anchor", code->anchor);
		fprintf(out, " delta=%lld", code->delta);
	}
}

static void print_fact(FILE *out, const struct plan_fact *fact)
{
	fprintf(out, "\nfact code=%u offset=%#x is=%s", fact->at.code,
		fact->at.offset, plan_fact_names[fact->kind]);
	print_number(out, "len", fact->len, 0);
	print_number(out, "to_code", fact->to.code, fact->at.code);
	print_number(out, "to_offset", fact->to.offset, fact->at.offset);
	if (fact->data)
		fprintf(out, " data=%#llx", fact->data);
	print_text(out, "name", fact->name);
}

static void print_row(FILE *out, const struct plan_row *row, u32 id)
{
	fprintf(out, "\nrow id=%u", id);
	print_number(out, "line", row->line, 0);
	print_text(out, "file", row->file);
	print_text(out, "label", row->label);
	print_number(out, "outside", row->outside, 0);
	print_number(out, "charged_to", row->charged_to, LT_NONE);
	print_text(out, "reason", row->reason);
	for (u32 i = 0; i < row->nr_callees; i++) {
		const struct plan_callee *callee = &row->callees[i];

		fputs("\ncallee", out);
		print_text(out, "name", callee->name);
		print_number(out, "inlined", callee->inlined, 0);
		print_number(out, "indirect", callee->indirect, 0);
		print_number(out, "conditional", callee->conditional, 0);
		print_text(out, "file", callee->file);
	}
}

static void print_place(FILE *out, const struct lt_plan_place *place)
{
	fprintf(out, "\nat code=%u offset=%#x", place->code, place->offset);
	if (place->frame_register == LT_NONE)
		fputs(" frame=any", out);
	else
		fprintf(out, " frame=%s%+d",
			arch_register_names[place->frame_register],
			place->frame_offset);
	fputs(" bytes=", out);
	for (u32 i = 0; i < place->len; i++) {
		if (place->wild & BIT(i))
			fputs("??", out);
		else
			fprintf(out, "%02x", place->bytes[i]);
	}
	print_number(out, "nojump", place->nojump, 0);
	if (place->watch_register != LT_NONE)
		print_text(out, "watch",
			   arch_register_names[place->watch_register]);
	if (place->load)
		fprintf(out, " load=%d", place->load_offset);
}

/* @next is the index of the first source that has not been printed. */
static void print_site(FILE *out, const struct plan_function *fn, u32 id,
		       u32 *next)
{
	const struct lt_plan_site *site = &fn->sites[id];
	const char *separator = " does=";

	fprintf(out, "\nsite id=%u", id);
	for (u32 i = 0; i < LT_NR_SITE_FLAGS; i++) {
		if (site->flags & BIT(i)) {
			fprintf(out, "%s%s", separator, plan_flag_names[i]);
			separator = ",";
		}
	}
	print_number(out, "row", site->row, LT_NONE);
	print_number(out, "copy", site->copy, 0);
	print_number(out, "once", site->once, 0);
	print_number(out, "result", site->result, 0);
	for (u32 i = 0; i < site->nr_places; i++) {
		print_place(out, &site->places[i]);
		while (*next < fn->nr_sources &&
		       fn->sources[*next].site == id &&
		       fn->sources[*next].place == i)
			print_source(out, &fn->sources[(*next)++]);
	}
}

static void print_path(FILE *out, const struct plan_path *path)
{
	fprintf(out, "\npath from=%u", path->from);
	if (path->to == LT_NONE)
		fputs(" to=return", out);
	print_number(out, "to", path->to, LT_NONE);
	print_list(out, "rows", path->rows, path->nr_rows);
	print_list(out, "doubts", path->doubts, path->nr_doubts);
}

void plan_print_function(const struct plan_function *fn, FILE *out)
{
	fputs("function", out);
	print_text(out, "name", fn->name);
	print_text(out, "object", fn->object);
	print_text(out, "arch", ARCH_KEY);
	print_text(out, "open", fn->open);
	print_text(out, "build_id", fn->build_id);
	print_text(out, "release", fn->release);
	print_text(out, "file", fn->file);
	print_text(out, "dir", fn->dir);
	print_number(out, "line", fn->line, 0);
	fprintf(out, " steps=%u", fn->nr_pairs);
	print_number(out, "sparse", fn->sparse, 0);
	print_text(out, "lines", fn->lines);
	print_number(out, "nodebug", fn->nodebug, 0);
	print_number(out, "optimized", fn->optimized, 0);
	print_number(out, "scope", fn->scope, 0);
	print_number(out, "within", fn->within, LT_NONE);
	if (fn->returns.size)
		fprintf(out, " returns=%s returns_size=%u",
			plan_type_names[fn->returns.type], fn->returns.size);
	for (u32 i = 0; i < fn->nr_notes; i++) {
		fputs("\nnote", out);
		print_text(out, "text", fn->notes[i]);
	}
	for (u32 i = 0; i < fn->nr_values; i++)
		print_value(out, &fn->values[i], i);
	for (u32 i = 0; i < fn->nr_tests; i++)
		print_test(out, fn, i);
	for (u32 i = 0; i < fn->nr_codes; i++)
		print_code(out, fn, i);
	for (u32 i = 0; i < fn->nr_bodies; i++)
		fprintf(out, "\nbody codes=%u", fn->bodies[i].nr_codes);
	for (u32 i = 0; i < fn->nr_facts; i++)
		print_fact(out, &fn->facts[i]);
	for (u32 i = 0; i < fn->nr_rows; i++)
		print_row(out, &fn->rows[i], i);
	for (u32 i = 0, source = 0; i < fn->nr_sites; i++)
		print_site(out, fn, i, &source);
	for (u32 i = 0; i < fn->nr_paths; i++)
		print_path(out, &fn->paths[i]);
	fputc('\n', out);
}

void plan_print(const struct plan *plan, FILE *out)
{
	fprintf(out, "linetimes-plan version=%d\n", PLAN_VERSION);
	plan_for_each(fn, plan)
		plan_print_function(fn, out);
	fputs("end\n", out);
}

int plan_duplicate(struct plan *to, const struct plan *from)
{
	__autofree char *text = NULL;
	size_t len;
	FILE *out = xopen_memstream(&text, &len);

	plan_print(from, out);
	fclose(out);
	return plan_parse(to, "the plan", text, len);
}
