// SPDX-License-Identifier: GPL-2.0-only
/*
 * Stands in for the module: makes its binary results from a text that a test can
 * write, like results.snapshot. A plan follows the line "plan". A tick is 1 ns.
 */

#include <errno.h>

#include "collect/counts.h"
#include "encode.h"
#include "kmod/control.h"
#include "plan/fields.h"

#define PLAN_LINE "\nplan\n"

static struct fields f;
static struct lt_results session;
static FILE *names;

static struct function {
	struct lt_function_results results;
	struct lt_site_results *sites;
	struct lt_stats *stats;
} functions[LT_MAX_FUNCTIONS], *fn;

static u64 get(const char *key)
{
	return fields_number(&f, key, UINT64_MAX, 0);
}

static u32 get_index(const char *key, u32 nr)
{
	return fields_number(&f, key, nr - 1, 0);
}

static void get_task(struct lt_task *task)
{
	task->pid = get("pid");
	task->tid = get("tid");
	snprintf(task->comm, sizeof(task->comm), "%s",
		 fields_text(&f, "comm") ?: "");
}

static void get_measures(s64 *ticks)
{
#define GET_MEASURE(id, name, ...) get(#name "_ns"),
	const s64 all[] = { LT_MEASURES(GET_MEASURE) };

	memcpy(ticks, all, sizeof(all));
}

/* Reads a list such as 3:10,4:1 into @values. */
static void get_array(const char *key, void *values)
{
	for (char *list = fields_text(&f, key); list && *list;
	     list += *list == ',') {
		u64 index = strtoull(list, &list, 10);

		((u64 *)values)[index] = strtoull(list + 1, &list, 10);
	}
}

static void get_row(struct lt_row *row, u64 hits)
{
	row->total_ticks = get("total_ns");
	row->min_ticks = get("min_ns");
	row->max_ticks = get("max_ns");
	row->sum_ticks[LT_SUM_COST] = get("raw_ns") - row->total_ticks;
	get_measures(row->sum_ticks);
	if (fields_text(&f, "histogram"))
		get_array("histogram", row->buckets);
	else
		row->buckets[0] = hits;
}

/* @name is "OBJECT:SYMBOL", or an offset in a program. */
static u64 add_name(char *name)
{
	long offset = ftell(names);

	if (!strchr(name, ':'))
		return strtoull(name, NULL, 0);
	*strchr(name, ':') = ' ';
	fprintf(names, "%s%c", name, '\0');
	return offset + 1;
}

static void read_session(void)
{
	session.started_ns = get("started_ns");
	session.duration_ticks = get("duration_ns");
	session.cpus = get("cpus");
	session.maxactive = get("maxactive");
	session.stops_at_return = get("stops_at_return");
}

static void read_overload(void)
{
	session.state = LT_STATE_OVERLOADED;
	session.overload_cpu = get("cpu");
	session.overload_percent = get("percent");
	session.overload_limit = get("limit");
}

static void read_filter(void)
{
	struct lt_control_filter *filter = &session.filter;

	for (char *list = fields_text(&f, "pids"); list;)
		filter->pids[filter->nr_pids++] = atoi(strsep(&list, ","));
	for (char *list = fields_text(&f, "comms"); list;)
		snprintf(filter->comms[filter->nr_comms++], LT_COMM_SIZE, "%s",
			 strsep(&list, ","));
	filter->slower_than_ns = get("slower_than_ns");
}

static void read_function(void)
{
	s64 *counters;

	fn = &functions[get_index("id", session.nr_functions)];
	counters = fn->stats->counters;
	get_row(&fn->stats->whole, get("calls"));
	counters[LT_COUNT_MISSED] = get("missed");
	counters[LT_COUNT_FILTERED] = get("filtered");
	counters[LT_COUNT_LOST_HITS] = get("lost_hits");
	counters[LT_COUNT_OVERHEAD_TICKS] = get("overhead_ns");
	fn->results.noise_ticks = get("noise_ns");
	fn->results.gone = get("gone");
	fn->stats->nodes[!!fields_text(&f, "parent")] =
		(struct lt_node){ get("calls"), get("total_ns"),
				  get("children_ns") };
	if (fields_text(&f, "parent"))
		fn->results.node_parents[1] = get("parent") * LT_NR_NODES + 1;
}

static void read_site(void)
{
	static const char *const kinds[LT_NR_MECHANISMS] = {
		"trap", "jump", "ftrace", "uprobe", "refused", "dropped"
	};
	struct lt_site_results *site =
		&fn->sites[get_index("id", fn->stats->layout.shape.nr_sites)];

	while (strcmp(kinds[site->mechanism], fields_need(&f, "kind")))
		site->mechanism++;
	site->changed = get("changed");
	if (site->mechanism == LT_REFUSED)
		site->error = get("errno") ?: EINVAL;
}

