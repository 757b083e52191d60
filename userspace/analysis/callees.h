/* SPDX-License-Identifier: GPL-2.0-only */
/* What one line calls, in the order in which --drill tries it. */
#ifndef LT_CALLEES_H
#define LT_CALLEES_H

#include "plan/planner.h"
#include "profile/profile.h"

struct callee {
	char *object; /* the caller's, unless the call was watched */
	char *name;
	char *file; /* or NULL */
	bool inlined;
};

struct callees {
	struct callee *items;
	u32 nr;
	bool any_unknown; /* there is a call through a pointer, not yet watched */
};

/* Inlined functions come first: the line's real calls may be inside them. */
void callees_list(struct callees *list, const struct plan_function *plan,
		  const struct profile_function *caller, u32 id);
/* Adds those of row @id of a function that has not been measured. */
void callees_add_row(struct callees *list, const struct plan_function *plan,
		     u32 id);
/* NULL if none has that name. */
const struct callee *callees_find(const struct callees *list, const char *name);
void callees_release(struct callees *list);

/* Whether it is a way into the kernel's scheduler, where all sleeps look alike. */
bool callee_is_scheduler(const struct callee *callee);

int callee_plan(const struct callee *callee, struct planner *planner,
		const struct plan_options *options, struct plan_function *fn);

#endif
