// SPDX-License-Identifier: GPL-2.0-only

#include "collect/counts.h"

static void name_line(struct profile_line *line, const struct plan_row *row)
{
	line->line = row->line;
	line->file = xstrdup(row->file);
	line->label = xstrdup(row->label);
	line->outside = row->outside;
	line->charged_to = PROFILE_NONE;
	for (u32 i = 0; i < row->nr_callees; i++) {
		const struct plan_callee *callee = &row->callees[i];

		line->indirect |= callee->indirect;
		if (callee->indirect)
			continue;
		profile_strings_add(&line->callees, callee->name);
		if (callee->conditional)
			profile_strings_add(&line->conditional, callee->name);
		if (callee->inlined)
			profile_strings_add(&line->inlined, callee->name);
	}
}

static void name_function(struct profile_function *function,
			  const struct plan_function *plan)
{
	function->name = xstrdup(plan->name);
	function->object = xstrdup(plan->object);
	function->file = xstrdup(plan->file);
	function->line = plan->line;
	function->build_id = xstrdup(plan->build_id);
	function->line_range = xstrdup(plan->lines);
	function->sparse = plan->sparse;
	function->nodebug = plan->nodebug;
	function->scope = plan->scope;
	for (u32 i = 0; i < plan->nr_rows; i++)
		name_line(array_add(function->lines, function->nr_lines),
			  &plan->rows[i]);
	for (u32 i = 0; i < plan->nr_values; i++)
		if (plan->values[i].expr.groups && !function->by)
			function->by = xstrdup(plan->values[i].text);
	for (u32 i = 0; i < plan->nr_tests; i++)
		profile_strings_addf(&function->conditions, "%s",
				     plan->tests[i].text);
	for (u32 i = 0; i < plan->nr_notes; i++)
		profile_strings_addf(&function->warnings, "%s", plan->notes[i]);
}

void counts_prepare(struct counts *counts)
{
	struct profile *profile = counts->measured = profile_new();

	profile->collector = xstrdup("probes");
	plan_for_each(fn, &counts->plan) {
		counts->functions[profile->nr_functions].site_errors =
			xcalloc(fn->nr_sites, sizeof(u32));
		name_function(array_add(profile->functions,
					profile->nr_functions),
			      fn);
		if (fn->scope && !profile->filters.within)
			profile->filters.within = xstrdup(fn->name);
	}
}

void counts_release(struct counts *counts)
{
	for (u32 i = 0; i < LT_MAX_FUNCTIONS; i++) {
		free(counts->functions[i].pairs);
		free(counts->functions[i].site_errors);
		free(counts->functions[i].patch);
	}
	for (u32 i = 0; i < counts->nr_left_out; i++) {
		free(counts->left_out[i].process.comm);
		free(counts->left_out[i].tracer.comm);
	}
	free(counts->left_out);
	free(counts->nodes);
	if (counts->measured)
		profile_free(counts->measured);
	plan_release(&counts->plan);
	*counts = (struct counts){};
}
