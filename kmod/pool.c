// SPDX-License-Identifier: GPL-2.0-only

#include <linux/vmalloc.h>

#include "pool.h"

/* A smaller pool is exactly as large as asked, so CPUs may not hoard. */
#define MIN_FOR_SPARES 256

struct lt_pool lt_pool;

static __always_inline u64 next_head(u64 head, u32 top)
{
	return (u64)(upper_32_bits(head) + 1) << 32 | top;
}

struct lt_call *lt_pool_pop(void)
{
	struct lt_call *call;
	u64 head;

	do {
		/* Pairs with the cmpxchg() that pushed the record. */
		head = smp_load_acquire(&lt_pool.head);
		if (!lower_32_bits(head))
			return NULL;
		call = lt_pool_record(lower_32_bits(head) - 1);
	} while (cmpxchg(&lt_pool.head, head,
			 next_head(head, READ_ONCE(call->next_free))) != head);
	return call;
}
NOKPROBE_SYMBOL(lt_pool_pop);

void lt_pool_push(struct lt_call *call)
{
	u64 head;

	do {
		head = READ_ONCE(lt_pool.head);
		WRITE_ONCE(call->next_free, lower_32_bits(head));
	} while (cmpxchg(&lt_pool.head, head,
			 next_head(head, call->number + 1)) != head);
}
NOKPROBE_SYMBOL(lt_pool_push);

static size_t record_bytes(unsigned int nr_rows)
{
	return L1_CACHE_ALIGN(sizeof(struct lt_call) +
			      (nr_rows + 1) * sizeof(s64));
}

/* The ruler nests two calls, so it borrows one more until measuring begins. */
static unsigned int nr_records(unsigned int maxactive)
{
	return maxactive + 1 +
	       (maxactive >= MIN_FOR_SPARES ? num_possible_cpus() : 0);
}

size_t lt_pool_bytes(unsigned int maxactive, unsigned int nr_rows)
{
	return nr_records(maxactive) * record_bytes(nr_rows);
}

int lt_pool_init(unsigned int maxactive, unsigned int nr_rows)
{
	unsigned int i;
	int cpu;

	lt_pool.records = __vmalloc(lt_pool_bytes(maxactive, nr_rows),
				    GFP_KERNEL | __GFP_ZERO | __GFP_NOWARN);
	if (!lt_pool.records)
		return -ENOMEM;
	lt_pool.record_bytes = record_bytes(nr_rows);
	lt_pool.nr = nr_records(maxactive);
	lt_pool.spares = maxactive >= MIN_FOR_SPARES;
	for (i = lt_pool.nr; i--;) {
		lt_pool_record(i)->number = i;
		lt_pool_push(lt_pool_record(i));
	}
	for_each_possible_cpu(cpu)
		per_cpu(lt_cpu, cpu) = (struct lt_cpu){};
	return 0;
}

void lt_pool_uninit(void)
{
	vfree(lt_pool.records);
	memset(&lt_pool, 0, sizeof(lt_pool));
}

/*
 * The next record after @call, or the first, that holds a call of @fn which will
 * count. It may end while the caller looks at it.
 */
const struct lt_call *lt_pool_next(const struct lt_function *fn,
				   const struct lt_call *call)
{
	unsigned int i;

	for (i = call ? call->number + 1 : 0; i < lt_pool.nr; i++) {
		call = lt_pool_record(i);
		if (READ_ONCE(call->fn) == fn &&
		    READ_ONCE(call->generation) == fn->total->generation)
			return call;
	}
	return NULL;
}

unsigned int lt_pool_in_flight(const struct lt_function *fn)
{
	const struct lt_call *call = NULL;
	unsigned int nr = 0;

	while ((call = lt_pool_next(fn, call)))
		nr++;
	return nr;
}
