/* SPDX-License-Identifier: GPL-2.0-only */
/* A plan. Documentation/plan-format.md says what each field means. */
#ifndef LT_PLAN_H
#define LT_PLAN_H

#include "kmod/table.h"
#include "object/copy.h"

#define PLAN_VERSION 1
#define PLAN_MAX_BYTES ((size_t)LT_MAX_FUNCTIONS << 20)

/* The word of does= for each bit of enum lt_site_flags. */
extern const char *const plan_flag_names[LT_NR_SITE_FLAGS];
/* The words of type= and of op=. */
extern const char *const plan_type_names[LT_NR_TYPES];
extern const char *const plan_op_names[LT_NR_OPS];
/* The words of is=. */
extern const char *const plan_fact_names[NR_FACT_KINDS];

struct plan_code {
	const char *symbol;
	const char *anchor;
	s64 delta;
	u64 file_offset;
	u32 size;
	u32 inside; /* an offset in @anchor at which no instruction starts */
	u32 position; /* among the namesakes of @symbol, from 1; or 0 */
};

/* Codes that the copy engine copies as one. The first is entered. */
struct plan_body {
	u32 first_code, nr_codes;
};

struct plan_spot {
	u32 code, offset;
};

/* See struct fact. */
struct plan_fact {
	struct plan_spot at, to;
	const char *name; /* or NULL */
	u64 data;
	enum fact_kind kind;
	u8 len;
};

struct plan_callee {
	const char *name;
	const char *file; /* or NULL */
	bool inlined;
	bool indirect;
	bool conditional;
};

struct plan_row {
	const char *file; /* if it is not the function's; or NULL */
	const char *label; /* or NULL */
	const char *reason; /* or NULL */
	struct plan_callee *callees;
	u32 nr_callees;
	u32 line; /* or 0 */
	u16 charged_to; /* or LT_NONE */
	bool outside;
};

struct plan_path {
	u16 *rows;
	u16 *doubts;
	u32 nr_rows;
	u32 nr_doubts;
	u16 from;
	u16 to; /* LT_NONE for the return */
};

/* An expression of --show, --if or --by. Each is there once, whatever uses it. */
struct plan_value {
	const char *text; /* as it was typed */
	bool show;
	struct lt_expr expr;
};

struct plan_test {
	const char *text; /* as it was typed */
	struct lt_test test;
};

/*
 * All that is needed to measure one function with any engine, and to explain the
 * counts. The planner builds it, or plan_parse() does; either way every index in it
 * is in range. Strings that the plan leaves out are NULL; name and object never are.
 */
struct plan_function {
	const char *name;
	const char *object;
	const char *open;
	const char *file;
	const char *dir;
	const char *build_id;
	const char *release;
	const char *lines;
	u32 line;
	u32 nr_pairs; /* steps=: of sites that can follow each other, at most */
	u16 within; /* an earlier function, or LT_NONE */
	bool in_program;
	bool sparse;
	bool nodebug;
	bool optimized;
	bool scope;
	bool calibrates; /* it is the tool's own code, and is never saved */

	/* A signed type or a pointer, of 4 or 8 bytes; else its size is 0. */
	struct lt_expr returns;
	struct plan_value values[LT_MAX_VALUES];
	struct plan_test tests[LT_MAX_TESTS];
	struct lt_plan_source *sources;
	u32 nr_values, nr_tests, nr_sources;

	const char **notes;
	struct plan_code *codes;
	struct plan_row *rows;
	struct lt_plan_site *sites;
	struct plan_path *paths;
	/* Only for the copy engine. A program that has these takes no uprobes. */
	struct plan_body *bodies;
	struct plan_fact *facts;
	u32 nr_bodies, nr_facts;
	char **strings; /* the copies that plan_keep() has made */
	u32 nr_notes, nr_codes, nr_rows, nr_sites, nr_paths, nr_strings;
};

/* All zero is an empty plan. */
struct plan {
	struct plan_function functions[LT_MAX_PLANS];
	u32 nr_functions;
};

#define plan_for_each(fn, plan)                                    \
	for (typeof(&(plan)->functions[0]) fn = (plan)->functions; \
	     fn < (plan)->functions + (plan)->nr_functions; fn++)

/* A copy of @text, which may be NULL, that lasts as long as @fn. */
const char *plan_keep(struct plan_function *fn, const char *text);
/* Makes a function of the kernel one for kprobes, with a note that says why. */
void plan_forgo_copy(struct plan_function *fn, const char *reason);
void plan_function_release(struct plan_function *fn);
void plan_release(struct plan *plan);
u32 plan_count_sites(const struct plan *plan);

/* Fills @to with a plan of its own, through the text. */
int plan_duplicate(struct plan *to, const struct plan *from);

/* After a failure @plan is empty. @name is for the message. */
int plan_parse(struct plan *plan, const char *name, const char *text,
	       size_t len);
int plan_read(struct plan *plan, const char *path);
void plan_print(const struct plan *plan, FILE *out);
void plan_print_function(const struct plan_function *fn, FILE *out);

#endif
