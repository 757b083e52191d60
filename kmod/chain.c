// SPDX-License-Identifier: GPL-2.0-only
/*
 * Not every call is seen to end. Programs throw and longjmp, tasks exit, and a
 * probe can be missed. Such calls are unwound here, once it is clear that their
 * frames are gone.
 */

#include <linux/sched/signal.h>

#include "chain.h"
#include "log.h"

/* What a BPF trampoline can put on the stack before it calls the function. */
#define MIN_TRAMPOLINE_BYTES 32
#define MAX_TRAMPOLINE_BYTES 1024

static __always_inline struct lt_call *top(void)
{
	return __this_cpu_read(lt_cpu.top);
}

/*
 * The record of @fn with this frame, or NULL. Afterwards, the only newer ones
 * are in the same frame.
 */
struct lt_call *lt_chain_find(const struct lt_function *fn, unsigned long frame,
			      u64 now)
{
	struct lt_call *call, *newer;

	for (call = top(); call; call = call->parent) {
		if (call->fn == fn && call->frame == frame)
			break;
		/* Do not search a program's recursion, which may be deep. */
		if (call->fn->user && call->frame != frame)
			return NULL;
	}
	if (!call)
		return NULL;
	while (top()->frame != frame)
		lt_call_end(top(), NULL, NULL, now);
	for (newer = top(); newer != call; newer = newer->parent)
		lt_call_hand_up(newer);
	return call;
}
NOKPROBE_SYMBOL(lt_chain_find);

/* The record of @fn in the newest frame, for when no frame address is known. */
struct lt_call *lt_chain_newest(const struct lt_function *fn)
{
	struct lt_call *call;

	for (call = top(); call && call->frame == top()->frame;
	     call = call->parent)
		if (call->fn == fn)
			return lt_call_is_ours(call) ? call : NULL;
	return NULL;
}
NOKPROBE_SYMBOL(lt_chain_newest);

/*
 * For a BPF fexit program, a trampoline takes over after the function's entry
 * and calls the rest of it, which so runs in a lower frame. A first hit in such
 * a frame moves the newest call there. It cannot belong to a recursive call,
 * since that would have a record, or be known to have none.
 */
struct lt_call *lt_chain_follow_trampoline(const struct lt_function *fn,
					   unsigned long frame)
{
	struct lt_call *call = top();

	if (!call || call->fn != fn || fn->user || !lt_call_is_ours(call) ||
	    call->frame - frame < MIN_TRAMPOLINE_BYTES ||
	    call->frame - frame > MAX_TRAMPOLINE_BYTES ||
	    call->rare.skipped_callee || call->rare.spilled ||
	    call->rare.entry_frame || call->rare.nr_parts ||
	    lt_log_last_ticks(call) != call->start_ticks)
		return NULL;
	lt_call_rare(call)->entry_frame = call->frame;
	lt_call_set_frame(call, fn, frame);
	return call;
}
NOKPROBE_SYMBOL(lt_chain_follow_trampoline);

/* Where the call of @fn that was entered in @entry_frame has been running. */
unsigned long lt_chain_body_frame(const struct lt_function *fn,
				  unsigned long entry_frame)
{
	const struct lt_call *call;

	for (call = top(); call; call = call->parent) {
		if (call->fn != fn)
			continue;
		if (call->frame == entry_frame)
			break;
		if (call->rare.entry_frame == entry_frame)
			return call->frame;
	}
	return entry_frame;
}
NOKPROBE_SYMBOL(lt_chain_body_frame);

/* The frame of @call is ending, and so is whatever else is open in it. */
void lt_chain_end_above(struct lt_call *call, u64 now)
{
	while (top() != call)
		lt_call_end(top(), NULL, NULL, now);
}
NOKPROBE_SYMBOL(lt_chain_end_above);

static nokprobe_inline bool is_gone(struct lt_call *call, unsigned long frame)
{
	struct lt_call_rare *rare = &call->rare;

	if (!call->fn->user)
		return true;
	if (rare->on_signal_stack != !!on_sig_stack(frame - 1))
		return rare->on_signal_stack;
	while (rare->nr_parts && call->frame < frame)
		lt_call_leave_part(call);
	return call->frame < frame;
}

/*
 * The program now runs in @frame, so calls below that are gone. They end when
 * they were last seen: what came later belongs to the caller that lives on.
 */
void lt_chain_unwind_user(unsigned long frame)
{
	struct lt_call *call = top();
	s64 later_ticks[LT_NR_SUMS];
	unsigned int sum;
	u64 seen;

	if (!call || !is_gone(call, frame))
		return;
	seen = lt_log_last_ticks(call);
	for (sum = LT_SUM_SLEEP; sum <= LT_SUM_RUNQ; sum++) {
		later_ticks[sum] = call->rare.sum_ticks[sum] -
				   call->rare.logged_ticks[sum];
		call->rare.sum_ticks[sum] -= later_ticks[sum];
	}
	do {
		lt_call_end(call, NULL, NULL,
			    max(seen, lt_log_last_ticks(call)));
		call = top();
	} while (call && is_gone(call, frame));
	for (sum = LT_SUM_SLEEP; call && sum <= LT_SUM_RUNQ; sum++)
		lt_call_charge(call, sum, later_ticks[sum]);
}
NOKPROBE_SYMBOL(lt_chain_unwind_user);

/* The task, or only its program, is at an end. */
void lt_chain_unwind_all(bool user_only)
{
	struct lt_call *call, *parent;

	for (call = top(); call; call = parent) {
		parent = call->parent;
		if (READ_ONCE(call->fn->measuring) &&
		    (call->fn->user || !user_only))
			lt_call_end(call, NULL, NULL, lt_clock());
	}
}
NOKPROBE_SYMBOL(lt_chain_unwind_all);

/* The task's program is losing its probes. */
void lt_chain_withhold_user(void)
{
	struct lt_call *call, *parent;

	for (call = top(); call; call = parent) {
		parent = call->parent;
		if (READ_ONCE(call->fn->measuring) && call->fn->user &&
		    !call->fn->plan->ruler)
			lt_call_withhold(call);
	}
}
NOKPROBE_SYMBOL(lt_chain_withhold_user);
