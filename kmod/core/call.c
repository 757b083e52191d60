// SPDX-License-Identifier: GPL-2.0-only
/*
 * The life of a call's record:
 *
 *	          enter                       leave
 *	free ---------------> open ---------------------------> folded, and free
 *	       or a hit at    |  ^     or a hit at a LEAVE site,
 *	       a START site   +--+     or unwound
 *	                      hit
 *
 * - Enter takes a record, unless a filter refuses the call or none is free.
 * - A hit appends to the log. A full log is folded at once, and starts again.
 * - A hit at a HANDOFF site lets the next entry, that of a part which the compiler
 *   has split off, move the record to a new frame and not start a call.
 * - Leave folds the log, and tells the caller's record what the call took.
 * - A program can throw or longjmp, a task can exit, and a probe can be missed. Such
 *   a call is unwound: it ends once it is clear that its frame is gone.
 * - A hit that finds no record is counted by unmatched.c.
 *
 * Calibration knows only what the usual events cost. Every other way through here
 * reads the clock first and last, and takes its own time off.
 */

#include "log.h"

/* What a BPF trampoline can put on the stack before it calls the function. */
#define MIN_TRAMPOLINE_BYTES 32
#define MAX_TRAMPOLINE_BYTES 1024

void lt_call_init(struct lt_call *call)
{
	call->limit = call->log + LT_LOG_ROOM;
}

void lt_site_init(struct lt_function *fn, u32 id, u16 flags, u16 row)
{
	u32 timed_row = row == LT_NONE ? fn->layout.shape.nr_rows : row;

	fn->has_open_site |= !!(flags & LT_SITE_OPEN);
	fn->sites[id] = (struct lt_site){
		.fn = fn,
		.position = { lt_site_tag(id), lt_row_offset(timed_row) },
		.flags = flags,
		.row = row,
	};
}

void lt_core_set_state(struct lt_function *fn, bool measuring, bool paused)
{
	WRITE_ONCE(fn->paused, paused);
	WRITE_ONCE(fn->counts_all,
		   measuring && !fn->slower_than_ticks && !fn->follows);
	/* An event that sees either of these also sees the sites' costs. */
	smp_store_release(&fn->measuring, measuring);
	/* The same. */
	smp_store_release(&fn->gated, !measuring || paused || fn->within ||
					      fn->needs_scope || fn->sample ||
					      fn->has_filter);
}

static __always_inline void set_frame(struct lt_call *call,
				      const struct lt_function *fn,
				      unsigned long frame)
{
	call->frame = frame;
	call->key = lt_call_key(fn, frame);
}

static __always_inline void leave_part(struct lt_call *call)
{
	set_frame(call, call->fn,
		  call->extra.outer_frames[--call->extra.nr_parts]);
}

static __always_inline void charge_callee_cost(struct lt_call *call, s64 ticks)
{
	lt_call_charge(call, LT_SUM_COST, ticks);
	call->extra.nested_cost_ticks += ticks;
}

/* The cost of a hit that belongs to no record still falls in some call's time. */
void lt_core_waste(s64 ticks)
{
	struct lt_call *top = lt_host_top();

	lt_host_spend(ticks);
	if (top)
		charge_callee_cost(top, ticks);
}
NOKPROBE_SYMBOL(lt_core_waste);

static nokprobe_inline void waste_hit(const struct lt_site *site, s64 ticks)
{
	struct lt_call *top = lt_host_top();

	lt_core_waste(lt_site_cost(site) + ticks);
	if (site->flags & LT_SITE_START && top &&
	    lt_host_is_running(&top->host))
		top->extra.skipped_callee = true;
}

/* The log */

/* Walks the log without changing any statistics. */
static struct lt_walk read_log(struct lt_call *call, s64 *row_ticks)
{
	call->pos->tag = LT_NOTE_END;
	return lt_log_walk(call->fn, call->log, lt_walk_start(call, true),
			   false, NULL, row_ticks);
}
NOKPROBE_SYMBOL(read_log);

static __always_inline struct lt_walk
fold_log(struct lt_call *call, struct lt_stats *stats, bool has_extra)
{
	call->pos->tag = LT_NOTE_END;
	return lt_log_walk(call->fn, call->log, lt_walk_start(call, has_extra),
			   true, stats, NULL);
}

/* What probes have added to the call since it started. */
static nokprobe_inline s64 cost_so_far(struct lt_call *call)
{
	struct lt_walk walk = read_log(call, NULL);

	return lt_walk_cost(&walk, call) + call->extra.sum_ticks[LT_SUM_COST] -
	       call->extra.logged_ticks[LT_SUM_COST];
}

/* When the call last passed a site. */
static nokprobe_inline u64 last_seen(struct lt_call *call)
{
	return read_log(call, NULL).site_ticks;
}

