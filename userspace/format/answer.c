// SPDX-License-Identifier: GPL-2.0-only

#include "format/answer.h"

bool text_answer(struct page *page, const struct profile *profile)
{
	return false;
}

void html_answer(struct html *page)
{
}
