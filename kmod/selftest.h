/* SPDX-License-Identifier: GPL-2.0-only */
/* Finds out what this kernel's kprobes get wrong. */
#ifndef _LT_SELFTEST_H
#define _LT_SELFTEST_H

#include <linux/types.h>

int lt_selftest_run(char *message);
void lt_selftest_job(void);
u64 lt_selftest_trap_ns(void);
bool lt_selftest_distrusts(const u8 *code);

#endif
