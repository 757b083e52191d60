// SPDX-License-Identifier: GPL-2.0-only
/*
 * A call has no record if it was filtered out or missed, or began before
 * measuring did. If more calls run without one than that explains, something has
 * hidden their entries or moved their frames, and no line's time can be trusted.
 *
 * A loop can make any number of hits, so calls are counted at the sites which a
 * call passes at most once. The busiest of those gives a lower bound.
 */

#include <linux/hash.h>

#include "call.h"
#include "stray.h"

#define HANDOFF_BITS 12
#define EARLIER_BITS 11

/*
 * Tasks that have passed a handoff in a call which has no record. The part that
 * they enter next is no new call, on whichever CPU that happens. A key is at most
 * handoff_reach slots after the one that it hashes to.
 */
static unsigned long handoffs[1 << HANDOFF_BITS];
static unsigned int handoff_reach;

/* The highest frame in which each task has had a stray hit. */
static struct earlier {
	unsigned long key;
	unsigned long frame;
} earlier[1 << EARLIER_BITS];

static u64 begun_ns;

void lt_stray_init(void)
{
	memset(handoffs, 0, sizeof(handoffs));
	memset(earlier, 0, sizeof(earlier));
	handoff_reach = 0;
	lt_stray_count_from(ktime_get_ns());
}

/* Tasks that are created after @ns have no call from before the last reset. */
void lt_stray_count_from(u64 ns)
{
	WRITE_ONCE(begun_ns, ns);
}

/* An interrupt that borrows the task has another. */
static nokprobe_inline unsigned long task_key(const struct lt_function *fn)
{
	return lt_function_key(fn, (unsigned long)current) ^
	       (lt_context(irq_count()) >> SOFTIRQ_SHIFT);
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
	lt_stray_enters_part(fn);
	for (reach = 0; !swap_handoff(key, reach, 0, key); reach++)
		if (reach == ARRAY_SIZE(handoffs) - 1)
			return;
	while ((seen = READ_ONCE(handoff_reach)) < reach)
		cmpxchg(&handoff_reach, seen, reach);
}

/* Whether this entry of a part only carries on a call that has no record. */
bool lt_stray_enters_part(const struct lt_function *fn)
{
	unsigned long key = task_key(fn);
	unsigned int reach;

	for (reach = 0; reach <= READ_ONCE(handoff_reach); reach++)
		if (swap_handoff(key, reach, key, 0))
			return true;
	return false;
}
NOKPROBE_SYMBOL(lt_stray_enters_part);

/*
 * Whether this may be the first that is seen of a call which was open when
 * measuring began, or at the last reset. A task leaves such calls from the lowest
 * frame up. Tasks that share a slot only make the answer yes more often.
 */
static nokprobe_inline bool is_earlier_call(const struct lt_function *fn,
					    unsigned long frame, u32 generation)
{
	unsigned long key = task_key(fn) ^ ((u64)current->pid << 32) ^
			    ((u64)generation << 16);
	struct earlier *slot = &earlier[hash_long(key, EARLIER_BITS)];

	/* A new task inherits open calls only in a program. */
	if (!fn->user && current->start_time > READ_ONCE(begun_ns))
		return false;
	if (READ_ONCE(slot->key) == key && frame <= READ_ONCE(slot->frame))
		return false;
	WRITE_ONCE(slot->key, key);
	WRITE_ONCE(slot->frame, frame);
	return true;
}

/* A site that has no frame address cannot tell whether its call has a record. */
static __always_inline bool counts_calls(const struct lt_site *site)
{
	return site->once && site->place->frame_register != LT_NONE;
}

void lt_stray_hit(const struct lt_site *site, unsigned long frame)
{
	struct lt_tally *tally = this_cpu_read(site->fn->banks->live);

	if (site->does & LT_DOES_HANDOFF)
		add_handoff(site->fn);
	if (site->needs_call)
		tally->site_counts[lt_site_id(site)].unmatched_hits++;
	if (counts_calls(site))
		tally->earlier +=
			is_earlier_call(site->fn, frame, tally->generation);
}
NOKPROBE_SYMBOL(lt_stray_hit);

u64 lt_stray_hits(const struct lt_function *fn)
{
	const struct lt_site *site;
	u64 hits = 0;

	lt_for_each_site(site, fn)
		hits += fn->total->site_counts[lt_site_id(site)].unmatched_hits;
	return hits;
}

/* The least number of calls that ran with no record, and with no reason. */
u64 lt_stray_unexplained(const struct lt_function *fn)
{
	const struct lt_tally *total = fn->total;
	u64 explained = total->filtered_early + total->missed + total->earlier;
	const struct lt_site *site;
	u64 calls = 0;

	lt_for_each_site(site, fn) {
		u64 hits = total->site_counts[lt_site_id(site)].unmatched_hits;

		if (hits && counts_calls(site))
			calls = max(calls, hits);
	}
	/*
	 * The CPUs' counts are not taken at one instant, and a signal can make a
	 * program hit a probe twice.
	 */
	if (calls <= explained + explained / 64 + 2)
		return 0;
	return calls - explained;
}
