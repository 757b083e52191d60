// SPDX-License-Identifier: GPL-2.0-only
/* How a call starts and ends, and what it then tells its caller. */

#include <linux/uaccess.h>

#include "compat.h"
#include "filter.h"
#include "log.h"
#include "pool.h"
#include "visit.h"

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

/* The same for the start of a call that gets no record. */
void lt_call_skip(s64 ticks)
{
	struct lt_call *top = __this_cpu_read(lt_cpu.top);

	lt_call_waste(ticks);
	if (top && lt_call_is_ours(top))
		top->rare.skipped_callee = true;
}
NOKPROBE_SYMBOL(lt_call_skip);

/*
 * A drill's callee counts wherever it takes its caller's time, even in a softirq, and
 * the caller has passed the filters for it. Any other call must pass them itself, and
 * be made by the target of --within, if there is one.
 */
static nokprobe_inline bool passes(const struct lt_function *fn, u32 callers,
				   u32 direct_callers)
{
	if (fn->plan->within != LT_NONE)
		return fn->scope & callers;
	return (!fn->scope || fn->scope & direct_callers) &&
	       (!fn->filter || lt_filter_passes(fn->filter));
}

/* Counts a call that may not start. */
static noinline bool is_refused(const struct lt_function *fn, u32 callers,
				u32 direct_callers, struct lt_tally *tally)
{
	if (!passes(fn, callers, direct_callers)) {
		tally->filtered++;
		tally->filtered_early++;
		return true;
	}
	if (!READ_ONCE(fn->paused))
		return false;
	tally->missed++;
	tally->withheld++;
	return true;
}
NOKPROBE_SYMBOL(is_refused);

/* Returns NULL, and counts that, if the call is filtered out or missed. */
static __always_inline struct lt_call *begin(const struct lt_site *site,
					     unsigned long frame)
{
	struct lt_call *call, *parent = __this_cpu_read(lt_cpu.top);
	struct lt_function *fn = site->fn;
	struct lt_tally *tally = this_cpu_read(fn->banks->live);
	u32 callers = 0, direct_callers = 0;
	u64 since = 0;

	if (unlikely(parent)) {
		/* What follows varies, and falls in the parent's time. */
		since = lt_clock();
		if (parent->owner == current)
			callers = parent->callers | BIT(parent->fn->index);
		if (lt_call_is_ours(parent))
			direct_callers = parent->rare.direct_callers |
					 BIT(parent->fn->index);
	}
	if (unlikely(READ_ONCE(fn->picky)) &&
	    is_refused(fn, callers, direct_callers, tally))
		return NULL;
	call = lt_pool_get();
	if (unlikely(!call)) {
		tally->missed++;
		return NULL;
	}

	lt_call_set_frame(call, fn, frame);
	call->parent = parent;
	call->generation = tally->generation;
	call->callers = callers;
	call->node = LT_ROOT_NODE;
	if (unlikely(parent)) {
		if (callers)
			call->node = find_node(fn, parent);
		call->rare.direct_callers = direct_callers;
		lt_call_rare(call)->entry_cost_ticks = lt_clock() - since;
	}
	call->irq_count = irq_count();
	call->owner = current;
	lt_task_describe(&call->task, current);
	call->row = site->row;
	lt_log_start(call, site->step);
	WRITE_ONCE(call->fn, fn);
	barrier(); /* An NMI must find the record whole. */
	__this_cpu_write(lt_cpu.top, call);

	call->start_ticks = lt_clock();
	call->log[0].ticks = call->start_ticks;
	return call;
}

