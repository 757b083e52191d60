// SPDX-License-Identifier: GPL-2.0-only
/* The report for people. It stays plain: what needs more thought is the tool's. */

#include <linux/sort.h>

#include "cost.h"
#include "pool.h"
#include "report.h"
#include "slowdown.h"
#include "stray.h"
#include "switches.h"

#define NOTABLE_COST_PERCENT 110

struct edge {
	u16 from; /* a row plus one, or 0 for the start */
	u16 to; /* a row plus one; past the last, the return */
	u64 count;
};

/* A plan's strings must not steer a terminal. */
static void put_text(struct seq_file *m, const char *text)
{
	for (; *text; text++)
		seq_putc(m, isascii(*text) && isprint(*text) ? *text : '?');
}

static void put_us(struct seq_file *m, int width, u64 ns)
{
	seq_printf(m, " %*llu.%03llu", width - 4, ns / NSEC_PER_USEC,
		   ns % NSEC_PER_USEC);
}

/* A row with no line goes by its number in the plan. */
static void put_row_name(struct seq_file *m, const struct lt_function *fn,
			 unsigned int row, int width)
{
	const struct lt_plan_row *plan = &fn->plan->rows[row];
	char name[16];

	if (plan->file) {
		put_text(m, kbasename(plan->file));
		seq_printf(m, ":%u", plan->line);
		return;
	}
	if (plan->line)
		snprintf(name, sizeof(name), "%u", plan->line);
	else
		snprintf(name, sizeof(name), "#%u", row);
	seq_printf(m, "%*s", width, name);
}

/* Recursive calls are in their callers' time already. */
static u64 share_ns(const struct lt_row *row)
{
	return lt_clock_to_ns(row->total_ticks -
			      row->sum_ticks[LT_SUM_RECURSIVE]);
}

static void put_times(struct seq_file *m, const struct lt_row *row, u64 all_ns)
{
	u64 total_ns = lt_clock_to_ns(row->total_ticks),
	    hits = lt_row_hits(row);
	u64 halves = all_ns ? mul_u64_u64_div_u64(min(share_ns(row), all_ns),
						  2000, all_ns) :
			      0;
	u64 permille = (halves + 1) / 2;

	seq_printf(m, " %10llu", hits);
	put_us(m, 14, total_ns);
	seq_printf(m, " %3llu.%llu%%", permille / 10, permille % 10);
	put_us(m, 11, total_ns / hits);
	put_us(m, 11, lt_clock_to_ns(row->longest_ticks));
}

static bool is_refused(const struct lt_function *fn, unsigned int row)
{
	const struct lt_site *site;

	lt_for_each_site(site, fn)
		if (site->row == row && site->state != LT_SITE_PLACED)
			return true;
	return false;
}

static void put_row(struct seq_file *m, const struct lt_function *fn,
		    unsigned int id, u64 all_ns)
{
	const struct lt_plan_row *plan = &fn->plan->rows[id];
	const struct lt_row *row = &fn->total->rows[id];
	unsigned int i;

	put_row_name(m, fn, id, 6);
	if (lt_row_hits(row)) {
		put_times(m, row, all_ns);
	} else if (plan->charged_to != LT_NONE) {
		seq_puts(m, "  (counted in line ");
		put_row_name(m, fn, plan->charged_to, 0);
		seq_putc(m, ')');
	} else if (plan->reason || is_refused(fn, id)) {
		seq_puts(m, "  (not probed: counted in the line before it)");
	} else {
		seq_printf(m, " %10d%*s", 0, plan->nr_callees ? 46 : 0, "");
	}
	for (i = 0; i < plan->nr_callees; i++) {
		seq_puts(m, i ? ", " : "  ");
		put_text(m, plan->callees[i].name);
		if (plan->callees[i].conditional)
			seq_putc(m, '?');
	}
	if (!i && plan->label) {
		seq_puts(m, "  ");
		put_text(m, plan->label);
	}
	seq_putc(m, '\n');
}

/* Which ways the calls took is for the tool to judge; this lists all that may. */
static void put_doubted_rows(struct seq_file *m, const struct lt_function *fn)
{
	unsigned int i, nr = 0;

	for (i = 0; i < fn->nr_rows; i++) {
		if (!fn->plan->rows[i].doubted)
			continue;
		seq_puts(m, nr++ ? ", " : "note: hits may be inexact in line ");
		put_row_name(m, fn, i, 0);
	}
	if (nr)
		seq_putc(m, '\n');
}

