// SPDX-License-Identifier: GPL-2.0-only

#include "kmod/control.h"
#include "session/describe.h"
#include "session/flow.h"
#include "session/snapshot.h"

#define PLAN_LINE "\nplan\n"
#define MAX_NODES (1 << 20)
#define NOT_PLACED (PROFILE_NONE - 1)

/* A node as the module numbers it. A parent may come after its child. */
struct node {
	u32 id;
	u32 parent;
	u32 function;
	u32 index; /* in the profile's tree, or NOT_PLACED */
	u64 calls, total_ns, self_ns;
};

struct reader {
	struct lt_fields f;
	struct profile *profile;
	const struct lt_plan *plan;
	snapshot_namer namer;
	struct flow_counts counts[LT_MAX_FUNCTIONS];
	struct losses losses[LT_MAX_FUNCTIONS];
	struct conditions conditions;
	u32 current; /* the function that lines belong to, or PROFILE_NONE */
	struct node *nodes;
	u32 nr_nodes;
};

static struct profile_function *function(struct reader *r)
{
	return &r->profile->functions[r->current];
}

static const struct lt_plan_function *planned(struct reader *r)
{
	return &r->plan->functions[r->current];
}

static u64 get_u64(struct reader *r, const char *key)
{
	return lt_fields_number(&r->f, key, UINT64_MAX, 0);
}

static u32 get_u32(struct reader *r, const char *key)
{
	return lt_fields_number(&r->f, key, UINT32_MAX, 0);
}

static void get_text(struct reader *r, const char *key, char **to)
{
	free(*to);
	*to = xstrdup(lt_fields_text(&r->f, key));
}

/* False if @text is no index below @nr, or if anything has failed before. */
static bool to_index(struct reader *r, const char *key, const char *text,
		     u32 nr, u32 *index)
{
	*index = lt_fields_to_number(&r->f, key, text, UINT32_MAX);
	if (*index >= nr)
		lt_fields_fail(&r->f, "%s=%u is out of range", key, *index);
	return !r->f.error[0];
}

static bool get_index(struct reader *r, const char *key, u32 nr, u32 *index)
{
	return to_index(r, key, lt_fields_need(&r->f, key), nr, index);
}

/* Takes the next INDEX:NUMBER from a list with commas. */
static bool next_pair(struct reader *r, const char *key, char **list, u32 nr,
		      u32 *index, u64 *number)
{
	char *item, *head;

	if (!*list || !**list)
		return false;
	item = strsep(list, ",");
	head = strsep(&item, ":");
	*number = lt_fields_to_number(&r->f, key, item ?: "", UINT64_MAX);
	return to_index(r, key, head, nr, index);
}

static void get_waits(struct reader *r, struct profile_times *times)
{
	times->has |= HAS_WAITS;
	times->total_ns = get_u64(r, "total_ns");
	times->sleep_ns = get_u64(r, "sleep_ns");
	times->runq_ns = get_u64(r, "runq_ns");
}

static void get_times(struct reader *r, struct profile_times *times)
{
	char *list = lt_fields_text(&r->f, "histogram");
	u32 bucket;
	u64 count;

	get_waits(r, times);
	times->has |= HAS_RAW | HAS_MIN | HAS_MAX;
	times->raw_ns = get_u64(r, "raw_ns");
	times->min_ns = get_u64(r, "min_ns");
	times->max_ns = get_u64(r, "max_ns");
	times->recursive_ns = get_u64(r, "recursive_ns");
	while (next_pair(r, "histogram", &list, LT_NR_BUCKETS, &bucket, &count))
		profile_histogram_add(times, bucket, count);
}

static void get_task(struct reader *r, struct profile_task *task)
{
	task->pid = get_u32(r, "pid");
	task->tid = get_u32(r, "tid");
	get_text(r, "comm", &task->comm);
}

static char *name_offset(struct reader *r, const char *key)
{
	u64 offset = get_u64(r, key);
	char *name = r->namer ? r->namer(planned(r), offset) : NULL;

	return name  ?:
		       xasprintf("%s+%#llx", basename(planned(r)->object),
				 offset);
}

static void read_session(struct reader *r)
{
	struct profile *profile = r->profile;

	profile->running = !strcmp(lt_fields_need(&r->f, "state"), "running");
	profile->start_ns = get_u64(r, "started_ns");
	profile->duration_ns = get_u64(r, "duration_ns");
	profile->cpus = get_u32(r, "cpus");
	get_text(r, "clock", &profile->clock);
	r->conditions = (struct conditions){
		.maxactive = get_u32(r, "maxactive"),
		.cost_percent = get_u32(r, "cost_percent"),
		.nr_left_out = get_u32(r, "left_out"),
		.clock_bad = get_u32(r, "clock_bad"),
		.kprobes_off = get_u32(r, "kprobes_off"),
		.ftrace_off = get_u32(r, "ftrace_off"),
		.stops_at_return = get_u32(r, "stops_at_return"),
	};
}

