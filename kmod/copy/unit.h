/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * What the tool links into a stub module, beside the copies themselves. Like control.h,
 * it is private to one release. It comes as kernel code does, so it is trusted.
 */
#ifndef _LT_UNIT_H
#define _LT_UNIT_H

#include "../portable.h"

/* The tool adds a number to the stub's name, and replaces this section of it. */
#define LT_STUB_NAME "linetimes_copy"
#define LT_UNIT_SECTION ".data..read_mostly"

#define LT_NR_COUNTDOWNS 16

/*
 * The last body is for calibration. It has only a return, with an entry and then these
 * stamps in front of it.
 */
enum lt_calibration_site {
	LT_SUBJECT_ENTRY,
	LT_SUBJECT_FIRST,
	LT_SUBJECT_SECOND,
	LT_SUBJECT_FULL, /* the others are quick, if any stamp is */
	LT_SUBJECT_LAST,
	LT_NR_SUBJECT_SITES
};

enum lt_role {
	LT_ROLE_NONE,
	LT_ROLE_QUICK, /* a stamp that logs by itself while its record has room */
	LT_ROLE_FULL, /* a stamp that always calls the module */
	LT_ROLE_GATE,
	LT_ROLE_RETURN,
	LT_ROLE_TAIL, /* a jump to another function, which will not come back here */
	LT_ROLE_DEPARTURE, /* the call goes on in the original */
};

/* Room for the module's struct lt_point. The copy hands it the address. */
struct lt_copy_point {
	u64 state[6];
};

/* What a point stands for. A way in or out has the site that starts its body's calls. */
struct lt_unit_role {
	u32 body;
	u16 function; /* LT_NONE for calibration */
	u16 site;
	u8 role;
	u8 leads; /* it is its function's first site in the body */
};

/* A function or a clone, with its cold parts. */
struct lt_unit_body {
	u64 hook; /* the original's ftrace site */
	u32 gate, redirect, start; /* in the code; see struct copy_body */
	u32 first_site, nr_sites; /* among the points */
	u16 countdown; /* or LT_NONE */
	/*
	 * All its sites belong to the call that its gate starts. Such a call runs the copy
	 * only if it has a record, so a stamp need not ask whose record is the newest.
	 */
	u16 exclusive;
};

/* Bytes that the kernel does not patch as it runs, as the tool saw them. */
struct lt_unit_run {
	u64 address;
	u32 first_byte, size;
	u32 function;
};

/* From @offset on, the code stands for the instruction at @original. */
struct lt_unit_mark {
	u64 original; /* or 0 */
	u32 offset;
};

struct lt_unit_array {
	u32 offset; /* from the unit */
	u32 nr;
};

struct lt_unit {
	const u8 *code;
	u32 code_bytes;
	u32 version;
	u32 reads_cycles; /* it has quick stamps */
	struct lt_unit_array points, roles, bodies, runs, bytes, marks;
	struct lt_unit_array bases; /* of each code of each copied function */
};

#define lt_unit_items(unit, array) ((void *)(unit) + (unit)->array.offset)

#ifdef __KERNEL__
struct module;

int lt_stub_attach(struct module *module, struct lt_unit *unit);
void lt_stub_detach(struct lt_unit *unit);
#endif

#endif
