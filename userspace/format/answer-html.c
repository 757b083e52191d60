// SPDX-License-Identifier: GPL-2.0-only
/* An answer in the HTML report, where there is room for every finding's stacks. */

#include "format/answer.h"

/* Writes what @text has gathered, if anything, and empties it. */
static void write_sentence(struct html *page, const char *tag,
			   struct page *text)
{
	if (text->words)
		html_tag(page, tag, "%s", text->words);
	free(text->words);
	text->words = NULL;
}

static void write_step(struct html *page, const struct profile_place *place)
{
	struct page text = {};

	fputs("<li class=\"place cause\">", page->out);
	answer_place(&text, place);
	write_sentence(page, "b", &text);
	html_source(page, unindented(place->source), NULL);
	fputs("</li>\n", page->out);
}

static void write_finding(struct html *page,
			  const struct profile_finding *finding)
{
	struct page text = {};

	fputs("<section>", page->out);
	answer_finding(&text, page->profile, finding);
	write_sentence(page, "h2", &text);
	answer_stuck(&text, finding);
	write_sentence(page, "p class=warning", &text);
	for (u32 i = 0; i < finding->nr_lines; i++) {
		fputs("<p class=\"place cause\">", page->out);
		answer_line(&text, page->profile, &finding->lines[i]);
		write_sentence(page, "span", &text);
		html_source(page, unindented(finding->lines[i].source), NULL);
		fputs("</p>\n", page->out);
		html_stacks(page, &finding->lines[i].stacks, NULL);
	}
	if (finding->nr_path) {
		fputs("<h3>" ANSWER_PATH "</h3>\n<ol>", page->out);
		for (u32 i = 0; i < finding->nr_path; i++)
			write_step(page, &finding->path[i]);
		write_step(page, finding->lines);
		fputs("</ol>", page->out);
	}
	fputs("</section>\n", page->out);
}

void html_answer(struct html *page)
{
	const struct profile *profile = page->profile;
	const struct profile_answer *answer = &profile->answer;
	struct page text = {};

	if (!profile_is_answer(profile))
		return;
	html_warnings(page, &answer->warnings);
	answer_verdict(&text, profile);
	write_sentence(page, "h2", &text);
	for (u32 i = 0; i < answer->nr_findings; i++)
		write_finding(page, &answer->findings[i]);

	fputs("<section>", page->out);
	answer_total(&text, profile);
	write_sentence(page, "h3", &text);
	html_stacks(page, &answer->stacks, NULL);
	answer_idle(&text, profile);
	write_sentence(page, "h3", &text);
	html_stacks(page, &answer->idle, NULL);
	if (answer->target) {
		fputs("<h3>" ANSWER_NEXT "</h3>\n<p class=cause>", page->out);
		answer_command(&text, profile);
		write_sentence(page, "code", &text);
		fputs("</p>", page->out);
	}
	fputs("</section>\n", page->out);
}