static void read_left_out(struct reader *r)
{
	struct profile_task task = {}, tracer = {};

	get_task(r, &task);
	tracer.pid = get_u32(r, "tracer_pid");
	get_text(r, "tracer_comm", &tracer.comm);
	describe_left_out(r->profile, &task, tracer.pid ? &tracer : NULL);
	r->conditions.nr_named++;
	free(task.comm);
	free(tracer.comm);
}

static void read_overload(struct reader *r)
{
	r->profile->overload = (struct profile_overload){
		.cpu = get_u32(r, "cpu"),
		.percent = get_u32(r, "percent"),
		.limit_percent = get_u32(r, "limit"),
		.after_ns = get_u64(r, "after_ns"),
	};
}

static void read_filter(struct reader *r)
{
	struct profile_filters *filters = &r->profile->filters;

	get_text(r, "pids", &filters->pids);
	get_text(r, "comms", &filters->comms);
	get_text(r, "cpus", &filters->cpus);
	get_text(r, "cgroup", &filters->cgroup);
	filters->own = get_u32(r, "own");
	filters->slower_than_ns = get_u64(r, "slower_than_ns");
}

static void read_function(struct reader *r)
{
	struct profile_function *fn;

	if (!get_index(r, "id", r->profile->nr_functions, &r->current))
		return;
	fn = function(r);
	fn->has |= HAS_BOOKS | HAS_UNWOUND | HAS_OVERHEAD | HAS_PROBES |
		   HAS_UNMATCHED;
	fn->calls = get_u64(r, "calls");
	fn->in_flight = get_u64(r, "in_flight");
	fn->missed = get_u64(r, "missed");
	fn->filtered = get_u64(r, "filtered");
	fn->unwound = get_u64(r, "unwound");
	fn->unmatched_hits = get_u64(r, "unmatched_hits");
	fn->unexplained_calls = get_u64(r, "unexplained");
	fn->self_ns = get_u64(r, "self_ns");
	fn->overhead_ns = get_u64(r, "overhead_ns");
	fn->noise_ns = get_u64(r, "noise_ns");
	fn->gone = get_u32(r, "gone");
	get_times(r, &fn->times);
	r->losses[r->current] = (struct losses){
		.hits = get_u64(r, "lost_hits"),
		.steps = get_u64(r, "lost_steps"),
		.cut_short = get_u64(r, "cut_short"),
		.withheld = get_u64(r, "withheld"),
		.unfinished = get_u64(r, "unfinished"),
		.calibrated_ns = get_u64(r, "calibrated_ns"),
		.wrapped = get_u64(r, "wrapped"),
		.patch = lt_fields_text(&r->f, "patch"),
		.site_errors = r->losses[r->current].site_errors,
	};
}

static void read_site(struct reader *r)
{
	struct profile_probes *probes = &function(r)->probes;
	const char *kind = lt_fields_need(&r->f, "kind");
	bool refused = !strcmp(kind, "refused");
	u64 other_targets = get_u64(r, "other_targets");
	u32 id;
	u16 row;

	if (!get_index(r, "id", planned(r)->nr_sites, &id))
		return;
	row = planned(r)->sites[id].row;
	if (other_targets && row != LT_NONE)
		profile_target_add(&function(r)->lines[row], NULL, NULL,
				   other_targets);
	probes->jump += !strcmp(kind, "jump");
	probes->trap += !strcmp(kind, "trap");
	probes->ftrace += !strcmp(kind, "ftrace");
	probes->uprobe += !strcmp(kind, "uprobe");
	probes->refused += refused;
	probes->changed += !!get_u32(r, "changed");
	r->counts[r->current].unarmed[id] = refused;
	if (refused)
		r->losses[r->current].site_errors[id] =
			lt_fields_number(&r->f, "errno", UINT32_MAX, EINVAL);
	r->losses[r->current].dropped_sites += !strcmp(kind, "dropped");
}

static void read_row(struct reader *r)
{
	u32 id;

	if (!get_index(r, "id", planned(r)->nr_rows, &id))
		return;
	function(r)->lines[id].hits = get_u64(r, "hits");
	get_times(r, &function(r)->lines[id].times);
}

