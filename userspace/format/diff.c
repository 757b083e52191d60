// SPDX-License-Identifier: GPL-2.0-only
/* A comparison, for people and as JSON. */

#include <json-c/json.h>
#include <math.h>

#include "format/diff-causes.h"
#include "format/diff.h"
#include "format/page.h"

/* Rows within the noise that are shown for context, without --all. */
#define MAX_QUIET_ROWS 5
/* Of each kind, without --all. */
#define MAX_CAUSES 3

static const char *const cause_keys[] = {
	[CAUSE_MEASURE] = "measure",
	[CAUSE_STACK] = "stack",
	[CAUSE_GROUP] = "group",
	[CAUSE_ERROR] = "error",
};

static const char *verdict(const struct diff_change *change)
{
	if (!change->real)
		return "noise";
	return diff_change_ns(change) > 0 ? "slower" : "faster";
}

static enum style style_of(const struct diff_change *change)
{
	if (!change->real)
		return STYLE_DIM;
	return diff_change_ns(change) > 0 ? STYLE_HOT : STYLE_GOOD;
}

static struct shown show_percent(double ns, double of_ns, bool with_sign)
{
	struct shown shown = { "-" };
	double percent = of_ns ? 100 * ns / of_ns : 0;

	if (of_ns)
		snprintf(shown.text, sizeof(shown.text),
			 with_sign ? "%+.*f%%" : "%.*f%%",
			 fabs(percent) < 999.95, percent);
	return shown;
}

static void print_heading(struct page *page, const char *first,
			  const char *last)
{
	page_add(page, "  %9s %8s %8s %9s %7s %8s  %-6s  %s", first, "A", "B",
		 "change", "", "visible", "", last);
	page_line(page, STYLE_DIM);
}

static void add_change(struct page *page, const char *row,
		       const struct diff_change *change)
{
	double ns = diff_change_ns(change);
	__autofree char *amount =
		xasprintf("%c%s", ns < 0 ? '-' : '+', show_time(fabs(ns)).text);

	page_add(page, "  %9s %8s %8s %9s %7s %8s  %-6s  ", row,
		 show_time(change->ns[0]).text, show_time(change->ns[1]).text,
		 amount, show_percent(ns, change->ns[0], true).text,
		 show_time(change->visible_ns).text, verdict(change));
}

static void add_cause(struct page *page, const struct diff_function *df,
		      const struct cause *cause)
{
	struct shown sides[2];

	for (int side = 0; side < 2; side++) {
		if (cause->kind == CAUSE_ERROR)
			sides[side] =
				show_share(fraction(cause->calls[side],
						    df->sides[side]->calls));
		else if (cause->kind == CAUSE_GROUP && !cause->calls[side])
			sides[side] = (struct shown){ "no calls" };
		else
			sides[side] = show_time(cause->ns[side]);
	}
	if (cause->kind == CAUSE_GROUP)
		page_add(page, "a call with %s = ", df->sides[1]->by);
	page_add(page, "%s%s went from %s to %s",
		 cause->kind == CAUSE_ERROR ? "the error " : "", cause->name,
		 sides[0].text, sides[1].text);
	if (cause->kind == CAUSE_ERROR)
		page_add(page, " of the calls (%s in A, %s in B)",
			 show_count(cause->calls[0]).text,
			 show_count(cause->calls[1]).text);
}

/* This releases @causes. */
static void print_causes(struct page *page, const struct diff_function *df,
			 struct causes causes)
{
	u32 hidden = 0;

	for (u32 i = 0; i < causes.nr; i++) {
		if (!page->options->all && i >= MAX_CAUSES &&
		    causes.items[i - MAX_CAUSES].kind == causes.items[i].kind) {
			hidden++;
			continue;
		}
		add_cause(page, df, &causes.items[i]);
		page_paragraph(page, STYLE_PLAIN, 14, 2);
	}
	if (hidden)
		page_add(page, "--all adds %u more.", hidden);
	page_paragraph(page, STYLE_DIM, 14, 0);
	causes_release(&causes);
}

