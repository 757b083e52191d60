/* SPDX-License-Identifier: GPL-2.0-only */
/* Whole plans: made from targets, or read from a file. */
#ifndef LT_PLANS_H
#define LT_PLANS_H

#include "kmod/plan.h"
#include "plan/planner.h"

struct plan_target {
	char *name; /* [WHERE:]FUNCTION[@FILE] */
	struct plan_options options;
};

struct plan_text {
	char *text;
	size_t len;
	struct lt_plan *plan; /* the text, parsed */
};

/* A plan of one function, as a part of a larger one. */
struct plan_part {
	struct plan_text plan;
	u16 within; /* the earlier part inside which it counts, or LT_NONE */
};

int plan_text_make(struct plan_text *plan, struct planner *planner,
		   const struct plan_target *targets, size_t nr);
int plan_text_read(struct plan_text *plan, const char *path);
int plan_text_join(struct plan_text *whole, const struct plan_part *parts,
		   size_t nr);
/* Copies @plan, with the ruler at its end if it has a function in a program. */
int plan_text_add_ruler(struct plan_text *whole, const struct plan_text *plan);
void plan_text_release(struct plan_text *plan);

#endif