static void read_step(struct reader *r)
{
	struct flow_counts *counts = &r->counts[r->current];
	u32 from, to = LT_NONE, nr_sites = planned(r)->nr_sites;
	u64 count = get_u64(r, "count");

	if (strcmp(lt_fields_need(&r->f, "to"), "return"))
		get_index(r, "to", nr_sites, &to);
	if (get_index(r, "from", nr_sites, &from) && count)
		*array_add(counts->steps, counts->nr_steps) =
			(struct flow_step){ from, to, count };
}

static void read_node(struct reader *r)
{
	*array_add(r->nodes, r->nr_nodes) = (struct node){
		.id = lt_fields_number(&r->f, "id", MAX_NODES, 0),
		.parent = lt_fields_number(&r->f, "parent", MAX_NODES,
					   PROFILE_NONE),
		.function = r->current,
		.index = NOT_PLACED,
		.calls = get_u64(r, "calls"),
		.total_ns = get_u64(r, "total_ns"),
		.self_ns = get_u64(r, "self_ns"),
	};
}

static void read_target(struct reader *r)
{
	const char *symbol = lt_fields_text(&r->f, "symbol");
	const char *object = lt_fields_text(&r->f, "object");
	__autofree char *name = NULL;
	u32 site;
	u16 row;

	if (!get_index(r, "site", planned(r)->nr_sites, &site))
		return;
	row = planned(r)->sites[site].row;
	if (row == LT_NONE)
		return;
	name = symbol ? xstrdup(symbol) : name_offset(r, "file_offset");
	/* A line may have several watched sites that reach one function. */
	profile_target_add(&function(r)->lines[row], name,
			   object ?: planned(r)->object, get_u64(r, "count"));
}

static void get_stack(struct reader *r, struct profile_strings *stack)
{
	char *list = lt_fields_text(&r->f, "stack");

	if (lt_fields_text(&r->f, "caller"))
		*array_add(stack->items, stack->nr) = name_offset(r, "caller");
	while (list && *list) {
		char *module = strsep(&list, ",");
		const char *place = strsep(&module, "@");

		if (module)
			profile_strings_addf(stack, "%s [%s]", place, module);
		else
			profile_strings_addf(stack, "%s", place);
	}
}

static void read_slow(struct reader *r)
{
	struct profile_function *fn = function(r);
	char *rows = lt_fields_text(&r->f, "rows");
	struct profile_slow_line line;
	struct profile_slow_call *call;

	call = array_add(fn->slowest, fn->nr_slowest);
	call->start_ns = get_u64(r, "start_ns");
	call->cpu = get_u32(r, "cpu");
	get_waits(r, &call->times);
	get_task(r, &call->task);
	get_stack(r, &call->stack);
	while (next_pair(r, "rows", &rows, fn->nr_lines, &line.id,
			 &line.total_ns))
		*array_add(call->lines, call->nr_lines) = line;
}

static void read_flight(struct reader *r)
{
	struct profile_function *fn = function(r);
	struct profile_open_call *call = array_add(fn->oldest, fn->nr_oldest);

	call->age_ns = get_u64(r, "age_ns");
	call->line_ns = get_u64(r, "row_ns");
	call->id = PROFILE_NONE;
	get_task(r, &call->task);
	if (lt_fields_text(&r->f, "row"))
		get_index(r, "row", fn->nr_lines, &call->id);
}

static const struct {
	const char *keyword;
	void (*read)(struct reader *r);
	bool in_function;
} keywords[] = {
	{ "session", read_session, false },
	{ "left-out", read_left_out, false },
	{ "overload", read_overload, false },
	{ "filter", read_filter, false },
	{ "function", read_function, false },
	{ "site", read_site, true },
	{ "row", read_row, true },
	{ "step", read_step, true },
	{ "node", read_node, true },
	{ "target", read_target, true },
	{ "slow", read_slow, true },
	{ "flight", read_flight, true },
};

static void read_line(struct reader *r)
{
	for (size_t i = 0; i < ARRAY_SIZE(keywords); i++) {
		if (strcmp(r->f.keyword, keywords[i].keyword))
			continue;
		if (keywords[i].in_function && r->current == PROFILE_NONE)
			lt_fields_fail(&r->f, "expected 'function'");
		else
			keywords[i].read(r);
		return;
	}
	lt_fields_fail(&r->f, "unknown keyword '%.40s'", r->f.keyword);
}

static int compare_nodes(const void *a, const void *b)
{
	const struct node *x = a, *y = b;

	return compare(x->id, y->id);
}

