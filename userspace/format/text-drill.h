/* SPDX-License-Identifier: GPL-2.0-only */
/* The path of --drill in a report. A level is an index into the profile's drill. */
#ifndef LT_TEXT_DRILL_H
#define LT_TEXT_DRILL_H

#include "format/page.h"

/* Whether line @id of the function at @level is large, but was not followed. */
bool drill_passes_over(const struct profile *profile, u32 level, u32 id);
/* The command that would follow that line, to be freed; NULL if it calls nothing. */
char *drill_command(const struct profile *profile, u32 level, u32 id);

void text_drill(struct page *page, const struct profile *profile);
/* Whether the path stands for @fn, whose tables are then left out. */
bool text_drill_hides(const struct page *page, const struct profile *profile,
		      const struct profile_function *fn);

#endif
