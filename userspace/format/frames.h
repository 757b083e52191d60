/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Any profile as one tree of frames, for the formats that think in stacks.
 *
 * With lines, a function's lines are its children. A function is below the line
 * that calls it if one line of a measured function makes all its calls, or if a
 * drill came that way; otherwise it is a root. Without lines, the frames
 * are the call tree.
 */
#ifndef LT_FRAMES_H
#define LT_FRAMES_H

#include "format/format.h"

struct frame {
	const char *name; /* the function's, in a line's frame too */
	const char *object; /* never NULL */
	const char *file; /* never NULL */
	const struct profile_function *function; /* NULL in a call tree */
	const struct profile_line *line; /* or NULL */
	bool of_stack; /* it is from one of a line's stacks */
	u32 line_number; /* the row's, or where the function starts; or 0 */
	u32 parent; /* or PROFILE_NONE */
	u32 depth; /* from 1 */
	u32 pid;
	u64 count; /* calls or hits */
	u64 self_ns;
	u64 measure_ns[LT_NR_MEASURES]; /* parts of @self_ns, where they are known */
	u64 total_ns; /* its own and that of all below it */
};

struct frames {
	struct frame *items;
	u32 nr;
};

/*
 * Returns the frames in depth-first order, for the caller to free. What --depth
 * and --min-time leave out becomes the self time of the frame above.
 */
struct frame *frames_of(const struct profile *profile,
			const struct format_options *options, u32 *nr);

/*
 * The same, with a chain of frames below each line for each of its stacks. Their time
 * comes off the line's own, so no total changes. Chains do not share frames. An answer
 * of "linetimes why" has only such chains, without those that wait for work.
 */
struct frame *frames_with_stacks(const struct profile *profile,
				 const struct format_options *options, u32 *nr);

/* The function's name, or the row's with its callees; printable; to free. */
char *frame_label(const struct frame *frame);

#endif