/* The same, moved on by what probes have cost since, which will be taken off. */
static nokprobe_inline u64 last_seen_with_cost(struct lt_call *call)
{
	struct lt_walk walk = read_log(call, NULL);
	const struct lt_entry *note = call->pos;
	u64 ticks = walk.site_ticks +
		    call->fn->sites[lt_tag_site(walk.at.tag)].after_ticks;

	while (note > call->log && (--note)->tag < lt_site_tag(0))
		if (note->tag == LT_NOTE_SUM + LT_SUM_COST)
			ticks += note->ticks;
	return ticks + call->extra.sum_ticks[LT_SUM_COST] -
	       call->extra.logged_ticks[LT_SUM_COST];
}

/* Logs a site after what was charged. Unless the call ends, resume() must follow. */
static void log_site(struct lt_call *call, const struct lt_site *site,
		     u64 ticks)
{
	struct lt_call_extra *extra = &call->extra;
	unsigned int sum;

	for (sum = 0; !call->limit && sum < LT_NR_SUMS; sum++) {
		s64 delta = extra->sum_ticks[sum] - extra->logged_ticks[sum];

		extra->logged_ticks[sum] += delta;
		if (delta)
			lt_log_push(call, LT_NOTE_SUM + sum, delta);
	}
	call->limit = call->log + LT_LOG_ROOM;
	lt_log_push(call, site->position.tag, ticks);
}
NOKPROBE_SYMBOL(log_site);

/*
 * Where a piece of the log goes, or NULL. A call that may yet turn out too fast, or
 * return the wrong value, keeps its pieces in pending statistics of its own.
 */
static nokprobe_inline struct lt_stats *stats_for_piece(struct lt_call *call,
							s64 total_ticks)
{
	struct lt_call_extra *extra = &call->extra;
	struct lt_function *fn = call->fn;
	struct lt_stats *stats = lt_host_stats(&fn->host);
	unsigned int i;

	if (call->generation != stats->generation || extra->lost ||
	    extra->rejected)
		return NULL;
	if (extra->pending)
		return extra->pending;
	if (!fn->tests_result &&
	    (!fn->slower_than_ticks || total_ticks >= fn->slower_than_ticks ||
	     extra->spilled))
		return stats;
	for (i = 0; i < fn->nr_pending && !extra->pending; i++)
		if (!READ_ONCE(fn->pending[i]->taken) &&
		    !cmpxchg(&fn->pending[i]->taken, 0, 1))
			extra->pending = fn->pending[i];
	extra->lost = !extra->pending;
	return extra->pending;
}

/* Folds a full log, and starts it again. */
static void spill(struct lt_call *call)
{
	struct lt_call_extra *extra = &call->extra;
	struct lt_walk walk = read_log(call, call->row_ticks);
	s64 cost_ticks = lt_walk_cost(&walk, call);
	s64 own_ticks = cost_ticks - extra->nested_cost_ticks;
	struct lt_stats *stats =
		stats_for_piece(call, walk.site_ticks - call->start_ticks -
					      cost_ticks);

	if (stats)
		fold_log(call, stats, true);
	if (stats && !extra->pending &&
	    extra->last_period != stats->period + 1) {
		extra->last_period = stats->period + 1;
		extra->first_period = extra->first_period ?: extra->last_period;
		stats->counters[LT_COUNT_UNFINISHED]++;
	}
	lt_host_spend(own_ticks - extra->spent_ticks);
	extra->spent_ticks = own_ticks;
	extra->walk = walk;
	extra->spilled = true;
	call->pos = call->log;
}
NOKPROBE_SYMBOL(spill);

/* Ends a slow path that began at @since, and takes its time off the call. */
static void resume(struct lt_call *call, u64 since)
{
	bool has_room = call->fn->sites[lt_tag_site(call->start.tag)].room;
	struct lt_call_extra *extra = lt_call_extra(call);
	s64 ticks;

	if (call->pos >= call->log + LT_LOG_ROOM)
		spill(call);
	ticks = lt_host_clock() - since + call->fn->resume_ticks;
	extra->sum_ticks[LT_SUM_COST] += ticks;
	extra->logged_ticks[LT_SUM_COST] += ticks;
	lt_log_push(call, LT_NOTE_SUM + LT_SUM_COST, ticks);
	call->room = call->limit && has_room ? call->limit - call->pos : 0;
}
NOKPROBE_SYMBOL(resume);

/*
 * The row that a call of @fn was in at @now, or LT_NONE, and when it entered it. The
 * call may be running or ending on another CPU, so this checks a @copy of its log.
 */
u32 lt_call_peek(const struct lt_call *call, const struct lt_function *fn,
		 u64 now, struct lt_entry copy[LT_LOG_SIZE], u64 *since)
{
	/* A torn value only misstates one row or age. */
	struct lt_walk walk = data_race(lt_walk_start(call, true));
	u32 row, i, nr = READ_ONCE(call->pos) - call->log;

	for (i = 0; i < nr && i < LT_LOG_SIZE - 1; i++) {
		copy[i].tag = READ_ONCE(call->log[i].tag);
		copy[i].ticks = READ_ONCE(call->log[i].ticks);
		/* It goes on logging after its session has stopped. */
		if (copy[i].tag >= lt_site_tag(0) && copy[i].ticks > now)
			break;
	}
	copy[i].tag = LT_NOTE_END;
	if (lt_tag_site(walk.at.tag) >= fn->layout.shape.nr_sites)
		return LT_NONE;
	walk = lt_log_walk(fn, copy, walk, false, NULL, NULL);
	*since = walk.row_ticks;
	row = lt_offset_row(walk.at.row_offset);
	return row < fn->layout.shape.nr_rows ? row : LT_NONE;
}

