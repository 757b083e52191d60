// SPDX-License-Identifier: GPL-2.0-only
/* Tables of calls: the slowest, those in flight, by function and by path. */
#include "format/html.h"
#include "format/rank.h"

/* A browser takes seconds to lay out a longer table. */
#define MAX_ROWS 5000U
#define NR_SLOW_LINES 5
/* Paths below this share of their root start folded. */
#define LEAST_OPEN_SHARE 0.05
#define MAX_INDENT 40U

static void write_task(struct html *page, const struct profile_task *task)
{
	fputs("<td class=\"text task\">", page->out);
	html_text(page, task->comm);
	html_tag(page, "span class=note", "pid %u%s%s", task->pid,
		 task->host ? " on " : "", task->host ?: "");
}

static void write_place(struct html *page, u32 id, u64 ns)
{
	const struct profile_line *line = &page->function->lines[id];

	html_line_link(page, id);
	html_tag(page, "span class=note", "%s", show_time(ns).text);
	html_line_code(page, line);
}

static void write_slow_call(struct html *page,
			    const struct profile_slow_call *call, u64 top_ns)
{
	__autofree struct profile_slow_line *lines = rank_slow_lines(call);

	fprintf(page->out, "<tr id=f%u-call%td class=opens><th>", page->index,
		call - page->function->slowest + 1);
	html_tag(page, HTML_BUTTON, "%s", show_time(call->times.total_ns).text);
	fputs("<td class=heat>", page->out);
	html_bar(page, &call->times, fraction(call->times.total_ns, top_ns));
	fprintf(page->out, "<td>%s<td>",
		call->start_ns ? show_time_of_day(call->start_ns).text : "");
	if (call->cpu != PROFILE_NONE)
		fprintf(page->out, "%u", call->cpu);
	write_task(page, &call->task);
	html_verdict(page, &call->times);
	fputs("<td class=\"text place\">", page->out);
	if (call->nr_lines)
		write_place(page, lines[0].id, lines[0].total_ns);
	for (u32 i = 0; i < call->nr_values; i++)
		html_tag(page, "p class=value", "%s = %s", call->values[i].expr,
			 call->values[i].text);

	html_detail_begin(page, 6, true);
	html_spread(page, &call->times, "");
	fputs("<ul>", page->out);
	for (u32 i = 0; i < call->nr_lines && i < NR_SLOW_LINES; i++) {
		fputs("<li class=place>", page->out);
		write_place(page, lines[i].id, lines[i].total_ns);
	}
	fputs("</ul><dl>", page->out);
	html_callers(page, &call->stack);
	fputs("</dl>", page->out);
	html_stacks(page, &call->stacks, &call->times);
	html_detail_end(page);
}

void html_slowest(struct html *page)
{
	const struct profile_function *function = page->function;

	if (!function->nr_slowest)
		return;
	fprintf(page->out,
		"<h3 id=f%u-slowest>Slowest calls</h3>\n<div class=scroll><table class=slowest><thead><tr><th>Took<td><th>Began<th>CPU<th class=\"text task\">Task<th class=text>Longest line</thead>\n",
		page->index);
	for (u32 i = 0; i < function->nr_slowest; i++)
		write_slow_call(page, &function->slowest[i],
				function->slowest[0].times.total_ns);
	fputs("</table></div>\n", page->out);
}

void html_oldest(struct html *page)
{
	const struct profile_function *function = page->function;

	if (!function->nr_oldest)
		return;
	fputs("<h3>Calls that had not returned</h3>\n<div class=scroll><table><thead><tr><th>Age<th class=\"text task\">Task<th class=text>In line</thead>\n",
	      page->out);
	for (u32 i = 0; i < function->nr_oldest; i++) {
		const struct profile_open_call *call = &function->oldest[i];

		fprintf(page->out, "<tr><td>%s", show_time(call->age_ns).text);
		write_task(page, &call->task);
		fputs("<td class=\"text place\">", page->out);
		if (call->id != PROFILE_NONE)
			write_place(page, call->id, call->line_ns);
	}
	fputs("</table></div>\n", page->out);
}

static void write_origin(struct html *page, const char *file,
			 const char *object)
{
	const char *path = file ?: object;

	/* A system header's path can be longer than all the rest of a row. */
	if (path)
		html_tag(page, "span class=note", "%s",
			 *path == '/' ? basename(path) : path);
}

static void write_count(struct html *page, u64 count, const char *what)
{
	if (count)
		html_tag(page, "span class=note", "%s %s",
			 show_count(count).text, what);
}

