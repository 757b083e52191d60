// SPDX-License-Identifier: GPL-2.0-only
/*
 * An answer as text. It has to fit on a screen whatever the names and the stacks are, so
 * each part is printed into memory first, and gets only the lines that are left for it.
 */

#include "format/answer.h"
#include "profile/stacks.h"

/* With the longest header of the text report, that makes 40. */
#define MAX_LINES 36
#define MAX_WARNING_LINES 8
#define LEAST_TREE_LINES 6
#define LEAST_PATH_LINES 5
#define MAX_PLACE_COLUMNS 50

struct part {
	char *text;
	int lines;
};

typedef void print_fn(struct page *page, const struct profile *profile);

static void print_source(struct page *page, const struct profile_place *place)
{
	if (place->source)
		page_add(page, "%s", unindented(place->source));
	else if (place->callee && place->frame.line)
		page_add(page, "-> %s", place->callee);
}

static void print_findings(struct page *page, const struct profile *profile)
{
	const struct profile_answer *answer = &profile->answer;

	putc('\n', page->out);
	answer_verdict(page, profile);
	page_paragraph(page, STYLE_BOLD, 0, 2);
	for (u32 i = 0; i < answer->nr_findings; i++) {
		const struct profile_finding *finding = &answer->findings[i];

		answer_finding(page, profile, finding);
		page_paragraph(page, STYLE_BOLD, 0, 4);
		for (u32 j = 0; j < finding->nr_lines; j++) {
			const struct profile_place *line = &finding->lines[j];
			enum style style = i || j ? STYLE_PLAIN : STYLE_HOT;

			answer_line(page, profile, line);
			page_paragraph(page, style, 2, 2);
			if (!line->source &&
			    !(line->callee && line->frame.line))
				continue;
			page_add(page, "%6s", "");
			print_source(page, line);
			page_line(page, style);
		}
		answer_stuck(page, finding);
		page_paragraph(page, STYLE_WARM, 2, 2);
	}
}

static const struct profile_place *
place_at(const struct profile_finding *finding, u32 i)
{
	return i < finding->nr_path ? &finding->path[i] : finding->lines;
}

/* In at most @room lines: the system call, and as many of the last callers as fit. */
static void print_path(struct page *page, const struct profile *profile,
		       int room)
{
	const struct profile_finding *finding = profile->answer.findings;
	u32 nr = finding->nr_path + 1, rows = max(room - 2, 3), skipped = 0;
	int columns = 0;

	if (nr > rows)
		skipped = nr - rows + 1;
	for (u32 i = 0; i < nr; i += i ? 1 : skipped + 1) {
		struct page name = {};

		answer_place(&name, place_at(finding, i));
		columns = max(columns, text_columns(name.words));
		free(name.words);
	}
	page_heading(page, 0, ANSWER_PATH);
	for (u32 i = 0; i < nr; i += i ? 1 : skipped + 1) {
		const struct profile_place *place = place_at(finding, i);

		page_add(page, "  ");
		answer_place(page, place);
		page_add(page, "%*s  ",
			 max(min(columns, MAX_PLACE_COLUMNS) + 2 -
				     text_columns(page->words),
			     0),
			 "");
		page_add(page, "%s", unindented(place->source) ?: "");
		page_line(page, STYLE_PLAIN);
		if (i || !skipped)
			continue;
		page_add(page, "  ... %u more", skipped);
		page_line(page, STYLE_DIM);
	}
}

static void print_tree(struct page *page, const struct profile *profile)
{
	const struct profile_answer *answer = &profile->answer;
	u64 busy_ns = profile_stacks_ns(&answer->stacks);

	if (!busy_ns || !(answer->nr_findings || page->options->all ||
			  answer_is_slow(profile, 0)))
		return;
	putc('\n', page->out);
	answer_total(page, profile);
	page_line(page, STYLE_BOLD);
	text_stacks_briefly(page, &answer->stacks, NULL, 1);
}

static void print_idle(struct page *page, const struct profile *profile)
{
	answer_idle(page, profile);
	if (!page->words)
		return;
	page_line(page, STYLE_PLAIN);
	if (page->options->all) {
		text_stacks(page, &profile->answer.idle, NULL, 1);
	} else if (!profile->answer.nr_findings) {
		page_add(
			page,
			"If it waits for another process, ask why about that one; --all shows who ends these waits.");
		page_line(page, STYLE_PLAIN);
	}
}

static void print_warnings(struct page *page, const struct profile *profile)
{
	page_warnings(page, 0, &profile->answer.warnings);
}

static void print_command(struct page *page, const struct profile *profile)
{
	if (!profile->answer.target)
		return;
	page_heading(page, 0, ANSWER_NEXT);
	page_add(page, "  ");
	answer_command(page, profile);
	page->uncut = true;
	page_line(page, STYLE_PLAIN);
}

static struct part render(const struct page *like,
			  const struct profile *profile, print_fn *print)
{
	struct page page = { .options = like->options };
	struct part part = {};
	size_t len;

	page.out = xopen_memstream(&part.text, &len);
	print(&page, profile);
	if (fclose(page.out))
		out_of_memory();
	for (size_t i = 0; i < len; i++)
		part.lines += part.text[i] == '\n';
	return part;
}

/* Cuts @part down to @room lines, the last of which says so. Returns its lines. */
static int fit(struct part *part, int room)
{
	__autofree char *whole = NULL;
	const char *end = part->text;

	if (part->lines <= room)
		return part->lines;
	whole = part->text;
	for (int i = 1; i < room; i++)
		end = strchr(end, '\n') + 1;
	part->text = xasprintf("%.*s  ... --all shows the rest\n",
			       (int)(end - whole), whole);
	part->lines = room;
	return room;
}

static void put(struct page *page, struct part *part)
{
	fputs(part->text, page->out);
	free(part->text);
}

bool text_answer(struct page *page, const struct profile *profile)
{
	const struct profile_answer *answer = &profile->answer;
	bool has_path = answer->nr_findings && answer->findings->nr_path;
	int path_lines = has_path ? LEAST_PATH_LINES : 0;
	struct part findings, tree, idle, warnings, command;
	int room = page->options->all ? INT32_MAX : MAX_LINES;

	if (!profile_is_answer(profile))
		return false;
	findings = render(page, profile, print_findings);
	tree = render(page, profile, print_tree);
	idle = render(page, profile, print_idle);
	warnings = render(page, profile, print_warnings);
	command = render(page, profile, print_command);

	room -= command.lines + idle.lines;
	room -= fit(&warnings, page->options->all ? room : MAX_WARNING_LINES);
	room -= fit(&findings,
		    room - path_lines - min(tree.lines, LEAST_TREE_LINES));
	room -= fit(&tree, room - path_lines);

	put(page, &findings);
	if (has_path)
		print_path(page, profile, room);
	put(page, &tree);
	put(page, &idle);
	put(page, &warnings);
	put(page, &command);
	return true;
}
