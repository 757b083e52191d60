// SPDX-License-Identifier: GPL-2.0-only

#include <sys/random.h>
#include <unistd.h>

#include "collect/host/hosting.h"

#define MIN_PENDING 64U
#define MAX_RECORDS_BYTES (2ULL << 30)
#define FOLLOWED_BYTES (4 << 20)

struct lt_host lt_host;

static struct hosting {
	const struct plan *plan;
	const struct collect_settings *settings;
	struct lt_function **functions;
	u32 nr_functions;
	struct lt_shape largest;
	void *records;
	size_t record_bytes;
	u64 hash_keys[2];
	struct followed followed;
	void *spare_slots; /* those that were handed on last */
} hosting;

static u32 maxactive(void)
{
	return hosting.settings->maxactive ?: LT_DEFAULT_ACTIVE;
}

void hosting_begin(const struct plan *plan,
		   const struct collect_settings *settings,
		   const struct lt_host_ops *ops, u64 clock_mult)
{
	hosting = (struct hosting){ plan, settings,
				    .largest.has_stacks = settings->stacks };
	lt_host = (struct lt_host){ .ops = *ops };
	if (getrandom(hosting.hash_keys, sizeof(hosting.hash_keys), 0) < 0)
		abort();
	lt_stats_set_scale(clock_mult);
	lt_unmatched_reset();
}

static struct lt_stats *create_stats(const struct lt_layout *layout)
{
	struct lt_stats *stats = xcalloc(1, layout->bytes);

	lt_stats_init(stats, layout);
	return stats;
}

static void set_values(struct lt_function *fn, const struct plan_function *plan)
{
	struct lt_host_function *own = &fn->host;

	for (u32 i = 0; i < plan->nr_values; i++) {
		own->values[i] = plan->values[i].expr;
		if (own->values[i].groups)
			fn->grouped_value = i;
	}
	for (u32 i = 0; i < plan->nr_tests; i++) {
		own->tests[i] = plan->tests[i].test;
		fn->tests_result |= own->values[own->tests[i].value].at_return;
	}
	fn->values = plan->nr_values ? own->values : NULL;
	fn->tests = own->tests;
	fn->nr_tests = plan->nr_tests;
	fn->result_bytes = plan->returns.size;
}

static void set_conditions(struct lt_function *fn,
			   const struct plan_function *plan)
{
	const struct lt_control_filter *filter = &hosting.settings->filter;

	fn->has_filter = lt_host.ops.accepts &&
			 (filter->nr_pids || filter->nr_comms || filter->own ||
			  *filter->cgroup || *filter->cpus);
	fn->slower_than_ticks =
		((__uint128_t)filter->slower_than_ns << LT_CLOCK_SHIFT) /
		lt_scale.mult;
	fn->follows = hosting.settings->follows;
	fn->is_scope = plan->scope;
	if (plan->within != LT_NONE)
		fn->within = hosting.functions[plan->within];
	plan_for_each(other, hosting.plan)
		fn->needs_scope |= other->scope && !fn->is_scope;
	while ((fn->slower_than_ticks || fn->tests_result) &&
	       fn->nr_pending < min(MIN_PENDING, maxactive()))
		*array_add(fn->pending, fn->nr_pending) =
			create_stats(&fn->layout);
}

static void create_sites(struct lt_function *fn,
			 const struct plan_function *plan)
{
	fn->sites = xcalloc(plan->nr_sites + 1, sizeof(*fn->sites));
	for (u32 i = 0; i < plan->nr_sites; i++) {
		const struct lt_plan_site *site = &plan->sites[i];

		lt_site_init(fn, i, site->flags, site->row);
		fn->sites[i].needs_call =
			lt_site_needs_call(site->flags, site->copy);
		fn->sites[i].has_result = site->result;
	}
	lt_site_init(fn, plan->nr_sites, 0, LT_NONE);
	fn->return_site = &fn->sites[plan->nr_sites];
}

