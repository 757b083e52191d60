// SPDX-License-Identifier: GPL-2.0-only
/* How a call starts and ends, and what it then tells its caller. */

#include <linux/uaccess.h>

#include "filter.h"
#include "log.h"
#include "pool.h"

DEFINE_PER_CPU_ALIGNED(struct lt_cpu, lt_cpu);

static nokprobe_inline u32 find_node(struct lt_function *fn,
				     const struct lt_call *parent)
{
	u32 key = parent->fn->index * LT_NR_NODES + parent->node + 1;
	u32 node;

	if (parent->node == LT_NO_NODE)
		return LT_NO_NODE;
	for (node = LT_ROOT_NODE + 1; node < LT_NO_NODE; node++) {
		u32 *slot = &fn->node_parents[node];

		if ((READ_ONCE(*slot) ?: cmpxchg(slot, 0, key) ?: key) == key)
			break;
	}
	return node;
}

/* The cost of a hit that belongs to no record still falls in somebody's time. */
void lt_call_waste(s64 ticks)
{
	struct lt_call *top = __this_cpu_read(lt_cpu.top);

	__this_cpu_add(lt_cpu.spent_ticks, ticks);
	if (top) {
		lt_call_charge(top, LT_SUM_COST, ticks);
		top->rare.nested_cost_ticks += ticks;
	}
}
NOKPROBE_SYMBOL(lt_call_waste);

/* Returns NULL, and counts that, if the call is filtered out or missed. */
struct lt_call *lt_call_begin(const struct lt_site *site, unsigned long frame)
{
	struct lt_call *call, *parent = __this_cpu_read(lt_cpu.top);
	struct lt_function *fn = site->fn;
	struct lt_tally *tally = this_cpu_read(fn->banks->live);
	u64 now = lt_clock();
	u32 callers = 0;

	if (unlikely(parent) && lt_call_is_ours(parent))
		callers = parent->callers | BIT(parent->fn->index);
	if (unlikely((fn->scope && !(fn->scope & callers)) ||
		     (fn->filter && !lt_filter_passes(fn->filter)))) {
		tally->filtered++;
		return NULL;
	}
	call = lt_pool_get();
	if (unlikely(!call)) {
		tally->missed++;
		return NULL;
	}

	lt_call_set_frame(call, fn, frame);
	call->parent = parent;
	call->generation = tally->generation;
	call->callers = callers;
	call->node = unlikely(callers) ? find_node(fn, parent) : LT_ROOT_NODE;
	call->preempt_count = preempt_count();
	call->owner = current;
	call->task.tid = current->pid;
	call->task.pid = current->tgid;
	__builtin_memcpy(call->task.comm, current->comm, TASK_COMM_LEN);
	call->row = site->row;
	lt_log_start(call, site->step);
	WRITE_ONCE(call->fn, fn);
	barrier(); /* An NMI must find the record whole. */
	__this_cpu_write(lt_cpu.top, call);

	call->start_ticks = lt_clock();
	call->log[0].ticks = call->start_ticks;
	call->entry_cost_ticks = site->before_ticks + call->start_ticks - now;
	return call;
}
NOKPROBE_SYMBOL(lt_call_begin);

/* @cost_ticks is all that probes have added since just before the call. */
static void hand_up(struct lt_call *call, s64 cost_ticks)
{
	struct lt_call *parent = call->parent;
	unsigned int sum;

	for (sum = LT_SUM_COST; sum <= LT_SUM_RUNQ; sum++) {
		s64 news = (sum == LT_SUM_COST ? cost_ticks :
						 call->rare.sum_ticks[sum]) -
			   call->rare.handed_ticks[sum];

		lt_call_charge(parent, sum, news);
		if (sum == LT_SUM_COST)
			parent->rare.nested_cost_ticks += news;
	}
}
NOKPROBE_SYMBOL(hand_up);

/*
 * An inlined call can be open while its host goes on to another line. This
 * gives the host's line what is due to it so far.
 */
void lt_call_hand_up(struct lt_call *call)
{
	struct lt_call_rare *rare = lt_call_rare(call);
	s64 cost_ticks = call->entry_cost_ticks + lt_log_cost(call);

	hand_up(call, cost_ticks);
	memcpy(rare->handed_ticks, rare->sum_ticks, sizeof(rare->sum_ticks));
	rare->handed_ticks[LT_SUM_COST] = cost_ticks;
}
NOKPROBE_SYMBOL(lt_call_hand_up);

static void tell_callers(const struct lt_call *call, s64 total_ticks)
{
	struct lt_call *caller = call->parent;

	if (!caller)
		return;
	lt_call_rare(caller)->children_ticks += total_ticks;
	if (!(call->callers & BIT(call->fn->index)))
		return;
	while (caller && caller->fn != call->fn)
		caller = caller->parent;
	if (caller)
		lt_call_charge(caller, LT_SUM_RECURSIVE, total_ticks);
}
NOKPROBE_SYMBOL(tell_callers);

