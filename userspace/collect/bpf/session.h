/* SPDX-License-Identifier: GPL-2.0-only */
/* A session of the BPF engine, and what each file does for it. */
#ifndef LT_BPF_SESSION_H
#define LT_BPF_SESSION_H

#include <pthread.h>
#include <signal.h>

#include "collect/bpf/programs.h"
#include "collect/bpf/tracefs.h"
#include "collect/host/hosting.h"
#include "collect/ksyms.h"
#include "kmod/core/guard.h"
#include "opcodes.h"

/* What decides the cost of a hit. An uprobe's is KIND_UPROBE plus its enum lt_insn. */
enum point_kind {
	KIND_FTRACE,
	KIND_JUMP,
	KIND_STEPPED,
	KIND_EMULATED,
	KIND_UPROBE,
	KIND_OFF = KIND_UPROBE + LT_INSN_NOP + 1,
};

/* In nanoseconds, before and after a hit reads the clock. */
struct cost {
	s32 before, after;
};

struct costs {
	struct cost of[KIND_OFF];
	s32 return_after;
	s32 noise, user_noise;
	bool known, user_known;
	u64 sentinel; /* a harmless address at which a probe becomes a jump; or 0 */
};

/* The probe of one site. */
struct probe {
	struct lt_site *site;
	const struct lt_plan_site *plan;
	const struct lt_plan_place *place;
	struct point *point; /* NULL if every place was refused */
	int error;
	bool dropped; /* because its inlined copy is incomplete */
};

/* An address that is probed. It may serve a site of each function. */
struct point {
	/* All that the usual hit reads. */
	u32 what; /* as in its events */
	u32 tag; /* 0 unless it has one probe, which only logs a hit */
	u64 key_offset;
	s64 bp_mask; /* all ones if the frame goes by that register */

	u64 address; /* in a program, the offset in its file */
	const struct target *program; /* the first in that file; or NULL */
	struct probe **probes; /* in the order in which they run */
	u32 nr_probes;
	u32 number;
	bool full;
	bool changed; /* its kind, since it got its costs */
	u8 insn; /* enum lt_insn */
	u8 kind;
	u64 dropped_seen;
	struct probe_set uprobe;
	int program_fd;
};

struct target {
	struct lt_function fn;
	const struct plan_function *plan;
	struct probe *probes;
	u64 *bases; /* the address of each code, or its offset in a file */
	int fd; /* of a program; or -1 */
	u64 file_bytes;
	bool gone; /* its module was unloaded */
	char *patch; /* the live patch that has replaced it */
};

/*
 * Once it has begun, a thread reads the events and runs the guard, so that neither waits
 * for a report to be printed. The lock covers all that both threads use.
 */
struct session {
	struct collector collector;
	struct collect_settings settings;
	struct plan plan;
	struct frame_namer *namer;
	struct programs programs;
	const struct ksyms *ksyms;
	const struct costs *costs;

	struct target targets[LT_MAX_FUNCTIONS];
	struct point *points; /* it has room for every site */
	u32 nr_points;
	struct point **by_what; /* a hash table of the kernel's */
	u32 what_bits;
	bool has_program;
	struct probe_set lines, fulls, returns;
	int *anchors; /* see subjects_adopt() */
	u32 nr_anchors;

	pthread_mutex_t lock;
	pthread_t thread;
	int wake_fd; /* tells the thread to end; -1 if there is none */
	sighandler_t old_suspend; /* Ctrl-Z waits until the probes are off */
	u32 state; /* enum lt_state */
	const char *ended_because; /* as in struct counts */
	bool attached, paused;
	struct lt_guard guard;
	s64 *spent_ns; /* for each CPU */
	u64 start_ns, stop_ns; /* of the results, on the events' clock */
	u64 real_offset_ns; /* from that to the time of day */
	struct profile gaps; /* only those */
	u64 hits; /* of kprobes, that the programs have seen */
	u64 hits_before; /* that fired before the programs were attached */
	u64 unseen_hits; /* that fired later, and that they did not see */
	u64 lost_events; /* for want of room */
	u64 cleared_unseen,
		cleared_lost; /* how many of both were in earlier periods */
	bool kprobes_off, ftrace_off;
};

