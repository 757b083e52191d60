// SPDX-License-Identifier: GPL-2.0-only
/* The results for the tool, in the format that control.h describes. */

#include "cost.h"
#include "log.h"
#include "pool.h"
#include "report.h"
#include "slowdown.h"
#include "stray.h"
#include "switches.h"
#include "symbol.h"

#define NR_OLDEST 10

static void put_escaped(struct seq_file *m, const char *text, size_t max)
{
	for (; max && *text; text++, max--) {
		if (lt_fields_escaped(*text) || *text == ',')
			seq_printf(m, "%%%02x", (u8)*text);
		else
			seq_putc(m, *text);
	}
}

static void put_text(struct seq_file *m, const char *key, const char *text,
		     size_t max)
{
	seq_printf(m, " %s=", key);
	put_escaped(m, text, max);
}

static void put_ns(struct seq_file *m, const char *key, s64 ticks)
{
	seq_printf(m, " %s_ns=%llu", key, lt_clock_to_ns(ticks));
}

static void put_times(struct seq_file *m, const struct lt_row *row)
{
	const char *separator = " histogram=";
	unsigned int i;

	put_ns(m, "total", row->total_ticks);
	put_ns(m, "raw", row->total_ticks + row->sum_ticks[LT_SUM_COST]);
	put_ns(m, "min", min(row->min_ticks, row->max_ticks));
	put_ns(m, "max", row->longest_ticks);
	put_ns(m, "sleep", row->sum_ticks[LT_SUM_SLEEP]);
	put_ns(m, "runq", row->sum_ticks[LT_SUM_RUNQ]);
	put_ns(m, "recursive", row->sum_ticks[LT_SUM_RECURSIVE]);
	for (i = 0; i < LT_NR_BUCKETS; i++) {
		if (!row->buckets[i])
			continue;
		seq_printf(m, "%s%u:%llu", separator, i, row->buckets[i]);
		separator = ",";
	}
	seq_putc(m, '\n');
}

static void put_task(struct seq_file *m, const struct lt_task *task)
{
	seq_printf(m, " pid=%d tid=%d", task->pid, task->tid);
	put_text(m, "comm", task->comm, sizeof(task->comm) - 1);
}

/* An offset in a program's file. Anything larger is in another file. */
static bool is_in_file(const struct lt_function *fn, unsigned long offset)
{
	return offset < fn->file_bytes;
}

static bool has_name(const struct lt_target *target, struct lt_symbol *symbol)
{
	const struct lt_function *fn = target->site->fn;

	return fn->user ? is_in_file(fn, target->address) :
			  lt_symbol_at(target->address, symbol);
}

/* The calls from @site whose targets are not listed. */
static u64 other_targets(const struct lt_site *site)
{
	const struct lt_tally *total = site->fn->total;
	u64 count = total->site_counts[lt_site_id(site)].other_targets;
	const struct lt_target *t;
	struct lt_symbol symbol;

	for (t = total->targets; t < total->targets + LT_NR_TARGETS; t++)
		if (t->site == site && !has_name(t, &symbol))
			count += t->count;
	return count;
}

static void put_site(struct seq_file *m, const struct lt_site *site)
{
	const struct lt_function *fn = site->fn;
	unsigned int id = lt_site_id(site);

	seq_printf(m, "site id=%u kind=%s", id, lt_cost_kind_name(site));
	if (site->state == LT_SITE_REFUSED)
		seq_printf(m, " errno=%d", -site->error);
	if (site->state == LT_SITE_PLACED) {
		seq_printf(m, " place=%td",
			   site->place - fn->plan->sites[id].places);
		put_ns(m, "cost", lt_site_cost(site));
		if (site->place->watch_register != LT_NONE)
			seq_printf(m, " other_targets=%llu",
				   other_targets(site));
	}
	seq_puts(m, site->changed ? " changed=1\n" : "\n");
}

