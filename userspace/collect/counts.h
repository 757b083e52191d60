/* SPDX-License-Identifier: GPL-2.0-only */
/* What a collector has counted, whichever it is. analyse() makes a profile of it. */
#ifndef LT_COUNTS_H
#define LT_COUNTS_H

#include "kmod/core/stats.h"
#include "plan/plan.h"
#include "profile/profile.h"

/* How often a call passed two sites, one straight after the other. */
struct site_pair {
	u16 from;
	u16 to; /* LT_NONE for the return */
	u64 count;
};

/* What a profile does not hold of one function. Every index is in range. */
struct function_counts {
	struct site_pair *pairs;
	u32 nr_pairs;
	u32 *site_errors; /* for each site: why the kernel refused it, or 0 */
	u32 dropped_sites;
	u64 counters[LT_NR_COUNTERS];
	u64 calibrated_ns; /* the part of the overhead that was not timed */
	char *patch; /* the live patch that has replaced it, or NULL */
};

/* A node of the call tree. Ids are the collector's, and in no order. */
struct counted_node {
	u32 id;
	u32 parent; /* or PROFILE_NONE */
	u32 function;
	u64 calls, total_ns, self_ns;
};

/* A process that got no probes. Without a tracer, it reads the measured file. */
struct left_out {
	struct profile_task process, tracer;
};

/*
 * Numbers that need no analysis, such as a line's times, are already in their place
 * in @measured, which has a function for each of the plan's. A line's hits there are
 * only those that the clock saw. The compiler's hooks have no plan, and fill nothing
 * but @measured.
 */
struct counts {
	struct plan plan;
	struct profile *measured;
	struct function_counts functions[LT_MAX_FUNCTIONS];
	struct counted_node *nodes;
	struct left_out *left_out;
	u32 nr_nodes, nr_left_out;

	u32 maxactive;
	u32 first_sample; /* before the guard raised it */
	u32 cost_percent; /* of their calibrated cost that hits really had; or 0 */
	u64 lost_hits; /* another BPF program was running */
	u64 lost_events; /* the tool did not read them in time */
	/* Why the engine ended the session, if not for overload; or NULL. */
	const char *ended_because;
	bool only_command; /* no other process had the probes of programs */
	bool loose_forks; /* so some of those may have lost them */
	bool more_left_out;
	bool clock_bad;
	bool kprobes_off;
	bool ftrace_off;
	bool gave_way; /* see struct lt_results */
	bool stops_at_return;
};

/* Makes room for the counts of @counts->plan, and names what they will stand for. */
void counts_prepare(struct counts *counts);
void counts_release(struct counts *counts);

/* A stack that the core knows by its number. */
struct numbered_stack {
	struct profile_frames frames;
	char *comm; /* of a waker */
	bool cut;
	bool in_probe; /* the time of a sample there is no part of any line's */
};

/* What the core's statistics need beside them in order to be read. */
struct stats_context {
	u64 clock_mult;
	u64 unmeasured; /* a bit for each measure that the engine cannot take */
	s64 return_after_ticks;
	const u32 *node_parents;
	/* Gives "name+0x1c" and maybe its @object, both to be freed; or NULL. */
	char *(*name)(const struct stats_context *context,
		      const struct plan_function *fn, u64 address,
		      char **object);
	/* The stack below a line of @fn, or a waker's if that is NULL; or NULL. */
	const struct numbered_stack *(*stack)(
		const struct stats_context *context,
		const struct plan_function *fn, u32 number);
	void *data; /* for those two */
};

u64 ticks_to_ns(s64 ticks, u64 clock_mult);
void task_from_core(struct profile_task *to, const struct lt_task *task);
struct lt_layout counts_layout(const struct plan_function *fn, bool stacks);
/* @stats has the layout of function @index. Fails if it is damaged. */
int counts_add_stats(struct counts *counts, u32 index,
		     const struct lt_stats *stats,
		     const struct stats_context *context);

/* Fills in @call, which starts as zero. */
void call_from_core(struct profile_slow_call *call,
		    const struct plan_function *plan, bool stacks,
		    const struct lt_slow_call *slow,
		    const struct stats_context *context);

/* These fill in stacks, and the time spent spinning. The other times must be known. */
void stacks_of_lines(struct profile_function *fn,
		     const struct plan_function *plan,
		     const struct lt_stack_sums *sums,
		     const struct stats_context *context);
void stacks_of_call(struct profile_slow_call *call,
		    const struct plan_function *plan,
		    const struct lt_stack_sums *sums,
		    const struct stats_context *context);

#endif
