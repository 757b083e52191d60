// SPDX-License-Identifier: GPL-2.0-only

#include "profile/schema.h"
#include "profile/stacks.h"

/* Of the FNV-1a hash. */
#define HASH_START 2166136261U
#define HASH_PRIME 16777619U

const char *const stack_states[NR_STATES] = {
	[STATE_SLEEP] = "sleep",
	[STATE_RUNQ] = "runq",
	[STATE_WORK] = "work",
};

enum stack_state profile_stack_state(const struct profile_stack *stack)
{
	enum stack_state state = 0;

	while (state < NR_STATES &&
	       !same_text(stack->state, stack_states[state]))
		state++;
	return state;
}

u64 profile_state_ns(const struct profile_times *times, enum stack_state state)
{
	const u64 *ns = times->measure_ns;

	if (state != STATE_WORK)
		return ns[state == STATE_SLEEP ? LT_SUM_SLEEP : LT_SUM_RUNQ];
	return profile_less(times->total_ns,
			    profile_sum(profile_sum(ns[LT_SUM_SLEEP],
						    ns[LT_SUM_RUNQ]),
					ns[LT_SUM_IRQ]));
}

static int text_order(const char *a, const char *b)
{
	return a && b ? strcmp(a, b) : compare(!!a, !!b);
}

static int frame_order(const struct profile_frame *a,
		       const struct profile_frame *b)
{
	int order = strcmp(a->function, b->function);

	order = order ?: compare(a->line, b->line);
	order = order ?: compare(a->inlined, b->inlined);
	order = order ?: text_order(a->file, b->file);
	return order ?: text_order(a->object, b->object);
}

bool profile_same_frame(const struct profile_frame *a,
			const struct profile_frame *b)
{
	return !frame_order(a, b);
}

static int frames_order(const struct profile_frames *a,
			const struct profile_frames *b)
{
	int order = compare(a->nr, b->nr);

	for (u32 i = 0; !order && i < a->nr; i++)
		order = frame_order(&a->items[i], &b->items[i]);
	return order;
}

/* 0 for stacks that are added up. */
static int stack_order(const struct profile_stack *a,
		       const struct profile_stack *b)
{
	int order = strcmp(a->state, b->state);

	order = order ?: compare(a->id, b->id);
	order = order ?: compare(a->other, b->other);
	order = order ?: compare(a->estimated, b->estimated);
	order = order ?: compare(a->cut, b->cut);
	order = order ?: compare(a->stuck, b->stuck);
	order = order ?: text_order(a->task.comm, b->task.comm);
	order = order ?: frames_order(&a->frames, &b->frames);
	order = order ?: text_order(a->waker.comm, b->waker.comm);
	return order ?: frames_order(&a->waker.frames, &b->waker.frames);
}

static u32 hash_frames(u32 hash, const struct profile_frames *frames)
{
	for (u32 i = 0; i < frames->nr; i++) {
		for (const char *p = frames->items[i].function; *p; p++)
			hash = (hash ^ (u8)*p) * HASH_PRIME;
		hash = (hash ^ frames->items[i].line) * HASH_PRIME;
	}
	return hash;
}

/* Never 0, which stands for a hash that has not been worked out. */
static u32 hash_stack(const struct profile_stack *stack)
{
	u32 hash = hash_frames(HASH_START, &stack->frames);

	return hash_frames(hash, &stack->waker.frames) ?: 1;
}

static void add_counts(struct profile_stack *to,
		       const struct profile_stack *from)
{
	to->count = profile_sum(to->count, from->count);
	to->total_ns = profile_sum(to->total_ns, from->total_ns);
}

void profile_stacks_add(struct profile_stacks *stacks,
			const struct profile_stack *stack)
{
	u32 hash = hash_stack(stack);
	struct profile_stack *to;

	for (u32 i = 0; i < stacks->nr; i++) {
		to = &stacks->items[i];
		if (!to->hash)
			to->hash = hash_stack(to);
		if (to->hash != hash || stack_order(to, stack))
			continue;
		add_counts(to, stack);
		if (to->waker.pid != stack->waker.pid)
			to->waker.pid = 0;
		if (to->task.pid != stack->task.pid)
			to->task.pid = 0;
		if (to->task.tid != stack->task.tid)
			to->task.tid = 0;
		return;
	}
	to = array_add(stacks->items, stacks->nr);
	schema_copy(&stack_schema, to, stack);
	to->hash = hash;
}

