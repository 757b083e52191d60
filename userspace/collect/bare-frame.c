// SPDX-License-Identifier: GPL-2.0-only

#include "collect/bare-frame.h"
#include "util/demangle.h"

void bare_frame_add(struct profile_frames *frames, const char *object,
		    const char *symbol)
{
	struct profile_frame *frame = array_add(frames->items, frames->nr);

	if (!symbol || !*symbol)
		symbol = UNKNOWN_FUNCTION;
	frame->function = demangle_name(symbol) ?: xstrdup(symbol);
	frame->object = xstrdup(object);
}
