/* SPDX-License-Identifier: GPL-2.0-only */
/* A way of measuring: an engine, or the compiler's hooks. Each has a folder here. */
#ifndef LT_COLLECTOR_H
#define LT_COLLECTOR_H

#include "collect/counts.h"
#include "kmod/control.h"

/* Those of -k, for naming the frames of stacks. */
struct debug_files {
	const char *const *paths;
	size_t nr;
};

/* All zero is the default. Each collector takes what applies to it. */
struct collect_settings {
	struct lt_control_filter filter;
	unsigned int maxactive;
	unsigned int max_overhead; /* percent */
	unsigned int sample;
	bool copies; /* --engine=copy, for the module */
	bool stacks;
	bool has_command; /* the tool will start one */
	bool follows; /* the tool will call follow() */
	bool pauses; /* under overload, in place of stopping */
	struct debug_files debug_files;
	unsigned int max_paths;
	unsigned int max_trace;
};

enum collector_state {
	COLLECTOR_RUNNING,
	COLLECTOR_PAUSED, /* by the guard, which will let it go on */
	COLLECTOR_BLIND, /* all its targets have been unloaded */
	COLLECTOR_STOPPED, /* by us, or by another process */
	COLLECTOR_OVERLOADED,
};

/* A measurement under way. Each collector's own structure starts with this. */
struct collector {
	const struct collector_ops *ops;
	/* The command that the tool has started for it, if any. */
	const char *command;
	pid_t command_pid;
};

/* Takes the calls of --follow, in the order in which they ended. */
struct follower {
	/* It may take over what @call points to. */
	void (*take)(struct follower *follower, u32 function,
		     struct profile_slow_call *call);
	u64 dropped; /* the collector adds those for which it had no room */
};

struct collector_ops {
	/*
	 * Returns once measuring has begun. After a failure, @blamed is the index of
	 * the function that caused it, or PROFILE_NONE.
	 */
	struct collector *(*start)(const struct plan *plan,
				   const struct collect_settings *settings,
				   u32 *blamed);
	/* Is told of the command before that runs. May be NULL. */
	void (*adopt)(void *collector, pid_t pid);
	enum collector_state (*state)(struct collector *collector);
	/* The counts so far. Release them even after a failure. */
	int (*read)(struct collector *collector, struct counts *counts);
	/*
	 * The same, and counting then starts from zero. A call that is in flight is
	 * in the counts of the time in which it ends, except for the lines that a long
	 * call has folded already. NULL if that cannot be done.
	 */
	int (*read_and_clear)(struct collector *collector,
			      struct counts *counts);
	/*
	 * Hands on some of the calls that have ended since the last time, and returns
	 * how many; or fails. NULL if that cannot be done.
	 */
	int (*follow)(struct collector *collector, struct follower *follower);
	/* Afterwards the counts are final. */
	int (*stop)(struct collector *collector);
	/* Stops it if need be, and frees it. */
	void (*close)(struct collector *collector);
};

extern const struct collector_ops module_collector, bpf_collector,
	program_copy_collector, hooks_collector;

/* Fails if the BPF engine cannot run here. It loads no program. */
int bpf_engine_check(void);

#endif
