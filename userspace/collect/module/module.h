/* SPDX-License-Identifier: GPL-2.0-only */
/* The engine that is linetimes.ko. Its session can outlive the tool. */
#ifndef LT_MODULE_H
#define LT_MODULE_H

#include "collect/results.h"

/* The session that any process has begun. Closing this does not stop it. */
struct collector *module_attach(struct debug_files debug_files);
/* Lets the session of module_collector.start() go on after it is closed. */
int module_detach(struct collector *collector);
/* Drops the counts, and the calls in flight too. */
int module_reset(struct collector *collector);

/* table.c: @plan as kmod/table.h describes it, to be freed. */
void *table_build(const struct plan *plan, size_t *bytes);
bool table_needs_calibration(const struct plan *plan);

#endif
