/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The profile: every collector fills one, and every format reads nothing else.
 * Documentation/profile-format.md describes its saved form, under these names.
 *
 * A profile owns all that it points to. Strings come from malloc, may hold any
 * bytes, and are NULL if unknown. Arrays grow by array_add(). A number that may
 * not have been measured either has a HAS_ bit or says "or 0".
 */
#ifndef LT_PROFILE_H
#define LT_PROFILE_H

#include "kmod/core/histogram.h"
#include "kmod/core/measures.h"
#include "util/util.h"

#define PROFILE_VERSION 1

#define PROFILE_MAX_BYTES (256 << 20)
#define PROFILE_MAX_OBJECTS 4000000
#define PROFILE_MAX_DEPTH 2048 /* levels of the tree and of the trace */
#define PROFILE_MAX_LISTED 10 /* slowest calls, and calls in flight */
/* profile_finish() moves what is beyond the next two to "other". */
#define PROFILE_MAX_STACKS 512 /* of a line, or of a slowest call */
#define PROFILE_MAX_GROUPS 1024 /* of a function; and as many errors */
#define PROFILE_MAX_GAPS 128
#define PROFILE_MAX_FRAMES 256 /* of a stack; the innermost are kept */
#define PROFILE_MAX_ANSWER_STACKS 4096 /* of "linetimes why" */

/* No line or node; in an edge, the function's start or its return. */
#define PROFILE_NONE UINT32_MAX

enum profile_has {
	/* In struct profile_times: */
	HAS_TOTAL = BIT(0), /* set by profile_finish() */
	HAS_RAW = BIT(1),
	HAS_MIN = BIT(2),
	HAS_MAX = BIT(3),
	HAS_PERCENTILES = BIT(5), /* set by profile_finish() */
	/* In struct profile_function: */
	HAS_BOOKS = BIT(6),
	HAS_UNWOUND = BIT(7),
	HAS_OVERHEAD = BIT(8),
	HAS_PROBES = BIT(9),
	HAS_LINES = BIT(10), /* set by profile_finish() */
	HAS_SLOWEST = BIT(11), /* set by profile_finish() */
	HAS_UNMATCHED = BIT(14),
	HAS_ERRORS = BIT(15), /* they were counted, even if there are none */
	/* In struct profile_line: */
	HAS_HITS = BIT(12), /* set by profile_finish() */
	HAS_CHARGE = BIT(13), /* set by profile_finish() */
};

/* In struct profile_times too: one of the measures, and all or any of them. */
#define HAS_MEASURE(m) BIT(16 + (m))
#define HAS_MEASURES (HAS_MEASURE(LT_NR_MEASURES) - HAS_MEASURE(0))

/* kmod/core/measures.h has the table. */
extern const struct measure {
	const char *name;
	const char *heading;
	const char *words;
	enum lt_sum whole; /* the measure that it is a part of, or LT_SUM_TOTAL */
} measures[LT_NR_MEASURES];

#define for_each_measure(m) for (u32 m = 0; m < LT_NR_MEASURES; m++)

/* It comes from samples, so whatever shows it must say so. */
static inline bool measure_is_estimate(enum lt_sum m)
{
	return m == LT_SUM_SPIN;
}

struct profile_strings {
	char **items;
	u32 nr;
};

/* Of a line's hits or a function's calls. */
struct profile_times {
	u32 has;
	u64 total_ns;
	u64 recursive_ns; /* the part inside another call of the function */
	u64 raw_ns; /* HAS_RAW */
	u64 min_ns; /* HAS_MIN */
	u64 max_ns; /* HAS_MAX */
	u64 measure_ns[LT_NR_MEASURES]; /* HAS_MEASURE(), or else 0 */
	u64 p50_ns; /* HAS_PERCENTILES */
	u64 p99_ns; /* HAS_PERCENTILES */
	u64 *histogram; /* LT_NR_BUCKETS counts, or NULL */
};

/* Where a call through a pointer went. */
struct profile_target {
	char *name;
	char *object;
	u64 count;
	bool other; /* stands for the targets that are not listed */
};

struct profile_task {
	u32 pid;
	u32 tid;
	char *comm;
	char *host; /* set by merging */
};

