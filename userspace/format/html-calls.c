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
	fputs("<td class=text>", page->out);
	html_text(page, task->comm);
	html_tag(page, "span class=note", "pid %u%s%s", task->pid,
		 task->host ? " on " : "", task->host ?: "");
}

static void write_place(struct html *page, u32 id, u64 ns)
{
	const struct profile_line *line = &page->function->lines[id];

	html_line_link(page, id);
	html_tag(page, "span class=note", "%s", show_time(ns).text);
	if (line->source)
		html_source(page, unindented(line->source));
	else if (line->callees.nr)
		html_tag(page, "code", "%s%s", line->callees.items[0],
			 callee_mark(line, line->callees.items[0]));
}

static void write_slow_call(struct html *page,
			    const struct profile_slow_call *call, u64 top_ns)
{
	__autofree struct profile_slow_line *lines = rank_slow_lines(call);

	fputs("<tr class=opens><th>", page->out);
	html_tag(page, HTML_BUTTON, "%s", show_time(call->times.total_ns).text);
	fputs("<td class=heat>", page->out);
	html_bar(page, &call->times, fraction(call->times.total_ns, top_ns));
	fprintf(page->out, "<td>%s<td>%u",
		call->start_ns ? show_time_of_day(call->start_ns).text : "",
		call->cpu);
	write_task(page, &call->task);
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
	for (u32 i = 0; i < call->stack.nr; i++) {
		fprintf(page->out, "<div><dt>%s</dt><dd>",
			i ? "" : "called from");
		html_function_link(page, call->stack.items[i]);
		fputs("</dd></div>\n", page->out);
	}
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
		"<h3 id=f%u-slowest>Slowest calls</h3>\n<div class=scroll><table class=slowest><thead><tr><th>Took<td><th>Began<th>CPU<th class=text>Task<th class=text>Longest line</thead>\n",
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
	fputs("<h3>Calls that had not returned</h3>\n<div class=scroll><table><thead><tr><th>Age<th class=text>Task<th class=text>In line</thead>\n",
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
			   u64 all_ns, bool linked)
{
	__autofree char *link =
		xasprintf("a href=#f%td", function - page->profile->functions);

	fputs("<tr><td class=heat>", page->out);
	html_bar(page, &function->times, fraction(function->self_ns, top_ns));
	fprintf(page->out, "<td class=share>%s<td>%s",
		show_share(fraction(function->self_ns, all_ns)).text,
		show_time(function->self_ns).text);
	html_times(page, &function->times, profile_outer_ns(&function->times),
		   function->calls, false);
	fputs("<td class=text><code>", page->out);
	html_tag(page, linked ? link : "span", "%s", function->name);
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

void html_function_table(struct html *page, bool linked)
{
	u32 nr = page->profile->nr_functions;
	__autofree const struct profile_function **sorted =
		rank_functions(page->profile);
	u32 shown = 0;
	u64 all_ns = 0;

	for (u32 i = 0; i < nr; i++)
		all_ns += sorted[i]->self_ns;

	fputs("<section id=functions><h2>Functions</h2>\n<div class=scroll><table><thead><tr><th colspan=2 class=text>Share<th>Self<th>Total<th>Calls<th>Average<th>Max<th class=text>Function</thead>\n",
	      page->out);
	for (u32 i = 0; i < nr && shown < MAX_ROWS; i++) {
		if (!format_shows(page->options, 0,
				  profile_outer_ns(&sorted[i]->times)))
			continue;
		write_function(page, sorted[i], sorted[0]->self_ns, all_ns,
			       linked);
		shown++;
	}
	fputs("</table></div>\n", page->out);
	write_left_out(page, nr - shown, "functions");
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

static bool shows_node(struct html *page, u32 index, u64 least_ns)
{
	const struct profile_node *node = &page->profile->tree[index];

	return node->total_ns >= least_ns &&
	       format_shows(page->options, node->depth, node->total_ns);
}

static void write_node(struct html *page, const struct profile_node *node,
		       bool has_children, u64 all_ns)
{
	double share = fraction(node->total_ns, all_ns);
	double self = min(fraction(node->self_ns, all_ns), share);
	u32 function = html_function_named(page, node->name);
	bool open = page->options->all || share >= LEAST_OPEN_SHARE;

	fprintf(page->out,
		"<tr data-depth=%u%s><td class=heat><span class=bar><i class=work style=width:%.1f%%></i><i class=below style=width:%.1f%%></i></span>",
		node->depth, has_children ? " class=opens" : "", 100 * self,
		100 * (share - self));
	fprintf(page->out,
		"<td class=share>%s<td>%s<td>%s<td>%s<td class=text style=--depth:%u>",
		show_share(share).text, show_time(node->total_ns).text,
		show_time(node->self_ns).text, show_count(node->calls).text,
		min(node->depth - 1, MAX_INDENT));
	if (has_children) {
		html_tag(page, open ? "button aria-expanded=true" : HTML_BUTTON,
			 "%s", node->name);
	} else {
		fputs("<code tabindex=-1>", page->out);
		html_function_link(page, node->name);
		fputs("</code>", page->out);
	}
	if (has_children && function != PROFILE_NONE)
		fprintf(page->out,
			"<span class=note><a href=#f%u>its lines</a></span>",
			function);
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
	u64 least_ns = least_node_ns(profile), all_ns = 0;
	u32 shown = 0;

	for (u32 i = 0; i < profile->nr_tree; i = profile->tree[i].end)
		all_ns += profile->tree[i].total_ns;

	fputs("<section id=tree><h2>Call tree</h2>\n<p class=legend><span><i class=work></i>in the function itself</span> <span><i class=below></i>in measured functions that it calls</span></p>\n",
	      page->out);
	fputs("<div class=scroll><table class=tree><thead><tr><th colspan=2 class=text>Share<th>Total<th>Self<th>Calls<th class=text>Function</thead>\n",
	      page->out);
	for (u32 i = 0; i < profile->nr_tree && shown < MAX_ROWS;) {
		const struct profile_node *node = &profile->tree[i];

		if (!shows_node(page, i, least_ns)) {
			i = node->end;
			continue;
		}
		i++;
		shown++;
		/* The longest child comes first. */
		write_node(page, node,
			   i < node->end && shows_node(page, i, least_ns),
			   all_ns);
	}
	fputs("</table></div>\n", page->out);
	write_left_out(page, profile->nr_tree - shown, "or deeper paths");
	fputs("</section>\n", page->out);
}
