// SPDX-License-Identifier: GPL-2.0-only
/* From the core's statistics, wherever the core ran, to counts. */

#include "collect/counts.h"
#include "profile/stacks.h"
#include "util/errnos.h"

struct reader {
	const struct lt_stats *stats;
	const struct stats_context *context;
	const struct plan_function *plan;
	struct profile_function *fn;
	struct function_counts *counts;
};

/* A sum of corrected times can be negative. It stops at zero. */
u64 ticks_to_ns(s64 ticks, u64 clock_mult)
{
	unsigned __int128 ns = (unsigned __int128)max(ticks, 0) * clock_mult;

	return min(ns >> LT_CLOCK_SHIFT, (unsigned __int128)INT64_MAX);
}

static u64 to_ns(const struct reader *r, s64 ticks)
{
	return ticks_to_ns(ticks, r->context->clock_mult);
}

/* Spinning is estimated from stacks. */
static u32 has_charged(const struct reader *r)
{
	return HAS_MEASURES & ~HAS_MEASURE(LT_SUM_SPIN) &
	       ~(r->context->unmeasured * HAS_MEASURE(0));
}

void task_from_core(struct profile_task *to, const struct lt_task *task)
{
	to->pid = task->pid;
	to->tid = task->tid;
	to->comm = xstrndup(task->comm, sizeof(task->comm) - 1);
}

static void read_measures(const struct reader *r, struct profile_times *times,
			  s64 total_ticks, const s64 *ticks)
{
	u64 *ns = times->measure_ns, running_ns;

	times->has |= has_charged(r);
	times->total_ns = to_ns(r, total_ticks);
	for_each_measure(m)
		ns[m] = times->has & HAS_MEASURE(m) ? to_ns(r, ticks[m]) : 0;
	/* An interrupt that comes just as a probe reads the clock goes to the next line. */
	running_ns =
		profile_less(times->total_ns,
			     profile_sum(ns[LT_SUM_SLEEP], ns[LT_SUM_RUNQ]));
	ns[LT_SUM_IRQ] = min(ns[LT_SUM_IRQ], running_ns);
	ns[LT_SUM_SOFTIRQ] =
		min(ns[LT_SUM_SOFTIRQ], running_ns - ns[LT_SUM_IRQ]);
}

/* Returns the row's hits. */
static u64 read_row(const struct reader *r, struct profile_times *times,
		    const struct lt_row *row)
{
	u64 hits = 0;

	for (u32 i = 0; i < LT_NR_BUCKETS; i++) {
		if (row->buckets[i])
			profile_histogram_add(times, i, row->buckets[i]);
		hits = profile_sum(hits,
				   min_t(u64, row->buckets[i], INT64_MAX));
	}
	times->has |= HAS_RAW | has_charged(r);
	if (!hits)
		return 0;
	read_measures(r, times, row->total_ticks, row->sum_ticks);
	times->has |= HAS_MIN | HAS_MAX;
	times->raw_ns =
		to_ns(r, (u64)row->total_ticks + row->sum_ticks[LT_SUM_COST]);
	times->min_ns = to_ns(r, row->min_ticks);
	times->max_ns = to_ns(r, row->max_ticks);
	times->recursive_ns = to_ns(r, row->sum_ticks[LT_SUM_RECURSIVE]);
	return hits;
}

static void read_totals(const struct reader *r)
{
	const u64 *counters = r->counts->counters;
	struct profile_function *fn = r->fn;

	for (u32 i = 0; i < LT_NR_COUNTERS; i++)
		r->counts->counters[i] = max(r->stats->counters[i], 0);
	fn->has |= HAS_BOOKS | HAS_UNWOUND | HAS_OVERHEAD | HAS_PROBES |
		   HAS_UNMATCHED;
	fn->calls = read_row(r, &fn->times, &r->stats->whole);
	fn->missed = counters[LT_COUNT_MISSED];
	fn->filtered = counters[LT_COUNT_FILTERED];
	fn->unwound = counters[LT_COUNT_UNWOUND];
	fn->unmatched_hits = lt_stats_unmatched_hits(r->stats);
	fn->overhead_ns = to_ns(r, counters[LT_COUNT_OVERHEAD_TICKS]);
	for (u32 i = 0; i < fn->nr_lines; i++)
		fn->lines[i].hits =
			read_row(r, &fn->lines[i].times, &r->stats->rows[i]);
}