static void write_function(struct html *page,
			   const struct profile_function *function, u64 top_ns,
			   u64 all_ns)
{
	u32 index = function - page->profile->functions;
	u32 node = page->shown[index].node;
	bool has_section = function->has & HAS_LINES;

	if (has_section)
		fputs("<tr><td class=heat>", page->out);
	else
		fprintf(page->out, "<tr id=f%u><td class=heat>", index);
	html_bar(page, &function->times, fraction(function->self_ns, top_ns));
	fprintf(page->out, "<td class=share>%s<td>%s",
		show_share(fraction(function->self_ns, all_ns)).text,
		show_time(function->self_ns).text);
	html_times(page, &function->times, profile_outer_ns(&function->times),
		   function->calls, false);
	fputs("<td class=text><code>", page->out);
	if (has_section || node == PROFILE_NONE) {
		html_link(page, index, PROFILE_NONE, function->name);
	} else {
		fprintf(page->out, "<a href=#tree-%u>", node);
		html_text(page, function->name);
		fputs("</a>", page->out);
	}
	fputs("</code>", page->out);
	write_origin(page, function->file, function->object);
	html_verdict(page, &function->times);
	write_count(page, function->unwound, "unwound");
	write_count(page, function->in_flight, "in flight");
	fputs("</tr>\n", page->out);
}

static void write_left_out(struct html *page, u32 nr, const char *what)
{
	if (nr)
		html_tag(page, "p class=note",
			 "%s shorter %s are left out; --format=json has all.",
			 show_count(nr).text, what);
}

/* The @nr functions that the table has room for, in its order; to free. */
static const struct profile_function **table_rows(struct html *page, u32 *nr)
{
	const struct profile_function **rows = rank_functions(page->profile);

	*nr = 0;
	for (u32 i = 0; i < page->profile->nr_functions && *nr < MAX_ROWS; i++)
		if (format_shows(page->options, 0,
				 profile_outer_ns(&rows[i]->times)))
			rows[(*nr)++] = rows[i];
	return rows;
}

void html_function_table(struct html *page)
{
	const struct profile *profile = page->profile;
	struct profile_times all = {};
	u64 self_ns = 0;
	u32 nr;
	__autofree const struct profile_function **rows = table_rows(page, &nr);

	if (profile->nr_functions <= profile_has_lines(profile))
		return;
	for (u32 i = 0; i < profile->nr_functions; i++) {
		const struct profile_function *fn = &profile->functions[i];

		self_ns += fn->self_ns;
		all.has |= fn->times.has;
		all.total_ns += fn->times.total_ns;
		for_each_measure(m)
			all.measure_ns[m] += fn->times.measure_ns[m];
	}

	fputs("<section id=functions><h2>Functions</h2>\n", page->out);
	html_legend(page, &all, false);
	fputs("<div class=scroll><table><thead><tr><th colspan=2 class=text>Share<th>Self<th>Total<th>Calls<th>Average<th>Max<th class=text>Function</thead>\n",
	      page->out);
	for (u32 i = 0; i < nr; i++)
		write_function(page, rows[i], rows[0]->self_ns, self_ns);
	fputs("</table></div>\n", page->out);
	if (all.has & HAS_MEASURES)
		html_tag(
			page, "p class=note",
			"A bar's length is self time. Its parts and the words describe whole calls, with their callees.");
	write_left_out(page, profile->nr_functions - nr, "functions");
	fputs("</section>\n", page->out);
}

static int longest_first(const void *a, const void *b)
{
	const u64 *x = a, *y = b;

	return compare(*y, *x);
}

/* The least total that keeps the tree within MAX_ROWS. */
static u64 least_node_ns(const struct profile *profile)
{
	__autofree u64 *totals = NULL;

	if (profile->nr_tree <= MAX_ROWS)
		return 0;
	totals = xcalloc(profile->nr_tree, sizeof(*totals));
	for (u32 i = 0; i < profile->nr_tree; i++)
		totals[i] = profile->tree[i].total_ns;
	qsort(totals, profile->nr_tree, sizeof(*totals), longest_first);
	return totals[MAX_ROWS - 1];
}

/* The indexes of the @nr nodes that the tree has room for; to free. */
static u32 *tree_rows(struct html *page, u32 *nr)
{
	const struct profile *profile = page->profile;
	u32 *rows = xcalloc(MAX_ROWS, sizeof(*rows));
	u64 least_ns = least_node_ns(profile);

	*nr = 0;
	for (u32 i = 0; i < profile->nr_tree && *nr < MAX_ROWS;) {
		const struct profile_node *node = &profile->tree[i];

		if (node->total_ns >= least_ns &&
		    format_shows(page->options, node->depth, node->total_ns))
			rows[(*nr)++] = i++;
		else
			i = node->end;
	}
	return rows;
}

