// SPDX-License-Identifier: GPL-2.0-only

#include "probes/probe.h"

#define MIN_PENDING 64

/* The value of --by, or one past the last. */
static unsigned int grouped_value(const struct lt_plan *plan)
{
	unsigned int i = 0;

	while (i < plan->nr_values && !plan->values[i].groups)
		i++;
	return i;
}

static struct lt_layout layout_of(const struct lt_session *session,
				  const struct lt_plan *plan)
{
	struct lt_shape shape = { plan->nr_sites, plan->nr_rows, plan->nr_pairs,
				  plan->nr_values };

	shape.has_groups = grouped_value(plan) < plan->nr_values;
	shape.has_errors = !!plan->returns.size;
	shape.has_stacks = session->stacks && !plan->calibrates;
	return lt_stats_layout(shape);
}

static bool tests_result(const struct lt_plan *plan)
{
	unsigned int i;

	for (i = 0; i < plan->nr_tests; i++)
		if (plan->values[plan->tests[i].value].at_return)
			return true;
	return false;
}

static unsigned int nr_pending(const struct lt_session *session,
			       const struct lt_plan *plan)
{
	if (plan->calibrates ||
	    (!session->filter.asked.slower_than_ns && !tests_result(plan)))
		return 0;
	return min(session->maxactive, MIN_PENDING + 2 * num_online_cpus());
}

size_t lt_target_bytes(const struct lt_session *session,
		       const struct lt_plan *plan)
{
	const struct lt_probe_ops *ops = lt_probe_types[plan->type];
	size_t nr_stats = 2 * num_possible_cpus() + 1 +
			  nr_pending(session, plan);

	return plan->nr_sites * (sizeof(struct lt_site) + ops->probe_bytes) +
	       nr_stats * layout_of(session, plan).bytes +
	       (ops->kernel_bytes ?
			ops->kernel_bytes(plan, session->maxactive) :
			0);
}

static void set_values(struct lt_function *fn, const struct lt_plan *plan)
{
	fn->values = plan->nr_values ? plan->values : NULL;
	fn->tests = plan->tests;
	fn->nr_tests = plan->nr_tests;
	fn->tests_result = tests_result(plan);
	fn->grouped_value = grouped_value(plan);
	fn->result_bytes = plan->returns.size;
}

static int create_sites(struct lt_target *target)
{
	const struct lt_plan *plan = target->plan;
	struct lt_function *fn = &target->fn;
	unsigned int i;

	fn->sites = lt_calloc(plan->nr_sites + 1, sizeof(*fn->sites));
	target->probes = lt_calloc(plan->nr_sites, target->ops->probe_bytes);
	target->bases = lt_calloc(plan->nr_codes, sizeof(*target->bases));
	if (!fn->sites || !target->probes || !target->bases)
		return -ENOMEM;
	for (i = 0; i < plan->nr_sites; i++) {
		const struct lt_plan_site *site = &plan->sites[i];

		lt_site_init(fn, i, site->flags, site->row);
		fn->sites[i].needs_call =
			lt_site_needs_call(site->flags, site->copy);
		fn->sites[i].has_result = site->result;
		lt_probe_at(target, i)->site = &fn->sites[i];
	}
	lt_site_init(fn, i, 0, LT_NONE);
	fn->return_site = &fn->sites[i];
	return 0;
}

static struct lt_stats *create_stats(const struct lt_function *fn, int node)
{
	struct lt_stats *stats = kvzalloc_node(fn->layout.bytes,
					       GFP_KERNEL | __GFP_NOWARN, node);

	if (stats)
		lt_stats_init(stats, &fn->layout);
	return stats;
}

