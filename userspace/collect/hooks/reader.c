// SPDX-License-Identifier: GPL-2.0-only
/* A shared buffer's header and processes, and safe access to its records. */
#include <search.h>
#include <signal.h>

#include "collect/hooks/reader.h"
#include "format/format.h"

#define MAX_NS 1e18

struct index_entry {
	u64 a;
	u64 b;
	u32 value;
};

static int compare_entries(const void *left, const void *right)
{
	const struct index_entry *l = left, *r = right;

	return compare(l->a, r->a) ?: compare(l->b, r->b);
}

u32 *reader_index(void **tree, u64 a, u64 b)
{
	struct index_entry key = { a, b, PROFILE_NONE }, *entry, **found;

	found = tfind(&key, tree, compare_entries);
	if (found)
		return &(*found)->value;
	entry = xcalloc(1, sizeof(*entry));
	*entry = key;
	if (!tsearch(entry, tree, compare_entries))
		abort();
	return &entry->value;
}

const void *reader_at(struct reader *reader, u32 offset, size_t size)
{
	if (offset < sizeof(struct buffer) || offset % BUFFER_ALIGN ||
	    offset + size > reader->size) {
		reader->damaged = true;
		return NULL;
	}
	return reader->data + offset;
}

bool reader_visit(struct reader *reader, u32 offset, void *to, size_t size)
{
	const void *record = offset ? reader_at(reader, offset, size) : NULL;

	if (!record)
		return false;
	if (reader_visit_of(reader, offset)->seen) {
		reader->damaged = true;
		return false;
	}
	reader_visit_of(reader, offset)->seen = true;
	memcpy(to, record, size);
	return true;
}

u64 reader_whole_ns(double ns)
{
	return ns > 0 ? min(ns, MAX_NS) + 0.5 : 0;
}

bool hooks_recognise(const void *data, size_t size)
{
	return size >= strlen(BUFFER_MAGIC) &&
	       !memcmp(data, BUFFER_MAGIC, strlen(BUFFER_MAGIC));
}

static int read_header(struct reader *reader, const char *name)
{
	struct buffer *buffer = &reader->buffer;

	if (reader->size < sizeof(*buffer))
		return fail("%s: the file is cut short; run the program again",
			    name);
	memcpy(buffer, reader->data, sizeof(*buffer));
	if (buffer->version != BUFFER_VERSION)
		return fail(
			"%s: written by another version of liblinetimes.so (format %u, not %u); read it with the linetimes of that version",
			name, buffer->version, BUFFER_VERSION);
	if (buffer->start.ticks < 0 ||
	    buffer->end.ticks <= buffer->start.ticks ||
	    buffer->start.monotonic_ns < 0 || buffer->start_realtime_ns < 0 ||
	    buffer->end.monotonic_ns <= buffer->start.monotonic_ns)
		return fail(
			"%s: its clock readings are damaged; run the program again",
			name);
	reader->ns_per_tick = (double)(buffer->end.monotonic_ns -
				       buffer->start.monotonic_ns) /
			      (buffer->end.ticks - buffer->start.ticks);
	reader->damaged = buffer->used > reader->size;
	reader->missed = buffer->missed;
	return 0;
}

/* @next is the image that took over its PID, or NULL. */
static struct ending ending_of(const struct reader *reader,
			       const struct buffer_process *process,
			       const struct buffer_process *next, pid_t command)
{
	pid_t pid = process->pid;

	if (process->end_ticks || next)
		return (struct ending){ .ticks = process->end_ticks ?:
							 next->start_ticks };
	if (command && pid == command)
		return (struct ending){ .ticks = reader->buffer.end.ticks };
	if (command && pid > 0 && !kill(pid, 0))
		return (struct ending){ reader->buffer.end.ticks, true };
	return (struct ending){};
}

static void read_process(struct reader *reader,
			 const struct buffer_process *process,
			 const struct ending *ending)
{
	struct buffer_thread thread = { .next = process->threads };

	while (reader_visit(reader, thread.next, &thread, sizeof(thread))) {
		reader->missed += thread.missed;
		paths_add_thread(reader, &thread, process->pid, ending);
	}
	trace_add_process(reader, process, ending);
}

/* The list starts with the latest. */
static void read_processes(struct reader *reader, pid_t command)
{
	struct buffer_process process, next;
	u32 offset, nr_running = 0;
	void *by_pid = NULL;

	for (offset = reader->buffer.processes;
	     reader_visit(reader, offset, &process, sizeof(process));
	     offset = process.next) {
		u32 *later = reader_index(&by_pid, process.pid, 0);
		bool replaced = *later != PROFILE_NONE;
		struct ending ending;

		if (replaced)
			memcpy(&next, reader->data + *later, sizeof(next));
		*later = offset;
		ending = ending_of(reader, &process, replaced ? &next : NULL,
				   command);
		nr_running += ending.running && process.threads;
		read_process(reader, &process, &ending);
	}
	tdestroy(by_pid, free);
	if (nr_running)
		profile_strings_addf(
			&reader->profile->warnings,
			"processes still running when the command ended: %u; their later calls are missing",
			nr_running);
}

static void add_warnings(struct reader *reader, pid_t command)
{
	struct profile *profile = reader->profile;
	const struct buffer *buffer = &reader->buffer;
	u64 calls = 0;

	for (u32 i = 0; i < reader->nr_paths; i++)
		calls += reader->paths[i].calls + reader->paths[i].in_flight;
	if (reader->missed && buffer->nr_paths >= buffer->max_paths)
		profile_strings_addf(
			&profile->warnings,
			"%s calls did not fit in %s call paths, and count as their callers' own time; raise %s",
			show_count(reader->missed).text,
			show_count(buffer->max_paths).text,
			command ? "--max-paths" : "LINETIMES_MAX_PATHS");
	else if (reader->missed)
		profile_strings_addf(
			&profile->warnings,
			"%s calls did not fit: there were too many processes, threads or libraries; measure a smaller run",
			show_count(reader->missed).text);
	if (buffer->max_trace && buffer->nr_trace >= buffer->max_trace &&
	    calls > reader->nr_traced)
		profile_strings_addf(
			&profile->warnings,
			"%s calls did not fit in the trace, though the table and the tree have them; raise %s",
			show_count(calls - reader->nr_traced).text,
			command ? "--max-trace" : "LINETIMES_MAX_TRACE");
	if (reader->damaged)
		profile_strings_add(
			&profile->warnings,
			"part of the record is cut short or overwritten, and was left out");
}

int hooks_parse(struct counts *counts, const char *name, const void *data,
		size_t size, pid_t command)
{
	struct reader reader = { .data = data, .size = size };
	const struct buffer *buffer = &reader.buffer;
	struct profile *profile;

	if (read_header(&reader, name))
		return -1;
	profile = counts->measured = profile_new();
	profile->collector = xstrdup("hooks");
	profile->clock = xstrdup(buffer->clock == BUFFER_CLOCK_COUNTER ?
					 ARCH_CLOCKSOURCE :
					 "monotonic");
	profile->start_ns = buffer->start_realtime_ns;
	profile->duration_ns = buffer->end.monotonic_ns -
			       buffer->start.monotonic_ns;
	reader.profile = profile;
	reader.visits =
		xcalloc(size / BUFFER_ALIGN + 1, sizeof(*reader.visits));

	read_processes(&reader, command);
	add_warnings(&reader, command);
	functions_finish(&reader);
	paths_finish(&reader);
	trace_finish(&reader);
	free(reader.paths);
	free(reader.visits);
	return 0;
}
