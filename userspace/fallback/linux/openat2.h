/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * What the tool uses of openat2(), for the headers of Linux before 5.6. The
 * kernel that the tool runs on may still have the call.
 */
#ifndef LT_FALLBACK_OPENAT2_H
#define LT_FALLBACK_OPENAT2_H

#include <linux/types.h>
#include <sys/syscall.h>

#ifndef SYS_openat2
#define SYS_openat2 437
#endif

#define RESOLVE_IN_ROOT 0x10

struct open_how {
	__u64 flags;
	__u64 mode;
	__u64 resolve;
};

#endif
