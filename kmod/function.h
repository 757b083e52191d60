/* SPDX-License-Identifier: GPL-2.0-only */
/* A measured function and its sites, as the probe path sees them. */
#ifndef _LT_FUNCTION_H
#define _LT_FUNCTION_H

#include <linux/kprobes.h>
#include <linux/module.h>
#include <linux/uprobes.h>

#include "plan.h"

/* The nodes of the call tree that one function can have. */
#define LT_NR_NODES 64
#define LT_ROOT_NODE 0
#define LT_NO_NODE (LT_NR_NODES - 1) /* takes the calls that do not fit */

enum lt_site_state {
	LT_SITE_IDLE,
	LT_SITE_PLACED,
	LT_SITE_REFUSED, /* by the kernel, at every place */
	LT_SITE_DROPPED, /* because its inlined copy is incomplete */
};

struct lt_site {
	union {
		struct kprobe kp;
		struct kretprobe rp;
		struct {
			struct uprobe_consumer consumer;
			struct uprobe *uprobe;
			struct uprobe_consumer visitor; /* see uprobe.c */
		};
	};
	struct lt_function *fn;
	long frame_offset;
	unsigned long key_offset; /* see lt_function_key() */
	u32 frame_register; /* its offset in struct pt_regs */
	u32 step; /* where its steps start in a tally; the log's name for it */

	/* What a hit costs before and after it reads the clock. */
	s32 before_ticks;
	s32 after_ticks;

	const struct lt_plan_place *place;
	unsigned long address; /* in a program, the offset in its file */
	unsigned long missed_seen;
	u32 watch_register;
	u32 serial; /* in the order of registration */
	u16 does;
	u16 row;
	u16 kind; /* see cost.h */
	u8 state;
	u8 insn;
	int error;
	bool plain; /* only logs a hit */
	bool needs_call; /* it runs only inside a call of its function */
	bool once; /* and at most once in each */
	bool registered;
	bool changed; /* its kind, since it was calibrated */
};

/*
 * Each CPU adds to its live tally. A reader swaps the two, waits for the
 * handlers to finish, and moves the idle ones into the function's total.
 */
struct lt_banks {
	struct lt_tally *live;
	struct lt_tally *idle;
};

struct lt_function {
	/* Constant while calls are measured, and read by the probe path. */
	struct lt_banks __percpu *banks;
	struct lt_site *sites; /* one more than the plan's: the return */
	struct lt_site *return_site;
	const struct lt_filter *filter; /* or NULL */
	s64 slower_than_ticks;
	s64 resume_ticks; /* what a slow path costs after its last clock */
	u32 scope; /* if not 0, one of these functions must be a caller */
	u32 index;
	u32 nr_rows;
	u32 nr_steps;
	bool user;
	bool measuring; /* while false, no call starts or ends */

	/* These two change when a live patch is loaded. */
	bool paused; /* no call starts */
	bool picky; /* it is paused, or has a filter or a scope */

	/* The parent of each node, plus one. Handlers claim them in order. */
	u32 node_parents[LT_NR_NODES];

	/* Tallies that hold long calls until --slower-than has judged them. */
	struct lt_tally **stages;
	u32 nr_stages;

	/* The rest is under the session's lock. */
	const struct lt_plan_function *plan;
	struct lt_tally *total;
	struct file *file; /* of a program, while it is armed */
	struct inode *inode; /* while this is set, writes to file are denied */
	loff_t file_bytes;
	unsigned long *bases; /* the address of each of the plan's codes */
	u64 lost_hits;
	s64 noise_ticks;
	bool gone; /* its module was unloaded */
	char patch[MODULE_NAME_LEN]; /* the live patch that has replaced it */
};

static inline unsigned int lt_site_id(const struct lt_site *site)
{
	return site - site->fn->sites;
}

/* A function and a frame in one word. No address uses all of the top bits. */
static __always_inline unsigned long
lt_function_key(const struct lt_function *fn, unsigned long frame)
{
	return frame + ((unsigned long)fn->index << 58);
}

static inline bool lt_site_is_kretprobe(const struct lt_site *site)
{
	return !site->fn->user && site->does & LT_DOES_ENTRY;
}

static __always_inline s64 lt_site_cost(const struct lt_site *site)
{
	return site->before_ticks + site->after_ticks;
}

static __always_inline bool lt_site_starts_hit(const struct lt_site *from,
					       const struct lt_site *to)
{
	if (to == to->fn->return_site)
		return true;
	if (from->row == LT_NONE || to->does & LT_DOES_MARK)
		return false;
	return to->does & LT_DOES_FRESH || to->row != from->row;
}

#define lt_for_each_site(site, fn) \
	for (site = (fn)->sites; site < (fn)->return_site; site++)

size_t lt_function_bytes(const struct lt_plan_function *plan,
			 unsigned int nr_stages);
struct lt_function *lt_function_create(const struct lt_plan_function *plan,
				       unsigned int index,
				       unsigned int nr_stages);
void lt_function_destroy(struct lt_function *fn);
void lt_function_swap(struct lt_function *fn, bool reset);
void lt_function_collect(struct lt_function *fn, bool reset);
void lt_function_count_misses(struct lt_function *fn);

#endif
