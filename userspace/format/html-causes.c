// SPDX-License-Identifier: GPL-2.0-only
/* Why calls took their time: the stacks below lines, and calls by value and by error. */
#include "format/html.h"
#include "format/rank.h"
#include "format/stack-tree.h"

#define LEAST_LINE_SHARE 0.01
#define MAX_INDENT 20U

/* Writes what @text has gathered about @frames, and empties it. */
static void write_words(struct html *page, const char *tag, struct page *text,
			const struct profile_frames *frames)
{
	html_frames(page, tag, text->words ?: "", frames);
	free(text->words);
	text->words = NULL;
}

/* A copy of the frames of @row, to free. The innermost has the line of the most time. */
static struct profile_frames frames_of_row(const struct stack_row *row)
{
	struct profile_frames frames = {};

	for (u32 i = 0; i < row->frames.nr; i++)
		*array_add(frames.items, frames.nr) = row->frames.items[i];
	if (frames.nr && row->place)
		frames.items[0] = *row->place;
	else if (frames.nr)
		frames.items[0].line = 0;
	return frames;
}

static void write_row(struct html *page, const struct stack_tree *tree,
		      const struct stack_row *row)
{
	double share = fraction(row->ns, tree->ns);
	struct profile_frames frames = frames_of_row(row);
	struct page text = {};

	fprintf(page->out,
		"<li%s><span class=bar><i class=%s style=width:%.1f%%></i></span><span>%s</span><span>%s</span><span>%s</span><div style=--depth:%u>",
		row->kind == ROW_OTHER ? " class=idle" : "",
		row->kind == ROW_FRAMES	    ? stack_states[row->state] :
		row->kind == ROW_INTERRUPTS ? measures[LT_SUM_IRQ].name :
					      "other",
		100 * share, show_share(share).text, show_time(row->ns).text,
		row->count ? show_count(row->count).text : "",
		min(row->depth, MAX_INDENT));
	stack_row_describe(&text, tree, row);
	write_words(page, "code", &text, &frames);
	free(frames.items);
	for (u32 i = 0; i < row->nr_wakers; i++) {
		stack_row_waker(&text, tree, row, i);
		write_words(page, "p class=note", &text,
			    &row->wakers[i].frames);
	}
	fputs("</div></li>\n", page->out);
}

void html_stacks(struct html *page, const struct profile_stacks *stacks,
		 const struct profile_times *times)
{
	struct stack_tree tree;

	if (!stacks->nr)
		return;
	stack_tree_make(&tree, stacks, times,
			page->options->all ? STACKS_ALL : STACKS_NORMAL);
	fputs("<ul class=stacks><li class=idle><span class=bar></span><span>Share</span><span>Time</span><span>Count</span><div>State, caller &gt; callee</div></li>\n",
	      page->out);
	for (u32 i = 0; i < tree.nr; i++)
		write_row(page, &tree, &tree.rows[i]);
	fputs("</ul>\n", page->out);
	stack_tree_release(&tree);
}

void html_blame(struct html *page, const struct profile_line *line)
{
	struct profile_frames named = {};
	const struct stack_row *cause;
	struct stack_tree tree;
	struct page text = {};

	html_line_link(page, line->id);
	html_line_code(page, line);
	stack_tree_make(&tree, &line->stacks, &line->times, STACKS_NORMAL);
	cause = stack_tree_cause(&tree);
	if (cause && cause->nr_wakers && cause->wakers->frames.nr)
		*array_add(named.items, named.nr) =
			cause->wakers->frames.items[0];
	if (cause && (cause->place || cause->frames.nr))
		*array_add(named.items, named.nr) =
			*(cause->place ?: cause->frames.items);
	page_add(&text, "takes %s",
		 show_share(profile_share(page->function, line)).text);
	text_cause(&text, &line->stacks, &line->times);
	write_words(page, "span class=note", &text, &named);
	free(named.items);
	stack_tree_release(&tree);
}

void html_line_stacks(struct html *page)
{
	const struct profile_function *function = page->function;
	u32 nr;
	__autofree const struct profile_line **lines =
		rank_lines(function, page->options->all ? 0 : LEAST_LINE_SHARE,
			   &nr);

	if (!profile_has_stacks(function))
		return;
	fprintf(page->out,
		"<h3 id=f%u-stacks>Stacks <small>below the lines that take the time</small></h3>\n",
		page->index);
	for (u32 i = 0; i < nr; i++) {
		if (!profile_stacks_have_frames(&lines[i]->stacks))
			continue;
		fputs("<p class=\"place cause\">", page->out);
		html_blame(page, lines[i]);
		fputs("</p>\n", page->out);
		html_stacks(page, &lines[i]->stacks, &lines[i]->times);
	}
}

static void write_groups(struct html *page, const struct profile_groups *groups,
			 const char *title, const char *column)
{
	u64 top_ns = 0;

	if (!groups->nr)
		return;
	for (u32 i = 0; i < groups->nr; i++)
		top_ns = max(top_ns, groups->items[i].times.total_ns);
	html_tag(page, "h3", "%s", title);
	fprintf(page->out,
		"\n<div class=scroll><table class=groups><thead><tr><th colspan=2 class=text>Share<th>Total<th>Calls<th>Average<th>Max<th class=text>%s</thead>\n",
		column);
	for (u32 i = 0; i < groups->nr; i++) {
		const struct profile_group *group = &groups->items[i];
		u64 ns = group->times.total_ns;

		/* With no link or button in the table, Tab needs a place to stop. */
		fprintf(page->out, "<tr%s><td class=heat>",
			i ? "" : " tabindex=0");
		html_bar(page, &group->times, fraction(ns, top_ns));
		fprintf(page->out, "<td class=share>%s",
			show_share(fraction(ns, page->function->times.total_ns))
				.text);
		html_times(page, &group->times, ns, group->calls, false);
		fputs("<td class=text>", page->out);
		html_tag(page, group->other ? "span" : "code", "%s",
			 group_name(group));
		html_verdict(page, &group->times);
		fputs("</tr>\n", page->out);
	}
	fputs("</table></div>\n", page->out);
}

void html_groups(struct html *page)
{
	const struct profile_function *function = page->function;
	__autofree char *by = xasprintf("By %s", function->by ?: "");
	__autofree char *errors = errors_title(function);

	write_groups(page, &function->groups, by, "Value");
	write_groups(page, &function->errors, errors, "Error");
}
