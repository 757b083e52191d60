/* SPDX-License-Identifier: GPL-2.0-only */
/* The records: a stack of free ones, and one spare for each CPU. */
#ifndef _LT_POOL_H
#define _LT_POOL_H

#include "call.h"

struct lt_pool {
	void *records;
	size_t record_bytes;
	unsigned int nr;
	bool spares;
	/* The top record's number plus one; above it, a count against ABA. */
	u64 head ____cacheline_aligned;
};

extern struct lt_pool lt_pool;

struct lt_call *lt_pool_pop(void);
void lt_pool_push(struct lt_call *call);

static __always_inline struct lt_call *lt_pool_record(unsigned int i)
{
	return lt_pool.records + i * lt_pool.record_bytes;
}

static __always_inline struct lt_call *lt_pool_get(void)
{
	return this_cpu_xchg(lt_cpu.spare, NULL) ?: lt_pool_pop();
}

static __always_inline void lt_pool_put(struct lt_call *call)
{
	if (unlikely(!lt_pool.spares ||
		     this_cpu_cmpxchg(lt_cpu.spare, NULL, call)))
		lt_pool_push(call);
}

size_t lt_pool_bytes(unsigned int maxactive, unsigned int nr_rows);
int lt_pool_init(unsigned int maxactive, unsigned int nr_rows);
void lt_pool_uninit(void);
const struct lt_call *lt_pool_next(const struct lt_function *fn,
				   const struct lt_call *call);
unsigned int lt_pool_in_flight(const struct lt_function *fn);

#endif
