// SPDX-License-Identifier: GPL-2.0-only
/* Opens the events. records.c reads them. */

#include <sched.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "collect/watch/events.h"

#define MAX_FORMAT_BYTES (1 << 20)
#define FIRST_PID_NAMESPACE 0xeffffffcU

/* Each thread takes two events on each CPU. Beyond these, all share the CPUs' own. */
#define MAX_THREADS 256
#define MAX_THREADS_BY_CPUS 8192

static struct tracepoint find_tracepoint(const char *name, const char *field)
{
	static const char *const roots[] = { "/sys/kernel/tracing",
					     "/sys/kernel/debug/tracing" };
	__autofree char *declaration = xasprintf(" %s;", field);
	struct tracepoint found;

	for (size_t i = 0; i < ARRAY_SIZE(roots); i++) {
		__autofree char *path =
			xasprintf("%s/events/sched/%s/format", roots[i], name);
		__autofree char *text = file_read(path, MAX_FORMAT_BYTES, NULL);
		const char *at = text ? strstr(text, declaration) : NULL;

		if (at && sscanf(text, "name: %*s ID: %u", &found.id) == 1 &&
		    sscanf(at, "%*s offset:%u", &found.offset) == 1)
			return found;
	}
	return (struct tracepoint){};
}

static struct perf_event_attr sampling(u32 type, u64 config, u64 period)
{
	return (struct perf_event_attr){
		.type = type,
		.config = config,
		.sample_period = period,
		.sample_type = PERF_SAMPLE_PERIOD | PERF_SAMPLE_CALLCHAIN |
			       PERF_SAMPLE_RAW,
		/* Without frame pointers, it would be a chain of wrong guesses. */
		.exclude_callchain_user = 1,
	};
}

static struct perf_event_attr clock_attr(const struct events *events)
{
	struct perf_event_attr attr = sampling(PERF_TYPE_SOFTWARE,
					       PERF_COUNT_SW_CPU_CLOCK,
					       SAMPLE_PERIOD_NS);

	attr.exclude_kernel = events->user_only;
	attr.exclude_callchain_kernel = events->user_only;
	attr.exclude_idle = 1;
	attr.context_switch = 1;
	attr.task = 1;
	attr.comm = 1;
	attr.mmap = 1;
	attr.mmap2 = 1;
	return attr;
}

static struct perf_event_attr tracepoint_attr(const struct tracepoint *point)
{
	return sampling(PERF_TYPE_TRACEPOINT, point->id, 1);
}

static struct perf_event_attr leaving_attr(const struct events *events)
{
	if (events->leaving.id)
		return tracepoint_attr(&events->leaving);
	return sampling(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CONTEXT_SWITCHES, 1);
}

static bool is_allowed(struct perf_event_attr attr, int pid)
{
	int fd = rings_open_event(attr, pid, sched_getcpu(), 0);

	return fd >= 0 && !close(fd);
}

/* Tracepoints number tasks as the first PID namespace does. */
static bool has_global_pids(void)
{
	struct stat st;

	return stat("/proc/self/ns/pid", &st) ||
	       st.st_ino == FIRST_PID_NAMESPACE;
}

static int explain_refusal(void)
{
	if (errno == EACCES || errno == EPERM)
		return fail(
			"%s; run it as root. Other users need kernel.perf_event_paranoid at 2 or less and can watch only their own processes, and a container needs CAP_PERFMON",
			error_message());
	if (errno == EMFILE)
		return fail("%s; raise 'ulimit -n'", error_message());
	if (errno == ENOSYS)
		return fail("this kernel was built without CONFIG_PERF_EVENTS");
	return -1;
}

int events_open(struct events *events)
{
	if (rings_open(&events->rings))
		return explain_refusal();
	events->user_only = !is_allowed(clock_attr(events), 0);
	events->leaving = find_tracepoint("sched_switch", "prev_state");
	events->waking = find_tracepoint("sched_waking", "pid");
	if (!is_allowed(sampling(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY, 1),
			-1))
		events->no_wakers = "that takes root";
	else if (!events->leaving.id || !events->waking.id)
		events->no_wakers =
			"tracefs cannot be read (mount -t tracefs none /sys/kernel/tracing)";
	/* The last event of a tracepoint is slow to close, so root is not tested. */
	else if (geteuid() && !is_allowed(leaving_attr(events), 0))
		events->no_wakers = "that takes root";
	if (events->no_wakers)
		events->leaving.id = 0;
	else if (!has_global_pids())
		events->no_wakers = "linetimes runs in a PID namespace";
	return 0;
}