/* The rare reasons not to count a call whose corrected time is @total_ticks. */
static bool is_wanted(struct lt_call *call, struct lt_tally *tally,
		      s64 total_ticks)
{
	if (call->generation != tally->generation)
		return false;
	if (total_ticks < call->fn->slower_than_ticks) {
		tally->filtered++;
		return false;
	}
	if (call->rare.lost) {
		tally->missed++;
		return false;
	}
	if (call->rare.stage)
		lt_tally_merge(tally, call->rare.stage);
	return true;
}
NOKPROBE_SYMBOL(is_wanted);

/* Adds a call to the tally, and returns its corrected time. */
static __always_inline s64 count(struct lt_call *call, struct lt_tally *tally,
				 u64 raw_ticks)
{
	struct lt_node *node = &tally->nodes[call->node];
	s64 total_ticks = lt_log_fold(call, tally);
	unsigned int sum;

	lt_row_add(&tally->whole, total_ticks);
	tally->whole.sum_ticks[LT_SUM_COST] += raw_ticks - total_ticks;
	node->calls++;
	node->total_ticks += total_ticks;
	node->self_ticks += total_ticks;
	if (unlikely(call->dirty)) {
		node->self_ticks -= call->rare.children_ticks;
		for (sum = LT_SUM_SLEEP; sum < LT_NR_SUMS; sum++)
			tally->whole.sum_ticks[sum] +=
				call->rare.sum_ticks[sum];
	}
	if (unlikely(call->callers))
		tell_callers(call, total_ticks);
	return total_ticks;
}

/* Inlined calls in one frame need not end in order. */
static __always_inline void unlink(struct lt_call *call)
{
	struct lt_call *child = __this_cpu_read(lt_cpu.top);

	if (likely(child == call)) {
		__this_cpu_write(lt_cpu.top, call->parent);
		return;
	}
	while (child->parent != call)
		child = child->parent;
	child->parent = call->parent;
}

static void clean(struct lt_call *call)
{
	if (call->rare.stage)
		lt_log_drop_stage(call);
	if (call->rare.spilled)
		memset(call->row_ticks, 0,
		       (call->fn->nr_rows + 1) * sizeof(s64));
	memset(&call->rare, 0, sizeof(call->rare));
	call->dirty = false;
}
NOKPROBE_SYMBOL(clean);

/*
 * Ends @call, which is in this CPU's chain, at the time @now. Without @site and
 * @regs it was unwound, and @now may be long past.
 */
void lt_call_end(struct lt_call *call, const struct lt_site *site,
		 struct pt_regs *regs, u64 now)
{
	struct lt_function *fn = call->fn;
	struct lt_tally *tally = this_cpu_read(fn->banks->live);
	u64 since = likely(site) ? now - site->after_ticks : lt_clock();
	s64 raw_ticks = now - call->start_ticks;
	s64 total_ticks, cost_ticks, own_ticks;
	bool wanted = true;

	lt_log_add(call, fn->return_site->step, now);
	if (unlikely(call->generation != tally->generation ||
		     fn->slower_than_ticks)) {
		total_ticks = raw_ticks - lt_log_cost(call);
		wanted = is_wanted(call, tally, total_ticks);
	}
	if (likely(wanted)) {
		total_ticks = count(call, tally, raw_ticks);
		if (unlikely(!site))
			tally->unwound++;
		else if (unlikely(site->does & LT_DOES_TAIL))
			tally->cut_short++;
		if (unlikely(total_ticks > tally->slow_floor_ticks))
			lt_slow_keep(tally, call, total_ticks, site, regs);
	}
	unlink(call);

	cost_ticks = call->entry_cost_ticks + raw_ticks - total_ticks +
		     lt_clock() - since;
	own_ticks = cost_ticks - call->rare.nested_cost_ticks;
	__this_cpu_add(lt_cpu.spent_ticks,
		       own_ticks - call->rare.guarded_ticks);
	if (likely(wanted))
		tally->overhead_ticks += own_ticks;
	if (unlikely(call->parent))
		hand_up(call, cost_ticks);
	if (unlikely(call->dirty))
		clean(call);
	WRITE_ONCE(call->fn, NULL);
	lt_pool_put(call);
}
NOKPROBE_SYMBOL(lt_call_end);

/* Where a call in a program returns to, as an offset in the file of @site. */
bool lt_call_user_return(const struct lt_call *call, const struct lt_site *site,
			 struct pt_regs *regs, unsigned long *offset)
{
	void __user *slot = (void __user *)call->frame - LT_RETURN_ADDRESS_SIZE;

	if (copy_from_user_nofault(offset, slot, sizeof(*offset)))
		return false;
	*offset -= instruction_pointer(regs) - site->address;
	return true;
}
NOKPROBE_SYMBOL(lt_call_user_return);
