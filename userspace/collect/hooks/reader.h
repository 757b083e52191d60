/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Turning a shared buffer into counts. The program could write to all of the buffer,
 * and may have crashed, so each offset is checked and each record visited once.
 */
#ifndef LT_HOOKS_READER_H
#define LT_HOOKS_READER_H

#include "collect/hooks/hooks.h"
#include "preload/buffer.h"

/* What is known of the record at one offset. */
struct visit {
	bool seen;
	bool placed; /* it is a node, and has a @path */
	u32 path; /* PROFILE_NONE at a thread's root */
	u64 open_ns; /* the time of its call that never ended */
};

/* A call path of one process: the sum of its threads' nodes. */
struct path {
	u32 parent; /* an earlier path, or PROFILE_NONE */
	u32 function;
	u32 pid;
	u32 depth;
	u64 calls;
	u64 unwound;
	u64 in_flight;
	double total_ns;
	double max_ns;
};

/* How a program image ended. */
struct ending {
	s64 ticks; /* or 0 */
	bool running;
};

struct reader {
	const char *data;
	size_t size;
	struct buffer buffer;
	double ns_per_tick;
	struct visit *visits;
	bool damaged;
	u64 missed;
	struct profile *profile;

	struct path *paths;
	u32 nr_paths;
	struct traced *traced;
	size_t nr_traced;

	/* Trees for reader_index(). */
	void *paths_by_key;
	void *functions_by_place;
	void *files_by_record;
	struct code_file *files;
	u32 nr_files;
	char **signatures; /* of each function; may be NULL */
	u32 nr_signatures;
};

/* reader.c */
/* The record at @offset, if it has @size bytes. Otherwise notes the damage. */
const void *reader_at(struct reader *reader, u32 offset, size_t size);
/* Copies the record, unless @offset is 0, bad, or has been visited. */
bool reader_visit(struct reader *reader, u32 offset, void *to, size_t size);
/* The value for the key (@a, @b), which starts as PROFILE_NONE. */
u32 *reader_index(void **tree, u64 a, u64 b);
/* Limited to what a profile can hold, and not negative. */
u64 reader_whole_ns(double ns);

static inline struct visit *reader_visit_of(struct reader *reader, u32 offset)
{
	return &reader->visits[offset / BUFFER_ALIGN];
}

/* functions.c */
/* Finds or adds the profile's function for @node; PROFILE_NONE if damaged. */
u32 functions_find(struct reader *reader, const struct buffer_node *node);
void functions_finish(struct reader *reader);

/* paths.c */
void paths_add_thread(struct reader *reader, const struct buffer_thread *thread,
		      u32 pid, const struct ending *ending);
void paths_finish(struct reader *reader);

/* trace.c */
void trace_add_process(struct reader *reader,
		       const struct buffer_process *process,
		       const struct ending *ending);
void trace_finish(struct reader *reader);

#endif