static void put_rows(struct seq_file *m, const struct lt_function *fn)
{
	u64 all_ns = 0;
	unsigned int i;

	for (i = 0; i < fn->nr_rows; i++)
		all_ns += share_ns(&fn->total->rows[i]);
	seq_printf(m, "\n%6s %10s %14s %6s %11s %11s  %s\n", "line", "hits",
		   "total(us)", "share", "avg(us)", "max(us)", "callees");
	for (i = 0; i < fn->nr_rows; i++)
		put_row(m, fn, i, all_ns);
	put_doubted_rows(m, fn);
}

static int compare_edges(const void *a, const void *b)
{
	const struct edge *x = a, *y = b;

	return x->from - y->from ?: x->to - y->to;
}

/* A site that is left more often than it is reached has started calls. */
static unsigned int list_edges(const struct lt_function *fn, struct edge *edges)
{
	unsigned int i, nr = lt_site_id(fn->return_site) + 1;
	const struct lt_step *step;

	for (i = 0; &fn->sites[i] < fn->return_site; i++) {
		const struct lt_site *from = &fn->sites[i];

		if (from->row != LT_NONE)
			edges[i].to = from->row + 1;
		lt_for_each_step(step, fn->total, i) {
			const struct lt_site *to = lt_step_site(fn, step->to);

			edges[i].count += step->count;
			edges[lt_site_id(to)].count -= step->count;
			if (from->row != to->row)
				edges[nr++] = (struct edge){
					from->row == LT_NONE ? 0 :
							       from->row + 1,
					to->row + 1, step->count
				};
		}
	}
	for (i = 0; &fn->sites[i] <= fn->return_site; i++)
		if (!edges[i].to || !(fn->sites[i].does & LT_DOES_START) ||
		    (s64)edges[i].count < 0)
			edges[i].count = 0;
	return nr;
}

static int put_edges(struct seq_file *m, const struct lt_function *fn)
{
	struct edge *edges = lt_calloc(2 * fn->nr_steps, sizeof(*edges));
	unsigned int i, nr;

	if (!edges)
		return -ENOMEM;
	nr = list_edges(fn, edges);
	sort(edges, nr, sizeof(*edges), compare_edges, NULL);
	seq_printf(m, "\n%6s    %6s %10s\n", "from", "to", "count");
	for (i = 0; i < nr; i++) {
		if (i + 1 < nr && !compare_edges(&edges[i], &edges[i + 1])) {
			edges[i + 1].count += edges[i].count;
			continue;
		}
		if (!edges[i].count)
			continue;
		if (edges[i].from)
			put_row_name(m, fn, edges[i].from - 1, 6);
		else
			seq_puts(m, " start");
		seq_puts(m, " -> ");
		if (edges[i].to <= fn->nr_rows)
			put_row_name(m, fn, edges[i].to - 1, 6);
		else
			seq_puts(m, "return");
		seq_printf(m, " %10llu\n", edges[i].count);
	}
	kvfree(edges);
	return 0;
}

static void put_probes(struct seq_file *m, const struct lt_function *fn)
{
	unsigned int jumps = 0, traps = 0, refused = 0;
	const struct lt_site *site;
	bool changed = false;

	lt_for_each_site(site, fn) {
		if (site->state != LT_SITE_PLACED)
			refused++;
		else if (site->kind & LT_KIND_JUMP)
			jumps++;
		else if (!(site->kind & LT_KIND_FTRACE))
			traps++;
		changed |= site->changed;
	}
	seq_printf(m, "probes: %u jumps, %u traps, %u refused\n", jumps, traps,
		   refused);
	if (changed)
		seq_puts(
			m,
			"warning: probes changed kind during the run, so short times are off\n");
}

static bool has_refusals(const struct lt_function *fn)
{
	const struct lt_site *site;

	lt_for_each_site(site, fn)
		if (site->state == LT_SITE_REFUSED && site->error == -EILSEQ)
			return true;
	return false;
}