static int longest_first(const void *pa, const void *pb)
{
	const struct profile_stack *a = pa, *b = pb;
	int order = compare(a->other, b->other);

	order = order ?: compare(b->total_ns, a->total_ns);
	return order ?: stack_order(a, b);
}

static void sort_stacks(struct profile_stacks *stacks)
{
	if (stacks->nr)
		qsort(stacks->items, stacks->nr, sizeof(*stacks->items),
		      longest_first);
}

/* Keeps the @max innermost frames. Returns whether there were more. */
static bool cut_frames(struct profile_frames *frames, u32 max)
{
	bool cut = frames->nr > max;

	while (frames->nr > max)
		schema_clear(&frame_schema, &frames->items[--frames->nr]);
	return cut;
}

static void add_to_other(struct profile_stack *other,
			 const struct profile_stack *stack)
{
	if (!other->other) {
		other->other = true;
		other->state = xstrdup(stack->state);
		other->id = stack->id;
	}
	if (other->id != stack->id)
		other->id = PROFILE_NONE;
	other->estimated |= stack->estimated;
	add_counts(other, stack);
}

void profile_stacks_finish(struct profile_stacks *stacks, u32 max)
{
	struct profile_stack others[NR_STATES] = {};
	u32 nr = stacks->nr;

	sort_stacks(stacks);
	stacks->nr = 0;
	for (u32 i = 0; i < nr; i++) {
		struct profile_stack *stack = &stacks->items[i];

		if (i >= max || stack->other) {
			add_to_other(&others[profile_stack_state(stack)],
				     stack);
			schema_clear(&stack_schema, stack);
			continue;
		}
		stack->cut |= cut_frames(&stack->frames, PROFILE_MAX_FRAMES);
		cut_frames(&stack->waker.frames, PROFILE_MAX_FRAMES);
		stack->hash = 0;
		stacks->nr++;
	}
	for (u32 i = 0; i < NR_STATES; i++)
		if (others[i].other)
			*array_add(stacks->items, stacks->nr) = others[i];
	sort_stacks(stacks);
}

void profile_stacks_free(struct profile_stacks *stacks)
{
	while (stacks->nr)
		schema_clear(&stack_schema, &stacks->items[--stacks->nr]);
	free(stacks->items);
	stacks->items = NULL;
}

u64 profile_stacks_ns(const struct profile_stacks *stacks)
{
	u64 ns = 0;

	for (u32 i = 0; i < stacks->nr; i++)
		ns = profile_sum(ns, stacks->items[i].total_ns);
	return ns;
}

u64 profile_stacks_state_ns(const struct profile_stacks *stacks,
			    enum stack_state state)
{
	u64 ns = 0;

	for (u32 i = 0; i < stacks->nr; i++)
		if (profile_stack_state(&stacks->items[i]) == state)
			ns = profile_sum(ns, stacks->items[i].total_ns);
	return ns;
}

u32 profile_softirq_frame(const struct profile_frames *frames)
{
	u32 i = 0;

	while (i < frames->nr &&
	       strcmp(frames->items[i].function, "__do_softirq") &&
	       strcmp(frames->items[i].function, "handle_softirqs"))
		i++;
	return i;
}

bool profile_stacks_have_frames(const struct profile_stacks *stacks)
{
	for (u32 i = 0; i < stacks->nr; i++)
		if (stacks->items[i].frames.nr ||
		    stacks->items[i].waker.frames.nr)
			return true;
	return false;
}

bool profile_has_stacks(const struct profile_function *function)
{
	for (u32 i = 0; i < function->nr_lines; i++)
		if (function->lines[i].stacks.nr)
			return true;
	return false;
}

bool profile_waker_is_interrupt(const struct profile_waker *waker)
{
	return !waker->pid && (same_text(waker->comm, "interrupt") ||
			       same_text(waker->comm, "softirq"));
}

void profile_frames_free(struct profile_frames *frames)
{
	cut_frames(frames, 0);
	free(frames->items);
	frames->items = NULL;
}