struct lt_call *lt_call_begin(const struct lt_site *site, unsigned long frame)
{
	return begin(site, frame);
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
	s64 cost_ticks = rare->entry_cost_ticks + lt_log_cost(call);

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

/* The rare reasons not to count a call. */
static noinline bool is_wanted(struct lt_call *call, struct lt_tally *tally)
{
	if (call->generation != tally->generation)
		return false;
	if (lt_log_raw_ticks(call) - lt_log_cost(call) <
	    call->fn->slower_than_ticks) {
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

/* Of a call that counts, what only one with callers or rare events has. */
static noinline void count_rare(struct lt_call *call, struct lt_tally *tally,
				s64 total_ticks)
{
	unsigned int sum;

	tally->nodes[call->node].self_ticks -= call->rare.children_ticks;
	for (sum = LT_SUM_SLEEP; sum < LT_NR_SUMS; sum++)
		tally->whole.sum_ticks[sum] += call->rare.sum_ticks[sum];
	tally->unfinished -= call->rare.unfinished;
	tally->wrapped += !!call->rare.entry_frame;
	if (call->callers)
		tell_callers(call, total_ticks);
}
NOKPROBE_SYMBOL(count_rare);

/* Adds a call to the tally, and returns what probes added to its time. */
static __always_inline s64 count(struct lt_call *call, struct lt_tally *tally,
				 const struct lt_site *site,
				 struct pt_regs *regs, bool dirty)
{
	s64 total_ticks = lt_log_fold(call, tally);
	s64 cost_ticks = lt_log_raw_ticks(call) - total_ticks;
	struct lt_node *node = &tally->nodes[dirty ? call->node : LT_ROOT_NODE];

	lt_row_add(&tally->whole, total_ticks);
	tally->whole.sum_ticks[LT_SUM_COST] += cost_ticks;
	node->calls++;
	node->total_ticks += total_ticks;
	node->self_ticks += total_ticks;
	if (dirty)
		count_rare(call, tally, total_ticks);
	if (unlikely(total_ticks > tally->slow_floor_ticks))
		lt_slow_keep(tally, call, total_ticks, site, regs);
	return cost_ticks;
}

/*
 * Passes on what probes added, and clears the record. Returns the part of that
 * cost which is not the call's own.
 */
static noinline s64 close_rare(struct lt_call *call, s64 cost_ticks)
{
	struct lt_call_rare *rare = &call->rare;
	s64 others_ticks = rare->nested_cost_ticks - rare->entry_cost_ticks;

	if (call->parent)
		hand_up(call, cost_ticks + rare->entry_cost_ticks);
	__this_cpu_sub(lt_cpu.spent_ticks, rare->guarded_ticks);
	if (rare->stage)
		lt_log_drop_stage(call);
	if (rare->spilled)
		memset(call->row_ticks, 0,
		       (call->fn->nr_rows + 1) * sizeof(s64));
	memset(rare, 0, sizeof(*rare));
	call->dirty = false;
	return others_ticks;
}
NOKPROBE_SYMBOL(close_rare);

/*
 * Ends @call at the time @now; the handler's own cost counts from @since.
 * Returns the tally that has counted it, or NULL. Where @dirty is the constant
 * false, all that is rare compiles away.
 */
static __always_inline struct lt_tally *end(struct lt_call *call,
					    const struct lt_site *site,
					    struct pt_regs *regs, u64 now,
					    u64 since, bool dirty)
{
	struct lt_function *fn = call->fn;
	struct lt_tally *tally = this_cpu_read(fn->banks->live);
	s64 cost_ticks = -since;

	if (dirty)
		lt_log_add(call, fn->return_site->step, now);
	else
		lt_log_push(call, fn->return_site->step, now);
	if (likely(call->generation == tally->generation &&
		   !fn->slower_than_ticks) ||
	    is_wanted(call, tally)) {
		cost_ticks += count(call, tally, site, regs, dirty);
	} else {
		cost_ticks += lt_log_cost(call);
		tally = NULL;
	}
	unlink(call);

	cost_ticks += lt_clock();
	if (dirty)
		cost_ticks -= close_rare(call, cost_ticks);
	__this_cpu_add(lt_cpu.spent_ticks, cost_ticks);
	if (likely(tally))
		tally->overhead_ticks += cost_ticks;
	WRITE_ONCE(call->fn, NULL);
	lt_pool_put(call);
	return tally;
}

/*
 * Ends @call, which is in this CPU's chain, at the time @now. Without @site and
 * @regs it was unwound, and @now may be long past.
 */
void lt_call_end(struct lt_call *call, const struct lt_site *site,
		 struct pt_regs *regs, u64 now)
{
	u64 since = site ? now - site->after_ticks : lt_clock();
	struct lt_tally *tally = end(call, site, regs, now, since, call->dirty);

	if (tally && !site)
		tally->unwound++;
	else if (tally && site->does & LT_DOES_TAIL)
		tally->cut_short++;
}
NOKPROBE_SYMBOL(lt_call_end);

/* Ends @call, whose further hits will not be seen, and counts it as missed. */
void lt_call_withhold(struct lt_call *call)
{
	struct lt_tally *tally = this_cpu_read(call->fn->banks->live);

	if (call->generation == tally->generation) {
		tally->missed++;
		tally->withheld++;
		WRITE_ONCE(call->generation, tally->generation - 1);
	}
	lt_call_end(call, NULL, NULL, lt_clock());
}
NOKPROBE_SYMBOL(lt_call_withhold);

/* Returns 0 if the return is to be caught. */
int lt_call_on_entry(struct kretprobe_instance *ri, struct pt_regs *regs)
{
	struct kretprobe *rp = get_kretprobe(ri);
	struct lt_site *site = container_of(rp, struct lt_site, rp);
	struct lt_call_data *data = (void *)ri->data;

	/* Without rethooks, unregistering clears it before the grace period. */
	if (!IS_ENABLED(CONFIG_KRETPROBE_ON_RETHOOK) && !rp)
		return 1;

	data->fn = site->fn;
	data->frame = lt_site_frame(site, regs);
	if (unlikely(site->does != LT_DOES_ENTRY ||
		     !READ_ONCE(data->fn->measuring)))
		return !lt_visit(site, regs);
	if (likely(begin(site, data->frame)))
		return 0;
	lt_call_skip(lt_site_cost(site));
	return 1;
}
NOKPROBE_SYMBOL(lt_call_on_entry);

int lt_call_on_return(struct kretprobe_instance *ri, struct pt_regs *regs)
{
	u64 now = lt_clock();
	const struct lt_call_data *data = (void *)ri->data;
	struct lt_call *call = __this_cpu_read(lt_cpu.top);
	struct lt_function *fn = data->fn;

	if (unlikely(!READ_ONCE(fn->measuring)))
		return 0;
	lt_compat_set_return_address(ri, regs);
	if (likely(call && call->frame == data->frame && call->fn == fn &&
		   !call->dirty))
		end(call, fn->return_site, regs, now,
		    now - fn->return_site->after_ticks, false);
	else
		lt_visit_return(fn, data->frame, regs, now);
	return 0;
}
NOKPROBE_SYMBOL(lt_call_on_return);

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
