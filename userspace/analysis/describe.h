/* SPDX-License-Identifier: GPL-2.0-only */
/* The warnings about how measuring went. They are added to @counts->measured. */
#ifndef LT_DESCRIBE_H
#define LT_DESCRIBE_H

#include "collect/counts.h"

/* This also corrects the function's overhead for what hits really cost. */
void describe_function(struct counts *counts, u32 index);
void describe_conditions(struct counts *counts);

#endif
