// SPDX-License-Identifier: GPL-2.0-only
/* The files in debugfs. The report stays plain: what needs thought is the tool's. */

#include <linux/debugfs.h>
#include <linux/sort.h>

#include "probes/kprobe.h"

#define NOTABLE_COST_PERCENT 110

struct edge {
	u16 from; /* a row plus one, or 0 for the start */
	u16 to; /* a row plus one; past the last, the return */
	s64 count;
};

#define put_warning(m, format, ...) \
	seq_printf(m, "warning: " format, ##__VA_ARGS__)

static void put_us(struct seq_file *m, int width, u64 ns)
{
	seq_printf(m, " %*llu.%03llu", width - 4, ns / NSEC_PER_USEC,
		   ns % NSEC_PER_USEC);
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
	u64 halves = mul_u64_u64_div_u64(min(share_ns(row), all_ns), 2000,
					 all_ns ?: 1);
	u64 permille = (halves + 1) / 2;

	seq_printf(m, " %10llu", hits);
	put_us(m, 14, total_ns);
	seq_printf(m, " %3llu.%llu%%", permille / 10, permille % 10);
	put_us(m, 11, total_ns / hits);
	put_us(m, 11, lt_clock_to_ns(row->max_ticks));
}

static bool is_refused(const struct lt_target *target, unsigned int row)
{
	const struct lt_probe *probe;

	lt_for_each_probe(probe, target)
		if (probe->site->row == row && !lt_probe_is_placed(probe))
			return true;
	return false;
}

static void put_rows(struct seq_file *m, const struct lt_target *target)
{
	const struct lt_row *rows = target->total->rows;
	unsigned int i;
	u64 all_ns = 0;

	for (i = 0; i < target->plan->nr_rows; i++)
		all_ns += share_ns(&rows[i]);
	seq_printf(m, "\n%6s %10s %14s %6s %11s %11s  %s\n", "line", "hits",
		   "total(us)", "share", "avg(us)", "max(us)", "callees");
	for (i = 0; i < target->plan->nr_rows; i++) {
		const struct lt_plan_row *labels = &target->plan->rows[i];

		seq_printf(m, "%6s", labels->name);
		if (lt_row_hits(&rows[i]))
			put_times(m, &rows[i], all_ns);
		else if (*labels->untimed)
			seq_puts(m, labels->untimed);
		else if (is_refused(target, i))
			seq_puts(m, LT_NOT_PROBED);
		else
			seq_printf(m, " %10d%*s", 0, *labels->callees ? 46 : 0,
				   "");
		seq_printf(m, "%s\n", labels->callees);
	}
}

static int compare_edges(const void *a, const void *b)
{
	const struct edge *x = a, *y = b;

	return x->from - y->from ?: x->to - y->to;
}

/* The first edges lead to each site: one left more often than reached starts calls. */
static unsigned int list_edges(const struct lt_target *target,
			       struct edge *edges)
{
	unsigned int i, nr_sites = target->plan->nr_sites, nr = nr_sites + 1;
	const struct lt_site *sites = target->fn.sites;
	const struct lt_pair *pair;

	for (i = 0; i < nr_sites; i++) {
		edges[i].to =
			sites[i].flags & LT_SITE_START ? sites[i].row + 1 : 0;
		lt_for_each_pair(pair, target->total, i) {
			unsigned int to = lt_tag_site(pair->to);
			u16 row = lt_offset_row(pair->row_offset);

			edges[i].count += pair->count;
			edges[to].count -= pair->count;
			if (sites[i].row != row)
				edges[nr++] = (struct edge){ sites[i].row + 1,
							     row + 1,
							     pair->count };
		}
	}
	return nr;
}

static int put_edges(struct seq_file *m, const struct lt_target *target)
{
	struct edge *e, *end,
		*edges = lt_calloc(2 * target->fn.layout.max_pairs, sizeof(*e));
	const struct lt_plan *plan = target->plan;

	if (!edges)
		return -ENOMEM;
	end = edges + list_edges(target, edges);
	sort(edges, end - edges, sizeof(*edges), compare_edges, NULL);
	seq_printf(m, "\n%6s    %6s %10s\n", "from", "to", "count");
	for (e = edges; e < end; e++) {
		if (e + 1 < end && !compare_edges(e, e + 1))
			e[1].count = max(e[1].count, 0LL) + max(e->count, 0LL);
		else if (e->to && e->count > 0)
			seq_printf(m, "%6s -> %6s %10lld\n",
				   e->from ? plan->rows[e->from - 1].name :
					     "start",
				   e->to > plan->nr_rows ?
					   "return" :
					   plan->rows[e->to - 1].name,
				   e->count);
	}
	kvfree(edges);
	return 0;
}

static void put_probes(struct seq_file *m, const struct lt_target *target)
{
	u64 unexplained = lt_unmatched_calls(&target->fn, target->total);
	s64 unfinished = target->total->counters[LT_COUNT_UNFINISHED];
	unsigned int nr[LT_NR_MECHANISMS] = {};
	bool changed = false, undecoded = false;
	const struct lt_probe *probe;

	lt_for_each_probe(probe, target) {
		nr[lt_probe_mechanism(probe)]++;
		changed |= probe->changed;
		undecoded |= probe->error == -EILSEQ;
	}
	seq_printf(m, "probes: %u jumps, %u traps, %u refused", nr[LT_BY_JUMP],
		   nr[LT_BY_TRAP] + nr[LT_BY_UPROBE],
		   nr[LT_REFUSED] + nr[LT_DROPPED]);
	if (nr[LT_BY_STAMP])
		seq_printf(m, ", %u stamps", nr[LT_BY_STAMP]);
	seq_putc(m, '\n');
	if (target->total->counters[LT_COUNT_DEPARTED] ||
	    target->total->counters[LT_COUNT_CUT_SHORT])
		put_warning(
			m,
			"some calls ended early; 'linetimes report' says why\n");
	if (changed)
		put_warning(
			m,
			"probes changed kind during the run, so short times are off\n");
	if (target->gone)
		put_warning(m, "the target is gone: its module was unloaded\n");
	if (target->patch[0])
		put_warning(
			m,
			"the live patch %s has replaced it; calls since then are missed\n",
			target->patch);
	if (unexplained)
		put_warning(
			m,
			"at least %llu calls ran without being seen to start, so these times cannot be trusted\n",
			unexplained);
	if (unfinished > 0)
		put_warning(
			m,
			"the lines include parts of %lld long calls that are not in the call count\n",
			unfinished);
	if (undecoded && lt_status.selftest.stops_at_return)
		put_warning(
			m,
			"this kernel refuses probes after a function's first return; the last line probed has their time\n");
}

static int put_target(struct seq_file *m, const struct lt_target *target)
{
	const struct lt_stats *total = target->total;
	u64 calls = lt_row_hits(&total->whole);
	const struct lt_call *call = NULL;
	unsigned int in_flight = 0;

	while ((call = lt_pool_next(target, call)))
		in_flight++;
	seq_printf(m, "%s%s\ncall count: %llu\n", target->fn.index ? "\n" : "",
		   target->plan->title, calls);
	seq_printf(m, "in flight: %u, missed: %lld, filtered: %lld\n",
		   in_flight, total->counters[LT_COUNT_MISSED],
		   total->counters[LT_COUNT_FILTERED]);
	if (lt_stats_unmatched_hits(total))
		seq_printf(m, "hits that matched no call: %llu\n",
			   lt_stats_unmatched_hits(total));
	put_probes(m, target);
	seq_puts(m, target->plan->notes);
	if (!calls && !in_flight) {
		seq_puts(
			m,
			"No calls yet. Run the workload, then read this again.\n");
		return 0;
	}
	if (calls) {
		seq_puts(m, "a call takes");
		put_us(m, 4, lt_clock_to_ns(total->whole.total_ticks) / calls);
		seq_puts(m, " us, after taking off the");
		put_us(m, 4,
		       lt_clock_to_ns(
			       total->counters[LT_COUNT_OVERHEAD_TICKS]) /
			       calls);
		seq_puts(m, " us that probes add at least\n");
	}
	if (!target->plan->nr_rows)
		return 0;
	put_rows(m, target);
	if (!target->plan->sparse)
		return put_edges(m, target);
	seq_puts(
		m,
		"\nFor all hits and edges of a sparse plan, run 'linetimes report'.\n");
	return 0;
}

static int put_session(struct seq_file *m, struct lt_session *session)
{
	unsigned int cost_percent = lt_slowdown_percent(false);
	const struct lt_guard *guard = &session->guard;
	const struct lt_target *target;
	int err = 0;

	lt_session_collect(session, LT_COLLECT_ADD);
	if (session->state == LT_STATE_OVERLOADED)
		put_warning(
			m,
			"stopped by the overload guard: probes took %u%% of CPU %u for five seconds (limit %u%%); try --sparse or --lines\n\n",
			guard->percent, guard->cpu, guard->limit);
	if (session->nr_gaps)
		put_warning(
			m,
			"calls are missing: the overload guard has paused measuring; 'linetimes report' says when\n\n");
	if (READ_ONCE(session->sample) > 1)
		seq_printf(m, "one call in %u is timed\n\n",
			   READ_ONCE(session->sample));
	if (READ_ONCE(session->gave_way))
		put_warning(
			m,
			"calls are missing: the copies made way while a live patch loaded\n\n");
	if (READ_ONCE(lt_switches.kprobes_off))
		put_warning(
			m,
			"calls are missing: kprobes/enabled was 0 for a while\n\n");
	else if (READ_ONCE(lt_switches.ftrace_off))
		put_warning(
			m,
			"calls are missing: kernel.ftrace_enabled was 0 for a while\n\n");
	if (READ_ONCE(session->nr_left_out))
		put_warning(
			m,
			"some processes have no probes; 'linetimes report' says why\n\n");
	if (cost_percent > NOTABLE_COST_PERCENT)
		seq_printf(
			m,
			"note: hits cost %u%% of what they did in calibration, so short lines read too long\n\n",
			cost_percent);
	lt_for_each_target(target, session)
		err = err ?: put_target(m, target);
	return err;
}

static int report_show(struct seq_file *m, void *unused)
{
	int err = 0;

	if (mutex_lock_killable(&lt_lock))
		return -EINTR;
	if (!lt_session)
		seq_puts(
			m,
			"No session. Load the module with func=FUNCTION, or run 'linetimes start'.\n");
	else if (lt_session->state == LT_STATE_ARMING)
		seq_puts(m, "The session is still being armed.\n");
	else
		err = put_session(m, lt_session);
	mutex_unlock(&lt_lock);
	return err;
}

static int report_open(struct inode *inode, struct file *file)
{
	if (!capable(CAP_SYS_ADMIN))
		return -EPERM;
	return single_open_size(file, report_show, NULL, SZ_64K);
}

static const struct file_operations report_fops = {
	.owner = THIS_MODULE,
	.open = report_open,
	.read = seq_read,
	.llseek = seq_lseek,
	.release = single_release,
};

static ssize_t snapshot_read(struct file *file, char __user *to, size_t len,
			     loff_t *pos)
{
	return lt_results_read(file, to, len, pos, false);
}

static int snapshot_release(struct inode *inode, struct file *file)
{
	kvfree(file->private_data);
	return 0;
}

static const struct file_operations snapshot_fops = {
	.owner = THIS_MODULE,
	.open = lt_open_as_admin,
	.read = snapshot_read,
	.release = snapshot_release,
};

static ssize_t reset_write(struct file *file, const char __user *text,
			   size_t len, loff_t *pos)
{
	bool reset;
	int err;

	err = kstrtobool_from_user(text, len, &reset);
	if (err || !reset)
		return err ?: (ssize_t)len;
	if (mutex_lock_killable(&lt_lock))
		return -EINTR;
	/* With no session, all is zero already. */
	lt_session_reset(lt_session);
	mutex_unlock(&lt_lock);
	return len;
}

static const struct file_operations reset_fops = {
	.owner = THIS_MODULE,
	.open = lt_open_as_admin,
	.write = reset_write,
};

/*
 * Lockdown lets a file be read only if nobody may write it, and on RHEL only if
 * its mode is exactly 0444. The check at opening is what keeps other users out.
 */
void lt_debugfs_create(struct dentry *dir)
{
	debugfs_create_file("report", 0444, dir, NULL, &report_fops);
	debugfs_create_file("snapshot", 0444, dir, NULL, &snapshot_fops);
	debugfs_create_file("reset", 0200, dir, NULL, &reset_fops);
}