static void put_warnings(struct seq_file *m, const struct lt_function *fn)
{
	u64 unexplained = lt_stray_unexplained(fn);

	if (fn->gone)
		seq_puts(
			m,
			"warning: the target is gone: its module was unloaded\n");
	if (fn->patch[0])
		seq_printf(
			m,
			"warning: the live patch %s has replaced it; calls since then are missed\n",
			fn->patch);
	if (unexplained)
		seq_printf(
			m,
			"warning: at least %llu calls ran without being seen to start, so these times cannot be trusted\n",
			unexplained);
	if (fn->total->unfinished > 0)
		seq_printf(
			m,
			"warning: the lines include parts of %lld long calls that are not in the call count\n",
			fn->total->unfinished);
	if (lt_status.selftest.stops_at_return && has_refusals(fn))
		seq_puts(
			m,
			"warning: this kernel refuses probes after a function's first return; the last line probed has their time\n");
}

static void put_header(struct seq_file *m, const struct lt_function *fn)
{
	const struct lt_tally *total = fn->total;
	unsigned int i;

	put_text(m, fn->plan->object);
	seq_putc(m, ':');
	put_text(m, fn->plan->name);
	if (fn->plan->file) {
		seq_puts(m, " (");
		put_text(m, fn->plan->file);
		seq_putc(m, ')');
	}
	seq_printf(m, "\ncall count: %llu\n", lt_row_hits(&total->whole));
	seq_printf(m, "in flight: %u, missed: %llu, filtered: %llu\n",
		   lt_pool_in_flight(fn), total->missed, total->filtered);
	if (lt_stray_hits(fn))
		seq_printf(m, "hits that matched no call: %llu\n",
			   lt_stray_hits(fn));
	put_probes(m, fn);
	put_warnings(m, fn);
	for (i = 0; i < fn->plan->nr_notes; i++) {
		seq_puts(m, "note: ");
		put_text(m, fn->plan->notes[i]);
		seq_putc(m, '\n');
	}
}

static int put_function(struct seq_file *m, const struct lt_function *fn)
{
	const struct lt_row *whole = &fn->total->whole;
	u64 calls = lt_row_hits(whole);

	put_header(m, fn);
	if (!calls && !lt_pool_in_flight(fn)) {
		seq_puts(
			m,
			"No calls yet. Run the workload, then read this again.\n");
		return 0;
	}
	if (calls) {
		seq_puts(m, "a call takes");
		put_us(m, 4, lt_clock_to_ns(whole->total_ticks) / calls);
		seq_puts(m, " us, after taking off the");
		put_us(m, 4, lt_clock_to_ns(fn->total->overhead_ticks) / calls);
		seq_puts(m, " us that probes add at least\n");
	}
	if (!fn->nr_rows)
		return 0;
	put_rows(m, fn);
	if (!fn->plan->sparse)
		return put_edges(m, fn);
	seq_puts(
		m,
		"\nFor all hits and edges of a sparse plan, run 'linetimes report'.\n");
	return 0;
}

static void put_session_warnings(struct seq_file *m,
				 const struct lt_session *session)
{
	unsigned int cost_percent = lt_slowdown_overall();

	if (session->state == LT_STATE_OVERLOADED)
		seq_printf(
			m,
			"warning: stopped by the overload guard: probes took %u%% of CPU %u for five seconds (limit %u%%); try --sparse or --lines\n\n",
			session->guard.percent, session->guard.cpu,
			session->guard.limit);
	if (READ_ONCE(lt_switches.kprobes_off))
		seq_puts(
			m,
			"warning: calls are missing: kprobes/enabled was 0 for a while\n\n");
	else if (READ_ONCE(lt_switches.ftrace_off))
		seq_puts(
			m,
			"warning: calls are missing: kernel.ftrace_enabled was 0 for a while\n\n");
	if (READ_ONCE(session->nr_left_out))
		seq_puts(
			m,
			"warning: some processes have no probes; 'linetimes report' says why\n\n");
	if (cost_percent > NOTABLE_COST_PERCENT)
		seq_printf(
			m,
			"note: hits cost %u%% of what they did in calibration, so short lines read too long\n\n",
			cost_percent);
}

int lt_report_show(struct seq_file *m, const struct lt_session *session)
{
	const struct lt_function *fn;
	int err = 0;

	if (!session) {
		seq_puts(
			m,
			"No session. Load the module with func=FUNCTION, or run 'linetimes start'.\n");
		return 0;
	}
	if (session->state == LT_STATE_ARMING) {
		seq_puts(m, "The session is still being armed.\n");
		return 0;
	}
	put_session_warnings(m, session);
	lt_for_each_function(fn, session) {
		if (fn->plan->ruler || err)
			continue;
		if (fn->index)
			seq_putc(m, '\n');
		err = put_function(m, fn);
	}
	return err;
}
