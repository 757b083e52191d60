// SPDX-License-Identifier: GPL-2.0-only
/*
 * From the core's sums for each stack to the stacks of a profile. Those add up to times
 * that are known exactly: samples share out the time spent working, and whatever the
 * sums have lost becomes "other".
 */

#include "collect/counts.h"
#include "profile/stacks.h"

/* A sample inside one of these is of a task that spins, waiting for a lock. */
static const char *const spinning[] = { "native_queued_spin_lock_slowpath",
					"__pv_queued_spin_lock_slowpath",
					"queued_spin_lock_slowpath",
					"queued_read_lock_slowpath",
					"queued_write_lock_slowpath",
					"osq_lock",
					"mutex_optimistic_spin",
					"mutex_spin_on_owner",
					"rwsem_optimistic_spin",
					"rwsem_spin_on_owner",
					"rtmutex_spin_on_owner",
					NULL };

static enum stack_state state_of(const struct lt_stack_sum *sum)
{
	if (sum->key.state == LT_STACK_SLEEP)
		return STATE_SLEEP;
	return sum->key.state == LT_STACK_RUNQ ? STATE_RUNQ : STATE_WORK;
}

static struct profile_stack other_stack(enum stack_state state)
{
	return (struct profile_stack){ .state = (char *)stack_states[state],
				       .id = PROFILE_NONE,
				       .estimated = state == STATE_WORK,
				       .other = true };
}

static void add_sum(struct profile_stacks *stacks, u32 id,
		    const struct lt_stack_sum *sum,
		    const struct plan_function *plan,
		    const struct stats_context *context)
{
	const struct numbered_stack *waker, *below;
	struct profile_stack stack = other_stack(state_of(sum));

	below = context->stack(context, plan, sum->key.stack);
	if (below && below->in_probe && stack.estimated)
		return;
	stack.count = min_t(u64, sum->count, INT64_MAX);
	stack.total_ns = ticks_to_ns(sum->ticks, context->clock_mult);
	if (below) {
		stack.id = id;
		stack.other = false;
		stack.frames = below->frames;
		stack.cut = below->cut;
	}
	waker = below && sum->key.state == LT_STACK_SLEEP ?
			context->stack(context, NULL, sum->key.waker) :
			NULL;
	if (waker)
		stack.waker = (struct profile_waker){ waker->comm,
						      sum->waker_pid,
						      waker->frames };
	profile_stacks_add(stacks, &stack);
}

/*
 * Makes the stacks of @state add up to @want_ns. Too much is scaled down, and with
 * @stretch too little is scaled up. The rest is "other", unless it is due to rounding.
 */
static void settle_state(struct profile_stacks *stacks, enum stack_state state,
			 u64 want_ns, bool stretch)
{
	struct profile_stack *s, *longest = NULL, other = other_stack(state);
	u64 have_ns = profile_stacks_state_ns(stacks, state), left_ns = want_ns;

	for (s = stacks->items; s < stacks->items + stacks->nr; s++) {
		if (profile_stack_state(s) != state)
			continue;
		if (have_ns > want_ns || (stretch && have_ns))
			s->total_ns = (__uint128_t)s->total_ns * want_ns /
				      have_ns;
		s->total_ns = min(s->total_ns, left_ns);
		left_ns -= s->total_ns;
		if (!longest || s->total_ns > longest->total_ns)
			longest = s;
	}
	other.total_ns = left_ns;
	if (longest && left_ns <= LT_FUNCTION_STACKS)
		longest->total_ns += left_ns;
	else if (left_ns)
		profile_stacks_add(stacks, &other);
}

/* The index of the innermost frame that is one of @names; or else the number of frames. */
static u32 find_frame(const struct profile_frames *frames,
		      const char *const *names)
{
	u32 i;

	for (i = 0; i < frames->nr; i++)
		for (const char *const *name = names; *name; name++)
			if (!strcmp(frames->items[i].function, *name))
				return i;
	return i;
}

/* The innermost counts, so spinning in a softirq is no longer that softirq's time. */
static void add_spinning(struct profile_times *times, u64 spin_ns,
			 u64 in_softirq_ns)
{
	u64 *ns = times->measure_ns;

	ns[LT_SUM_SOFTIRQ] = profile_less(ns[LT_SUM_SOFTIRQ], in_softirq_ns);
	ns[LT_SUM_SPIN] += min(spin_ns, profile_work_ns(times));
	times->has |= HAS_MEASURE(LT_SUM_SPIN);
}

/* Completes @stacks and @times, and adds the spinning to @whole too, unless it is NULL. */
static void settle(struct profile_stacks *stacks, struct profile_times *times,
		   struct profile_times *whole, bool lossy)
{
	u64 spin_ns = 0, in_softirq_ns = 0;

	for (u32 state = 0; state < NR_STATES; state++)
		settle_state(stacks, state, profile_state_ns(times, state),
			     state == STATE_WORK && !lossy);
	for (u32 i = 0; i < stacks->nr; i++) {
		const struct profile_stack *stack = &stacks->items[i];
		u32 boundary = profile_softirq_frame(&stack->frames);

		if (!stack->estimated ||
		    find_frame(&stack->frames, spinning) >= boundary)
			continue;
		spin_ns += stack->total_ns;
		if (boundary < stack->frames.nr)
			in_softirq_ns += stack->total_ns;
	}
	in_softirq_ns = min(in_softirq_ns, times->measure_ns[LT_SUM_SOFTIRQ]);
	add_spinning(times, spin_ns, in_softirq_ns);
	if (whole)
		add_spinning(whole, times->measure_ns[LT_SUM_SPIN],
			     in_softirq_ns);
}

void stacks_of_lines(struct profile_function *fn,
		     const struct plan_function *plan,
		     const struct lt_stack_sums *sums,
		     const struct stats_context *context)
{
	for (u32 i = 0; i < LT_FUNCTION_STACKS; i++) {
		const struct lt_stack_sum *sum = &sums->sums[i];
		u32 id = sum->key.row;

		if (sum->key.all && id < fn->nr_lines && fn->lines[id].hits)
			add_sum(&fn->lines[id].stacks, PROFILE_NONE, sum, plan,
				context);
	}
	for (u32 i = 0; i < fn->nr_lines; i++)
		settle(&fn->lines[i].stacks, &fn->lines[i].times, &fn->times,
		       sums->lossy);
}

void stacks_of_call(struct profile_slow_call *call,
		    const struct plan_function *plan,
		    const struct lt_stack_sums *sums,
		    const struct stats_context *context)
{
	for (u32 i = 0; i < LT_CALL_STACKS; i++) {
		const struct lt_stack_sum *sum = &sums->sums[i];

		if (sum->key.all)
			add_sum(&call->stacks,
				sum->key.row < plan->nr_rows ? sum->key.row :
							       PROFILE_NONE,
				sum, plan, context);
	}
	settle(&call->stacks, &call->times, NULL, sums->lossy);
}