/* Starting a call */

static __always_inline u64 caller_bit(const struct lt_function *fn)
{
	return 1ULL << fn->index % 64;
}

/* The newest call of @fn from @call down. The bits of @callers spare most searches. */
static nokprobe_inline struct lt_call *
find_caller(struct lt_call *call, u64 callers, const struct lt_function *fn)
{
	if (!(callers & caller_bit(fn)))
		return NULL;
	while (call && call->fn != fn)
		call = call->parent;
	return call;
}

static nokprobe_inline u32 find_node(struct lt_function *fn,
				     const struct lt_call *parent)
{
	u32 key = parent->fn->index * LT_NR_NODES + parent->extra.node + 1;
	u32 node;

	if (parent->extra.node == LT_NO_NODE)
		return LT_NO_NODE;
	for (node = LT_ROOT_NODE + 1; node < LT_NO_NODE; node++) {
		u32 *slot = &fn->node_parents[node];

		if ((READ_ONCE(*slot) ?: cmpxchg(slot, 0, key) ?: key) == key)
			break;
	}
	return node;
}

/* The clock is hashed twice, so that no period of the calls can show in the result. */
static nokprobe_inline bool is_drawn(u32 sample)
{
	u64 random = hash_long(lt_host_clock(), 32);

	return !((u64)hash_long(random ^ random << 29, 32) * sample >> 32);
}

/*
 * A drill's callee counts wherever it takes its caller's time, even in a softirq, and
 * the caller has passed the filters for it. Any other call must pass them itself, and
 * be made by the target of --within, if there is one.
 */
static nokprobe_inline bool is_selected(const struct lt_function *fn,
					u64 callers, bool in_scope)
{
	if (fn->within)
		return find_caller(lt_host_top(), callers, fn->within);
	return (in_scope || !fn->needs_scope) &&
	       (!fn->sample || fn->has_open_site ||
		is_drawn(READ_ONCE(fn->sample))) &&
	       (!fn->has_filter || lt_host_accepts(&fn->host));
}

static nokprobe_inline struct lt_call *filter_out(struct lt_stats *stats)
{
	stats->counters[LT_COUNT_FILTERED]++;
	stats->counters[LT_COUNT_FILTERED_EARLY]++;
	return NULL;
}

/*
 * A record for a new call, linked to its caller's. Counts a call that gets none. Only
 * a function with values needs the @hit.
 */
static noinline struct lt_call *admit(struct lt_function *fn,
				      const struct lt_hit *hit)
{
	struct lt_stats *stats = lt_host_stats(&fn->host);
	struct lt_call *call, *parent = lt_host_top();
	u64 callers = 0, since = 0;
	bool in_scope = false;

	if (parent) {
		/* What follows varies, and falls in the parent's time. */
		since = lt_host_clock();
		if (lt_host_is_current(&parent->host) &&
		    !parent->extra.rejected)
			callers = parent->extra.callers |
				  caller_bit(parent->fn);
		in_scope = lt_host_is_running(&parent->host) &&
			   (parent->extra.in_scope || parent->fn->is_scope);
	}
	if (!is_selected(fn, callers, in_scope))
		return filter_out(stats);
	if (READ_ONCE(fn->paused)) {
		stats->counters[LT_COUNT_WITHHELD]++;
		call = NULL;
	} else {
		call = lt_host_take_spare() ?: lt_host_take_record();
	}
	stats->counters[LT_COUNT_MISSED] += !call;
	if (call && fn->values && !lt_values_at_entry(call, hit)) {
		lt_host_put_record(call);
		return filter_out(stats);
	}
	/* It keeps its record, so that it is drawn only once. */
	if (call && fn->sample && fn->has_open_site &&
	    !is_drawn(READ_ONCE(fn->sample)))
		lt_call_extra(call)->rejected = true;
	if (!call || !parent)
		return call;
	call->parent = parent;
	call->extra.callers = callers;
	call->extra.in_scope = in_scope;
	call->extra.node = callers ? find_node(fn, parent) : LT_ROOT_NODE;
	lt_call_extra(call)->entry_cost_ticks = lt_host_clock() - since;
	return call;
}
NOKPROBE_SYMBOL(admit);

static __always_inline void
open_call(struct lt_call *call, const struct lt_site *site, unsigned long frame)
{
	struct lt_function *fn = site->fn;

	set_frame(call, fn, frame);
	call->generation = lt_host_stats(&fn->host)->generation;
	call->start = site->position;
	call->pos = call->log;
	call->room = site->room;
	lt_host_claim(&call->host, &call->task);
	WRITE_ONCE(call->fn, fn);
	lt_host_set_top(call);
	call->start_ticks = lt_host_clock();
}

