// SPDX-License-Identifier: GPL-2.0-only
/*
 * A call has no record if it was filtered out or missed, or began before
 * measuring did. If more calls run without one than that explains, something has
 * hidden their entries or moved their frames, and no line's time can be trusted.
 *
 * A loop can make any number of hits, so calls are counted at the sites which a
 * call passes at most once. The busiest of those gives a lower bound.
 */

#include "call.h"

#define HANDOFF_BITS 12
#define EARLIER_BITS 11

/*
 * Tasks that have passed a handoff in a call which has no record. The part that
 * they enter next is no new call, on whichever CPU that happens. A key is at most
 * handoff_reach slots after the one that it hashes to.
 */
static unsigned long handoffs[1 << HANDOFF_BITS];
static unsigned int handoff_reach;

/* The highest frame in which each task has had an unmatched hit. */
static struct earlier {
	unsigned long key;
	unsigned long frame;
} earlier[1 << EARLIER_BITS];

void lt_unmatched_reset(void)
{
	memset(handoffs, 0, sizeof(handoffs));
	memset(earlier, 0, sizeof(earlier));
	handoff_reach = 0;
}

static nokprobe_inline unsigned long task_key(const struct lt_function *fn)
{
	return lt_call_key(fn, lt_host_task_key());
}

static nokprobe_inline bool swap_handoff(unsigned long key, unsigned int reach,
					 unsigned long old, unsigned long new)
{
	unsigned long *slot = &handoffs[(hash_long(key, HANDOFF_BITS) + reach) %
					ARRAY_SIZE(handoffs)];

	return READ_ONCE(*slot) == old && cmpxchg(slot, old, new) == old;
}

static nokprobe_inline void add_handoff(const struct lt_function *fn)
{
	unsigned long key = task_key(fn);
	unsigned int reach, seen;

	/* The part of its last handoff may never have been seen. */
	lt_unmatched_enters_part(fn);
	for (reach = 0; !swap_handoff(key, reach, 0, key); reach++)
		if (reach == ARRAY_SIZE(handoffs) - 1)
			return;
	while ((seen = READ_ONCE(handoff_reach)) < reach)
		cmpxchg(&handoff_reach, seen, reach);
}

/* Whether this entry of a part only carries on a call that has no record. */
bool lt_unmatched_enters_part(const struct lt_function *fn)
{
	unsigned long key = task_key(fn);
	unsigned int reach;

	for (reach = 0; reach <= READ_ONCE(handoff_reach); reach++)
		if (swap_handoff(key, reach, key, 0))
			return true;
	return false;
}
NOKPROBE_SYMBOL(lt_unmatched_enters_part);

/*
 * Whether this may be the first that is seen of a call which was open when
 * measuring began, or when the results were last cleared. A task leaves such calls from the lowest
 * frame up. Tasks that share a slot only make the answer yes more often.
 */
static nokprobe_inline bool is_earlier_call(const struct lt_function *fn,
					    unsigned long frame, u32 period)
{
	unsigned long key = task_key(fn) ^ (u64)lt_host_task_id() << 32 ^
			    (u64)period << 16;
	struct earlier *slot = &earlier[hash_long(key, EARLIER_BITS)];

	/* A new task inherits open calls only in a program. */
	if (!fn->in_program && lt_host_task_is_new())
		return false;
	if (READ_ONCE(slot->key) == key && frame <= READ_ONCE(slot->frame))
		return false;
	WRITE_ONCE(slot->key, key);
	WRITE_ONCE(slot->frame, frame);
	return true;
}

void lt_unmatched_hit(const struct lt_site *site, unsigned long frame)
{
	struct lt_stats *stats = lt_host_stats(&site->fn->host);

	if (site->flags & LT_SITE_HANDOFF)
		add_handoff(site->fn);
	if (site->needs_call)
		lt_stats_sites(stats)[lt_site_id(site)].unmatched_hits++;
	if (site->once && is_earlier_call(site->fn, frame, stats->period))
		stats->counters[LT_COUNT_EARLIER]++;
}
NOKPROBE_SYMBOL(lt_unmatched_hit);

/* The least number of calls that ran with no record, and with no reason. */
u64 lt_unmatched_calls(const struct lt_function *fn,
		       const struct lt_stats *stats)
{
	u64 explained = stats->counters[LT_COUNT_FILTERED_EARLY] +
			stats->counters[LT_COUNT_MISSED] +
			stats->counters[LT_COUNT_EARLIER];
	unsigned int i;
	u64 calls = 0;

	for (i = 0; i < fn->layout.shape.nr_sites; i++)
		if (fn->sites[i].once)
			calls = max(calls,
				    lt_stats_sites(stats)[i].unmatched_hits);
	/*
	 * The CPUs' counts are not taken at one instant, and a signal can make a
	 * program hit a probe twice.
	 */
	return calls <= explained + explained / 64 + 2 ? 0 : calls - explained;
}
