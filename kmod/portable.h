/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * What the files that are built into both the module and the tool need from
 * their surroundings, under the kernel's names.
 */
#ifndef _LT_PORTABLE_H
#define _LT_PORTABLE_H

#include <linux/types.h>

#ifdef __KERNEL__

#include <linux/ctype.h>
#include <linux/errno.h>
#include <linux/kernel.h>
#include <linux/mm.h>
#include <linux/slab.h>
#include <linux/string.h>

#define lt_calloc(n, size) kvcalloc(n, size, GFP_KERNEL | __GFP_NOWARN)
#define lt_free(p) kvfree(p)

#else

#include <ctype.h>
#include <errno.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef __u8 u8;
typedef __u16 u16;
typedef __u32 u32;
typedef __u64 u64;
typedef __s32 s32;
typedef __s64 s64;

#define ARRAY_SIZE(a) (sizeof(a) / sizeof((a)[0]))
#define BIT(n) (1UL << (n))
#define __printf(a, b) __attribute((__format__(printf, a, b)))

#define lt_calloc(n, size) calloc(n, size)
#define lt_free(p) free(p)

#endif

#endif