static noinline int enter_slowly(const struct lt_site *site,
				 unsigned long frame)
{
	struct lt_call *call;
	unsigned long flags;

	if (!READ_ONCE(site->fn->measuring)) {
		lt_host_spend(lt_site_cost(site));
		return 1;
	}
	flags = lt_host_block_interrupts();
	call = admit(site->fn, NULL);
	if (call)
		open_call(call, site, frame);
	else
		waste_hit(site, 0);
	lt_host_allow_interrupts(flags);
	return !call;
}
NOKPROBE_SYMBOL(enter_slowly);

/*
 * Starts a call that lt_core_leave() will end. Returns 0 if it got a record. @site is
 * an entry and no more, and has a row unless the function has none.
 */
int lt_core_enter(const struct lt_site *site, unsigned long frame)
{
	struct lt_call *call;

	lt_host_assert_exclusive();
	if (unlikely(lt_host_top() || READ_ONCE(site->fn->gated)))
		return enter_slowly(site, frame);
	call = lt_host_take_spare();
	if (unlikely(!call))
		return enter_slowly(site, frame);
	open_call(call, site, frame);
	return 0;
}
NOKPROBE_SYMBOL(lt_core_enter);

/* Ending a call */

/*
 * Gives the parent's line what is due to it so far. @cost_ticks is what probes have
 * added since the call started.
 */
static void hand_up(struct lt_call *call, s64 cost_ticks)
{
	struct lt_call_extra *extra = lt_call_extra(call);
	unsigned int sum;

	for (sum = 0; sum <= LT_SUM_COST; sum++) {
		s64 due = sum == LT_SUM_COST ?
				  cost_ticks + extra->entry_cost_ticks :
				  extra->sum_ticks[sum];
		s64 delta = due - extra->handed_ticks[sum];

		extra->handed_ticks[sum] = due;
		lt_call_charge(call->parent, sum, delta);
		if (sum == LT_SUM_COST)
			call->parent->extra.nested_cost_ticks += delta;
	}
}
NOKPROBE_SYMBOL(hand_up);

/* The less common reasons not to count a call that ended at @now. */
static noinline bool is_wanted(struct lt_call *call, struct lt_stats *stats,
			       u64 now)
{
	if (call->generation != stats->generation)
		return false;
	if (call->extra.rejected ||
	    (call->fn->slower_than_ticks &&
	     (s64)(now - call->start_ticks) - cost_so_far(call) <
		     call->fn->slower_than_ticks)) {
		stats->counters[LT_COUNT_FILTERED]++;
		return false;
	}
	if (call->extra.lost) {
		stats->counters[LT_COUNT_MISSED]++;
		return false;
	}
	if (call->extra.pending)
		lt_stats_merge(stats, call->extra.pending);
	return true;
}
NOKPROBE_SYMBOL(is_wanted);

/* Adds a whole call to @row. Unless it @has_extra, only its cost is not 0. */
static __always_inline void count_whole(struct lt_row *row,
					const struct lt_call *call,
					bool has_extra, s64 total_ticks,
					s64 cost_ticks)
{
	unsigned int sum;

	lt_row_add(row, total_ticks);
	row->sum_ticks[LT_SUM_COST] += cost_ticks;
	for (sum = 0; has_extra && sum < LT_NR_SUMS; sum++)
		if (sum != LT_SUM_COST)
			row->sum_ticks[sum] += call->extra.sum_ticks[sum];
}

/* Whether the return register holds the result of a call that ends at @site. */
static nokprobe_inline bool has_result(const struct lt_call *call,
				       const struct lt_site *site)
{
	if (site == call->fn->return_site)
		return call->fn->sites[lt_tag_site(call->start.tag)].has_result;
	return site && site->flags & LT_SITE_LEAVE && site->has_result;
}

static noinline struct lt_row *error_row(struct lt_stats *stats, u32 error)
{
	const struct lt_value value = { .number = -(u64)error,
					.form = LT_NUMBER };

	return lt_groups_find(lt_stats_errors(stats), LT_NR_ERRORS, &value);
}
NOKPROBE_SYMBOL(error_row);

/* A function that fails often mostly does so in one way, which then comes first. */
static __always_inline void count_error(const struct lt_call *call,
					struct lt_stats *stats,
					const struct lt_site *site, u64 result,
					bool usual, s64 total_ticks,
					s64 cost_ticks)
{
	u32 error = lt_errno_of(result, call->fn->result_bytes);
	struct lt_group *first = lt_stats_errors(stats);

	if (error && has_result(call, usual ? call->fn->return_site : site))
		count_whole(first->value.number == -(u64)error ?
				    &first->row :
				    error_row(stats, error),
			    call, !usual, total_ticks, cost_ticks);
}