static void put_steps(struct seq_file *m, const struct lt_function *fn)
{
	const struct lt_step *step;
	const struct lt_site *from;

	lt_for_each_site(from, fn) {
		lt_for_each_step(step, fn->total, lt_site_id(from)) {
			const struct lt_site *to = lt_step_site(fn, step->to);

			seq_printf(m, "step from=%u", lt_site_id(from));
			if (to == fn->return_site)
				seq_puts(m, " to=return");
			else
				seq_printf(m, " to=%u", lt_site_id(to));
			seq_printf(m, " count=%llu\n", step->count);
		}
	}
}

/* A node may have no calls yet, and be the parent of some that have. */
static void put_nodes(struct seq_file *m, const struct lt_function *fn)
{
	unsigned int i;

	for (i = 0; i < LT_NO_NODE; i++) {
		const struct lt_node *node = &fn->total->nodes[i];
		u32 parent = READ_ONCE(fn->node_parents[i]);

		if (i != LT_ROOT_NODE && !parent)
			break;
		seq_printf(m, "node id=%u", fn->index * LT_NR_NODES + i);
		if (parent)
			seq_printf(m, " parent=%u", parent - 1);
		seq_printf(m, " calls=%llu", node->calls);
		put_ns(m, "total", node->total_ticks);
		put_ns(m, "self", node->self_ticks);
		seq_putc(m, '\n');
	}
}

static void put_target(struct seq_file *m, const struct lt_function *fn,
		       const struct lt_target *target)
{
	struct lt_symbol symbol;

	if (!has_name(target, &symbol))
		return;
	seq_printf(m, "target site=%u count=%llu", lt_site_id(target->site),
		   target->count);
	if (fn->user) {
		seq_printf(m, " file_offset=%lu", target->address);
	} else {
		put_text(m, "symbol", symbol.name, SIZE_MAX);
		put_text(m, "object", symbol.object, SIZE_MAX);
	}
	seq_putc(m, '\n');
}

/* A frame that has no symbol is left out: its address must not be shown. */
static void put_stack(struct seq_file *m, const struct lt_slow *slow)
{
	const char *separator = " stack=";
	struct lt_symbol symbol;
	unsigned int i;

	for (i = 0; i < slow->depth; i++) {
		if (!lt_symbol_at(slow->stack[i], &symbol))
			continue;
		seq_printf(m, "%s%s+0x%lx", separator, symbol.name,
			   symbol.offset);
		if (strcmp(symbol.object, "kernel"))
			seq_printf(m, "@%s", symbol.object);
		separator = ",";
	}
}

static void put_slow(struct seq_file *m, const struct lt_function *fn,
		     const struct lt_slow *slow)
{
	const char *separator = " rows=";
	unsigned int i;

	seq_printf(m, "slow start_ns=%llu",
		   slow->kept_ns - lt_clock_to_ns(slow->age_ticks));
	put_ns(m, "total", slow->total_ticks);
	put_ns(m, "sleep", slow->sleep_ticks);
	put_ns(m, "runq", slow->runq_ticks);
	put_task(m, &slow->task);
	seq_printf(m, " cpu=%u", slow->cpu);
	for (i = 0; i < fn->nr_rows; i++) {
		if (!slow->row_ticks[i])
			continue;
		seq_printf(m, "%s%u:%llu", separator, i,
			   lt_clock_to_ns(slow->row_ticks[i]));
		separator = ",";
	}
	if (!fn->user)
		put_stack(m, slow);
	else if (slow->depth && is_in_file(fn, slow->stack[0]))
		seq_printf(m, " caller=%lu", slow->stack[0]);
	seq_putc(m, '\n');
}

static void put_slowest(struct seq_file *m, const struct lt_function *fn)
{
	const struct lt_tally *total = fn->total;
	unsigned int rank, i, j;

	for (rank = 0; rank < total->nr_slow; rank++) {
		for (i = 0; i < total->nr_slow; i++) {
			s64 ticks = lt_slow_at(total, i)->total_ticks;
			unsigned int slower = 0;

			for (j = 0; j < total->nr_slow; j++)
				slower += lt_slow_at(total, j)->total_ticks +
						  (j < i) >
					  ticks;
			if (slower == rank)
				put_slow(m, fn, lt_slow_at(total, i));
		}
	}
}

