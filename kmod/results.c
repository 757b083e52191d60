// SPDX-License-Identifier: GPL-2.0-only
/* The results for the tool, as struct lt_results describes them. */

#include "hooks.h"
#include "probes/kprobe.h"

/* Several times what the names of a stack's addresses take on average. */
#define STACK_NAMES_BYTES (LT_NR_ADDRESSES * 128)

/* What a file holds from its first read on, so that all reads see one moment. */
struct buffer {
	size_t used;
	struct lt_entry log[LT_LOG_SIZE]; /* scratch space for lt_call_peek() */
	char data[];
};

/* Appends @bytes from @from, or zeros if that is NULL. */
static void *append(struct buffer *b, const void *from, size_t bytes)
{
	void *to = b->data + b->used;

	b->used += bytes;
	return from ? memcpy(to, from, bytes) : to;
}

static size_t function_bytes(const struct lt_target *target)
{
	return sizeof(struct lt_function_results) + target->fn.layout.bytes +
	       target->plan->nr_sites * sizeof(struct lt_site_results);
}

static void list_open_calls(struct buffer *b, struct lt_function_results *r,
			    const struct lt_target *target, u64 now)
{
	const struct lt_call *call = NULL;
	unsigned int i;

	while ((call = lt_pool_next(target, call))) {
		s64 age = now - READ_ONCE(call->start_ticks);
		u64 since = now;

		i = min_t(u32, r->in_flight++, LT_NR_OLDEST);
		for (; i && r->oldest[i - 1].age_ticks < age; i--)
			if (i < LT_NR_OLDEST)
				r->oldest[i] = r->oldest[i - 1];
		if (i == LT_NR_OLDEST)
			continue;
		r->oldest[i].age_ticks = age;
		r->oldest[i].row =
			lt_call_peek(call, &target->fn, now, b->log, &since);
		r->oldest[i].row_ticks = now - since;
		/* If the call ends meanwhile, this may name the next one's task. */
		r->oldest[i].task = data_race(call->task);
	}
}

/* The rest of its stack may hold another call's addresses. */
void lt_results_name_callers(const struct lt_target *target,
			     struct lt_slow_call *slow, char *names,
			     size_t *used)
{
	unsigned int i;

	for (i = 0; i < LT_STACK_DEPTH; i++)
		slow->stack[i] =
			i < slow->depth ?
				target->ops->export_address(target,
							    slow->stack[i],
							    names, used) :
				0;
}

static void export_addresses(const struct lt_target *target,
			     struct lt_stats *stats, char *names, size_t *used)
{
	struct lt_callee *c;
	unsigned int i;

	for (c = stats->callees; c < stats->callees + LT_NR_CALLEES && c->count;
	     c++)
		c->address = target->ops->export_address(target, c->address,
							 names, used);
	for (i = 0; i < LT_NR_SLOW; i++) {
		struct lt_slow_call *slow = lt_stats_slow(stats, i);

		if (i >= stats->nr_slow)
			slow->depth = 0;
		lt_results_name_callers(target, slow, names, used);
	}
}

static struct lt_stats *append_function(struct buffer *b,
					const struct lt_target *target, u64 now)
{
	struct lt_function_results *r = append(b, NULL, sizeof(*r));
	const struct lt_probe *probe;
	unsigned int i;

	r->unexplained_calls = lt_unmatched_calls(&target->fn, target->total);
	r->noise_ticks = target->noise_ticks;
	r->return_after_ticks = target->fn.return_site->after_ticks;
	r->gone = target->gone;
	memcpy(r->patch, target->patch, sizeof(r->patch));
	for (i = 0; i < LT_NR_NODES; i++)
		r->node_parents[i] = READ_ONCE(target->fn.node_parents[i]);
	list_open_calls(b, r, target, now);
	lt_for_each_probe(probe, target) {
		struct lt_site_results site = { lt_probe_mechanism(probe),
						probe->changed, -probe->error };

		append(b, &site, sizeof(site));
	}
	return append(b, target->total, target->fn.layout.bytes);
}

