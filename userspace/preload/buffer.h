/* SPDX-License-Identifier: MIT */
/*
 * The buffer: the memory in which the library adds up, and which the tool reads.
 *
 * Under "linetimes calls" it is one sealed memory file that all the processes
 * of the command map, so whatever kills them loses nothing. Otherwise it is
 * private to a process, which saves the used part when it exits.
 *
 * Records are handed out from the front, zeroed, and never freed. They name
 * each other by their offsets, with 0 for none, and lists grow at the head.
 */
#ifndef LT_PRELOAD_BUFFER_H
#define LT_PRELOAD_BUFFER_H

#include <stdbool.h>
#include <stdint.h>
#include <time.h>

#include "preload-arch.h"

#define BUFFER_MAGIC "\177ltcalls"
#define BUFFER_VERSION 1

/* "INODE:PATH" of the tool's buffer. The inode shows up a stale path. */
#define BUFFER_VARIABLE "LINETIMES_AREA"

/* A cache line, so that no two threads write to one. */
#define BUFFER_ALIGN 64
#define __buffer_record __attribute__((__aligned__(BUFFER_ALIGN)))

#define BUFFER_DEFAULT_PATHS 500000
#define BUFFER_DEFAULT_TRACE 500000
#define BUFFER_MAX_LIMIT 10000000 /* of either; offsets have 32 bits */

#define BUFFER_BLOCK_CALLS 50
#define BUFFER_MAX_BUILD_ID 64

enum buffer_clock {
	BUFFER_CLOCK_COUNTER,
	BUFFER_CLOCK_MONOTONIC,
};

struct buffer_instant {
	int64_t ticks;
	int64_t monotonic_ns;
};

struct buffer {
	char magic[8];
	uint32_t version;
	uint32_t clock; /* enum buffer_clock */
	uint32_t max_paths;
	uint32_t max_trace; /* 0 if calls are not traced */
	struct buffer_instant start;
	struct buffer_instant end;
	int64_t start_realtime_ns;
	uint64_t size;
	uint64_t used;
	uint64_t nr_paths; /* asked for, so it may pass the limit */
	uint64_t nr_trace; /* likewise */
	uint64_t missed; /* calls for which there was no room */
	uint32_t processes;
} __buffer_record;

/* One program image: fork and exec each start another. */
struct buffer_process {
	uint32_t next;
	uint32_t pid;
	uint32_t threads;
	uint32_t blocks;
	int64_t start_ticks;
	int64_t end_ticks; /* 0 unless it called exit() or _exit() */
} __buffer_record;

/* A tree. When its thread ends, a later one takes it over. */
struct buffer_thread {
	uint32_t next;
	uint32_t root;
	/* What the hooks have cost. A thread's own time is the clock less this. */
	int64_t skew_ticks;
	uint64_t missed;
} __buffer_record;

enum buffer_node_kind {
	NODE_ROOT,
	NODE_ADDRESS, /* @key is an address in the buffer_object at @code */
	NODE_NAMED, /* @code is a buffer_name */
	/*
	 * No call, but an exception caught in a frame that holds inlined calls.
	 * Its children belong to the ancestor at @catcher.
	 */
	NODE_CATCH,
	NODE_LOST, /* no room; never in the buffer */
};

/* Where a call is on the machine's stack. */
struct buffer_frame {
	uintptr_t sp; /* when it called the entry hook */
	/* At or below its return address; 0 if it is inlined into its parent. */
	uintptr_t slot;
};

/*
 * A call path of one thread. At most one call of a path is open at a time, so
 * the node holds that call's state too, and there is no separate stack.
 */
struct buffer_node {
	uintptr_t key;
	uint64_t calls; /* counted at entry */
	int64_t total_ticks; /* noise can make it negative */
	int64_t max_ticks;
	int64_t start_ticks; /* in the thread's own time; 0 unless open */

	/* These mean something only inside the process. */
	struct buffer_node *parent;
	struct buffer_frame frame;
	uintptr_t site; /* the return address of the frame, or 0 */
	uintptr_t pc; /* the return address of the entry hook */
	struct buffer_call *call;

	uint64_t unwound;
	uint32_t kind; /* enum buffer_node_kind */
	uint32_t code;
	uint32_t children;
	uint32_t next;
	uint32_t catcher;
	uint32_t catcher_known; /* otherwise it is a guess */
} __buffer_record;

struct buffer_call {
	uint32_t node;
	uint32_t tid;
	int64_t start_ticks; /* by the clock; 0 if the entry is unused */
	int64_t end_ticks; /* 0 while it is open */
	int64_t total_ticks;
	uint32_t unwound;
};

struct buffer_block {
	uint32_t next;
	uint32_t nr_calls; /* asked for, so it may pass the size */
	struct buffer_call calls[BUFFER_BLOCK_CALLS];
} __buffer_record;

struct buffer_object {
	uint64_t bias;
	uint32_t build_id_size;
	uint8_t build_id[BUFFER_MAX_BUILD_ID];
	char path[];
};

/* What XL's hooks were told. */
struct buffer_name {
	uint32_t line;
	char text[]; /* the function, a NUL, the file, a NUL */
};

static inline int64_t buffer_clock_ns(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec * 1000000000LL + now.tv_nsec;
}

static inline int64_t buffer_ticks(enum buffer_clock clock)
{
	if (__builtin_expect(clock == BUFFER_CLOCK_COUNTER, 1))
		return arch_ticks();
	return buffer_clock_ns(CLOCK_MONOTONIC);
}

/* buffer.c, which is part of both the library and the tool. */
bool buffer_counter_is_steady(void);
uint64_t buffer_size(uint32_t max_paths, uint32_t max_trace);
/* @buffer is buffer_size() zeroed bytes. */
void buffer_init(struct buffer *buffer, uint32_t max_paths, uint32_t max_trace);
struct buffer_instant buffer_now(enum buffer_clock clock);

#endif