static u32 function_of(struct html *page, const struct profile_node *node)
{
	u32 index = html_find(page, node->name, node->object, node->file);
	const struct profile_function *fn;

	if (index == PROFILE_NONE)
		return PROFILE_NONE;
	/* If its own function is not listed, this is one with a similar name. */
	fn = &page->profile->functions[index];
	if (strcmp(node->name, fn->name) ||
	    (node->file && !same_text(node->file, fn->file)))
		return PROFILE_NONE;
	return index;
}

void html_find_shown(struct html *page)
{
	const struct profile *profile = page->profile;
	u32 nr_listed, nr_nodes;
	__autofree const struct profile_function **listed =
		table_rows(page, &nr_listed);
	__autofree u32 *nodes = tree_rows(page, &nr_nodes);

	page->shown = xcalloc(profile->nr_functions, sizeof(*page->shown));
	for (u32 i = 0; i < profile->nr_functions; i++) {
		page->shown[i].anchored = profile->functions[i].has & HAS_LINES;
		page->shown[i].node = PROFILE_NONE;
	}
	for (u32 i = 0; i < nr_listed; i++)
		page->shown[listed[i] - profile->functions].anchored = true;
	if (!profile_has_call_tree(profile))
		return;
	for (u32 i = 0; i < nr_nodes; i++) {
		const struct profile_node *node = &profile->tree[nodes[i]];
		u32 index = function_of(page, node), *longest;

		if (index == PROFILE_NONE)
			continue;
		longest = &page->shown[index].node;
		if (*longest == PROFILE_NONE ||
		    node->total_ns > profile->tree[*longest].total_ns)
			*longest = nodes[i];
	}
}

static void write_node(struct html *page, const struct profile_node *node,
		       bool has_children, u64 all_ns)
{
	double share = fraction(node->total_ns, all_ns);
	double self = min(fraction(node->self_ns, all_ns), share);
	u32 function = function_of(page, node);
	bool open = page->options->all || share >= LEAST_OPEN_SHARE;

	fprintf(page->out,
		"<tr id=tree-%td data-depth=%u%s><td class=heat><span class=bar><i class=self style=width:%.1f%%></i><i class=below style=width:%.1f%%></i></span>",
		node - page->profile->tree, node->depth,
		has_children ? " class=opens" : "", 100 * self,
		100 * (share - self));
	fprintf(page->out,
		"<td class=share>%s<td>%s<td>%s<td>%s<td class=text style=--depth:%u>",
		show_share(share).text, show_time(node->total_ns).text,
		show_time(node->self_ns).text, show_count(node->calls).text,
		min(node->depth - 1, MAX_INDENT));
	/* The name folds the row only if it has nowhere to lead. */
	if (has_children) {
		fprintf(page->out, "<button aria-expanded=%s%s>",
			open ? "true" : "false",
			function == PROFILE_NONE ? "" : " aria-label=Callees");
		html_text(page, function == PROFILE_NONE ? node->name : "");
		fputs("</button>", page->out);
	}
	if (!has_children || function != PROFILE_NONE) {
		fputs("<code tabindex=-1>", page->out);
		html_link(page, function, PROFILE_NONE, node->name);
		fputs("</code>", page->out);
	}
	if (node->depth > MAX_INDENT)
		html_tag(page, "span class=note", "depth %u", node->depth);
	write_origin(page, node->file, node->object);
	if (node->depth == 1 && node->pid)
		html_tag(page, "span class=note", "pid %u", node->pid);
	fputs("</tr>\n", page->out);
}

void html_tree(struct html *page)
{
	const struct profile *profile = page->profile;
	u64 all_ns = 0;
	u32 nr;
	__autofree u32 *rows = tree_rows(page, &nr);

	for (u32 i = 0; i < profile->nr_tree; i = profile->tree[i].end)
		all_ns += profile->tree[i].total_ns;

	fputs("<section id=tree><h2>Call tree</h2>\n<p class=legend><span><i class=self></i>in the function itself</span> <span><i class=below></i>in measured functions that it calls</span></p>\n",
	      page->out);
	fputs("<div class=scroll><table class=tree><thead><tr><th colspan=2 class=text>Share<th>Total<th>Self<th>Calls<th class=text>Function</thead>\n",
	      page->out);
	for (u32 i = 0; i < nr; i++) {
		const struct profile_node *node = &profile->tree[rows[i]];

		write_node(page, node, i + 1 < nr && rows[i + 1] < node->end,
			   all_ns);
	}
	fputs("</table></div>\n", page->out);
	write_left_out(page, profile->nr_tree - nr, "or deeper paths");
	fputs("</section>\n", page->out);
}