static void close_all(struct descriptors *fds)
{
	while (fds->nr)
		close(fds->items[--fds->nr]);
	free(fds->items);
}

void events_close(struct events *events)
{
	close_all(&events->fixed);
	close_all(&events->filtered);
	rings_close(&events->rings);
}

/* Opens an event on each CPU that is online, unless its task has ended. */
static int open_on_cpus(struct events *events, struct descriptors *fds,
			struct perf_event_attr attr, int pid,
			unsigned long flags)
{
	for (u32 cpu = 0; cpu < events->rings.nr; cpu++) {
		int fd = rings_open_event(attr, pid, cpu, flags);

		if (fd < 0 && (errno == ENODEV || errno == ESRCH))
			continue;
		if (fd >= 0)
			*array_add(fds->items, fds->nr) = fd;
		if (fd < 0 || rings_attach(&events->rings, cpu, fd)) {
			fail("perf_event_open: %m");
			return explain_refusal();
		}
	}
	return 0;
}

static int add_subject(struct events *events, int pid, unsigned long flags)
{
	struct perf_event_attr attrs[] = { clock_attr(events),
					   leaving_attr(events) };
	bool is_task = !(flags & PERF_FLAG_PID_CGROUP);

	for (size_t i = 0; i < ARRAY_SIZE(attrs) - events->user_only; i++) {
		attrs[i].inherit = is_task;
		attrs[i].enable_on_exec = is_task && !pid;
		if (open_on_cpus(events, &events->fixed, attrs[i], pid, flags))
			return -1;
	}
	return 0;
}

/* The tool's own events stay off, because it never executes a program itself. */
int events_add_command(struct events *events)
{
	return add_subject(events, 0, 0);
}

int events_add_threads(struct events *events, const u32 *tids, size_t nr)
{
	bool too_many = nr * events->rings.nr > MAX_THREADS_BY_CPUS;

	if (too_many && events->no_wakers)
		return fail(
			"%zu threads on this many CPUs can only be watched by root, with tracefs mounted and outside any container; or use -G",
			nr);
	events->whole_machine = !events->no_wakers &&
				(too_many || nr > MAX_THREADS);
	if (events->whole_machine)
		return open_on_cpus(events, &events->fixed, clock_attr(events),
				    -1, 0);
	for (size_t i = 0; i < nr; i++)
		if (add_subject(events, tids[i], 0))
			return fail("cannot watch task %u: %s", tids[i],
				    error_message());
	return 0;
}

int events_add_cgroup(struct events *events, int fd, const u32 *tids, size_t nr)
{
	if (!add_subject(events, fd, PERF_FLAG_PID_CGROUP))
		return 0;
	if (errno != ENOENT && errno != EBADF && errno != EINVAL)
		return fail("cannot watch a cgroup: %s", error_message());
	events->misses_joiners = true;
	return events_add_threads(events, tids, nr);
}

static int open_filtered(struct events *events, struct descriptors *fds,
			 const struct tracepoint *point, const char *field)
{
	__autofree char *text = tid_filter_text(&events->filter, field);
	size_t first = fds->nr;

	if (open_on_cpus(events, fds, tracepoint_attr(point), -1, 0))
		return -1;
	for (size_t i = first; i < fds->nr; i++)
		if (ioctl(fds->items[i], PERF_EVENT_IOC_SET_FILTER, text) ||
		    ioctl(fds->items[i], PERF_EVENT_IOC_ENABLE, 0))
			return fail("cannot filter a tracepoint: %m");
	return 0;
}

/*
 * An event's filter cannot be changed, so new events replace the old ones. For a moment
 * both report, which does no harm.
 */
int events_follow(struct events *events, const u32 *tids, size_t nr)
{
	struct descriptors fds = {};

	if (events->no_wakers)
		return 0;
	tid_filter_make(&events->filter, tids, nr);
	if (open_filtered(events, &fds, &events->waking, "pid") ||
	    (events->whole_machine &&
	     open_filtered(events, &fds, &events->leaving, "prev_pid"))) {
		close_all(&fds);
		return -1;
	}
	close_all(&events->filtered);
	events->filtered = fds;
	return 0;
}

void events_enable(struct events *events)
{
	for (size_t i = 0; i < events->fixed.nr; i++)
		ioctl(events->fixed.items[i], PERF_EVENT_IOC_ENABLE, 0);
}
