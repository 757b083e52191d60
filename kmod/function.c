// SPDX-License-Identifier: GPL-2.0-only
/* A function's memory, and the moving of its counts from CPUs to readers. */

#include <linux/percpu.h>

#include "function.h"
#include "tally.h"

size_t lt_function_bytes(const struct lt_plan_function *plan,
			 unsigned int nr_stages)
{
	return sizeof(struct lt_function) +
	       (plan->nr_sites + 1) * sizeof(struct lt_site) +
	       (2 * num_possible_cpus() + 1 + nr_stages) * lt_tally_bytes(plan);
}

static void describe_site(struct lt_site *site, const struct lt_plan_site *plan)
{
	site->does = plan->does;
	site->row = plan->row;
	/* The host of an inlined copy also passes the sites at its borders. */
	site->needs_call = !plan->copy &&
			   !(plan->does & (LT_DOES_START | LT_DOES_BACK));
	site->once = plan->once && site->needs_call;
}

static int create_sites(struct lt_function *fn)
{
	unsigned int i, nr = fn->plan->nr_sites;

	fn->sites = lt_calloc(nr + 1, sizeof(*fn->sites));
	fn->bases = lt_calloc(fn->plan->nr_codes, sizeof(*fn->bases));
	if (!fn->sites || !fn->bases)
		return -ENOMEM;
	fn->return_site = &fn->sites[nr];
	for (i = 0; i <= nr; i++) {
		struct lt_site *site = &fn->sites[i];

		site->fn = fn;
		site->step = lt_step_offset(i);
		site->row = fn->nr_rows;
		if (i < nr)
			describe_site(site, &fn->plan->sites[i]);
	}
	return 0;
}

static int create_tallies(struct lt_function *fn, unsigned int nr_stages)
{
	int cpu;

	fn->total = lt_tally_create(fn, NUMA_NO_NODE);
	fn->banks = alloc_percpu(struct lt_banks);
	fn->stages = lt_calloc(nr_stages, sizeof(*fn->stages));
	if (!fn->total || !fn->banks || !fn->stages)
		return -ENOMEM;
	for_each_possible_cpu(cpu) {
		struct lt_banks *banks = per_cpu_ptr(fn->banks, cpu);

		banks->live = lt_tally_create(fn, cpu_to_node(cpu));
		banks->idle = lt_tally_create(fn, cpu_to_node(cpu));
		if (!banks->live || !banks->idle)
			return -ENOMEM;
	}
	for (; fn->nr_stages < nr_stages; fn->nr_stages++) {
		fn->stages[fn->nr_stages] = lt_tally_create(fn, NUMA_NO_NODE);
		if (!fn->stages[fn->nr_stages])
			return -ENOMEM;
	}
	return 0;
}

struct lt_function *lt_function_create(const struct lt_plan_function *plan,
				       unsigned int index,
				       unsigned int nr_stages)
{
	struct lt_function *fn = kzalloc(sizeof(*fn), GFP_KERNEL);

	if (!fn)
		return NULL;
	fn->plan = plan;
	fn->index = index;
	fn->user = plan->user;
	fn->nr_rows = plan->nr_rows;
	fn->nr_steps = lt_tally_nr_steps(plan);
	if (create_sites(fn) || create_tallies(fn, nr_stages)) {
		lt_function_destroy(fn);
		return NULL;
	}
	return fn;
}

void lt_function_destroy(struct lt_function *fn)
{
	int cpu;

	while (fn->nr_stages)
		kvfree(fn->stages[--fn->nr_stages]);
	kvfree(fn->stages);
	if (fn->banks) {
		for_each_possible_cpu(cpu) {
			kvfree(per_cpu_ptr(fn->banks, cpu)->live);
			kvfree(per_cpu_ptr(fn->banks, cpu)->idle);
		}
		free_percpu(fn->banks);
	}
	kvfree(fn->total);
	kvfree(fn->bases);
	kvfree(fn->sites);
	kfree(fn);
}

/*
 * A call counts only if it starts and ends in tallies of one generation, which
 * is how a reset leaves out those that straddle it.
 */
void lt_function_swap(struct lt_function *fn, bool reset)
{
	int cpu;

	if (reset) {
		lt_tally_clear(fn->total);
		fn->total->generation++;
		fn->lost_hits = 0;
	}
	for_each_possible_cpu(cpu) {
		struct lt_banks *banks = per_cpu_ptr(fn->banks, cpu);
		struct lt_tally *next = banks->idle;

		next->generation = fn->total->generation;
		next->slow_floor_ticks = fn->total->slow_floor_ticks;
		banks->idle = banks->live;
		/* Handlers reach the tally's fields through this pointer. */
		smp_store_release(&banks->live, next);
	}
}

/* Follows lt_function_swap() and an RCU grace period. */
void lt_function_collect(struct lt_function *fn, bool reset)
{
	int cpu;

	for_each_possible_cpu(cpu) {
		struct lt_tally *idle = per_cpu_ptr(fn->banks, cpu)->idle;

		if (!reset)
			lt_tally_merge(fn->total, idle);
		lt_tally_clear(idle);
		cond_resched();
	}
}

/* Takes over the hits that kprobes has kept from our handlers. */
void lt_function_count_misses(struct lt_function *fn)
{
	struct lt_site *site;
	s64 calls = 0;

	if (fn->user)
		return;
	lt_for_each_site(site, fn) {
		unsigned long missed = READ_ONCE(site->kp.nmissed);
		u32 news;

		if (lt_site_is_kretprobe(site))
			missed += READ_ONCE(site->rp.nmissed);
		news = missed - site->missed_seen;
		site->missed_seen = missed;

		if (site->does & (LT_DOES_ENTRY | LT_DOES_ENTER))
			calls += news;
		else
			fn->lost_hits += news;
		/* The entry of its part was missed too, and is no new call. */
		if (site->does & LT_DOES_HANDOFF)
			calls -= news;
	}
	fn->total->missed += max(calls, 0LL);
}