void hosting_add(struct lt_function *fn)
{
	const struct plan_function *plan =
		&hosting.plan->functions[hosting.nr_functions];
	struct lt_shape *largest = &hosting.largest;

	fn->index = hosting.nr_functions;
	*array_add(hosting.functions, hosting.nr_functions) = fn;
	fn->in_program = plan->in_program;
	fn->layout = counts_layout(plan, hosting.settings->stacks);
	fn->host.stats = create_stats(&fn->layout);
	set_values(fn, plan);
	set_conditions(fn, plan);
	create_sites(fn, plan);
	lt_core_set_state(fn, false, false);
	largest->nr_rows = max(largest->nr_rows, plan->nr_rows);
	largest->nr_values = max_t(u32, largest->nr_values, plan->nr_values);
}

static struct lt_call *record_at(u32 i)
{
	return hosting.records + i * hosting.record_bytes;
}

static int check_memory(u64 bytes)
{
	u64 most = min_t(u64, MAX_RECORDS_BYTES,
			 sysconf(_SC_PHYS_PAGES) / 4 * getpagesize());

	if (bytes <= most)
		return 0;
	return fail(
		"the calls in flight would take %llu MiB, and the limit here is %llu MiB; lower --maxactive",
		bytes >> 20, most >> 20);
}

int hosting_make_records(void)
{
	const struct lt_shape *largest = &hosting.largest;
	size_t values_at = lt_call_bytes(largest->nr_rows);
	size_t stacks_at = values_at +
			   largest->nr_values * sizeof(struct lt_value);

	hosting.record_bytes = stacks_at +
			       largest->has_stacks *
				       lt_stack_sums_bytes(LT_CALL_STACKS);
	if (check_memory((u64)maxactive() * hosting.record_bytes))
		return -1;
	hosting.records = xcalloc(maxactive(), hosting.record_bytes);
	for (u32 i = maxactive(); i--;) {
		struct lt_call *call = record_at(i);

		lt_call_init(call);
		call->values = (void *)call + values_at;
		if (largest->has_stacks) {
			call->stacks = (void *)call + stacks_at;
			call->stacks->size = LT_CALL_STACKS;
		}
		lt_host_put_record(call);
	}
	hosting.followed.call_bytes = offsetof(struct lt_followed_call, slow) +
				      lt_stats_layout(*largest).slow_bytes;
	return 0;
}

void hosting_end(void)
{
	for (u32 i = 0; i < hosting.nr_functions; i++) {
		struct lt_function *fn = hosting.functions[i];

		while (fn->nr_pending)
			free(fn->pending[--fn->nr_pending]);
		free(fn->pending);
		free(fn->host.stats);
		free(fn->sites);
	}
	free(hosting.functions);
	free(hosting.records);
	free(hosting.followed.slots);
	free(hosting.spare_slots);
	hosting = (struct hosting){};
}

/* During a session */

void hosting_drop_calls(struct lt_call *kept, enum lt_counter counter)
{
	struct lt_call *call, *above = NULL;

	for (call = lt_host_top(); call != kept;
	     above = call, call = call->parent) {
		struct lt_stats *stats = call->fn->host.stats;

		call->generation = stats->generation - 1;
		stats->counters[LT_COUNT_MISSED]++;
		stats->counters[counter] += counter != LT_COUNT_MISSED;
	}
	if (!above)
		return;
	above->parent = NULL;
	lt_core_end_calls(LT_END_TASK);
	lt_host_set_top(kept);
}

bool hosting_argument(const struct lt_site *site, u32 place, unsigned int value,
		      u64 (*read_register)(u16 reg), u64 *start)
{
	const struct plan_function *plan =
		&hosting.plan->functions[site->fn->index];

	for (const struct lt_plan_source *s = plan->sources;
	     s < plan->sources + plan->nr_sources; s++) {
		if (s->value != value || s->site != lt_site_id(site) ||
		    s->place != place)
			continue;
		*start = s->offset + (s->base_register == LT_NONE ?
					      0 :
					      read_register(s->base_register));
		return !s->load ||
		       lt_host_read(site->fn, start, *start, sizeof(*start));
	}
	return false;
}

/* As in the module: calls end before their caller's next line, and inlined ones start after it. */
int hosting_turn(u32 function, u16 flags)
{
	if (flags & LT_SITE_LEAVE)
		return -1 - function;
	return function + LT_MAX_FUNCTIONS * (flags & LT_SITE_ENTRY ? 0 :
					      flags & LT_SITE_START ? 2 :
								      1);
}

