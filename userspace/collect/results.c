// SPDX-License-Identifier: GPL-2.0-only
/* From an engine's results to counts. */

#include "arch.h"
#include "collect/module/device.h"
#include "collect/results.h"
#include "collect/names.h"
#include "profile/schema.h"
#include "util/progress.h"

static void add_to_list(char **list, char *item)
{
	char *longer = xasprintf("%s%s%s", *list ?: "", *list ? "," : "", item);

	free(*list);
	free(item);
	*list = longer;
}

/* NULL for an empty one. */
#define copy_text(array) (*(array) ? xstrndup(array, sizeof(array)) : NULL)

static void read_filter(struct profile_filters *to,
			const struct lt_control_filter *from)
{
	for (u32 i = 0; i < from->nr_pids && i < LT_MAX_PIDS; i++)
		add_to_list(&to->pids, xasprintf("%d", from->pids[i]));
	for (u32 i = 0; i < from->nr_comms && i < LT_MAX_COMMS; i++)
		add_to_list(&to->comms, xstrndup(from->comms[i], LT_COMM_SIZE));
	to->cpus = copy_text(from->cpus);
	to->cgroup = copy_text(from->cgroup);
	to->own = from->own;
	to->slower_than_ns = from->slower_than_ns;
}

static void read_session(struct counts *counts, const struct lt_results *r)
{
	struct profile *profile = counts->measured;

	profile->running = r->state == LT_STATE_RUNNING;
	profile->start_ns = r->started_ns;
	profile->duration_ns = ticks_to_ns(r->duration_ticks, r->clock_mult);
	profile->cpus = r->cpus;
	profile->clock =
		xstrdup(r->clock_is_cycles ? ARCH_CLOCK_NAME : "monotonic");
	if (r->overload_limit)
		profile->overload = (struct profile_overload){
			r->overload_cpu, r->overload_percent, r->overload_limit,
			profile->duration_ns
		};
	for (u32 i = 0; i < min_t(u64, r->nr_gaps, LT_NR_GAPS); i++) {
		struct profile_gap gap = { .start_ns = r->gaps[i].start_ns,
					   .end_ns = r->gaps[i].end_ns };

		gap.other = i == LT_NR_GAPS - 1 && r->nr_gaps > LT_NR_GAPS;
		gap.total_ns = gap.other ? r->gaps[i].paused_ns : 0;
		profile_gap_add(profile, &gap);
	}
	read_filter(&profile->filters, &r->filter);
	profile->sample = r->sample > 1 ? r->sample : 0;
	counts->first_sample = r->first_sample;
	counts->maxactive = r->maxactive;
	counts->cost_percent = r->cost_percent;
	counts->clock_bad = r->clock_went_bad;
	counts->kprobes_off = r->kprobes_off;
	counts->ftrace_off = r->ftrace_off;
	counts->gave_way = r->gave_way;
	counts->stops_at_return = r->stops_at_return;
	counts->more_left_out = r->nr_left_out > LT_MAX_LEFT_OUT;
	for (u32 i = 0; i < min(r->nr_left_out, LT_MAX_LEFT_OUT); i++) {
		struct left_out *to =
			array_add(counts->left_out, counts->nr_left_out);

		task_from_core(&to->process, &r->left_out[i].task);
		task_from_core(&to->tracer, &r->left_out[i].tracer);
	}
}

static void read_sites(struct counts *counts, u32 index,
		       const struct lt_site_results *sites)
{
	struct profile_probes *probes =
		&counts->measured->functions[index].probes;
	struct function_counts *to = &counts->functions[index];

	for (u32 i = 0; i < counts->plan.functions[index].nr_sites; i++) {
		enum lt_mechanism mechanism = sites[i].mechanism;

		probes->jump += mechanism == LT_BY_JUMP;
		probes->trap += mechanism == LT_BY_TRAP;
		probes->ftrace += mechanism == LT_BY_FTRACE;
		probes->uprobe += mechanism == LT_BY_UPROBE;
		probes->stamp += mechanism == LT_BY_STAMP;
		probes->refused += mechanism == LT_REFUSED;
		probes->changed += !!sites[i].changed;
		to->dropped_sites += mechanism == LT_DROPPED;
		to->site_errors[i] = sites[i].error;
	}
}

static void read_open_calls(struct profile_function *fn,
			    const struct lt_function_results *r, u64 mult)
{
	fn->in_flight = r->in_flight;
	for (u32 i = 0; i < r->in_flight && i < LT_NR_OLDEST; i++) {
		struct profile_open_call *call =
			array_add(fn->oldest, fn->nr_oldest);
		const struct lt_open_call *from = &r->oldest[i];

		call->age_ns = ticks_to_ns(from->age_ticks, mult);
		call->id = from->row < fn->nr_lines ? from->row : PROFILE_NONE;
		if (call->id != PROFILE_NONE)
			call->line_ns = ticks_to_ns(from->row_ticks, mult);
		task_from_core(&call->task, &from->task);
	}
}

