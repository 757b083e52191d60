/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * What the files that are built into both the module and the tool need from
 * their surroundings, under the kernel's names.
 */
#ifndef _LT_PORTABLE_H
#define _LT_PORTABLE_H

#include <linux/types.h>

#ifdef __KERNEL__

#include <linux/hash.h>
#include <linux/kernel.h>
#include <linux/kprobes.h>
#include <linux/string.h>

#else

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

typedef __u8 u8;
typedef __u16 u16;
typedef __u32 u32;
typedef __u64 u64;
typedef __s32 s32;
typedef __s64 s64;

#define ARRAY_SIZE(a) (sizeof(a) / sizeof((a)[0]))
#define BIT(n) (1UL << (n))
#define nokprobe_inline inline
#define NOKPROBE_SYMBOL(function) struct lt_unused
#define S64_MAX INT64_MAX
#define S64_MIN INT64_MIN

/* __always_inline comes with <linux/types.h>. */
#define noinline __attribute__((__noinline__))
#define likely(condition) __builtin_expect(!!(condition), 1)
#define unlikely(condition) __builtin_expect(!!(condition), 0)

#define barrier() asm volatile("" : : : "memory")
#define OPTIMIZER_HIDE_VAR(var) asm("" : "+r"(var))
#define data_race(expression) (expression) /* only marks it for the reader */
#define READ_ONCE(x) __atomic_load_n(&(x), __ATOMIC_RELAXED)
#define WRITE_ONCE(x, value) __atomic_store_n(&(x), value, __ATOMIC_RELAXED)
/* Whoever sees @value also sees all that was written before it. */
#define smp_store_release(p, value) __atomic_store_n(p, value, __ATOMIC_RELEASE)
/* Gives the value that it found. */
#define cmpxchg(p, old, new)                                               \
	({                                                                 \
		typeof(*(p)) cmpxchg_found = (old);                        \
		__atomic_compare_exchange_n(p, &cmpxchg_found, new, false, \
					    __ATOMIC_SEQ_CST,              \
					    __ATOMIC_SEQ_CST);             \
		cmpxchg_found;                                             \
	})

/* The factor is 2^64 divided by the golden ratio. */
static inline u32 hash_long(u64 value, unsigned int bits)
{
	return value * 0x9e3779b97f4a7c15ULL >> (64 - bits);
}

#define min(a, b)                              \
	({                                     \
		__auto_type min_a = (a);       \
		__auto_type min_b = (b);       \
		min_a < min_b ? min_a : min_b; \
	})
#define max(a, b)                              \
	({                                     \
		__auto_type max_a = (a);       \
		__auto_type max_b = (b);       \
		max_a > max_b ? max_a : max_b; \
	})
#define min_t(type, a, b) min((type)(a), (type)(b))
#define max_t(type, a, b) max((type)(a), (type)(b))

#endif

#endif
