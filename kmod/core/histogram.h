/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The buckets of every histogram, in the module and in profiles. 0 to 7 ns have
 * a bucket each; above that each power of two is cut in four, so a bucket's
 * upper bound is at most 1.25 times its lower one.
 */
#ifndef _LT_HISTOGRAM_H
#define _LT_HISTOGRAM_H

#include "../portable.h"

/* The last bucket also takes all that is longer than this: 18 minutes. */
#define LT_HISTOGRAM_MAX_NS ((1ULL << 40) - 1)
#define LT_NR_BUCKETS 156

/* For nanoseconds with @bits binary places, up to LT_HISTOGRAM_MAX_NS. */
static __always_inline u64 lt_bucket_of_fixed(u64 time, unsigned int bits)
{
	u64 shift = (63U ^ __builtin_clzll(time | 4ULL << bits)) - 2;

	return 4 * (shift - bits) + (time >> shift);
}

static __always_inline u64 lt_bucket_of(u64 ns)
{
	return lt_bucket_of_fixed(ns, 0);
}

/* The least time in @bucket; LT_NR_BUCKETS gives the end of the last one. */
static inline u64 lt_bucket_start_ns(unsigned int bucket)
{
	return bucket < 4 ? bucket : (4ULL + bucket % 4) << (bucket / 4 - 1);
}

#endif
