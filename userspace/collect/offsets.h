/* SPDX-License-Identifier: GPL-2.0-only */
/* Names for the places in a program that the module gives as file offsets. */
#ifndef LT_OFFSETS_H
#define LT_OFFSETS_H

#include "plan/plan.h"

/* A snapshot_namer. */
char *offset_name(const struct plan_function *function, u64 file_offset);

#endif