static nokprobe_inline void count_extra(struct lt_call *call,
					struct lt_stats *stats, s64 total_ticks,
					s64 cost_ticks)
{
	const struct lt_shape *shape = &call->fn->layout.shape;
	const struct lt_call_extra *extra = &call->extra;
	struct lt_node *node = &stats->nodes[extra->node];
	struct lt_call *outer;

	node->calls++;
	node->total_ticks += total_ticks;
	node->children_ticks += extra->children_ticks;
	if (shape->has_groups)
		count_whole(
			lt_groups_find(lt_stats_groups(stats), LT_NR_GROUPS,
				       &call->values[call->fn->grouped_value]),
			call, true, total_ticks, cost_ticks);
	if (shape->has_stacks)
		lt_stack_sums_merge(lt_stats_stacks(stats), call->stacks);
	stats->counters[LT_COUNT_UNFINISHED] -= extra->last_period ==
						stats->period + 1;
	stats->counters[LT_COUNT_CONTINUED] +=
		extra->first_period && extra->first_period != stats->period + 1;
	stats->counters[LT_COUNT_WRAPPED] += !!extra->entry_frame;
	if (extra->callers && call->parent)
		lt_call_extra(call->parent)->children_ticks += total_ticks;
	outer = find_caller(call->parent, extra->callers, call->fn);
	if (outer)
		lt_call_charge(outer, LT_SUM_RECURSIVE, total_ticks);
}

static void describe_call(struct lt_slow_call *slow, struct lt_call *call,
			  const struct lt_site *site, void *context)
{
	const struct lt_shape *shape = &call->fn->layout.shape;

	memcpy(slow->measure_ticks, call->extra.sum_ticks,
	       sizeof(slow->measure_ticks));
	slow->age_ticks = lt_host_clock() - call->start_ticks;
	slow->task = call->task;
	lt_host_describe_slow(slow, call, site, context);
	memcpy(slow->row_ticks, call->row_ticks,
	       (shape->nr_rows + 1) * sizeof(s64));
	read_log(call, slow->row_ticks);
	if (shape->nr_values)
		memcpy(lt_slow_values(shape, slow), call->values,
		       shape->nr_values * sizeof(*call->values));
	if (shape->has_stacks)
		memcpy((void *)lt_slow_stacks(shape, slow), call->stacks,
		       lt_stack_sums_bytes(LT_CALL_STACKS));
}
NOKPROBE_SYMBOL(describe_call);

static noinline void keep_slow_call(struct lt_call *call,
				    struct lt_stats *stats, s64 total_ticks,
				    const struct lt_site *site, void *context)
{
	describe_call(lt_stats_add_slow(stats, total_ticks), call, site,
		      context);
}
NOKPROBE_SYMBOL(keep_slow_call);

static nokprobe_inline void follow_call(struct lt_call *call, s64 total_ticks,
					const struct lt_site *site,
					void *context)
{
	struct lt_slow_call *slow = lt_host_follow_begin(call->fn);

	if (!slow)
		return;
	slow->total_ticks = total_ticks;
	describe_call(slow, call, site, context);
	lt_host_follow_end(slow);
}

/* Inlined calls in one frame need not end in order. */
static nokprobe_inline void unlink_call(struct lt_call *call)
{
	struct lt_call *child = lt_host_top();

	if (child == call) {
		lt_host_set_top(call->parent);
		return;
	}
	while (child->parent != call)
		child = child->parent;
	child->parent = call->parent;
}

/* Clears the record. Returns the part of @cost_ticks that is not the call's own. */
static nokprobe_inline s64 close_extra(struct lt_call *call, s64 cost_ticks)
{
	struct lt_call_extra *extra = &call->extra;
	s64 others_ticks = extra->nested_cost_ticks - extra->entry_cost_ticks;

	if (call->parent)
		hand_up(call, cost_ticks);
	lt_host_spend(-extra->spent_ticks);
	if (extra->pending) {
		lt_stats_clear(extra->pending);
		/* The next call that takes them finds them cleared. */
		smp_store_release(&extra->pending->taken, 0);
	}
	if (extra->spilled)
		memset(call->row_ticks, 0,
		       (call->fn->layout.shape.nr_rows + 1) * sizeof(s64));
	if (call->stacks)
		lt_stack_sums_clear(call->stacks);
	memset(extra, 0, sizeof(*extra));
	call->parent = NULL;
	call->has_extra = false;
	return others_ticks;
}

/*
 * Ends @call, whose return is in its log, and returns whether it counted. The cost
 * of this event counts from @since. Where @usual is the constant true, the call is
 * known to count, has no extra and has left the chain, and all else compiles away.
 */
static __always_inline bool close_call(struct lt_call *call,
				       struct lt_stats *stats,
				       const struct lt_site *site,
				       void *context, u64 since, bool usual)
{
	u64 now = call->pos[-1].ticks;
	bool counts = usual ||
		      (call->generation == stats->generation &&
		       !call->fn->slower_than_ticks &&
		       !call->fn->tests_result && !call->extra.rejected) ||
		      is_wanted(call, stats, now);
	struct lt_call *parent = usual ? NULL : call->parent;
	s64 cost_ticks, last_ticks;

	if (counts) {
		s64 total_ticks = fold_log(call, stats, !usual).total_ticks;

		cost_ticks = now - call->start_ticks - total_ticks;
		count_whole(&stats->whole, call, !usual, total_ticks,
			    cost_ticks);
		if (!usual)
			count_extra(call, stats, total_ticks, cost_ticks);
		/* This one test rules out most results of either size. */
		if ((usual || site) && (s32)lt_host_result(context) < 0)
			count_error(call, stats, site, lt_host_result(context),
				    usual, total_ticks, cost_ticks);
		if (unlikely(total_ticks > stats->slow_floor_ticks))
			keep_slow_call(call, stats, total_ticks, site, context);
		if (!usual && call->fn->follows)
			follow_call(call, total_ticks, site, context);
	} else {
		cost_ticks = cost_so_far(call);
	}
	if (!usual)
		unlink_call(call);
	if (!usual && call->has_extra)
		cost_ticks -= close_extra(call, cost_ticks);

	last_ticks = lt_host_clock() - since;
	if (parent)
		charge_callee_cost(parent, last_ticks);
	cost_ticks += last_ticks;
	lt_host_spend(cost_ticks);
	if (counts)
		stats->counters[LT_COUNT_OVERHEAD_TICKS] += cost_ticks;
	WRITE_ONCE(call->fn, NULL);
	lt_host_put_record(call);
	return counts;
}

