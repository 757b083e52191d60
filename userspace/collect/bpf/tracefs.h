/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Probes that are defined in tracefs and enabled through perf. A definition outlives the
 * tool, but then it is disabled, and the next run removes it.
 */
#ifndef LT_TRACEFS_H
#define LT_TRACEFS_H

#include <linux/perf_event.h>
#include <sys/types.h>

#include "util/util.h"

/*
 * Probes that run one program. They share an event where the kernel allows that,
 * because each event takes a grace period to disable. All zero is empty.
 */
struct probe_set {
	bool in_program;
	u32 *events; /* their numbers */
	int *fds;
	u32 nr_events, nr_fds;
};

/* Whose memory gets the uprobes. */
struct subject {
	pid_t pid;
	bool with_children; /* that it will have */
	bool after_exec; /* only those, and not itself */
};

/* Fails unless it is mounted, and has events for kprobes. */
int tracefs_find(void);
/* Removes the definitions of runs that have ended. */
void tracefs_clean(void);

/* @type is "p" or "r4096". Returns 0 or -errno. */
int probe_set_add(struct probe_set *set, const char *type, const char *where);
/* Kprobes take no @subjects. */
int probe_set_enable(struct probe_set *set, int program_fd,
		     const struct subject *subjects, u32 nr_subjects);
void probe_set_disable(struct probe_set *set);
/* Disables it if need be, and leaves it empty. */
void probe_set_remove(struct probe_set *set);
/* How often the kernel says that its kprobes have fired, or been unable to. */
u64 probe_set_hits(const struct probe_set *set);

int perf_open(struct perf_event_attr attr, pid_t pid, int cpu);

#endif
