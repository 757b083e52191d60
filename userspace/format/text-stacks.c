// SPDX-License-Identifier: GPL-2.0-only
/* Draws stacks as a tree, and names the one that explains the time. */

#include "format/stack-tree.h"

/* Deeper rows are indented no further, to leave room for the names. */
#define MAX_INDENT_LEVELS 10U
/* A cause with this share of the time is spoken of as if it had all. */
#define NEARLY_ALL 0.9

void text_place(struct page *page, const struct profile_frame *frame)
{
	if (frame->file && frame->line)
		page_add(page, " (%s:%u)", basename(frame->file), frame->line);
}

static void print_row(struct page *page, const struct stack_tree *tree,
		      const struct stack_row *row, int indent,
		      int count_columns)
{
	bool plain = row->kind != ROW_OTHER;
	int hang;

	page_add(page, "%6s %8s  ",
		 show_share(fraction(row->ns, tree->ns)).text,
		 show_time(row->ns).text);
	if (count_columns)
		page_add(page, "%*s  ", count_columns,
			 row->count ? show_count(row->count).text : "");
	page_add(page, "%*s", 2 * min(row->depth, MAX_INDENT_LEVELS), "");
	hang = strlen(page->words);
	stack_row_describe(page, tree, row);
	page_paragraph(page, plain ? STYLE_PLAIN : STYLE_DIM, indent, hang + 4);
	for (u32 i = 0; i < row->nr_wakers; i++) {
		stack_row_waker(page, tree, row, i);
		page_paragraph(page, STYLE_WARM, indent + hang + 2, 2);
	}
}

void text_stacks(struct page *page, const struct profile_stacks *stacks,
		 const struct profile_times *times, int indent)
{
	int count_columns = strlen("count");
	struct stack_tree tree;

	stack_tree_make(&tree, stacks, times,
			page->options->all ? STACKS_ALL : STACKS_NORMAL);
	for (u32 i = 0; i < tree.nr; i++)
		count_columns =
			max(count_columns,
			    text_columns(show_count(tree.rows[i].count).text));
	if (tree.nr) {
		page_add(page, "%*s%6s %8s  %*s  state, caller > callee",
			 indent, "", "share", "time", count_columns, "count");
		page_line(page, STYLE_DIM);
	}
	for (u32 i = 0; i < tree.nr; i++)
		print_row(page, &tree, &tree.rows[i], indent, count_columns);
	stack_tree_release(&tree);
}

void text_stacks_briefly(struct page *page, const struct profile_stacks *stacks,
			 const struct profile_times *times, int indent)
{
	struct stack_tree tree;

	stack_tree_make(&tree, stacks, times,
			page->options->all ? STACKS_ALL : STACKS_BRIEF);
	for (u32 i = 0; i < tree.nr; i++)
		print_row(page, &tree, &tree.rows[i], indent, 0);
	stack_tree_release(&tree);
}

static void add_waker(struct page *page, const struct stack_row *row)
{
	const struct waker *waker = row->wakers;

	if (!row->nr_wakers || waker->ns <= row->ns / 2)
		return;
	page_add(page, " until ");
	waker_name(page, waker);
	page_add(page, " woke it");
	if (waker->frames.nr && waker->from_ns > waker->ns / 2)
		page_add(page, " from %s", waker->frames.items->function);
}

/* Whether the verdict on @times would say more than that it is in some state. */
static bool verdict_says_more(const struct profile_times *times)
{
	for_each_measure(m) {
		enum lt_sum whole = measures[m].whole;

		if (m != LT_SUM_SLEEP && m != LT_SUM_RUNQ &&
		    profile_is_mostly(times, m) &&
		    (whole == LT_SUM_TOTAL || profile_is_mostly(times, whole)))
			return true;
	}
	return false;
}

static void add_cause(struct page *page, const struct stack_row *row,
		      const struct profile_times *times, double share)
{
	const struct profile_frame *frame = row->frames.nr ? row->frames.items :
							     row->place;

	if (share <= 0.5 || verdict_says_more(times)) {
		text_verdict(page, times);
		page_add(page, "; ");
		if (share < NEARLY_ALL)
			page_add(page, "%s of it ", show_share(share).text);
	} else {
		page_add(page, ", %s", share < NEARLY_ALL ? "mostly " : "");
	}
	page_add(page, "%s", stack_state_words(row->state));
	if (frame)
		page_add(page, " in %s", frame->function);
	if (row->estimated)
		page_add(page, " (estimate)");
	add_waker(page, row);
}

void text_cause(struct page *page, const struct profile_stacks *stacks,
		const struct profile_times *times)
{
	const struct stack_row *row;
	struct stack_tree tree;

	stack_tree_make(&tree, stacks, times, STACKS_NORMAL);
	row = stack_tree_cause(&tree);
	if (row)
		add_cause(page, row, times, fraction(row->ns, tree.ns));
	else
		text_verdict(page, times);
	stack_tree_release(&tree);
}