static void print_line(struct page *page, const struct diff_function *df,
		       const struct diff_change *change)
{
	const struct profile_line *a = change->lines[0], *b = change->lines[1];
	struct shown from = { "new" }, to = { "gone" };
	__autofree char *row = NULL;

	if (a)
		from = show_row(df->sides[0], a->id);
	if (b)
		to = show_row(df->sides[1], b->id);
	row = strcmp(from.text, to.text) ?
		      xasprintf("%s>%s", from.text, to.text) :
		      xstrdup(to.text);
	add_change(page, row, change);
	text_describe(page, b ?: a);
	page_line(page, style_of(change));
	if (change->real && a && b &&
	    fabs(change->hits[1] - change->hits[0]) > change->hits[0] / 100) {
		page_add(page, "hits in a call went from %.4g to %.4g",
			 change->hits[0], change->hits[1]);
		if (a->hits_inexact || b->hits_inexact)
			page_add(page, ", but these counts are inexact");
		page_paragraph(page, style_of(change), 14, 0);
	}
	print_causes(page, df, causes_of_line(df, change));
}

static void print_quiet(struct page *page, u32 quiet, const char *what)
{
	if (page->options->all || quiet <= MAX_QUIET_ROWS)
		return;
	quiet -= MAX_QUIET_ROWS;
	page_add(page, "--all adds %u %s%s within the noise.", quiet, what,
		 plural(quiet));
	page_paragraph(page, STYLE_DIM, 2, 0);
}

static bool is_shown(struct page *page, const struct diff_change *change,
		     u32 *quiet)
{
	return change->real || ++*quiet <= MAX_QUIET_ROWS || page->options->all;
}

static void print_function(struct page *page, const struct diff_function *df)
{
	const struct profile_function *fn = df->sides[1];
	u32 quiet = 0;

	putc('\n', page->out);
	page_add(page, "%s", fn->name);
	if (fn->object)
		page_add(page, "  [%s]", fn->object);
	page_add(page, "  %s calls in A, %s in B; times are for one call",
		 show_count(df->sides[0]->calls).text,
		 show_count(fn->calls).text);
	page_paragraph(page, STYLE_BOLD, 0, 4);
	print_heading(page, fn->nodebug ? "row" : "line", "source");
	for (u32 i = 0; i < df->nr_lines; i++)
		if (is_shown(page, &df->lines[i], &quiet))
			print_line(page, df, &df->lines[i]);
	add_change(page, "call", &df->call);
	page_line(page, df->call.real ? style_of(&df->call) : STYLE_PLAIN);
	print_causes(page, df, causes_of_call(df));
	print_quiet(page, quiet, "line");
	page_add(page,
		 "The smallest change of the call that could have been seen is %s (%s).",
		 show_time(df->call.visible_ns).text,
		 show_percent(df->call.visible_ns, df->call.ns[0], false).text);
	page_paragraph(page, STYLE_PLAIN, 2, 0);
}

static bool has_causes(const struct diff_function *df)
{
	struct causes causes = causes_of_call(df);
	bool any = causes.nr;

	causes_release(&causes);
	return any;
}

/* Functions that have no lines share one table. */
static void print_whole_calls(struct page *page, const struct diff *diff)
{
	bool first = true;
	u32 quiet = 0;

	for (u32 i = 0; i < diff->nr_functions; i++) {
		const struct diff_function *df = &diff->functions[i];

		if (df->nr_lines ||
		    (!has_causes(df) && !is_shown(page, &df->call, &quiet)))
			continue;
		if (first) {
			page_heading(
				page, 0,
				"Whole calls; 'visible' is the smallest change that could have been seen");
			print_heading(page, "calls", "function");
		}
		first = false;
		add_change(page, show_count(df->sides[1]->calls).text,
			   &df->call);
		page_add(page, "%s", df->sides[1]->name);
		page_line(page, style_of(&df->call));
		print_causes(page, df, causes_of_call(df));
	}
	print_quiet(page, quiet, "function");
}

static bool any_real(const struct diff *diff)
{
	for (u32 i = 0; i < diff->nr_functions; i++) {
		const struct diff_function *df = &diff->functions[i];

		if (df->call.real || (df->nr_lines && df->lines->real) ||
		    has_causes(df))
			return true;
	}
	return false;
}

