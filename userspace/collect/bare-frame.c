// SPDX-License-Identifier: GPL-2.0-only

#include "collect/bare-frame.h"
#include "collect/offsets.h"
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

void bare_frame_add_offset(struct profile_frames *frames,
			   const struct plan_function *fn, u64 file_offset)
{
	__autofree char *name = offset_name(fn, file_offset);
	char *offset = name ? strrchr(name, '+') : NULL;

	if (offset && starts_with(offset, "+0x"))
		*offset = '\0';
	bare_frame_add(frames,
		       same_text(name, ANOTHER_FILE) ? NULL : fn->object, name);
}
