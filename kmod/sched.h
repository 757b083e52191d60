/* SPDX-License-Identifier: GPL-2.0-only */
/* Following tasks on and off the CPU. */
#ifndef _LT_SCHED_H
#define _LT_SCHED_H

#include <linux/types.h>

size_t lt_sched_bytes(unsigned int maxactive);
int lt_sched_init(unsigned int maxactive);
void lt_sched_uninit(void);

#endif