/* Only 48 bits of it are shown, and each session has its own keys. */
u64 lt_host_hash(u64 number)
{
	for (u32 round = 0; round < 4; round++) {
		__uint128_t product =
			(__uint128_t)(number ^ hosting.hash_keys[0]) *
			(hosting.hash_keys[1] | 1);

		number = product ^ product >> 64;
	}
	return number;
}

struct lt_slow_call *lt_host_follow_begin(const struct lt_function *fn)
{
	struct followed *followed = &hosting.followed;
	struct lt_followed_call *call;

	if (followed->nr >= FOLLOWED_BYTES / followed->call_bytes) {
		followed->dropped++;
		return NULL;
	}
	followed->slots = followed->slots ?: xcalloc(1, FOLLOWED_BYTES);
	call = followed->slots + followed->nr++ * followed->call_bytes;
	memset(call, 0, followed->call_bytes);
	call->function = fn->index;
	call->dropped = followed->dropped;
	followed->dropped = 0;
	return &call->slow;
}

struct followed hosting_take_followed(void)
{
	struct followed taken = hosting.followed;

	hosting.followed = (struct followed){ hosting.spare_slots,
					      .call_bytes = taken.call_bytes };
	hosting.spare_slots = taken.slots;
	return taken;
}

/* The results */

void hosting_write_session(struct lt_results *r, FILE *out)
{
	__autofree char *text = NULL;
	static const u64 padding;
	size_t len;
	FILE *plan = xopen_memstream(&text, &len);

	plan_print(hosting.plan, plan);
	fclose(plan);
	r->version = LT_CONTROL_VERSION;
	r->nr_functions = hosting.nr_functions;
	r->text_bytes = len;
	r->clock_mult = lt_scale.mult;
	r->cpus = sysconf(_SC_NPROCESSORS_ONLN);
	r->maxactive = maxactive();
	r->stacks = hosting.settings->stacks;
	r->filter = hosting.settings->filter;
	fwrite(r, sizeof(*r), 1, out);
	fputs(text, out);
	fwrite(&padding, 1, -len % sizeof(padding), out);
}

static void list_open(const struct lt_function *fn, u64 now,
		      struct lt_function_results *r)
{
	struct lt_entry log[LT_LOG_SIZE];

	for (u32 n = 0; n < maxactive(); n++) {
		const struct lt_call *call = record_at(n);
		s64 age = now - call->start_ticks;
		u64 since = now;
		u32 i;

		if (call->fn != fn)
			continue;
		for (i = min_t(u32, r->in_flight++, LT_NR_OLDEST);
		     i && r->oldest[i - 1].age_ticks < age; i--)
			if (i < LT_NR_OLDEST)
				r->oldest[i] = r->oldest[i - 1];
		if (i == LT_NR_OLDEST)
			continue;
		r->oldest[i] = (struct lt_open_call){
			.age_ticks = age,
			.task = call->task,
			.row = lt_call_peek(call, fn, now, log, &since)
		};
		r->oldest[i].row_ticks = now - since;
	}
}

void hosting_write_function(const struct lt_function *fn,
			    struct lt_function_results *r,
			    const struct lt_site_results *sites, u64 now,
			    FILE *out)
{
	__autofree struct lt_stats *stats = xcalloc(1, fn->layout.bytes);

	r->unexplained_calls = lt_unmatched_calls(fn, fn->host.stats);
	r->return_after_ticks = fn->return_site->after_ticks;
	memcpy(r->node_parents, fn->node_parents, sizeof(r->node_parents));
	list_open(fn, now, r);
	fwrite(r, sizeof(*r), 1, out);
	fwrite(sites, sizeof(*sites), fn->layout.shape.nr_sites, out);
	memcpy((void *)stats, fn->host.stats, fn->layout.bytes);
	for (u32 i = 0; i < LT_NR_CALLEES; i++)
		if (stats->callees[i].address == UNNAMED_CALLEE)
			stats->callees[i].address = 0;
	fwrite((void *)stats, fn->layout.bytes, 1, out);
}

void hosting_clear(void)
{
	for (u32 i = 0; i < hosting.nr_functions; i++) {
		lt_stats_clear(hosting.functions[i]->host.stats);
		hosting.functions[i]->host.stats->period++;
	}
}
