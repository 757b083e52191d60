// SPDX-License-Identifier: GPL-2.0-only
/* The text report's views of whole calls: by function, by path and in time. */

#include "format/page.h"
#include "format/rank.h"

/* Deeper levels are numbered, to leave room for the name. */
#define MAX_INDENT_LEVELS 16

/* Names are why people read these tables, so long ones are not cut. */
static void print_whole(struct page *page, enum style style)
{
	page->uncut = true;
	page_line(page, style);
	page->uncut = false;
}

static void add_indent(struct page *page, u32 depth)
{
	page_add(page, "%*s", 2 * min((int)depth - 1, MAX_INDENT_LEVELS), "");
	if (depth - 1 > MAX_INDENT_LEVELS)
		page_add(page, "[%u] ", depth);
}

static void add_name(struct page *page, const char *name, const char *file)
{
	page_add(page, "%s", name);
	if (file)
		page_add(page, "  (%s)", basename(file));
}

static void print_thinned(struct page *page, u32 hidden, const char *what)
{
	if (!hidden)
		return;
	page_add(page, "--depth or --min-time leaves out %s %s%s.",
		 show_count(hidden).text, what, plural(hidden));
	page_paragraph(page, STYLE_DIM, 2, 0);
}

static int count_columns(u64 most)
{
	return max(strlen(show_count(most).text), strlen("calls"));
}

static void add_function(struct page *page, const struct profile_function *fn,
			 double self_ns)
{
	const struct profile_times *t = &fn->times;

	page_add(page, " %8s %8s %6s %8s %8s  ",
		 show_time(profile_outer_ns(t)).text,
		 show_time(fn->self_ns).text,
		 show_share(fraction(fn->self_ns, self_ns)).text,
		 fn->calls ? show_time(profile_average_ns(t, fn->calls)).text :
			     "-",
		 t->has & HAS_MAX ? show_time(t->max_ns).text : "-");
	add_name(page, fn->name, fn->file);
	if (fn->unwound)
		page_add(page, "  %s unwound", show_count(fn->unwound).text);
}

void text_functions(struct page *page, const struct profile *profile)
{
	u32 nr = profile->nr_functions, hidden = 0;
	__autofree const struct profile_function **order =
		rank_functions(profile);
	double self_ns = 0;
	u64 most = 0;

	for (u32 i = 0; i < nr; i++) {
		most = max(most, order[i]->calls);
		self_ns += order[i]->self_ns;
	}

	page_heading(page, 0, "Functions, by self time");
	page_add(page, "  %*s %8s %8s %6s %8s %8s  function",
		 count_columns(most), "calls", "total", "self", "share",
		 "average", "max");
	page_line(page, STYLE_DIM);
	for (u32 i = 0; i < nr; i++) {
		const struct profile_function *fn = order[i];
		bool hot = !i && fn->self_ns;

		if (!format_shows(page->options, 0,
				  profile_outer_ns(&fn->times))) {
			hidden++;
			continue;
		}
		page_add(page, "%c %*s", hot ? '>' : ' ', count_columns(most),
			 show_count(fn->calls).text);
		add_function(page, fn, self_ns);
		print_whole(page, hot ? STYLE_HOT : STYLE_PLAIN);
	}
	print_thinned(page, hidden, "function");
}

static void add_split(struct page *page, u64 total_ns, u64 self_ns)
{
	page_add(page, " %8s %8s %8s  ", show_time(total_ns).text,
		 show_time(profile_less(total_ns, self_ns)).text,
		 show_time(self_ns).text);
}