/* lt_target_uninit() must follow, even after a failure. */
int lt_target_init(const struct lt_session *session, struct lt_target *target,
		   const struct lt_plan *plan)
{
	unsigned int nr = nr_pending(session, plan);
	struct lt_function *fn = &target->fn;
	int cpu;

	target->plan = plan;
	target->ops = lt_probe_types[plan->type];
	fn->index = target - session->targets;
	fn->in_program = target->ops->in_program;
	fn->layout = layout_of(session, plan);
	set_values(fn, plan);
	fn->host.buffers = alloc_percpu(struct lt_stats_buffers);
	fn->pending = lt_calloc(nr, sizeof(*fn->pending));
	target->total = create_stats(fn, NUMA_NO_NODE);
	lt_core_set_state(fn, false, false);
	if (!fn->host.buffers || !fn->pending || !target->total)
		return -ENOMEM;
	for_each_possible_cpu(cpu) {
		struct lt_stats_buffers *buffers =
			per_cpu_ptr(fn->host.buffers, cpu);

		buffers->live = create_stats(fn, cpu_to_node(cpu));
		buffers->idle = create_stats(fn, cpu_to_node(cpu));
		if (!buffers->live || !buffers->idle)
			return -ENOMEM;
	}
	for (; fn->nr_pending < nr; fn->nr_pending++) {
		fn->pending[fn->nr_pending] = create_stats(fn, NUMA_NO_NODE);
		if (!fn->pending[fn->nr_pending])
			return -ENOMEM;
	}
	return create_sites(target);
}

void lt_target_uninit(struct lt_target *target)
{
	struct lt_function *fn = &target->fn;
	int cpu;

	if (target->ops->close)
		target->ops->close(target);
	while (fn->nr_pending)
		kvfree(fn->pending[--fn->nr_pending]);
	kvfree(fn->pending);
	if (fn->host.buffers) {
		for_each_possible_cpu(cpu) {
			kvfree(per_cpu_ptr(fn->host.buffers, cpu)->live);
			kvfree(per_cpu_ptr(fn->host.buffers, cpu)->idle);
		}
		free_percpu(fn->host.buffers);
	}
	kvfree(fn->sites);
	kvfree(target->total);
	kvfree(target->bases);
	kvfree(target->probes);
}

/* Takes over the hits that the kernel has kept from our handlers. */
void lt_target_count_misses(struct lt_target *target)
{
	s64 calls = 0, *counters = target->total->counters;
	struct lt_probe *probe;

	lockdep_assert_held(&lt_lock);
	if (!target->ops->missed)
		return;
	lt_for_each_probe(probe, target) {
		u32 delta = target->ops->missed(probe) - probe->missed_seen;

		probe->missed_seen += delta;
		if (probe->site->flags & (LT_SITE_ENTRY | LT_SITE_ENTER))
			calls += delta;
		else
			counters[LT_COUNT_LOST_HITS] += delta;
		/* The entry of its part was missed too, and is no new call. */
		if (probe->site->flags & LT_SITE_HANDOFF)
			calls -= delta;
	}
	counters[LT_COUNT_MISSED] += max(calls, 0LL);
}

/* Gives each CPU new statistics. A new generation leaves out the calls in flight. */
void lt_target_swap(struct lt_target *target, enum lt_collect how)
{
	struct lt_stats *total = target->total;
	int cpu;

	lockdep_assert_held(&lt_lock);
	if (how == LT_COLLECT_RESET) {
		lt_stats_clear(total);
		total->generation++;
	}
	total->period += how != LT_COLLECT_ADD;
	for_each_possible_cpu(cpu) {
		struct lt_stats_buffers *buffers =
			per_cpu_ptr(target->fn.host.buffers, cpu);
		struct lt_stats *next = buffers->idle;

		next->generation = total->generation;
		next->period = total->period;
		if (how == LT_COLLECT_ADD)
			next->slow_floor_ticks = total->slow_floor_ticks;
		buffers->idle = buffers->live;
		/* Handlers reach the fields through this pointer. */
		smp_store_release(&buffers->live, next);
	}
}

/* Follows lt_target_swap() and an RCU grace period. */
void lt_target_collect(struct lt_target *target, enum lt_collect how)
{
	int cpu;

	lockdep_assert_held(&lt_lock);
	for_each_possible_cpu(cpu) {
		struct lt_stats *idle =
			per_cpu_ptr(target->fn.host.buffers, cpu)->idle;

		if (how != LT_COLLECT_RESET)
			lt_stats_merge(target->total, idle);
		lt_stats_clear(idle);
		cond_resched();
	}
}