/* Ends @call at @now. Without a @site it was unwound, and @now may be long past. */
static void end_call(struct lt_call *call, const struct lt_site *site,
		     void *context, u64 now)
{
	u64 since = site ? now - site->after_ticks : lt_host_clock();
	struct lt_stats *stats = lt_host_stats(&call->fn->host);

	/* The log's last pair assumes the cost of a return hook, but none ran. */
	if (!site)
		lt_call_charge(call, LT_SUM_COST,
			       -call->fn->return_site->before_ticks);
	log_site(call, call->fn->return_site, now);
	if (call->fn->values)
		lt_call_extra(call)->rejected |=
			!lt_values_at_return(call, has_result(call, site),
					     site ? lt_host_result(context) :
						    0);
	if (!close_call(call, stats, site, context, since, false))
		return;
	if (!site)
		stats->counters[LT_COUNT_UNWOUND]++;
	else if (site->flags & LT_SITE_TAIL)
		stats->counters[LT_COUNT_CUT_SHORT]++;
}
NOKPROBE_SYMBOL(end_call);

/* Finding a record, and unwinding those whose frames are gone */

/* The record of @fn in @frame, or NULL. Any newer ones are then in that frame. */
static struct lt_call *find_call(const struct lt_function *fn,
				 unsigned long frame, u64 now)
{
	struct lt_call *call, *newer;

	for (call = lt_host_top(); call; call = call->parent) {
		if (call->fn == fn && call->frame == frame)
			break;
		/* Do not search a program's recursion, which may be deep. */
		if (call->fn->in_program && call->frame != frame)
			return NULL;
	}
	if (!call)
		return NULL;
	while (lt_host_top()->frame != frame)
		end_call(lt_host_top(), NULL, NULL, now);
	/* An inlined call can stay open while its host goes on to another line. */
	for (newer = lt_host_top(); newer != call; newer = newer->parent)
		hand_up(newer, cost_so_far(newer));
	return call;
}
NOKPROBE_SYMBOL(find_call);

/* The record of @fn in the newest frame, for when no frame address is known. */
static nokprobe_inline struct lt_call *find_newest(const struct lt_function *fn)
{
	struct lt_call *top = lt_host_top(), *call;

	for (call = top; call && call->frame == top->frame; call = call->parent)
		if (call->fn == fn)
			return lt_host_is_running(&call->host) ? call : NULL;
	return NULL;
}

/*
 * For a BPF fexit program, a trampoline takes over after the function's entry and
 * calls the rest of it, which so runs in a lower frame. A first hit in such a frame
 * moves the newest call there. It cannot belong to a recursive call, since that
 * would have a record, or be known to have none.
 */
static nokprobe_inline struct lt_call *
follow_trampoline(const struct lt_function *fn, unsigned long frame)
{
	struct lt_call *call = lt_host_top();

	if (!call || call->fn != fn || fn->in_program ||
	    !lt_host_is_running(&call->host) ||
	    call->frame - frame < MIN_TRAMPOLINE_BYTES ||
	    call->frame - frame > MAX_TRAMPOLINE_BYTES ||
	    call->extra.skipped_callee || call->extra.entry_frame ||
	    call->extra.nr_parts || last_seen(call) != call->start_ticks)
		return NULL;
	lt_call_extra(call)->entry_frame = call->frame;
	set_frame(call, fn, frame);
	return call;
}

/* Where the call of @fn that was entered in @entry_frame has been running. */
static nokprobe_inline unsigned long body_frame(const struct lt_function *fn,
						unsigned long entry_frame)
{
	const struct lt_call *call;

	for (call = lt_host_top(); call; call = call->parent)
		if (call->fn == fn && (call->frame == entry_frame ||
				       call->extra.entry_frame == entry_frame))
			return call->frame;
	return entry_frame;
}

static nokprobe_inline bool is_gone(struct lt_call *call, unsigned long frame,
				    bool on_signal_stack)
{
	if (!call->fn->in_program)
		return true;
	if (call->extra.on_signal_stack != on_signal_stack)
		return call->extra.on_signal_stack;
	while (call->extra.nr_parts && call->frame < frame)
		leave_part(call);
	return call->frame < frame;
}

/*
 * A program now runs in @frame, so its calls below that are gone. They end when they
 * were last seen: what came later belongs to the caller that lives on.
 */