struct profile_frame {
	char *function; /* never NULL */
	char *object;
	char *file;
	u32 line; /* or 0 */
	bool inlined; /* into the next frame */
};

/* Innermost first. */
struct profile_frames {
	struct profile_frame *items;
	u32 nr;
};

/* Who ended a sleep. An interrupt is "interrupt" or "softirq", with a pid of 0. */
struct profile_waker {
	char *comm; /* NULL if that is not known, or has been redacted */
	u32 pid; /* 0 also for several tasks of one name */
	struct profile_frames frames;
};

/*
 * Where a part of a line's time went. The frames end with the function that the
 * line calls, so the line's own code has none. For each state, the stacks of a line
 * add up to its time in that state, recursive calls included. "work" is all its time
 * on a CPU outside hard interrupts, shared out by samples.
 */
struct profile_stack {
	char *state; /* "sleep", "runq" or "work" */
	struct profile_frames frames;
	struct profile_waker waker; /* only for a sleep */
	struct profile_task task; /* only in an answer; an ID is 0 for several */
	u64 count; /* of waits, or of samples */
	u64 total_ns;
	u32 id; /* in a slowest call: the line; or PROFILE_NONE */
	u32 hash; /* private to stacks.c; leave it 0 */
	bool estimated; /* from samples */
	bool stuck; /* one sleep that lasted from before the run until after it */
	bool cut; /* it was too deep, so the outermost frames are missing */
	bool other; /* stands for the stacks of this state that are not listed */
};

/* The longest first, and those with @other last. */
struct profile_stacks {
	struct profile_stack *items;
	u32 nr;
};

struct profile_value {
	char *expr; /* as it was typed */
	char *text;
};

/* The calls that had one value, or returned one error. */
struct profile_group {
	char *value; /* such as "slow.log" or "-28 (ENOSPC)"; NULL with @other */
	u64 calls;
	struct profile_times times;
	bool other; /* stands for the values that are not listed */
};

#define PROFILE_HASH "(hash " /* how a value begins that hides an address */

/* The longest in total first, and the one with @other last. */
struct profile_groups {
	struct profile_group *items;
	u32 nr;
};

/* A row of the report. Its id is its index in the function's lines. */
struct profile_line {
	u32 has;
	u32 id; /* set by profile_finish() */
	u32 line; /* or 0 */
	char *file; /* of the line, if it is not the function's */
	char *label; /* what to show if there is no line */
	char *source; /* the line's text */
	bool outside; /* stands for the lines that --lines left out */
	u64 hits;
	bool hits_inexact; /* the line may have run more or less often */
	struct profile_times times;
	u64 noise_ns; /* of one hit; or 0, for the function's */
	/* Why it has no time: "shared", "merged", "unprobeable" or "sparse". */
	char *reason;
	u32 charged_to; /* only with a reason: a line's id, or PROFILE_NONE */
	struct profile_strings callees; /* inlined ones included */
	struct profile_strings inlined; /* those of them that are inlined */
	struct profile_strings conditional; /* and those that a hit may skip */
	bool indirect; /* it calls through a pointer */
	struct profile_target *targets;
	u32 nr_targets;
	struct profile_stacks stacks;
};

struct profile_edge {
	u32 from; /* a line's id, or PROFILE_NONE */
	u32 to;
	u64 count;
};

struct profile_slow_line {
	u32 id;
	u64 total_ns;
};

struct profile_slow_call {
	u64 start_ns; /* since 1970 */
	struct profile_times times; /* the total, and the measures */
	struct profile_task task;
	u32 cpu; /* or PROFILE_NONE */
	struct profile_slow_line *lines;
	u32 nr_lines;
	struct profile_strings stack; /* "name+0x1c [module]", caller first */
	struct profile_stacks stacks;
	struct profile_value *values;
	u32 nr_values;
};

/* A call that had not returned. */
struct profile_open_call {
	u64 age_ns;
	struct profile_task task;
	u32 id; /* the line that it is in, or PROFILE_NONE */
	u64 line_ns; /* how long it has been there */
};

struct profile_probes {
	u64 jump;
	u64 trap;
	u64 ftrace;
	u64 uprobe;
	u64 stamp; /* in a copy */
	u64 refused; /* the kernel took none of the site's addresses */
	u64 changed; /* went from jump to trap, or back, during the run */
};

