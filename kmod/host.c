// SPDX-License-Identifier: GPL-2.0-only
/* The clock, and the records: a stack of free ones, and a spare for each CPU. */

#include <linux/math64.h>
#include <linux/vmalloc.h>

#include "session.h"

/* A smaller pool is exactly as large as asked, so CPUs may not hoard. */
#define MIN_FOR_SPARES 256

DEFINE_PER_CPU_ALIGNED(struct lt_cpu, lt_cpu);
DEFINE_STATIC_KEY_FALSE(lt_clock_is_slow);
bool lt_pool_has_spares __read_mostly;
u64 lt_counting_since_ns __read_mostly;

static void *records __read_mostly;
static size_t record_bytes __read_mostly;
static unsigned int nr_records __read_mostly;
/* The top record's number plus one; above it, a count against ABA. */
static u64 free_head ____cacheline_aligned;

/* Only between sessions: ticks of two clocks do not compare. */
void lt_clock_choose(void)
{
	unsigned int khz = lt_arch_cycles_khz();

	if (khz)
		static_branch_disable(&lt_clock_is_slow);
	else
		static_branch_enable(&lt_clock_is_slow);
	lt_stats_set_scale(div_u64((u64)NSEC_PER_MSEC << LT_CLOCK_SHIFT,
				   khz ?: NSEC_PER_MSEC));
}

/* A sum of corrected times can be negative. It stops at zero. */
u64 lt_clock_to_ns(s64 ticks)
{
	return mul_u64_u64_shr(max(ticks, 0LL), lt_scale.mult, LT_CLOCK_SHIFT);
}

s64 lt_clock_from_ns(u64 ns)
{
	return mul_u64_u32_div(ns, 1 << LT_CLOCK_SHIFT, lt_scale.mult);
}

static __always_inline struct lt_call *record_at(unsigned int i)
{
	return records + i * record_bytes;
}

static __always_inline u64 next_head(u64 head, u32 top)
{
	return (u64)(upper_32_bits(head) + 1) << 32 | top;
}

struct lt_call *lt_host_take_record(void)
{
	struct lt_call *call;
	u64 head;

	do {
		/* Pairs with the cmpxchg() that pushed the record. */
		head = smp_load_acquire(&free_head);
		if (!lower_32_bits(head))
			return NULL;
		call = record_at(lower_32_bits(head) - 1);
	} while (cmpxchg(&free_head, head,
			 next_head(head, READ_ONCE(call->host.next_free))) !=
		 head);
	return call;
}
NOKPROBE_SYMBOL(lt_host_take_record);

void lt_pool_push(struct lt_call *call)
{
	u64 head;

	do {
		head = READ_ONCE(free_head);
		WRITE_ONCE(call->host.next_free, lower_32_bits(head));
	} while (cmpxchg(&free_head, head,
			 next_head(head, call->host.number + 1)) != head);
}
NOKPROBE_SYMBOL(lt_pool_push);

/* Calibration nests two calls, so it borrows one more until measuring begins. */
static unsigned int records_for(unsigned int maxactive)
{
	return maxactive + 1 +
	       (maxactive >= MIN_FOR_SPARES ? num_possible_cpus() : 0);
}

size_t lt_pool_bytes(unsigned int maxactive, unsigned int nr_rows)
{
	return records_for(maxactive) * L1_CACHE_ALIGN(lt_call_bytes(nr_rows));
}

int lt_pool_init(unsigned int maxactive, unsigned int nr_rows)
{
	unsigned int i;
	int cpu;

	records = __vmalloc(lt_pool_bytes(maxactive, nr_rows),
			    GFP_KERNEL | __GFP_ZERO | __GFP_NOWARN);
	if (!records)
		return -ENOMEM;
	record_bytes = L1_CACHE_ALIGN(lt_call_bytes(nr_rows));
	nr_records = records_for(maxactive);
	lt_pool_has_spares = maxactive >= MIN_FOR_SPARES;
	for (i = nr_records; i--;) {
		lt_call_init(record_at(i));
		record_at(i)->host.number = i;
		lt_pool_push(record_at(i));
	}
	for_each_possible_cpu(cpu)
		per_cpu(lt_cpu, cpu) = (struct lt_cpu){};
	return 0;
}

void lt_pool_uninit(void)
{
	vfree(records);
	records = NULL;
	nr_records = 0;
	free_head = 0;
}

/*
 * The next record after @call, or the first, that holds a call of @target which will
 * count. It may end while the caller looks at it.
 */
const struct lt_call *lt_pool_next(const struct lt_target *target,
				   const struct lt_call *call)
{
	unsigned int i;

	lockdep_assert_held(&lt_lock);
	for (i = call ? call->host.number + 1 : 0; i < nr_records; i++) {
		call = record_at(i);
		if (READ_ONCE(call->fn) == &target->fn &&
		    READ_ONCE(call->generation) == target->total->generation)
			return call;
	}
	return NULL;
}