#define session_for_each(t, s)                \
	for (struct target *t = (s)->targets; \
	     t < (s)->targets + (s)->plan.nr_functions; t++)

/* Whether the uprobes go to the command and its descendants. */
static inline bool only_command(const struct session *s)
{
	return s->has_program && !s->settings.filter.nr_pids;
}

static inline struct target *target_of(const struct lt_function *fn)
{
	return (struct target *)fn;
}

/* points.c: checking the code, and choosing and defining the probes. */
void points_count_chains(const struct plan *plan, struct settings *settings);
int points_define(struct session *s, u32 *blamed);
int points_enable(struct session *s);
void points_disable(struct session *s);
void points_remove(struct session *s);
/* Whether a kprobe at @address harms no known kernel. @len is of the compiled insn. */
bool point_is_safe(u64 address, unsigned int len, u8 *insn);
enum point_kind point_kind(u64 address, u8 insn, bool is_entry);

static inline struct point **points_slot(const struct session *s, u32 what)
{
	u32 i = what * 0x9e3779b1U >> (32 - s->what_bits);

	while (s->by_what[i] && s->by_what[i]->what != what)
		i = (i + 1) & (BIT(s->what_bits) - 1);
	return &s->by_what[i];
}

/* costs.c. The costs are measured once in a process. */
#define NR_CALIBRATION_POINTS 16
int costs_measure(struct session *s);
/* Waits until the probes that will become jumps have, calling @meanwhile. */
int costs_settle(struct session *s, int (*meanwhile)(struct session *s));
void costs_apply(struct session *s);

/* replay.c: from events to the core. */
extern const struct lt_host_ops replay_host_ops;
void replay_init(struct session *s);
void replay_uninit(void);
/* Returns the time that it has reached. */
u64 replay_events(struct session *s);
/* Ends all open calls. They count as missed, and also in @counter. */
void replay_drop_calls(enum lt_counter counter);
int replay_follow(struct follower *follower, struct session *s);

/* traces.c: the names of addresses, and --stacks. */
void traces_init(const struct session *s);
void traces_uninit(void);
/* As in struct lt_results; 0 if the address has no symbol. */
u32 traces_name(u64 address);
bool traces_is_trampoline(u64 address);
const char *traces_names(size_t *bytes);
const struct lt_stack_table *traces_table(void);
void traces_wait_begins(struct lt_call *top, const struct trace_event *event);
u16 traces_waker(const struct trace_event *event);
void traces_wait_ends(const struct traced_task *task, u64 now);
void traces_sample(struct lt_call *top, const struct trace_event *event,
		   s64 ns);

/* subjects.c: the processes that the filters and the uprobes are for. */
int subjects_check(struct lt_control_filter *filter);
int subjects_check_tracers(const struct lt_control_filter *filter);
/* Tells the programs of the tool's descendants. Their hook on fork must be attached. */
void subjects_adopt(struct session *s, pid_t pid);
void subjects_adopt_all(struct session *s);
void subjects_release(struct session *s);
/* To be freed. */
struct subject *subjects_of(const struct lt_control_filter *filter, u32 *nr);

/* watch.c: the thread, with the guard. */
int watch_attach(struct session *s);
void watch_measure(struct session *s, bool on);
void watch_read(struct session *s);
void watch_update_gap(struct session *s);
int watch_start(struct session *s);
void watch_stop(struct session *s);

/* These would take the offsets in the kernel's structures. */
#define UNMEASURED (BIT(LT_SUM_IOWAIT) | BIT(LT_SUM_THROTTLED))

#endif