void text_tree(struct page *page, const struct profile *profile)
{
	const struct profile_node *tree = profile->tree;
	bool processes = false;
	u32 hidden = 0;
	u64 most = 0;

	for (u32 i = 0; i < profile->nr_tree; i++) {
		most = max(most, tree[i].calls);
		processes |= tree[i].depth == 1 && tree[i].pid != tree->pid;
	}
	page_heading(page, 0, "Call tree");
	page_add(page, "  %*s %8s %8s %8s  function", count_columns(most),
		 "calls", "total", "children", "self");
	page_line(page, STYLE_DIM);
	for (u32 i = 0; i < profile->nr_tree;) {
		const struct profile_node *node = &tree[i];

		if (!format_shows(page->options, node->depth, node->total_ns)) {
			hidden += node->end - i;
			i = node->end;
			continue;
		}
		page_add(page, "  %*s", count_columns(most),
			 show_count(node->calls).text);
		add_split(page, node->total_ns, node->self_ns);
		add_indent(page, node->depth);
		page_add(page, "%s", node->name);
		if (processes && node->depth == 1 && node->pid)
			page_add(page, "  (pid %u)", node->pid);
		print_whole(page, STYLE_PLAIN);
		i++;
	}
	print_thinned(page, hidden, "path");
}

static int thread_order(const struct profile_call *a,
			const struct profile_call *b)
{
	return compare(a->pid, b->pid) ?: compare(a->tid, b->tid);
}

static int by_thread(const void *pa, const void *pb)
{
	const struct profile_call *a = *(void *const *)pa;
	const struct profile_call *b = *(void *const *)pb;

	return thread_order(a, b) ?: compare(a, b);
}

static void print_table(struct page *page,
			const struct profile_call *const *calls, u32 nr)
{
	page_add(page, "  %5s  %-15s  %-15s %8s %8s %8s  function (file)",
		 "depth", "start", "end", "total", "children", "self");
	page_line(page, STYLE_DIM);
	for (u32 i = 0; i < nr; i++) {
		const struct profile_call *call = calls[i];

		page_add(page, "  %5u  %s  %s", call->depth,
			 show_time_of_day(call->start_ns).text,
			 show_time_of_day(call->end_ns).text);
		add_split(page, profile_call_ns(call), call->self_ns);
		add_name(page, call->name, call->file);
		if (call->unwound)
			page_add(page, "  unwound");
		print_whole(page, STYLE_PLAIN);
	}
}

static void print_event(struct page *page, const struct profile_call *call,
			bool entry)
{
	page_add(page, "  %s  ",
		 show_time_of_day(entry ? call->start_ns : call->end_ns).text);
	add_indent(page, call->depth);
	page_add(page, entry ? "-> " : "<- ");
	add_name(page, call->name, entry ? call->file : NULL);
	if (!entry)
		page_add(page, "  %s%s", show_time(profile_call_ns(call)).text,
			 call->unwound ? ", unwound" : "");
	print_whole(page, STYLE_PLAIN);
}

static void print_log(struct page *page,
		      const struct profile_call *const *calls, u32 nr)
{
	const struct profile_call *stack[PROFILE_MAX_DEPTH];
	u32 open = 0;

	for (u32 i = 0; i < nr; i++) {
		while (open && stack[open - 1]->depth >= calls[i]->depth)
			print_event(page, stack[--open], false);
		print_event(page, calls[i], true);
		stack[open++] = calls[i];
	}
	while (open)
		print_event(page, stack[--open], false);
}

void text_trace(struct page *page, const struct profile *profile)
{
	__autofree const struct profile_call **calls =
		xcalloc(profile->nr_trace, sizeof(*calls));
	u32 nr = 0, end;

	for (u32 i = 0; i < profile->nr_trace; i++) {
		const struct profile_call *call = &profile->trace[i];

		if (format_shows(page->options, call->depth,
				 profile_call_ns(call)))
			calls[nr++] = call;
	}
	qsort(calls, nr, sizeof(*calls), by_thread);
	for (u32 i = 0; i < nr; i = end) {
		__autofree char *title =
			xasprintf("Trace of process %u, thread %u",
				  calls[i]->pid, calls[i]->tid);

		for (end = i; end < nr && !thread_order(calls[i], calls[end]);)
			end++;
		page_heading(page, 0, title);
		if (page->options->trace_style == TRACE_LOG)
			print_log(page, calls + i, end - i);
		else
			print_table(page, calls + i, end - i);
	}
	print_thinned(page, profile->nr_trace - nr, "call");
}