static int read_pairs(const struct reader *r)
{
	u64 calibrated = r->fn->calls * r->context->return_after_ticks;
	const struct lt_pair *pair, *pairs = lt_stats_pairs(r->stats);
	u32 nr_sites = r->plan->nr_sites;

	for (u32 from = 0; from < nr_sites; from++) {
		lt_for_each_pair(pair, r->stats, from) {
			u32 to = lt_tag_site(pair->to);

			if (to > nr_sites ||
			    pair->next >= r->stats->layout.max_pairs ||
			    (pair->next && pair->next <= pair - pairs))
				return -1;
			*array_add(r->counts->pairs,
				   r->counts->nr_pairs) = (struct site_pair){
				from, to == nr_sites ? LT_NONE : to, pair->count
			};
			calibrated += pair->count * pair->cost_ticks;
		}
	}
	r->counts->calibrated_ns = to_ns(r, calibrated);
	return 0;
}

/* A node may have no calls yet, and be the parent of some that have. */
static void read_nodes(const struct reader *r, struct counts *counts, u32 index)
{
	u64 root_calls = r->fn->calls, root_ticks = r->stats->whole.total_ticks;
	u64 self_ticks = root_ticks;

	for (u32 i = LT_NR_NODES; i--;) {
		const struct lt_node *node = &r->stats->nodes[i];
		u32 parent = r->context->node_parents[i];
		u64 calls = i == LT_ROOT_NODE ? root_calls : node->calls;
		u64 ticks = i == LT_ROOT_NODE ? root_ticks :
						(u64)node->total_ticks;

		root_calls -= calls;
		root_ticks -= ticks;
		self_ticks -= node->children_ticks;
		if (i == LT_ROOT_NODE || parent)
			*array_add(counts->nodes,
				   counts->nr_nodes) = (struct counted_node){
				.id = index * LT_NR_NODES + i,
				.parent = parent ? parent - 1 : PROFILE_NONE,
				.function = index,
				.calls = calls,
				.total_ns = to_ns(r, ticks),
				.self_ns =
					to_ns(r, ticks - node->children_ticks),
			};
	}
	r->fn->self_ns = to_ns(r, self_ticks);
}

/* A line may have several watched sites that reach one function. */
static void add_callee(const struct reader *r, u64 site, u64 address, u64 count)
{
	u16 row = site < r->plan->nr_sites ? r->plan->sites[site].row : LT_NONE;
	__autofree char *object = NULL;
	__autofree char *name = NULL;

	if (row == LT_NONE || !count)
		return;
	if (address)
		name = r->context->name(r->context, r->plan, address, &object);
	if (object)
		*strchrnul(name, '+') = '\0';
	profile_target_add(&r->fn->lines[row], name,
			   name ? object ?: r->plan->object : NULL, count);
}

static void read_callees(const struct reader *r)
{
	for (u32 i = 0; i < r->plan->nr_sites; i++)
		add_callee(r, i, 0, lt_stats_sites(r->stats)[i].other_callees);
	for (u32 i = 0; i < LT_NR_CALLEES; i++) {
		const struct lt_callee *callee = &r->stats->callees[i];

		add_callee(r, callee->site, callee->address, callee->count);
	}
}

static void add_frame(const struct reader *r, struct profile_strings *stack,
		      u64 address)
{
	__autofree char *object = NULL;
	__autofree char *name =
		r->context->name(r->context, r->plan, address, &object);

	if (object && strcmp(object, "kernel"))
		profile_strings_addf(stack, "%s [%s]", name, object);
	else if (name)
		profile_strings_addf(stack, "%s", name);
}

/* A program's -1 stands for any error, so it gets no name. */
static char *number_text(const struct reader *r, const struct lt_expr *expr,
			 u64 number)
{
	bool is_result = expr->type == LT_POINTER ||
			 (expr->at_return && !expr->nr_reads);
	u32 error = lt_errno_of(number, sizeof(number));
	const char *name = errno_name(error);

	if (expr->type == LT_UNSIGNED)
		return xasprintf("%llu", number);
	if (expr->type == LT_POINTER && !number)
		return xstrdup("NULL");
	if (is_result && name && !(r->plan->in_program && error == 1))
		return xasprintf("%lld (%s)", number, name);
	return xasprintf("%lld", number);
}

static char *value_text(const struct reader *r, const struct lt_expr *expr,
			const struct lt_value *value)
{
	switch (value->form) {
	case LT_NUMBER:
		return number_text(r, expr, value->number);
	case LT_HASHED:
		return xasprintf(PROFILE_HASH "%012llx)", value->number >> 16);
	case LT_TEXT:
		return xstrndup(value->text, LT_TEXT_SIZE);
	case LT_CUT_TEXT:
		return xasprintf("%.*s...", LT_TEXT_SIZE, value->text);
	}
	return xstrdup("(unreadable)");
}