static void put_flight(struct seq_file *m, const struct lt_function *fn,
		       const struct lt_call *call, u64 now)
{
	/* If the call ends meanwhile, this may name the next one's task. */
	struct lt_task task = data_race(call->task);
	unsigned int row;
	u64 since;

	seq_puts(m, "flight");
	put_ns(m, "age", now - READ_ONCE(call->start_ticks));
	put_task(m, &task);
	row = lt_log_peek(call, fn, now, &since);
	if (row != LT_NONE) {
		seq_printf(m, " row=%u", row);
		put_ns(m, "row", now - since);
	}
	seq_putc(m, '\n');
}

static void put_oldest(struct seq_file *m, const struct lt_function *fn,
		       u64 now)
{
	const struct lt_call *oldest[NR_OLDEST + 1], *call = NULL;
	unsigned int i, nr = 0;

	while ((call = lt_pool_next(fn, call))) {
		u64 start = READ_ONCE(call->start_ticks);

		for (i = nr; i && READ_ONCE(oldest[i - 1]->start_ticks) > start;
		     i--)
			oldest[i] = oldest[i - 1];
		oldest[i] = call;
		nr += nr < NR_OLDEST;
	}
	for (i = 0; i < nr; i++)
		put_flight(m, fn, oldest[i], now);
}

/* The part of the overhead that is known from calibration, and was not timed. */
static s64 calibrated_ticks(const struct lt_function *fn)
{
	const struct lt_step *step;
	const struct lt_site *site;
	s64 ticks = 0;

	lt_for_each_site(site, fn)
		lt_for_each_step(step, fn->total, lt_site_id(site))
			ticks += step->count * step->cost_ticks;
	return ticks +
	       lt_row_hits(&fn->total->whole) * fn->return_site->after_ticks;
}

static void put_totals(struct seq_file *m, const struct lt_function *fn)
{
	const struct lt_tally *total = fn->total;
	s64 self_ticks = 0;
	unsigned int i;

	for (i = 0; i < LT_NR_NODES; i++)
		self_ticks += total->nodes[i].self_ticks;
	seq_printf(m, "function id=%u calls=%llu in_flight=%u missed=%llu",
		   fn->index, lt_row_hits(&total->whole), lt_pool_in_flight(fn),
		   total->missed);
	seq_printf(m, " filtered=%llu unwound=%llu cut_short=%llu",
		   total->filtered, total->unwound, total->cut_short);
	seq_printf(m, " lost_hits=%llu lost_steps=%llu gone=%d", fn->lost_hits,
		   total->lost_steps, fn->gone);
	seq_printf(m, " withheld=%llu unfinished=%lld wrapped=%llu",
		   total->withheld, max(total->unfinished, 0LL),
		   total->wrapped);
	seq_printf(m, " unmatched_hits=%llu unexplained=%llu",
		   lt_stray_hits(fn), lt_stray_unexplained(fn));
	if (fn->patch[0])
		put_text(m, "patch", fn->patch, SIZE_MAX);
	put_ns(m, "self", self_ticks);
	put_ns(m, "overhead", total->overhead_ticks);
	put_ns(m, "calibrated", calibrated_ticks(fn));
	put_ns(m, "noise", fn->noise_ticks);
	put_times(m, &total->whole);
}

static void put_function(struct seq_file *m, const struct lt_function *fn,
			 u64 now)
{
	const struct lt_tally *total = fn->total;
	const struct lt_site *site;
	unsigned int i;

	put_totals(m, fn);
	lt_for_each_site(site, fn)
		put_site(m, site);
	for (i = 0; i < fn->nr_rows; i++) {
		if (!lt_row_hits(&total->rows[i]))
			continue;
		seq_printf(m, "row id=%u hits=%llu", i,
			   lt_row_hits(&total->rows[i]));
		put_times(m, &total->rows[i]);
	}
	put_steps(m, fn);
	put_nodes(m, fn);
	for (i = 0; i < LT_NR_TARGETS && total->targets[i].site; i++)
		put_target(m, fn, &total->targets[i]);
	put_slowest(m, fn);
	put_oldest(m, fn, now);
}

