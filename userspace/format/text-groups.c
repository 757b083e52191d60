// SPDX-License-Identifier: GPL-2.0-only
/* The text report's tables of calls by value and by error. */

#include "format/page.h"
#include "profile/stacks.h"

#define MAX_ROWS 10

static void print_group(struct page *page, const struct profile_function *fn,
			const struct profile_group *group, int calls_columns)
{
	const struct profile_times *t = &group->times;

	page_add(page, "    %*s %8s %6s %8s %8s  %s", calls_columns,
		 show_count(group->calls).text, show_time(t->total_ns).text,
		 show_share(fraction(t->total_ns, fn->times.total_ns)).text,
		 show_time(profile_average_ns(t, group->calls)).text,
		 t->has & HAS_MAX ? show_time(t->max_ns).text : "-",
		 group_name(group));
	/* Values may differ only at their ends, so they are not cut. */
	page->uncut = true;
	page_line(page, group->other ? STYLE_DIM : STYLE_PLAIN);
	page->uncut = false;
}

static void print_table(struct page *page, const struct profile_function *fn,
			const struct profile_groups *groups, const char *title,
			const char *column)
{
	int calls_columns = max(text_columns(show_count(fn->calls).text), 5);
	struct profile_groups shown = {};

	for (u32 i = 0; i < groups->nr; i++)
		profile_groups_add(&shown, &groups->items[i]);
	profile_groups_finish(&shown,
			      page->options->all ? groups->nr : MAX_ROWS);

	page_heading(page, 2, title);
	page_add(page, "    %*s %8s %6s %8s %8s  %s", calls_columns, "calls",
		 "total", "share", "average", "max", column);
	page_line(page, STYLE_DIM);
	for (u32 i = 0; i < shown.nr; i++)
		print_group(page, fn, &shown.items[i], calls_columns);
	if (shown.nr < groups->nr)
		page_add(page, "--all lists more of the others.");
	page_paragraph(page, STYLE_DIM, 4, 0);
	profile_groups_free(&shown);
}

void text_groups(struct page *page, const struct profile_function *fn)
{
	__autofree char *by = xasprintf("By %s", fn->by ?: "");
	__autofree char *errors = errors_title(fn);

	if (fn->groups.nr)
		print_table(page, fn, &fn->groups, by, "value");
	if (fn->errors.nr)
		print_table(page, fn, &fn->errors, errors, "error");
}
