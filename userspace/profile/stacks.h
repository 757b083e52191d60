/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Lists of stacks and of groups. Both are built by adding entries in any order, and
 * are then finished: sorted, and cut to a size by moving the shortest entries to one
 * marked "other". Neither step changes what the entries add up to.
 */
#ifndef LT_STACKS_H
#define LT_STACKS_H

#include "profile/profile.h"

enum stack_state {
	STATE_SLEEP,
	STATE_RUNQ,
	STATE_WORK,
	NR_STATES
};

/* As they are saved: "sleep", "runq" and "work". */
extern const char *const stack_states[NR_STATES];

/* NR_STATES if it has none of them, which the reader refuses. */
enum stack_state profile_stack_state(const struct profile_stack *stack);
/* What a line's stacks of @state add up to, if these are its @times. */
u64 profile_state_ns(const struct profile_times *times, enum stack_state state);

/*
 * Adds a copy of @stack, or adds its count and time to an equal one: one with the same
 * state, id, frames, flags and name of its task, and whose waker has the same name and
 * frames. Where their pids differ, that of the sum is 0.
 */
void profile_stacks_add(struct profile_stacks *stacks,
			const struct profile_stack *stack);
/* Keeps the @max longest, followed by at most one "other" for each state. */
void profile_stacks_finish(struct profile_stacks *stacks, u32 max);
void profile_stacks_free(struct profile_stacks *stacks);
u64 profile_stacks_ns(const struct profile_stacks *stacks);
u64 profile_stacks_state_ns(const struct profile_stacks *stacks,
			    enum stack_state state);
/* The index of the frame that runs softirqs; or else the number of frames. */
u32 profile_softirq_frame(const struct profile_frames *frames);
/* Whether they tell more than the measures do: a callee, or a waker's frame. */
bool profile_stacks_have_frames(const struct profile_stacks *stacks);
/* Whether any line of @function has stacks. */
bool profile_has_stacks(const struct profile_function *function);

/* Whether it is no task, but a hard interrupt or a softirq. */
bool profile_waker_is_interrupt(const struct profile_waker *waker);

bool profile_same_frame(const struct profile_frame *a,
			const struct profile_frame *b);
/* Leaves @frames empty. */
void profile_frames_free(struct profile_frames *frames);

/* Adds a copy of @group, or adds its calls and times to the one of that value. */
void profile_groups_add(struct profile_groups *groups,
			const struct profile_group *group);
/* Keeps the @max longest in total, followed by at most one "other". */
void profile_groups_finish(struct profile_groups *groups, u32 max);
void profile_groups_free(struct profile_groups *groups);

#endif
