/* SPDX-License-Identifier: GPL-2.0-only */
/* Running the core in the tool, for the engines that log their hits. One does at a time. */
#ifndef LT_HOSTING_H
#define LT_HOSTING_H

#include "collect/results.h"
#include "kmod/core/call.h"

/* A callee that has no name, until the results are made. */
#define UNNAMED_CALLEE UINT64_MAX

/* Both must outlast hosting_end(). */
void hosting_begin(const struct plan *plan,
		   const struct collect_settings *settings,
		   const struct lt_host_ops *ops, u64 clock_mult);
/* Sets up @fn, which is zero, for the plan's next function. It does not measure yet. */
void hosting_add(struct lt_function *fn);
/* Follows the last function. */
int hosting_make_records(void);
/* May follow any of those, or nothing. */
void hosting_end(void);

/* Ends the running task's calls down to @kept. They count as missed, and in @counter. */
void hosting_drop_calls(struct lt_call *kept, enum lt_counter counter);
/* Where a value starts, given the value of its source's register. */
bool hosting_argument(const struct lt_site *site, u32 place, unsigned int value,
		      u64 (*read_register)(u16 reg), u64 *start);
/* Of the sites at one address, those with a lower turn are hit first. */
int hosting_turn(u32 function, u16 flags);

/* These write what kmod/control.h describes, and fill in all that they know of it. */
void hosting_write_session(struct lt_results *r, FILE *out);
void hosting_write_function(const struct lt_function *fn,
			    struct lt_function_results *r,
			    const struct lt_site_results *sites, u64 now,
			    FILE *out);
/* A call that is in flight counts in the next results. */
void hosting_clear(void);

/* The calls of --follow. They stay as they are until the next are taken. */
struct followed {
	void *slots;
	u32 nr, call_bytes;
	u64 dropped; /* after the last */
};

struct followed hosting_take_followed(void);

#endif