/* A line of source text that is not a row, such as a comment or a brace. */
struct profile_text {
	u32 line;
	char *source;
};

struct profile_function {
	u32 has;
	char *name; /* never NULL */
	char *object; /* "kernel", a module's name, or a path with a slash */
	char *file;
	u32 line; /* of the declaration; or 0 */
	char *build_id;
	char *line_range; /* the value of --lines */
	bool sparse;
	bool nodebug; /* rows are call sites */
	bool scope; /* the target of --within */
	bool gone; /* its module was unloaded during the run */

	u64 calls;
	u64 in_flight; /* HAS_BOOKS */
	u64 missed; /* HAS_BOOKS */
	u64 filtered; /* HAS_BOOKS */
	u64 unwound; /* HAS_UNWOUND */
	u64 earlier; /* calls known to have begun before measuring; or 0 */
	u64 unmatched_hits; /* HAS_UNMATCHED: they belonged to no call */
	u64 unexplained_calls; /* ran unseen for no known reason; or 0 */
	struct profile_times times;
	u64 self_ns;
	u64 overhead_ns; /* HAS_OVERHEAD: what probes added to all the calls */
	u64 taken_off_ns; /* its least; or 0, if overhead_ns is only that */
	u64 noise_ns; /* how far the correction of one hit may be out; or 0 */
	struct profile_probes probes; /* HAS_PROBES */

	struct profile_line *lines; /* in the order of the report */
	struct profile_edge *edges;
	struct profile_slow_call *slowest;
	struct profile_open_call *oldest;
	struct profile_text *context; /* in order of line */
	u32 nr_lines;
	u32 nr_edges;
	u32 nr_slowest;
	u32 nr_oldest;
	u32 nr_context;
	char *by; /* the expression of --by */
	struct profile_groups groups; /* all calls, by its value */
	struct profile_groups errors; /* the calls that failed; HAS_ERRORS */
	struct profile_strings conditions; /* each --if that applied to it */
	struct profile_strings warnings;
};

/*
 * A call path. A collector adds nodes in any order in which a parent comes
 * before its children; profile_finish() puts them in depth-first order, the
 * longest child first, so the nodes below node N are N + 1 to its end - 1.
 */
struct profile_node {
	char *name; /* never NULL */
	char *object;
	char *file;
	u32 pid; /* or 0, for the whole system */
	u32 parent; /* an index, or PROFILE_NONE for a root */
	u64 calls;
	u64 total_ns;
	u64 self_ns;
	u32 depth; /* set by profile_finish(): 1 for a root */
	u32 end; /* set by profile_finish() */
};

/* One call in the trace. */
struct profile_call {
	char *name; /* never NULL */
	char *file;
	u32 pid;
	u32 tid;
	u32 depth; /* from 1 */
	u64 start_ns; /* since 1970 */
	u64 end_ns;
	u64 self_ns;
	/* Corrected for the hooks; or 0, for end_ns - start_ns. */
	u64 total_ns;
	bool unwound; /* left by a throw, a longjmp or the end of its thread */
};

/* One level of --drill: the hottest line of a function. */
struct profile_level {
	u32 function; /* an index into the profile's functions */
	u32 id; /* one of its lines, or PROFILE_NONE */
};

/* A line that a finding blames, or one on the way to it. */
struct profile_place {
	struct profile_frame frame;
	char *callee; /* that has most of its time; or NULL */
	char *source;
	u64 total_ns;
	struct profile_stacks stacks; /* of a blamed line; they end with @frame */
};

/* A function that "linetimes why" blames. */
struct profile_finding {
	u64 total_ns;
	struct profile_task task; /* if those of one name have most of that */
	bool stuck; /* most of it is in stacks that are */
	struct profile_place *lines; /* the longest first; at least one */
	struct profile_place *path; /* its callers, outermost first */
	u32 nr_lines;
	u32 nr_path;
};

