// SPDX-License-Identifier: GPL-2.0-only
/* Hangs each line's stacks below its frame. */

#include "format/frames.h"
#include "format/stack-tree.h"

/* The measured functions that have frames below the lines of frame @root. */
static void find_nested(const struct frames *plain, u32 root,
			struct profile_strings *nested)
{
	u32 depth = plain->items[root].depth;

	for (u32 i = root + 1; i < plain->nr && plain->items[i].depth > depth;
	     i++)
		if (plain->items[i].depth == depth + 2)
			profile_strings_add(nested, plain->items[i].name);
}

/* In a stack, a clone of a function may have a suffix such as ".isra.0". */
static bool enters_any(const struct profile_stack *stack,
		       const struct profile_strings *functions)
{
	for (u32 i = 0; i < functions->nr; i++) {
		const char *name = functions->items[i];

		for (u32 j = 0; j < stack->frames.nr; j++) {
			const char *frame = stack->frames.items[j].function;

			if (starts_with(frame, name) &&
			    strchr(".", frame[strlen(name)]))
				return true;
		}
	}
	return false;
}

/* Moves @ns from the frame @line to a new chain of frames below it. */
static void add_stack(struct frames *frames, u32 line,
		      const struct profile_stack *stack, u64 ns)
{
	enum stack_state state = profile_stack_state(stack);
	enum lt_sum m = state == STATE_SLEEP ? LT_SUM_SLEEP : LT_SUM_RUNQ;
	struct frame *from, *to;
	u32 parent = line;

	for (u32 i = stack->frames.nr; i--; parent = frames->nr - 1) {
		const struct profile_frame *frame = &stack->frames.items[i];
		u32 depth = frames->items[parent].depth + 1;

		*array_add(frames->items, frames->nr) = (struct frame){
			.name = frame->function,
			.object = frame->object ?: "",
			.file = frame->file ?: "",
			.of_stack = true,
			.line_number = frame->line,
			.parent = parent,
			.depth = depth,
			.total_ns = ns,
		};
	}
	from = &frames->items[line];
	to = &frames->items[parent];
	to->self_ns = ns;
	from->self_ns -= ns;
	if (state != STATE_WORK) {
		to->measure_ns[m] = min(ns, from->measure_ns[m]);
		from->measure_ns[m] -= to->measure_ns[m];
	}
}

/*
 * A @nested function has taken its time off the line already, and has stacks of its own,
 * so those that enter it are left out. The rest can still be more than the line has,
 * because they count recursive calls again; they then shrink in proportion.
 */
static void add_stacks(struct frames *frames, u32 line,
		       const struct profile_strings *nested)
{
	const struct profile_stacks *stacks = &frames->items[line].line->stacks;
	u64 line_ns = frames->items[line].self_ns, all_ns = 0;

	for (u32 i = 0; i < stacks->nr; i++)
		if (!enters_any(&stacks->items[i], nested))
			all_ns = profile_sum(all_ns, stacks->items[i].total_ns);
	for (u32 i = 0; i < stacks->nr; i++) {
		const struct profile_stack *stack = &stacks->items[i];
		u64 ns = stack->total_ns;

		if (all_ns > line_ns)
			ns *= (double)line_ns / all_ns;
		ns = min(ns, frames->items[line].self_ns);
		if (ns && stack->frames.nr && !enters_any(stack, nested))
			add_stack(frames, line, stack, ns);
	}
}

/* Each stack hangs from the name of its task, or from its state if it has no frames. */
static void add_answer(struct frames *frames,
		       const struct profile_stacks *stacks)
{
	for (u32 i = 0; i < stacks->nr; i++) {
		const struct profile_stack *stack = &stacks->items[i];
		enum stack_state state = profile_stack_state(stack);
		struct frame *root = array_add(frames->items, frames->nr);

		*root = (struct frame){
			.name = stack->frames.nr ?
					stack->task.comm ?: "a task" :
					stack_state_words(state),
			.object = "",
			.file = "",
			.of_stack = true,
			.parent = PROFILE_NONE,
			.depth = 1,
			.self_ns = stack->total_ns,
			.total_ns = stack->total_ns,
		};
		if (state != STATE_WORK)
			root->measure_ns[state == STATE_SLEEP ? LT_SUM_SLEEP :
								LT_SUM_RUNQ] =
				stack->total_ns;
		if (stack->frames.nr)
			add_stack(frames, frames->nr - 1, stack,
				  stack->total_ns);
		frames->items[frames->nr - 1].count = stack->count;
	}
}

struct frame *frames_with_stacks(const struct profile *profile,
				 const struct format_options *options, u32 *nr)
{
	struct frames plain, frames = {};
	__autofree u32 *places = NULL;

	if (profile_is_answer(profile)) {
		add_answer(&frames, &profile->answer.stacks);
		*nr = frames.nr;
		return frames.items;
	}
	plain.items = frames_of(profile, options, &plain.nr);
	*nr = plain.nr;
	if (!profile_has_lines(profile))
		return plain.items;

	places = xcalloc(plain.nr, sizeof(*places));
	for (u32 i = 0; i < plain.nr; i++) {
		struct frame frame = plain.items[i];
		struct profile_strings nested = {};

		if (frame.parent != PROFILE_NONE)
			frame.parent = places[frame.parent];
		places[i] = frames.nr;
		*array_add(frames.items, frames.nr) = frame;
		if (!frame.line || !frame.line->stacks.nr)
			continue;
		if (frame.self_ns < profile_outer_ns(&frame.line->times))
			find_nested(&plain, plain.items[i].parent, &nested);
		add_stacks(&frames, places[i], &nested);
		profile_strings_clear(&nested);
	}
	free(plain.items);
	*nr = frames.nr;
	return frames.items;
}