void diff_print(const struct diff *diff, const struct format_options *options,
		FILE *out)
{
	struct page page = { .out = out, .options = options };

	for (int side = 0; side < 2; side++) {
		const struct diff_side *s = &diff->sides[side];

		page_add(&page, "%c: %s, %u run%s", 'A' + side, s->path,
			 s->merge.files, plural(s->merge.files));
		page_paragraph(&page, STYLE_PLAIN, 0, 3);
	}
	if (diff->sides[0].merge.files + diff->sides[1].merge.files <
	    NOISE_LEAST_RUNS) {
		page_add(&page,
			 "So few runs cannot show how runs differ, which is taken as %d%%. Compare folders of five or more.",
			 NOISE_ASSUMED_PERCENT);
		page_paragraph(&page, STYLE_PLAIN, 0, 0);
	}
	page_warnings(&page, 0, &diff->warnings);
	for (u32 i = 0; i < diff->nr_functions; i++)
		if (diff->functions[i].nr_lines)
			print_function(&page, &diff->functions[i]);
	print_whole_calls(&page, diff);
	if (!any_real(diff))
		page_heading(&page, 0, "No change stands out from the noise.");
}

static json_object *new_text(const char *text)
{
	__autofree char *safe = text_printable(text);

	return json_object_new_string(safe);
}

static void put_text(json_object *json, const char *key, const char *text)
{
	if (text)
		json_object_object_add(json, key, new_text(text));
}

static void put_number(json_object *json, const char *key, double number)
{
	json_object_object_add(json, key,
			       json_object_new_int64(llround(number)));
}

static json_object *put_list(json_object *json, const char *key)
{
	json_object *list = json_object_new_array();

	json_object_object_add(json, key, list);
	return list;
}

static json_object *add_json_change(json_object *list,
				    const struct diff_change *change)
{
	json_object *json = json_object_new_object();

	put_text(json, "verdict", verdict(change));
	put_number(json, "a_ns", change->ns[0]);
	put_number(json, "b_ns", change->ns[1]);
	put_number(json, "visible_ns", change->visible_ns);
	json_object_array_add(list, json);
	return json;
}

/* This releases @causes. */
static void put_causes(json_object *owner, struct causes causes)
{
	json_object *list = causes.nr ? put_list(owner, "causes") : NULL;

	for (u32 i = 0; i < causes.nr; i++) {
		const struct cause *cause = &causes.items[i];
		json_object *json = json_object_new_object();

		put_text(json, cause_keys[cause->kind], cause->name);
		put_number(json, "a_ns", cause->ns[0]);
		put_number(json, "b_ns", cause->ns[1]);
		if (cause->kind == CAUSE_GROUP || cause->kind == CAUSE_ERROR) {
			put_number(json, "a_calls", cause->calls[0]);
			put_number(json, "b_calls", cause->calls[1]);
		}
		json_object_array_add(list, json);
	}
	causes_release(&causes);
}

static void add_json_function(json_object *list, const struct diff_function *df)
{
	json_object *json = add_json_change(list, &df->call), *lines;

	put_text(json, "name", df->sides[1]->name);
	put_text(json, "object", df->sides[1]->object);
	put_causes(json, causes_of_call(df));
	lines = put_list(json, "lines");
	for (u32 i = 0; i < df->nr_lines; i++) {
		const struct profile_line *a = df->lines[i].lines[0];
		const struct profile_line *b = df->lines[i].lines[1];

		json = add_json_change(lines, &df->lines[i]);
		if (a && a->line)
			put_number(json, "a_line", a->line);
		if (b && b->line)
			put_number(json, "b_line", b->line);
		put_text(json, "file", (b ?: a)->file);
		put_text(json, "source", (b ?: a)->source);
		put_text(json, "label", (b ?: a)->label);
		put_causes(json, causes_of_line(df, &df->lines[i]));
	}
}

void diff_print_json(const struct diff *diff, FILE *out)
{
	int flags = JSON_C_TO_STRING_PRETTY | JSON_C_TO_STRING_SPACED |
		    JSON_C_TO_STRING_NOSLASHESCAPE;
	json_object *json = json_object_new_object(), *list;

	put_number(json, "a_runs", diff->sides[0].merge.files);
	put_number(json, "b_runs", diff->sides[1].merge.files);
	list = put_list(json, "warnings");
	for (u32 i = 0; i < diff->warnings.nr; i++)
		json_object_array_add(list, new_text(diff->warnings.items[i]));
	list = put_list(json, "changes");
	for (u32 i = 0; i < diff->nr_functions; i++)
		add_json_function(list, &diff->functions[i]);
	fprintf(out, "%s\n", json_object_to_json_string_ext(json, flags));
	json_object_put(json);
}
