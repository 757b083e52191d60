// SPDX-License-Identifier: GPL-2.0-only
/* The record of each call. */
#include "collect/hooks/reader.h"

struct traced {
	u32 path;
	u64 children_ns;
	struct traced *caller; /* or NULL */
	struct profile_call call; /* without its strings */
};

static u64 date_of(const struct reader *reader, s64 ticks)
{
	return reader->buffer.start_realtime_ns +
	       reader_whole_ns(((double)ticks - reader->buffer.start.ticks) *
			       reader->ns_per_tick);
}

static void add_call(struct reader *reader, const struct buffer_call *from,
		     u32 pid, const struct ending *ending)
{
	const struct visit *visit;
	struct profile_call *call;
	struct traced *traced;

	if (!from->start_ticks ||
	    !reader_at(reader, from->node, sizeof(struct buffer_node)))
		return;
	visit = reader_visit_of(reader, from->node);
	if (!visit->placed || visit->path == PROFILE_NONE)
		return;
	traced = array_add(reader->traced, reader->nr_traced);
	traced->path = visit->path;
	call = &traced->call;
	call->pid = pid;
	call->tid = from->tid;
	call->depth = reader->paths[visit->path].depth;
	call->start_ns = date_of(reader, from->start_ticks);
	if (from->end_ticks) {
		call->end_ns = date_of(reader, from->end_ticks);
		call->total_ns = reader_whole_ns(from->total_ticks *
						 reader->ns_per_tick);
		call->unwound = from->unwound;
	} else {
		call->total_ns = visit->open_ns;
		call->end_ns = ending->ticks ? date_of(reader, ending->ticks) :
					       call->start_ns + call->total_ns;
		call->unwound = !ending->running;
	}
	call->end_ns = max(call->end_ns, call->start_ns);
}

void trace_add_process(struct reader *reader,
		       const struct buffer_process *process,
		       const struct ending *ending)
{
	struct buffer_block block = { .next = process->blocks };

	while (reader_visit(reader, block.next, &block, sizeof(block)))
		for (u32 i = 0; i < BUFFER_BLOCK_CALLS; i++)
			add_call(reader, &block.calls[i], process->pid, ending);
}

static int by_entry(const void *left, const void *right)
{
	const struct profile_call *l = left, *r = right;

	return compare(l->start_ns, r->start_ns) ?: compare(l->depth, r->depth);
}

static int by_thread(const void *left, const void *right)
{
	const struct profile_call *l = &((const struct traced *)left)->call;
	const struct profile_call *r = &((const struct traced *)right)->call;

	return compare(l->pid, r->pid)	       ?:
		       compare(l->tid, r->tid) ?:
						 by_entry(l, r);
}

/* Whether @later, of the same thread, shows that @earlier has ended. */
static bool is_over(const struct reader *reader, const struct traced *earlier,
		    const struct traced *later)
{
	if (earlier->call.depth + 1 == later->call.depth)
		return earlier->path != reader->paths[later->path].parent;
	return earlier->call.depth >= later->call.depth;
}

/*
 * A call that was unwound may be dated when the library found out, or not at
 * all. It ended no later than the next call outside it began.
 */
static void nest_calls(struct reader *reader)
{
	struct traced *top = NULL;

	for (size_t i = 0; i < reader->nr_traced; i++) {
		struct traced *traced = &reader->traced[i];
		const struct profile_call *call = &traced->call;

		if (top &&
		    (top->call.pid != call->pid || top->call.tid != call->tid))
			top = NULL;
		for (; top && is_over(reader, top, traced); top = top->caller)
			top->call.end_ns =
				min(top->call.end_ns, call->start_ns);
		traced->caller = top;
		top = traced;
	}
}

static void find_self_times(struct reader *reader)
{
	for (size_t i = reader->nr_traced; i--;) {
		struct traced *traced = &reader->traced[i];
		struct traced *caller = traced->caller;
		struct profile_call *call = &traced->call;

		/* Not 0, which a profile takes for "not corrected". */
		call->total_ns = max(call->total_ns, traced->children_ns) ?: 1;
		call->total_ns =
			min(call->total_ns, call->end_ns - call->start_ns);
		call->self_ns = call->total_ns -
				min(call->total_ns, traced->children_ns);
		if (!caller)
			continue;
		caller->children_ns += call->total_ns;
		caller->call.end_ns = max(caller->call.end_ns, call->end_ns);
	}
}

void trace_finish(struct reader *reader)
{
	struct profile *profile = reader->profile;

	if (!reader->nr_traced)
		return;
	qsort(reader->traced, reader->nr_traced, sizeof(struct traced),
	      by_thread);
	nest_calls(reader);
	find_self_times(reader);
	for (size_t i = 0; i < reader->nr_traced; i++) {
		const struct traced *traced = &reader->traced[i];
		const struct profile_function *function =
			&profile->functions[reader->paths[traced->path].function];
		struct profile_call *call =
			array_add(profile->trace, profile->nr_trace);

		*call = traced->call;
		call->name = xstrdup(function->name);
		call->file = xstrdup(function->file);
	}
	free(reader->traced);
	qsort(profile->trace, profile->nr_trace, sizeof(*profile->trace),
	      by_entry);
}