static void read_row(void)
{
	get_row(&fn->stats->rows[get_index("id",
					   fn->stats->layout.shape.nr_rows)],
		get("hits"));
}

static void read_pair(void)
{
	u32 nr_sites = fn->stats->layout.shape.nr_sites;
	u32 to = lt_site_tag(
		strcmp(fields_need(&f, "to"), "return") ? get("to") : nr_sites);
	struct lt_pair *pair =
		lt_stats_find_pair(fn->stats,
				   lt_site_tag(get_index("from", nr_sites)),
				   to);

	pair->to = to;
	pair->count = get("count");
}

static void read_callee(void)
{
	lt_stats_add_callee(fn->stats,
			    (struct lt_callee){
				    get("site"),
				    add_name(fields_text(&f, "name")),
				    get("count") });
}

static void read_slow(void)
{
	struct lt_slow_call *slow =
		lt_stats_add_slow(fn->stats, get("total_ns"));

	slow->kept_ns = get("start_ns");
	slow->cpu = get("cpu");
	get_measures(slow->measure_ticks);
	get_task(&slow->task);
	get_array("rows", slow->row_ticks);
	for (char *list = fields_text(&f, "stack"); list;)
		slow->stack[slow->depth++] = add_name(strsep(&list, ","));
}

static void read_flight(void)
{
	struct lt_open_call *call =
		&fn->results.oldest[fn->results.in_flight++];

	call->age_ticks = get("age_ns");
	call->row = get("row");
	call->row_ticks = get("row_ns");
	get_task(&call->task);
}

static const struct {
	const char *keyword;
	void (*read)(void);
} keywords[] = {
	{ "session", read_session }, { "overload", read_overload },
	{ "filter", read_filter },   { "function", read_function },
	{ "site", read_site },	     { "row", read_row },
	{ "pair", read_pair },	     { "callee", read_callee },
	{ "slow", read_slow },	     { "flight", read_flight },
};

static void read_line(void)
{
	for (size_t i = 0; i < ARRAY_SIZE(keywords); i++)
		if (!strcmp(f.keyword, keywords[i].keyword))
			return keywords[i].read();
	fields_fail(&f, "unknown keyword %s", f.keyword);
}

static void prepare(const struct plan *plan, size_t text_bytes)
{
	session = (struct lt_results){ .version = LT_CONTROL_VERSION,
				       .state = LT_STATE_STOPPED,
				       .nr_functions = plan->nr_functions,
				       .text_bytes = text_bytes,
				       .clock_mult = 1 << LT_CLOCK_SHIFT,
				       .clock_is_cycles = true };
	lt_stats_set_scale(session.clock_mult);
	for (u32 i = 0; i < plan->nr_functions; i++) {
		const struct plan_function *p = &plan->functions[i];
		struct lt_layout layout = counts_layout(p, session.stacks);

		functions[i].sites = xcalloc(p->nr_sites, sizeof(*fn->sites));
		functions[i].stats = xcalloc(1, layout.bytes);
		lt_stats_init(functions[i].stats, &layout);
	}
}

void *encode_results(char *text, struct plan *plan, size_t *bytes)
{
	char *results, *plan_text = strstr(text, PLAN_LINE);
	__autofree char *names_text = NULL;
	size_t names_bytes;
	FILE *out;

	*plan_text = '\0';
	plan_text += strlen(PLAN_LINE);
	if (plan_parse(plan, "the plan", plan_text, strlen(plan_text)))
		return NULL;
	prepare(plan, strlen(plan_text));
	names = xopen_memstream(&names_text, &names_bytes);
	for (fields_init(&f, text); fields_next(&f);)
		read_line();
	fclose(names);
	if (f.error[0]) {
		fail("%s", f.error);
		return NULL;
	}

	out = xopen_memstream(&results, bytes);
	fwrite(&session, sizeof(session), 1, out);
	fprintf(out, "%s%*s", plan_text, -session.text_bytes % 8, "");
	for (fn = functions; fn < functions + plan->nr_functions; fn++) {
		fwrite(&fn->results, sizeof(fn->results), 1, out);
		fwrite(fn->sites, sizeof(*fn->sites),
		       fn->stats->layout.shape.nr_sites, out);
		fwrite(fn->stats, fn->stats->layout.bytes, 1, out);
	}
	fwrite(names_text, 1, names_bytes, out);
	fclose(out);
	return results;
}
