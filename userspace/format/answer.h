/* SPDX-License-Identifier: GPL-2.0-only */
/* What "linetimes why" has found. For any other profile, these print nothing. */
#ifndef LT_ANSWER_H
#define LT_ANSWER_H

#include "format/html.h"
#include "format/page.h"

/* Returns whether @profile has an answer. */
bool text_answer(struct page *page, const struct profile *profile);
void html_answer(struct html *page);

#endif
