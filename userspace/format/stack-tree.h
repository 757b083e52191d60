/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Boils a list of stacks down to the few rows that a person wants to read.
 *
 * The stacks of each state form a tree, the outermost frame first. Frames are one node
 * if they are of one function and were called from one place. Small branches are
 * dropped, and a run of frames that does not branch becomes one row:
 *
 *	97%  asleep in ext4_sync_file
 *	56%    at 170: ext4_fsync_journal > ... > jbd2_log_wait_commit
 *	40%    at 151: file_write_and_wait_range > ... > folio_wait_writeback
 *	 1%    other
 *	 3%  other
 *
 * A row has the time in and below its last frame. The rows directly below a row add up
 * to it, and those of depth 0 add up to the whole.
 */
#ifndef LT_STACK_TREE_H
#define LT_STACK_TREE_H

#include "format/wakers.h"
#include "profile/stacks.h"

enum stack_detail {
	STACKS_BRIEF, /* only the largest branches, as for one call */
	STACKS_NORMAL,
	STACKS_ALL, /* every stack and frame but the plumbing */
};

enum row_kind {
	ROW_FRAMES,
	ROW_INTERRUPTS, /* hard ones, which have no stacks */
	ROW_OTHER,
};

struct stack_row {
	enum row_kind kind;
	enum stack_state state; /* only of ROW_FRAMES */
	u32 depth;
	u64 ns;
	u64 count; /* only of ROW_FRAMES */
	struct profile_frames frames; /* none for the code of the row above */
	const struct profile_frame *caller; /* of the outermost; or NULL */
	const struct profile_frame *place; /* in the innermost; or NULL */
	bool estimated;
	bool cut; /* frames further out are missing */
	bool unlisted; /* it has no frames because none stands out */
	bool leaf;
	struct waker *wakers; /* of a leaf: those that matter */
	u32 nr_wakers;
};

/* It points into the stacks that it was made of. */
struct stack_tree {
	struct stack_row *rows; /* depth first, and the longest first */
	u32 nr;
	u64 ns; /* the whole */
	enum stack_detail detail;
};

/* @times are those that the stacks explain, or NULL to take their sum as the whole. */
void stack_tree_make(struct stack_tree *tree,
		     const struct profile_stacks *stacks,
		     const struct profile_times *times,
		     enum stack_detail detail);
void stack_tree_release(struct stack_tree *tree);

/* The row that best explains the whole, or NULL if none stands out. */
const struct stack_row *stack_tree_cause(const struct stack_tree *tree);

/* Adds the words of @row, which the text and the HTML report share. */
void stack_row_describe(struct page *page, const struct stack_tree *tree,
			const struct stack_row *row);
/* The same for its waker number @i. */
void stack_row_waker(struct page *page, const struct stack_tree *tree,
		     const struct stack_row *row, u32 i);
/* "asleep", "waiting for a CPU" or "working". */
const char *stack_state_words(enum stack_state state);

#endif