void lt_core_unwind_to(unsigned long frame, bool on_signal_stack)
{
	struct lt_call *call = lt_host_top();
	s64 later_ticks[LT_NR_MEASURES];
	unsigned int i;
	u64 seen;

	lt_host_assert_exclusive();
	if (!call || !is_gone(call, frame, on_signal_stack))
		return;
	seen = last_seen_with_cost(call);
	for (i = 0; i < LT_NR_MEASURES; i++) {
		later_ticks[i] = call->extra.sum_ticks[i] -
				 call->extra.logged_ticks[i];
		call->extra.sum_ticks[i] -= later_ticks[i];
	}
	do {
		end_call(call, NULL, NULL,
			 max(seen, last_seen_with_cost(call)));
		call = lt_host_top();
	} while (call && is_gone(call, frame, on_signal_stack));
	for (i = 0; call && i < LT_NR_MEASURES; i++)
		lt_call_charge(call, i, later_ticks[i]);
}
NOKPROBE_SYMBOL(lt_core_unwind_to);

/* Ends the running task's calls, which will have no more hits. */
void lt_core_end_calls(enum lt_ending ending)
{
	struct lt_call *call, *parent;

	lt_host_assert_exclusive();
	for (call = lt_host_top(); call; call = parent) {
		struct lt_stats *stats = lt_host_stats(&call->fn->host);

		parent = call->parent;
		if (!READ_ONCE(call->fn->measuring) ||
		    (ending != LT_END_TASK && !call->fn->in_program))
			continue;
		if (ending == LT_END_PROBES &&
		    call->generation == stats->generation) {
			stats->counters[LT_COUNT_MISSED]++;
			stats->counters[LT_COUNT_WITHHELD]++;
			WRITE_ONCE(call->generation, stats->generation - 1);
		}
		end_call(call, NULL, NULL, lt_host_clock());
	}
}
NOKPROBE_SYMBOL(lt_core_end_calls);

/* Leaving */

static nokprobe_inline void
leave_frame(struct lt_function *fn, unsigned long frame, u64 now, void *context)
{
	struct lt_call *call = find_call(fn, body_frame(fn, frame), now);

	if (!call)
		return;
	while (lt_host_top() != call)
		end_call(lt_host_top(), NULL, NULL, now);
	if (call->extra.nr_parts) {
		leave_part(call);
		resume(call, now - lt_site_cost(fn->return_site));
	} else {
		set_frame(call, fn, frame);
		end_call(call, fn->return_site, context, now);
	}
}

static noinline int leave_slowly(struct lt_function *fn, unsigned long frame,
				 u64 now, void *context)
{
	unsigned long flags = lt_host_block_interrupts();

	if (READ_ONCE(fn->measuring))
		leave_frame(fn, frame, now, context);
	lt_host_allow_interrupts(flags);
	return 0;
}
NOKPROBE_SYMBOL(leave_slowly);

/* The function that was entered in @frame returned at @now. Always gives 0. */
int lt_core_leave(struct lt_function *fn, unsigned long frame, u64 now,
		  void *context)
{
	struct lt_stats *stats = lt_host_stats(&fn->host);
	const struct lt_site *site = fn->return_site;
	struct lt_call *call = lt_host_top();

	lt_host_assert_exclusive();
	/* From here on no interrupt finds the call, and gives it an extra. */
	lt_host_set_top(NULL);
	barrier();
	if (unlikely(!call || call->frame != frame || call->fn != fn ||
		     call->has_extra || call->generation != stats->generation ||
		     !READ_ONCE(fn->counts_all))) {
		lt_host_set_top(call);
		return leave_slowly(fn, frame, now, context);
	}
	lt_log_push(call, site->position.tag, now);
	close_call(call, stats, site, context, now - site->after_ticks, true);
	return 0;
}
NOKPROBE_SYMBOL(lt_core_leave);

/* The slow path of a hit */

struct hit_state {
	struct lt_hit *hit;
	struct lt_call *call;
	bool logged; /* the site is in the log, which accounts for its cost */
	bool new_frame;
};

static nokprobe_inline void pass_site(struct hit_state *s)
{
	const struct lt_site *site = s->hit->site;
	struct lt_call *call = s->call;
	struct lt_position *at = call->extra.spilled ? &call->extra.walk.at :
						       &call->start;

	if (site->row == LT_NONE)
		return;
	/* Time before the first row goes to that row. */
	if (at->row_offset == site->fn->return_site->position.row_offset)
		at->row_offset = site->position.row_offset;
	log_site(call, site, s->hit->ticks);
	s->logged = true;
}

/* The log's last pair assumes the cost of a return hook. This puts it right. */
static nokprobe_inline void end_at_site(struct hit_state *s, s64 before_ticks)
{
	const struct lt_site *site = s->hit->site;

	lt_call_charge(s->call, LT_SUM_COST,
		       before_ticks - site->fn->return_site->before_ticks);
	end_call(s->call, site, s->hit->context, s->hit->ticks);
	s->call = NULL;
}