/* Where the elapsed time of some tasks went. Times are summed over the tasks. */
struct profile_answer {
	char *pids; /* these three say what was watched, if not the command */
	char *comms;
	char *cgroup;
	u32 tasks;
	u64 switches;
	u64 lost_events;
	struct profile_stacks stacks; /* all but the next; shares are of these */
	struct profile_stacks idle; /* waits for work */
	struct profile_finding *findings; /* none if nothing was slow */
	u32 nr_findings;
	char *target; /* for "record": the first finding, or else a caller */
	char *record; /* that command, quoted for a shell */
	struct profile_strings warnings;
};

/* As the user gave them, for people to read. */
struct profile_filters {
	char *pids;
	char *comms;
	char *cpus;
	char *cgroup;
	char *within;
	bool own;
	u64 slower_than_ns; /* or 0 */
};

/* Why the guard disarmed the probes; limit_percent is 0 if it did not. */
struct profile_overload {
	u32 cpu;
	u32 percent;
	u32 limit_percent;
	u64 after_ns;
};

/* A time for which the guard had paused measuring. */
struct profile_gap {
	u64 start_ns; /* since 1970 */
	u64 end_ns;
	u64 total_ns; /* only with @other */
	bool other; /* stands for the gaps in that time that are not listed */
};

/* One call of --follow. */
struct profile_followed {
	struct profile_slow_call call;
	char *function;
	char *object;
	char *file; /* of the line */
	u32 line; /* the hottest; or 0 */
	u32 id; /* the same, as an id; or PROFILE_NONE */
	u64 dropped; /* just before it */
};

struct profile {
	u32 version; /* set by profile_finish() */
	char *collector; /* "probes", "hooks" or PROFILE_OF_WHY */
	char *engine; /* "module", "bpf" or "copy", for probes */
	char *host;
	char *release; /* the kernel's */
	char *command;
	char *clock;
	bool redacted; /* by report --redact */
	bool running; /* the session was still measuring */
	u32 cpus; /* or 0 */
	u32 sample; /* the largest N of --sample that was used; or 0 */
	u32 runs; /* how many profiles were merged into this one; or 0 */
	u64 start_ns; /* since 1970; or 0 */
	u64 duration_ns; /* or 0 */
	struct profile_filters filters;
	struct profile_overload overload;
	struct profile_gap *gaps;
	u32 nr_gaps;
	struct profile_strings warnings;
	struct profile_answer answer; /* if profile_is_answer() */

	struct profile_function *functions;
	struct profile_node *tree;
	struct profile_call *trace; /* in order of entry */
	struct profile_level *drill; /* from the target to the line to blame */
	u32 nr_functions;
	u32 nr_tree;
	u32 nr_trace;
	u32 nr_drill;
	char *drill_end; /* why the drill went no deeper */
};

#define PROFILE_OF_WHY "perf"

/* Whether it is from "linetimes why", and so has an answer in place of functions. */
static inline bool profile_is_answer(const struct profile *profile)
{
	return same_text(profile->collector, PROFILE_OF_WHY);
}

struct profile *profile_new(void);
void profile_free(struct profile *profile);
/* Says that it was measured on this machine. */
void profile_set_host(struct profile *profile);
/* These free what their argument points to. */
void profile_function_clear(struct profile_function *function);
void profile_node_clear(struct profile_node *node);

/*
 * A collector calls this last, and again after any change. It works out
 * percentiles, drops the times of charged lines and the extremes of what never
 * ran, sums equal edges, sorts edges, targets, slowest and oldest calls and the
 * tree, finishes stacks and groups, and cuts the tree and the trace at
 * PROFILE_MAX_DEPTH, with a warning.
 */
void profile_finish(struct profile *profile);
void profile_finish_function(struct profile_function *function);

/* Adds a copy of @text, unless the list has it. */
void profile_strings_add(struct profile_strings *list, const char *text);
bool profile_strings_have(const struct profile_strings *list, const char *text);
/* Adds a formatted text, even if the list has it: a warning, a stack frame. */
__printf(2, 3) void profile_strings_addf(struct profile_strings *list,
					 const char *fmt, ...);
void profile_strings_clear(struct profile_strings *list);

/*
 * Counts calls that @line made through a pointer. @object may be NULL, and so may
 * @name, for the other targets.
 */
void profile_target_add(struct profile_line *line, const char *name,
			const char *object, u64 count);