static void read_groups(const struct reader *r, struct profile_groups *to,
			const struct lt_expr *expr,
			const struct lt_group *groups, u32 nr)
{
	for (u32 i = 0; i <= nr; i++) {
		struct profile_group group = { .other = i == nr };

		group.calls = read_row(r, &group.times, &groups[i].row);
		if (group.calls && !group.other)
			group.value = value_text(r, expr, &groups[i].value);
		if (group.calls)
			profile_groups_add(to, &group);
		if (group.calls && group.other)
			profile_strings_addf(
				&r->fn->warnings,
				"There were more than %u %s. Whenever a new one came, the one with the least time so far joined \"other\", so a row may lack its earlier calls.",
				nr,
				to == &r->fn->errors ? "different errors" :
						       "values for --by");
		free(group.times.histogram);
		free(group.value);
	}
}

static void read_values(const struct reader *r)
{
	const struct lt_expr error = { .type = LT_SIGNED, .at_return = true };
	const struct lt_shape *shape = &r->stats->layout.shape;
	const struct plan_value *by = r->plan->values;

	if (shape->has_errors) {
		r->fn->has |= HAS_ERRORS;
		read_groups(r, &r->fn->errors, &error,
			    lt_stats_errors(r->stats), LT_NR_ERRORS);
	}
	if (!shape->has_groups)
		return;
	while (!by->expr.groups)
		by++;
	read_groups(r, &r->fn->groups, &by->expr, lt_stats_groups(r->stats),
		    LT_NR_GROUPS);
}

void call_from_core(struct profile_slow_call *call,
		    const struct plan_function *plan, bool stacks,
		    const struct lt_slow_call *slow,
		    const struct stats_context *context)
{
	const struct reader reader = { .context = context, .plan = plan };
	const struct lt_shape shape = counts_layout(plan, stacks).shape;
	const struct reader *r = &reader;

	call->start_ns = slow->kept_ns - to_ns(r, slow->age_ticks);
	call->cpu = slow->cpu;
	read_measures(r, &call->times, slow->total_ticks, slow->measure_ticks);
	task_from_core(&call->task, &slow->task);
	for (u32 i = 0; i < slow->depth && i < LT_STACK_DEPTH; i++)
		if (slow->stack[i])
			add_frame(r, &call->stack, slow->stack[i]);
	for (u32 i = 0; i < plan->nr_rows; i++)
		if (slow->row_ticks[i])
			*array_add(call->lines, call->nr_lines) =
				(struct profile_slow_line){
					i, to_ns(r, slow->row_ticks[i])
				};
	for (u32 i = 0; i < r->plan->nr_values; i++) {
		const struct plan_value *value = &r->plan->values[i];

		if (value->show || value->expr.groups)
			*array_add(call->values,
				   call->nr_values) = (struct profile_value){
				xstrdup(value->text),
				value_text(r, &value->expr,
					   &lt_slow_values(&shape, slow)[i])
			};
	}
	if (stacks)
		stacks_of_call(call, plan, lt_slow_stacks(&shape, slow),
			       context);
}

struct lt_layout counts_layout(const struct plan_function *fn, bool stacks)
{
	struct lt_shape shape = { .nr_sites = fn->nr_sites,
				  .nr_rows = fn->nr_rows,
				  .nr_pairs = fn->nr_pairs,
				  .nr_values = fn->nr_values,
				  .has_errors = !!fn->returns.size,
				  .has_stacks = stacks };

	for (u32 i = 0; i < fn->nr_values; i++)
		shape.has_groups |= !!fn->values[i].expr.groups;
	return lt_stats_layout(shape);
}

int counts_add_stats(struct counts *counts, u32 index,
		     const struct lt_stats *stats,
		     const struct stats_context *context)
{
	const struct reader r = { stats, context,
				  &counts->plan.functions[index],
				  &counts->measured->functions[index],
				  &counts->functions[index] };

	read_totals(&r);
	if (read_pairs(&r) || stats->nr_slow > LT_NR_SLOW)
		return fail("the statistics of %s are damaged", r.plan->name);
	read_nodes(&r, counts, index);
	read_callees(&r);
	read_values(&r);
	if (stats->layout.shape.has_stacks)
		stacks_of_lines(r.fn, r.plan, lt_stats_stacks(stats), context);
	for (u32 i = 0; i < stats->nr_slow; i++)
		call_from_core(array_add(r.fn->slowest, r.fn->nr_slowest),
			       r.plan, stats->layout.shape.has_stacks,
			       lt_stats_slow(stats, i), context);
	return 0;
}
