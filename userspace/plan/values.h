/* SPDX-License-Identifier: GPL-2.0-only */
/* From an expression and a function's types to the reads and tests of the plan. */
#ifndef LT_PLAN_VALUES_H
#define LT_PLAN_VALUES_H

#include "object/function.h"
#include "object/location.h"
#include "object/types.h"
#include "plan/plan.h"
#include "plan/request.h"

/* What an expression means in one function. */
struct value {
	const struct expression *expression;
	struct lt_expr expr;
	struct type type; /* that it ends with */
	u32 parameter; /* its index, unless it starts from the return value */
	struct slice slice; /* of that parameter */
};

/* All that is read from the calls of one function. */
struct values {
	struct value items[LT_MAX_VALUES];
	struct plan_test tests[LT_MAX_TESTS];
	u32 nr, nr_tests;
	struct lt_expr returns;
};

/* Takes from @request, which may be NULL, what applies to @function. */
int values_resolve(struct values *values, const struct function *function,
		   const struct request *request, bool named_only);
void values_add_to_plan(const struct values *values, struct plan_function *fn);
/* The value that starts from the return value, or NULL. */
const struct value *values_at_return(const struct values *values);

/* Says for a message what expressions can start with in @function. To be freed. */
char *values_list_names(const struct function *function);

/* expression.c: follows the selectors of @value from the @start type. */
int expression_resolve(struct value *value, struct object *object,
		       struct type start);

/* condition.c: sets all of @test but the index of the value. */
int condition_resolve(const struct condition *condition, struct value *value,
		      struct lt_test *test);

#endif