static size_t function_bytes(const struct plan_function *fn, bool stacks)
{
	return sizeof(struct lt_function_results) +
	       fn->nr_sites * sizeof(struct lt_site_results) +
	       counts_layout(fn, stacks).bytes;
}

static int read_function(struct counts *counts, u32 index, const void *data,
			 bool stacks, struct stats_context *context)
{
	struct profile_function *fn = &counts->measured->functions[index];
	const struct plan_function *plan = &counts->plan.functions[index];
	const struct lt_function_results *r = data;
	const struct lt_site_results *sites = (const void *)(r + 1);
	const struct lt_stats *stats = (const void *)(sites + plan->nr_sites);
	struct lt_layout layout = counts_layout(plan, stacks);

	if (memcmp(&stats->layout, &layout, sizeof(layout)))
		return fail("the statistics of %s do not fit its plan",
			    plan->name);
	fn->unexplained_calls = r->unexplained_calls;
	fn->noise_ns = ticks_to_ns(r->noise_ticks, context->clock_mult);
	fn->gone = r->gone;
	counts->functions[index].patch = copy_text(r->patch);
	read_sites(counts, index, sites);
	read_open_calls(fn, r, context->clock_mult);
	context->return_after_ticks = r->return_after_ticks;
	context->node_parents = r->node_parents;
	return counts_add_stats(counts, index, stats, context);
}

static int check_header(const struct lt_results *r, size_t bytes)
{
	if (bytes < sizeof(*r) || r->version != LT_CONTROL_VERSION)
		return fail(
			"the module's results are not of version %d; install the tool and the module of one release",
			LT_CONTROL_VERSION);
	if (r->state == LT_STATE_IDLE)
		return fail(NO_SESSION ", or name a saved profile");
	if (r->state == LT_STATE_ARMING)
		return fail(
			"the session is still being armed; try again in a moment");
	return r->text_bytes > bytes - sizeof(*r) ?
		       fail("the module's results are cut short") :
		       0;
}

int results_parse(struct counts *counts, const void *data, size_t bytes,
		  struct frame_namer *namer)
{
	const struct lt_results *r = data;
	struct stats_context context = {};
	size_t at, table_at, end;
	int ret = 0;

	if (check_header(r, bytes) ||
	    plan_parse(&counts->plan, "the plan in the module's results",
		       (const char *)(r + 1), r->text_bytes))
		return -1;
	table_at = at = sizeof(*r) + (r->text_bytes + 7UL) / 8 * 8;
	plan_for_each(fn, &counts->plan)
		table_at += function_bytes(fn, r->stacks);
	end = table_at + (r->stacks ? sizeof(struct lt_stack_table) : 0);
	if (end > bytes || r->nr_functions != counts->plan.nr_functions)
		return fail("the module's results are cut short");
	counts_prepare(counts);
	read_session(counts, r);
	context.clock_mult = r->clock_mult;
	context.unmeasured = r->unmeasured;
	names_open(&context, r->stacks ? data + table_at : NULL, data + end,
		   bytes - end, namer);
	for (u32 i = 0; i < r->nr_functions && !ret; i++) {
		ret = read_function(counts, i, data + at, r->stacks, &context);
		at += function_bytes(&counts->plan.functions[i], r->stacks);
	}
	names_close(&context);
	return ret;
}

void results_hand_on(struct follower *follower, const struct plan *plan,
		     const void *calls, u32 nr, u32 call_bytes, bool stacks,
		     const struct stats_context *context)
{
	for (u32 i = 0; i < nr; i++) {
		const struct lt_followed_call *from = calls + i * call_bytes;
		struct profile_slow_call call = {};

		call_from_core(&call, &plan->functions[from->function], stacks,
			       &from->slow, context);
		follower->dropped += from->dropped;
		follower->take(follower, from->function, &call);
		schema_clear(&slow_call_schema, &call);
	}
}

int results_follow(struct follower *follower, const struct plan *plan,
		   const struct lt_batch *batch, bool stacks,
		   struct frame_namer *namer)
{
	struct stats_context context = { .clock_mult = batch->clock_mult };

	if (batch->nr_calls) {
		names_open(&context, stacks ? (const void *)(batch + 1) : NULL,
			   batch->names, sizeof(batch->names), namer);
		results_hand_on(follower, plan, batch->calls, batch->nr_calls,
				batch->call_bytes, stacks, &context);
		names_close(&context);
	}
	follower->dropped += batch->dropped;
	return batch->nr_calls;
}

void results_announce(const struct plan *plan)
{
	u32 sites = plan_count_sites(plan);

	if (plan->nr_functions == 1)
		progress_say("arming %u probe%s in %s", sites,
			     sites == 1 ? "" : "s", plan->functions[0].name);
	else
		progress_say("arming %u probes in %u functions", sites,
			     plan->nr_functions);
}