/* Appends @gap, or adds it to the last one if there are PROFILE_MAX_GAPS. */
void profile_gap_add(struct profile *profile, const struct profile_gap *gap);
u64 profile_gap_ns(const struct profile_gap *gap);
u64 profile_paused_ns(const struct profile *profile);

/* Adds @count to a bucket below LT_NR_BUCKETS, making the histogram. */
void profile_histogram_add(struct profile_times *times, u32 bucket, u64 count);

/*
 * Adds the times of @from_count hits or calls to those of @to_count. The sum has a
 * measure only if each side that ran has it.
 */
void profile_times_add(struct profile_times *to, u64 to_count,
		       const struct profile_times *from, u64 from_count);

/*
 * Fills in the source of @function's lines in @file from that file's @text. For
 * these two, a @file of NULL is the function's own, which also gives the context.
 */
void profile_set_source(struct profile_function *function, const char *file,
			const char *text);
u32 profile_last_line(const struct profile_function *function,
		      const char *file);
bool profile_has_source(const struct profile_function *function);

/* @a + @b, stopping at the largest number that a profile holds. */
static inline u64 profile_sum(u64 a, u64 b)
{
	return min(a + b, (u64)INT64_MAX);
}

/* @a - @b, stopping at zero. */
static inline u64 profile_less(u64 a, u64 b)
{
	return a > b ? a - b : 0;
}

/* The time that shares are taken of: recursion is left out. */
static inline u64 profile_outer_ns(const struct profile_times *times)
{
	return profile_less(times->total_ns, times->recursive_ns);
}

/* What is left of the total after all the measures. */
u64 profile_work_ns(const struct profile_times *times);

/* Whether measure @m is over half of its whole: the total, or another measure. */
static inline bool profile_is_mostly(const struct profile_times *times,
				     enum lt_sum m)
{
	enum lt_sum whole = measures[m].whole;
	u64 whole_ns = whole == LT_SUM_TOTAL ? times->total_ns :
					       times->measure_ns[whole];

	return times->measure_ns[m] > whole_ns / 2;
}

/* Of @count hits or calls. It is never above the longest, as rounding could be. */
static inline double profile_average_ns(const struct profile_times *times,
					u64 count)
{
	double ns = (double)times->total_ns / (count ?: 1);

	return times->has & HAS_MAX && ns > times->max_ns ? times->max_ns : ns;
}

static inline bool profile_node_is(const struct profile_node *node,
				   const struct profile_function *function)
{
	return !strcmp(node->name, function->name) &&
	       same_text(node->object, function->object) &&
	       same_text(node->file, function->file);
}

static inline u64 profile_call_ns(const struct profile_call *call)
{
	return call->total_ns ?: call->end_ns - call->start_ns;
}

/* Whether the line has a time of its own, which may be 0. */
static inline bool profile_is_timed(const struct profile_line *line)
{
	return line->times.has & HAS_TOTAL;
}

/* A line's part of its function's time, from 0 to 1. */
double profile_share(const struct profile_function *function,
		     const struct profile_line *line);
/* The id of the line with the largest share; PROFILE_NONE if none is to blame. */
u32 profile_hottest(const struct profile_function *function);
/* Whether line @id may have the time of @line, whose probes were refused. */
bool profile_may_hide(const struct profile_function *function, u32 id,
		      const struct profile_line *line);
/* Whether the line's time is too small to tell from the probes' noise. */
bool profile_is_noise(const struct profile_function *function,
		      const struct profile_line *line);

/* Whether any function was measured by line. If none was, the tree has all time. */
bool profile_has_lines(const struct profile *profile);
/* Whether the tree is worth showing: beside lines, if a target called another. */
bool profile_has_call_tree(const struct profile *profile);

/* Reads and checks a saved profile. @name is for messages. NULL on failure. */
struct profile *profile_parse(const char *name, const char *text, size_t len);
/* What is held against PROFILE_MAX_OBJECTS: each opening brace. */
size_t profile_count_objects(const char *text, size_t len);
void profile_write(const struct profile *profile, FILE *out);
/* These write one line, which starts with "type": "interval" or "call". */
void profile_write_period(const struct profile *profile, FILE *out);
void profile_write_call(const struct profile_followed *call, FILE *out);

#endif