static void describe_session(struct lt_results *r,
			     const struct lt_session *session, u64 now)
{
	r->state = session->state;
	r->text_bytes = session->table->text_bytes;
	r->clock_mult = lt_scale.mult;
	r->clock_is_cycles = !static_key_enabled(&lt_clock_is_slow);
	r->clock_went_bad = r->clock_is_cycles && !lt_arch_cycles_khz();
	r->started_ns = session->started_ns;
	r->duration_ticks = now - session->start_ticks;
	r->cpus = num_online_cpus();
	r->maxactive = session->maxactive;
	r->cost_percent = lt_slowdown_percent(false);
	if (session->state == LT_STATE_OVERLOADED) {
		r->overload_cpu = session->guard.cpu;
		r->overload_percent = session->guard.percent;
		r->overload_limit = session->guard.limit;
	}
	r->kprobes_off = READ_ONCE(lt_switches.kprobes_off);
	r->ftrace_off = READ_ONCE(lt_switches.ftrace_off);
	r->gave_way = READ_ONCE(session->gave_way);
	r->stacks = session->stacks;
	r->first_sample = session->first_sample;
	r->sample = READ_ONCE(session->sample);
	r->nr_gaps = session->nr_gaps;
	memcpy(r->gaps, session->gaps, sizeof(r->gaps));
	r->stops_at_return = lt_status.selftest.stops_at_return;
	/* Pairs with lt_session_leave_out(). */
	r->nr_left_out = smp_load_acquire(&session->nr_left_out);
	memcpy(r->left_out, session->left_out,
	       min(r->nr_left_out, LT_MAX_LEFT_OUT) * sizeof(*r->left_out));
	r->filter = session->filter.asked;
}

static struct buffer *create_buffer(struct lt_session *session, bool clear)
{
	bool has_results = session && session->state != LT_STATE_ARMING;
	size_t bytes = sizeof(struct lt_results), used = 0;
	unsigned int i, nr = has_results ? session->nr_targets : 0;
	size_t names_bytes = nr * KSYM_SYMBOL_LEN *
			     (LT_NR_SLOW * LT_STACK_DEPTH + LT_NR_CALLEES);
	struct lt_results *results;
	struct buffer *b;
	u64 now;

	lockdep_assert_held(&lt_lock);
	for (i = 0; i < nr; i++)
		bytes += function_bytes(&session->targets[i]);
	bytes += has_results ? ALIGN(session->table->text_bytes, sizeof(u64)) :
			       0;
	if (has_results && session->stacks) {
		bytes += sizeof(struct lt_stack_table);
		names_bytes += STACK_NAMES_BYTES;
	}
	b = lt_calloc(1, sizeof(*b) + bytes + names_bytes);
	if (!b)
		return NULL;
	results = append(b, NULL, sizeof(*results));
	results->version = LT_CONTROL_VERSION;
	results->state = lt_status.state;
	results->nr_functions = nr;
	if (!has_results)
		return b;

	lt_session_collect(session, clear ? LT_COLLECT_LAST : LT_COLLECT_ADD);
	now = lt_session_now(session);
	lt_pause_update(session);
	describe_session(results, session, now);
	append(b,
	       (void *)session->table + session->table_bytes -
		       results->text_bytes,
	       results->text_bytes);
	b->used = ALIGN(b->used, sizeof(u64));
	for (i = 0; i < nr; i++)
		export_addresses(&session->targets[i],
				 append_function(b, &session->targets[i], now),
				 b->data + bytes, &used);
	if (session->stacks)
		lt_stacks_export(append(b, NULL, sizeof(struct lt_stack_table)),
				 b->data + bytes, &used, names_bytes);
	b->used += used;
	if (clear)
		lt_session_clear(session, now);
	return b;
}

/* The file's release must kvfree() its private data. */
ssize_t lt_results_read(struct file *file, char __user *to, size_t len,
			loff_t *pos, bool clear)
{
	struct buffer *b;

	if (mutex_lock_killable(&lt_lock))
		return -EINTR;
	b = file->private_data ?: create_buffer(lt_session, clear);
	file->private_data = b;
	mutex_unlock(&lt_lock);
	return b ? simple_read_from_buffer(to, len, pos, b->data, b->used) :
		   -ENOMEM;
}
