/* SPDX-License-Identifier: GPL-2.0-only */
/* A parsed plan. Documentation/plan-format.md says what each field means. */
#ifndef _LT_PLAN_H
#define _LT_PLAN_H

#include "fields.h"

#define LT_PLAN_VERSION 1

#define LT_MAX_PLAN_BYTES (16 << 20)
#define LT_MAX_FUNCTIONS 16
#define LT_MAX_RULERS 1 /* on top of LT_MAX_FUNCTIONS */
#define LT_MAX_ITEMS 4096 /* sites, rows or codes of one function */
#define LT_MAX_SITES 8192 /* of all functions */
#define LT_MAX_STEPS 65536
#define LT_MAX_PLACES 4
#define LT_MAX_CODE_BYTES (16 << 20)
#define LT_MAX_INSN_BYTES 15

/* No row, no site or no register; as the end of a path, the return. */
#define LT_NONE 0xffff

/* Registers go by their DWARF numbers. */
#define LT_NR_REGISTERS 16
extern const char *const lt_register_names[LT_NR_REGISTERS];

enum lt_does {
	LT_DOES_ENTRY = BIT(0),
	LT_DOES_PART = BIT(1),
	LT_DOES_HANDOFF = BIT(2),
	LT_DOES_ENTER = BIT(3),
	LT_DOES_OPEN = BIT(4),
	LT_DOES_LEAVE = BIT(5),
	LT_DOES_TAIL = BIT(6),
	LT_DOES_BACK = BIT(7),
	LT_DOES_MARK = BIT(8),
	LT_DOES_FRESH = BIT(9),
};

#define LT_DOES_START (LT_DOES_ENTRY | LT_DOES_ENTER | LT_DOES_OPEN)

/* The word for each bit of enum lt_does. */
#define LT_NR_DOES 10
extern const char *const lt_does_names[LT_NR_DOES];

struct lt_plan_code {
	const char *symbol;
	const char *anchor;
	s64 delta;
	u64 file_offset;
	u32 size;
	u32 inside; /* an offset in @anchor at which no instruction starts */
	u32 position; /* among the namesakes of @symbol, from 1; or 0 */
};

struct lt_plan_callee {
	const char *name;
	const char *file; /* or NULL */
	bool inlined;
	bool indirect;
	bool conditional;
};

struct lt_plan_row {
	const char *file; /* if it is not the function's; or NULL */
	const char *label; /* or NULL */
	const char *reason; /* or NULL */
	struct lt_plan_callee *callees;
	u32 nr_callees;
	u32 line; /* or 0 */
	u16 charged_to; /* or LT_NONE */
	bool outside;
	bool doubted; /* by some path */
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
	u8 bytes[LT_MAX_INSN_BYTES];
	u8 len;
	bool load;
	bool nojump;
};

struct lt_plan_site {
	struct lt_plan_place places[LT_MAX_PLACES];
	u16 nr_places;
	u16 does; /* enum lt_does */
	u16 row; /* or LT_NONE */
	u16 copy;
	bool once;
};

struct lt_plan_path {
	u16 *rows;
	u16 *doubts;
	u32 nr_rows;
	u32 nr_doubts;
	u16 from;
	u16 to; /* LT_NONE for the return */
};

/* Strings that the plan leaves out are NULL; name and object never are. */
struct lt_plan_function {
	const char *name;
	const char *object;
	const char *open;
	const char *file;
	const char *dir;
	const char *build_id;
	const char *release;
	const char *lines;
	u32 line;
	u32 steps;
	u16 within; /* an earlier function, or LT_NONE */
	bool user; /* in a program or library */
	bool sparse;
	bool nodebug;
	bool optimized;
	bool scope;
	bool ruler;

	const char **notes;
	struct lt_plan_code *codes;
	struct lt_plan_row *rows;
	struct lt_plan_site *sites;
	struct lt_plan_path *paths;
	u32 nr_notes;
	u32 nr_codes;
	u32 nr_rows;
	u32 nr_sites;
	u32 nr_paths;
};

struct lt_plan {
	struct lt_plan_function functions[LT_MAX_FUNCTIONS + LT_MAX_RULERS];
	u32 nr_functions;
	char *strings; /* a copy of the text, which the strings point into */
	size_t bytes; /* the memory that all this takes */
};

/*
 * Every index in a parsed plan is in range and every place lies inside its
 * code. Returns 0, or -EINVAL or -ENOMEM with a message in @error.
 */
int lt_plan_parse(struct lt_plan **plan, const char *text, size_t len,
		  char error[LT_ERROR_SIZE]);
void lt_plan_free(struct lt_plan *plan);

#endif
