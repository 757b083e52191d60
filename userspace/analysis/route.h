/* SPDX-License-Identifier: GPL-2.0-only */
/* The rows that a call enters between one armed site and the next. */
#ifndef LT_ROUTE_H
#define LT_ROUTE_H

#include "plan/plan.h"
#include "util/util.h"

struct route {
	u16 *rows; /* the caller's to free */
	u16 *doubts; /* the same; rows whose hits it makes inexact */
	u32 nr_rows, nr_doubts;
	bool certain; /* no refused site leaves it in doubt */
};

struct routes;

/* Whether @plan has a path for every pair of sites that can occur. */
bool routes_are_all_listed(const struct plan_function *plan);

/* A site with one of the @errors was not armed. Both arguments must outlive the result. */
struct routes *routes_create(const struct plan_function *plan,
			     const u32 *errors);
void routes_destroy(struct routes *routes);

/*
 * @to is LT_NONE for the return. A route in doubt has only the row of @to. For
 * each row that it may have entered besides, @hidden[row] is set.
 */
struct route routes_find(const struct routes *routes, u16 from, u16 to,
			 bool *hidden);

#endif
