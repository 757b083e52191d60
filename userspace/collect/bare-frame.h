/* SPDX-License-Identifier: GPL-2.0-only */
/* Frames that have only a symbol, which is all that a tool without libdw gives. */
#ifndef LT_BARE_FRAME_H
#define LT_BARE_FRAME_H

#include "plan/plan.h"
#include "profile/profile.h"

#define UNKNOWN_FUNCTION "(unknown)"
#define ANOTHER_FILE "(another file)" /* such a frame has no object */

/* Appends a frame with no line. @symbol may be mangled, or empty or NULL. */
void bare_frame_add(struct profile_frames *frames, const char *object,
		    const char *symbol);
/* The same for the symbol at an offset in the file of @fn. */
void bare_frame_add_offset(struct profile_frames *frames,
			   const struct plan_function *fn, u64 file_offset);

#endif
