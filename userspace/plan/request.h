/* SPDX-License-Identifier: GPL-2.0-only */
/* What --show, --if and --by ask for, before any function is looked at. */
#ifndef LT_REQUEST_H
#define LT_REQUEST_H

#include "kmod/core/value.h"
#include "util/util.h"

#define RETURN_NAME "$return"
#define MAX_NUMBERED_ARGUMENT 6

/* One ->member, .member or [N]. */
struct selector {
	char *member; /* NULL for an index */
	s32 index;
};

struct expression {
	char *text; /* as it was typed */
	char *name; /* of a parameter, or RETURN_NAME, or such as "$1" */
	unsigned int number; /* N for $N; or 0 */
	struct selector *selectors;
	u32 nr_selectors;
	bool show;
	bool by;
};

struct condition {
	char *text; /* as it was typed */
	char *constant; /* its meaning depends on the expression's type */
	u32 expression; /* its index */
	enum lt_op op;
};

/* All zero asks for nothing. Expressions that differ only in spelling are one. */
struct request {
	struct expression expressions[LT_MAX_VALUES];
	struct condition conditions[LT_MAX_TESTS];
	u32 nr_expressions, nr_conditions;
};

/* The parsers of the three options. @to is a struct request. */
int request_add_show(const char *text, void *to);
int request_add_if(const char *text, void *to);
int request_add_by(const char *text, void *to);
bool request_tests_result(const struct request *request);
void request_release(struct request *request);

#endif
