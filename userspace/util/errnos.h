/* SPDX-License-Identifier: GPL-2.0-only */
/* The names of errors, with those that only the kernel uses. */
#ifndef LT_ERRNOS_H
#define LT_ERRNOS_H

/* The positive number for a @name such as "ENOSPC"; or 0. */
int errno_named(const char *name);
/* The name for a positive @number; or NULL. */
const char *errno_name(int number);

#endif