static void put_filter(struct seq_file *m,
		       const struct lt_control_filter *filter)
{
	unsigned int i;

	seq_puts(m, "filter");
	for (i = 0; i < filter->nr_pids; i++)
		seq_printf(m, "%s%d", i ? "," : " pids=", filter->pids[i]);
	for (i = 0; i < filter->nr_comms; i++) {
		seq_puts(m, i ? "," : " comms=");
		put_escaped(m, filter->comms[i], SIZE_MAX);
	}
	if (filter->cpus[0])
		put_text(m, "cpus", filter->cpus, SIZE_MAX);
	if (filter->cgroup[0])
		put_text(m, "cgroup", filter->cgroup, SIZE_MAX);
	if (filter->own)
		seq_puts(m, " own=1");
	if (filter->slower_than_ns)
		seq_printf(m, " slower_than_ns=%llu", filter->slower_than_ns);
	seq_putc(m, '\n');
}

static void put_left_out(struct seq_file *m, const struct lt_left_out *process)
{
	seq_puts(m, "left-out");
	put_task(m, &process->task);
	if (process->tracer.pid) {
		seq_printf(m, " tracer_pid=%d", process->tracer.pid);
		put_text(m, "tracer_comm", process->tracer.comm,
			 TASK_COMM_LEN - 1);
	}
	seq_putc(m, '\n');
}

static void put_session(struct seq_file *m, const struct lt_session *session,
			u64 now)
{
	static const char *const states[] = {
		[LT_STATE_ARMING] = "arming",
		[LT_STATE_RUNNING] = "running",
		[LT_STATE_STOPPED] = "stopped",
		[LT_STATE_OVERLOADED] = "overloaded",
	};
	/* Pairs with lt_session_leave_out(). */
	unsigned int i, left_out = smp_load_acquire(&session->nr_left_out);

	seq_printf(m, "session state=%s clock=%s started_ns=%llu",
		   states[session->state], lt_clock_name(),
		   session->started_ns);
	put_text(m, "owner", session->owner, SIZE_MAX);
	put_ns(m, "duration", now - session->start_ticks);
	seq_printf(m, " cpus=%u maxactive=%u memory_bytes=%zu clock_bad=%d",
		   num_online_cpus(), session->maxactive, session->memory_bytes,
		   lt_clock_went_bad());
	seq_printf(m, " kprobes_off=%d ftrace_off=%d stops_at_return=%u",
		   READ_ONCE(lt_switches.kprobes_off),
		   READ_ONCE(lt_switches.ftrace_off),
		   lt_status.selftest.stops_at_return);
	seq_printf(m, " cost_percent=%u left_out=%u\n", lt_slowdown_overall(),
		   left_out);
	for (i = 0; i < min(left_out, LT_MAX_LEFT_OUT); i++)
		put_left_out(m, &session->left_out[i]);
	if (session->state == LT_STATE_OVERLOADED) {
		seq_printf(m, "overload cpu=%u percent=%u limit=%u",
			   session->guard.cpu, session->guard.percent,
			   session->guard.limit);
		put_ns(m, "after", now - session->start_ticks);
		seq_putc(m, '\n');
	}
	put_filter(m, &session->filter.asked);
}

int lt_snapshot_show(struct seq_file *m, const struct lt_session *session)
{
	const struct lt_function *fn;
	u64 now;

	seq_printf(m, "linetimes-snapshot version=%d\n", LT_CONTROL_VERSION);
	if (!session)
		return 0;
	now = lt_session_now(session);
	put_session(m, session, now);
	lt_for_each_function(fn, session)
		if (!fn->plan->ruler && session->state != LT_STATE_ARMING)
			put_function(m, fn, now);
	seq_puts(m, "plan\n");
	seq_write(m, session->text, session->text_bytes);
	return 0;
}
