/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A plan as the module gets it. Documentation/plan-format.md says what the fields
 * mean. The parts follow each other with no gaps:
 *
 *	struct lt_table, with an lt_plan for each function
 *	for each function: its codes, its rows, its sites and its sources
 *	the strings, each with a NUL after it
 *	the plan's text, which the module only hands back with its results
 *
 * The tool puts an offset into the strings in place of each pointer to text, and
 * leaves the other pointers out. lt_table_load() makes all of them true pointers.
 */
#ifndef _LT_TABLE_H
#define _LT_TABLE_H

#include <abi.h>

#include "core/site.h"
#include "core/value.h"

/* Of this table and all of control.h, which are private to one release. */
#define LT_CONTROL_VERSION 8

/* Tests that copy thousands of functions are built with higher limits. */
#ifndef LT_MAX_TABLE_BYTES
#define LT_MAX_TABLE_BYTES (48 << 20)
#endif
#ifndef LT_MAX_FUNCTIONS
#define LT_MAX_FUNCTIONS 16
#endif
#define LT_MAX_PLANS \
	(LT_MAX_FUNCTIONS + 1) /* with the tool's calibration code */
#define LT_MAX_ITEMS 4096 /* sites, rows or codes of one function */
#define LT_MAX_SITES (512 * LT_MAX_FUNCTIONS) /* of all functions */
#define LT_MAX_PAIRS 65536
#define LT_MAX_PLACES 4
#define LT_MAX_CODE_BYTES (16 << 20)

struct lt_plan_code {
	const char *symbol;
	const char *anchor;
	s64 delta;
	u64 file_offset;
	u32 size;
	u32 inside; /* an offset in @anchor at which no instruction starts */
};

#define LT_NOT_PROBED "  (not probed: counted in the line before it)"

/* A row's text in the debugfs report. */
struct lt_plan_row {
	const char *name;
	const char *untimed; /* in place of numbers if it has no hits; or "" */
	const char *callees;
};

/* An "at" line. */
struct lt_plan_place {
	u32 offset;
	s32 frame_offset;
	s32 load_offset;
	u16 code;
	u16 frame_register; /* LT_NONE for "any" */
	u16 watch_register; /* or LT_NONE */
	u16 wild; /* bit N is set if bytes[N] may be anything */
	u8 load;
	u8 nojump;
	u8 len;
	u8 bytes[LT_MAX_INSN_BYTES];
};

struct lt_plan_site {
	struct lt_plan_place places[LT_MAX_PLACES];
	u32 nr_places;
	u16 flags; /* enum lt_site_flags */
	u16 row; /* or LT_NONE */
	u32 copy;
	u16 once;
	/*
	 * The return register holds the function's whole result: at this site if it ends
	 * a call in a program, or at the return that follows this entry in the kernel.
	 */
	u16 result;
};

/*
 * Where a value starts, at one place of a site that starts calls: at a register plus
 * @offset, or with @load in the eight bytes there. Those of one place are together.
 */
struct lt_plan_source {
	s64 offset;
	u16 site;
	u16 base_register; /* or LT_NONE, for a constant */
	u8 place;
	u8 value;
	u16 load;
};

enum lt_probe_type {
	LT_KPROBES,
	LT_UPROBES,
	LT_COPIES,
	LT_NR_PROBE_TYPES
};

struct lt_plan {
	const char *name;
	const char *object;
	const char *title; /* and @notes: lines for the debugfs report */
	const char *notes;
	struct lt_plan_code *codes;
	struct lt_plan_row *rows;
	struct lt_plan_site *sites;
	struct lt_plan_source *sources;
	struct lt_test tests[LT_MAX_TESTS];
	struct lt_expr values[LT_MAX_VALUES];
	struct lt_expr returns; /* with a size of 0 if no error is looked for */
	u32 nr_codes, nr_rows, nr_sites, nr_pairs;
	u32 nr_sources, nr_values, nr_tests;
	u32 within; /* an earlier function, or LT_NONE */
	u8 type; /* enum lt_probe_type */
	u8 is_scope;
	u8 sparse;
	u8 calibrates; /* it is the tool's own code, and comes last */
};

struct lt_table {
	u32 version;
	u32 nr_plans;
	u32 strings_bytes;
	u32 text_bytes;
	struct lt_plan plans[];
};

bool lt_site_makes_sense(const struct lt_plan_site *site, bool in_program);
const char *lt_table_load(struct lt_table *table, size_t bytes);

#endif
