/* SPDX-License-Identifier: GPL-2.0-only */
/* What "linetimes why" has found. For any other profile, these print nothing. */
#ifndef LT_ANSWER_H
#define LT_ANSWER_H

#include "format/html.h"
#include "format/page.h"

/* Every branch with more of the time than this is shown. */
#define ANSWER_LARGE_SHARE 0.2

/* Whether the tasks were busy enough to be called slow, with @ns in one place. */
bool answer_is_slow(const struct profile *profile, u64 ns);

/* Returns whether @profile has an answer. */
bool text_answer(struct page *page, const struct profile *profile);
void html_answer(struct html *page);

/* The sentences that the text and the HTML page share. Each may add nothing. */
void answer_verdict(struct page *page, const struct profile *profile);
void answer_finding(struct page *page, const struct profile *profile,
		    const struct profile_finding *finding);
void answer_stuck(struct page *page, const struct profile_finding *finding);
void answer_line(struct page *page, const struct profile *profile,
		 const struct profile_place *line);
void answer_place(struct page *page, const struct profile_place *place);
void answer_total(struct page *page, const struct profile *profile);
void answer_idle(struct page *page, const struct profile *profile);
void answer_command(struct page *page, const struct profile *profile);
#define ANSWER_PATH "Path to it"
#define ANSWER_NEXT "To time each line of each call:"

#endif