/* Adds @node to the tree after its ancestors, and returns its index. */
static u32 place_node(struct reader *r, struct node *node, u32 depth)
{
	const struct profile_function *fn =
		&r->profile->functions[node->function];
	struct node key = { .id = node->parent }, *above;
	u32 parent = PROFILE_NONE;

	if (node->index != NOT_PLACED)
		return node->index;
	/* A loop of parents comes back here, and gets a root. */
	node->index = PROFILE_NONE;
	above = bsearch(&key, r->nodes, r->nr_nodes, sizeof(key),
			compare_nodes);
	if (above && depth < PROFILE_MAX_DEPTH)
		parent = place_node(r, above, depth + 1);
	node->index = r->profile->nr_tree;
	*array_add(r->profile->tree, r->profile->nr_tree) =
		(struct profile_node){
			.name = xstrdup(fn->name),
			.object = xstrdup(fn->object),
			.file = xstrdup(fn->file),
			.parent = parent,
			.calls = node->calls,
			.total_ns = node->total_ns,
			.self_ns = node->self_ns,
		};
	return node->index;
}

static void build_tree(struct reader *r)
{
	if (r->nr_nodes)
		qsort(r->nodes, r->nr_nodes, sizeof(*r->nodes), compare_nodes);
	for (u32 i = 0; i < r->nr_nodes; i++)
		if (r->nodes[i].calls)
			place_node(r, &r->nodes[i], 1);
}

static void begin_profile(struct reader *r)
{
	struct profile *profile = r->profile;

	profile->collector = xstrdup("probes");
	for (u32 i = 0; i < r->plan->nr_functions; i++) {
		const struct lt_plan_function *fn = &r->plan->functions[i];

		if (fn->ruler)
			break;
		describe_function(array_add(profile->functions,
					    profile->nr_functions),
				  fn);
		r->counts[i].unarmed = xcalloc(fn->nr_sites, sizeof(bool));
		r->losses[i].site_errors = xcalloc(fn->nr_sites, sizeof(u32));
		if (fn->scope && !profile->filters.within)
			profile->filters.within = xstrdup(fn->name);
	}
}

static void finish_profile(struct reader *r)
{
	for (u32 i = 0; i < r->profile->nr_functions; i++) {
		struct profile_function *fn = &r->profile->functions[i];

		describe_cost(fn, r->losses[i].calibrated_ns,
			      r->conditions.cost_percent);
		describe_losses(fn, &r->plan->functions[i], &r->losses[i],
				&r->conditions);
		flow_solve(fn, &r->plan->functions[i], &r->counts[i]);
	}
	build_tree(r);
	describe_conditions(r->profile, &r->conditions);
	profile_finish(r->profile);
}

static int read_results(struct reader *r)
{
	begin_profile(r);
	while (lt_fields_next(&r->f))
		read_line(r);
	if (!r->f.error[0])
		finish_profile(r);
	for (u32 i = 0; i < LT_MAX_FUNCTIONS; i++) {
		free(r->counts[i].steps);
		free(r->counts[i].unarmed);
		free(r->losses[i].site_errors);
	}
	free(r->nodes);
	return r->f.error[0] ? fail("the module's snapshot: %s", r->f.error) :
			       0;
}

int snapshot_parse(struct snapshot *snapshot, char *text, snapshot_namer namer)
{
	struct reader r = { .namer = namer, .current = PROFILE_NONE };
	char *plan = strstr(text, PLAN_LINE);
	char error[LT_ERROR_SIZE];

	*snapshot = (struct snapshot){};
	if (plan) {
		*plan = '\0';
		plan += strlen(PLAN_LINE);
	}
	lt_fields_init(&r.f, text);
	if (!lt_fields_next(&r.f) ||
	    strcmp(r.f.keyword, "linetimes-snapshot") ||
	    get_u32(&r, "version") != LT_CONTROL_VERSION)
		return fail(
			"the module's snapshot is not of version %d; install the tool and the module of one release",
			LT_CONTROL_VERSION);
	if (!plan)
		return fail("the module's snapshot has no plan");
	if (lt_plan_parse(&snapshot->plan, plan, strlen(plan), error))
		return fail("the plan in the module's snapshot: %s", error);
	r.plan = snapshot->plan;
	r.profile = snapshot->profile = profile_new();
	if (!read_results(&r))
		return 0;
	snapshot_release(snapshot);
	return -1;
}

void snapshot_release(struct snapshot *snapshot)
{
	if (snapshot->profile)
		profile_free(snapshot->profile);
	lt_plan_free(snapshot->plan);
	*snapshot = (struct snapshot){};
}
