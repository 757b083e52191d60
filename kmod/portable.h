/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * What the files that are built into both the module and the tool need from
 * their surroundings, under the kernel's names.
 */
#ifndef _LT_PORTABLE_H
#define _LT_PORTABLE_H

#include <linux/types.h>

#ifdef __KERNEL__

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

#endif

#endif
