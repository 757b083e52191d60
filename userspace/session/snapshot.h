/* SPDX-License-Identifier: GPL-2.0-only */
/* Turns the module's snapshot, which kmod/control.h describes, into a profile. */
#ifndef LT_SNAPSHOT_H
#define LT_SNAPSHOT_H

#include "kmod/plan.h"
#include "profile/profile.h"

#define SNAPSHOT_MAX_BYTES (256 << 20)

/* Gives "name" or "name+0x1c" for a place in a function's program, or NULL. */
typedef char *(*snapshot_namer)(const struct lt_plan_function *, u64 offset);

struct snapshot {
	struct profile *profile;
	/* The profile's functions are the first of this plan, in its order. */
	struct lt_plan *plan;
};

/* @text ends with a NUL, and is overwritten. @namer may be NULL. */
int snapshot_parse(struct snapshot *snapshot, char *text, snapshot_namer namer);
void snapshot_release(struct snapshot *snapshot);

#endif