static nokprobe_inline void start_at_site(struct hit_state *s)
{
	struct lt_hit *hit = s->hit;
	struct lt_call *call = admit(hit->site->fn, hit);

	s->call = call;
	if (!call)
		return;
	open_call(call, hit->site, hit->frame);
	lt_call_extra(call)->entry_cost_ticks = hit->site->before_ticks +
						call->start_ticks - hit->ticks;
	call->extra.on_signal_stack = hit->on_signal_stack;
	/* Its first row must come to pass_site(). */
	if (hit->site->row == LT_NONE)
		call->limit = NULL;
	hit->ticks = call->start_ticks;
	s->logged = true;
	s->new_frame = true;
}

/*
 * The site starts a call where one of the same function is still open. Both take the
 * hit off their own times, but only the new one tells the caller.
 */
static nokprobe_inline void end_earlier_call(struct hit_state *s)
{
	lt_call_extra(s->call)->entry_cost_ticks -= lt_site_cost(s->hit->site);
	end_at_site(s, s->hit->site->before_ticks);
	s->hit->ticks = lt_host_clock();
}

/* Whether this entry only carries on a call that has passed a handoff. */
static nokprobe_inline bool enter_part(struct hit_state *s)
{
	struct lt_function *fn = s->hit->site->fn;
	struct lt_call *call = find_newest(fn);

	if (!call || !call->extra.handoff)
		return lt_unmatched_enters_part(fn);
	call->extra.handoff = false;
	if (call->frame != s->hit->frame) {
		if (call->extra.nr_parts == LT_MAX_PARTS)
			return false;
		call->extra.outer_frames[call->extra.nr_parts++] = call->frame;
		set_frame(call, fn, s->hit->frame);
		s->new_frame = true;
	}
	s->call = call;
	pass_site(s);
	return true;
}

static nokprobe_inline void enter_function(struct hit_state *s)
{
	const struct lt_call *top = lt_host_top();
	const struct lt_hit *hit = s->hit;

	if (hit->site->flags & LT_SITE_PART && enter_part(s))
		return;
	/*
	 * Only a tail jump brings a program's new call into a frame that is in use.
	 * One return is to come there, so each function keeps only its latest call.
	 */
	if (hit->site->fn->in_program && top && top->extra.tailed)
		s->call = find_call(hit->site->fn, hit->frame, hit->ticks);
	else if (hit->site->fn->in_program)
		lt_core_unwind_to(hit->frame + 1, hit->on_signal_stack);
	if (s->call)
		end_earlier_call(s);
	start_at_site(s);
}

/* Finds or starts the call that the hit belongs to, and logs the site in it. */
static nokprobe_inline void arrive(struct hit_state *s)
{
	const struct lt_hit *hit = s->hit;
	const struct lt_site *site = hit->site;

	if (hit->frame && site->fn->in_program)
		lt_core_unwind_to(hit->frame, hit->on_signal_stack);
	if (site->flags & LT_SITE_ENTRY) {
		enter_function(s);
		return;
	}
	s->call = hit->frame ? find_call(site->fn, hit->frame, hit->ticks) :
			       find_newest(site->fn);
	if (!s->call && hit->frame && site->needs_call)
		s->call = follow_trampoline(site->fn, hit->frame);
	if (s->call && site->flags & LT_SITE_ENTER)
		end_earlier_call(s);
	if (s->call)
		pass_site(s);
	else if (site->flags & LT_SITE_START)
		start_at_site(s);
}

/* Returns false if the call is still open. */
static nokprobe_inline bool leave_at_site(struct hit_state *s)
{
	const struct lt_site *site = s->hit->site;

	if ((site->fn->in_program || site->flags & LT_SITE_TAIL) &&
	    s->call->extra.nr_parts) {
		leave_part(s->call);
		return false;
	}
	if (s->hit->returns_to_site) {
		lt_call_extra(s->call)->tailed = true;
		return false;
	}
	end_at_site(s, s->logged ? -site->after_ticks : site->before_ticks);
	return true;
}

/*
 * Any hit of any site. Returns true if a call has started, or has a new frame.
 * Interrupts must have been blocked since before the hit's time was read.
 */
bool lt_core_hit(struct lt_hit *hit)
{
	const struct lt_site *site = hit->site;
	struct hit_state s = { .hit = hit };

	lt_host_assert_exclusive();
	if (!READ_ONCE(site->fn->measuring)) {
		lt_host_spend(lt_site_cost(site));
		return false;
	}
	arrive(&s);
	if (!s.call) {
		lt_unmatched_hit(site, hit->frame);
		waste_hit(site, lt_host_clock() - hit->ticks);
		return false;
	}
	/* This goes into the log, so that it counts only if its call does. */
	if (hit->callee && s.logged)
		lt_log_push(s.call, LT_NOTE_CALLEE, hit->callee);
	if (site->flags & LT_SITE_HANDOFF)
		lt_call_extra(s.call)->handoff = true;
	if (site->flags & LT_SITE_LEAVE && leave_at_site(&s))
		return false;
	resume(s.call, hit->ticks - (s.logged ? 0 : lt_site_cost(site)));
	return s.new_frame;
}
NOKPROBE_SYMBOL(lt_core_hit);
