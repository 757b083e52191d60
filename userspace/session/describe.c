// SPDX-License-Identifier: GPL-2.0-only

#include "session/describe.h"

#define warn(owner, ...) profile_strings_addf(&(owner)->warnings, __VA_ARGS__)

static void describe_row(struct profile_line *line,
			 const struct lt_plan_row *row)
{
	line->line = row->line;
	line->label = xstrdup(row->label);
	line->outside = row->outside;
	line->charged_to = PROFILE_NONE;
	line->times.has = HAS_RAW | HAS_WAITS;
	for (u32 i = 0; i < row->nr_callees; i++) {
		const struct lt_plan_callee *callee = &row->callees[i];

		line->indirect |= callee->indirect;
		if (callee->indirect)
			continue;
		profile_strings_add(&line->callees, callee->name);
		if (callee->inlined)
			profile_strings_add(&line->inlined, callee->name);
	}
}

void describe_function(struct profile_function *function,
		       const struct lt_plan_function *plan)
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
		describe_row(array_add(function->lines, function->nr_lines),
			     &plan->rows[i]);
	for (u32 i = 0; i < plan->nr_notes; i++)
		warn(function, "%s", plan->notes[i]);
}

/* A line that keeps some of its probes has no reason to show, so say it here. */
static void describe_refusals(struct profile_function *fn,
			      const struct lt_plan_function *plan,
			      const bool *unarmed)
{
	__autofree bool *told = xcalloc(plan->nr_rows, sizeof(*told));

	for (u32 i = 0; i < plan->nr_sites; i++) {
		u16 row = plan->sites[i].row;

		if (!unarmed[i] || row == LT_NONE || told[row] ||
		    plan->sites[i].copy || !fn->lines[row].line ||
		    !fn->lines[row].times.raw_ns)
			continue;
		told[row] = true;
		warn(fn,
		     "The kernel refused one of the probes of line %u; time after it counts for the line before.",
		     fn->lines[row].line);
	}
}

void describe_losses(struct profile_function *fn,
		     const struct lt_plan_function *plan, const bool *unarmed,
		     const struct losses *losses)
{
	if (fn->gone)
		warn(fn,
		     "The target is gone: %s was unloaded during the run. These are the calls before that.",
		     fn->object);
	if (fn->missed)
		warn(fn,
		     "%llu calls were missed: they came inside another probe, or when %u calls were in flight already; --maxactive raises that limit.",
		     fn->missed, losses->maxactive);
	if (losses->hits)
		warn(fn,
		     "%llu hits came inside another probe's handler and were lost; their time counts for the line before.",
		     losses->hits);
	if (losses->steps)
		warn(fn,
		     "%llu steps took ways that the plan did not foresee, so hits and edges are too low.",
		     losses->steps);
	if (losses->cut_short)
		warn(fn,
		     "%llu calls ended in a jump to another function, whose time is left out.",
		     losses->cut_short);
	if (losses->dropped_sites)
		warn(fn,
		     "Some inlined copies are not measured: the kernel refused a probe at their start or end.");
	if (fn->probes.changed)
		warn(fn,
		     "%llu probes changed between jump and trap during the run, so the correction for their cost is wrong; measure again.",
		     fn->probes.changed);
	describe_refusals(fn, plan, unarmed);
}

void describe_overload(struct profile *profile)
{
	const struct profile_overload *overload = &profile->overload;

	if (overload->limit_percent)
		warn(profile,
		     "Overload: measuring stopped after %.1f s, because the probes took %u%% of CPU %u and the limit is %u%%. Try --sparse or --lines A-B, or raise --max-overhead.",
		     overload->after_ns / 1e9, overload->percent, overload->cpu,
		     overload->limit_percent);
}
