// SPDX-License-Identifier: GPL-2.0-only

#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "collect/bpf/tracefs.h"

#define MAX_LIST_BYTES (64 << 20)
/* With the tool's PID and a number. kprobe_profile has only the part after the slash. */
#define GROUP "linetimes"
#define EVENT "lt_%d_%u"

static const char *root;
static u32 last_event;

static char *path_of(const char *name)
{
	return xasprintf("%s/%s", root, name);
}

static char *read_file(const char *name)
{
	__autofree char *path = path_of(name);

	return file_read(path, MAX_LIST_BYTES, NULL);
}

static const char *list_of(bool in_program)
{
	return in_program ? "uprobe_events" : "kprobe_events";
}

int tracefs_find(void)
{
	static const char *const roots[] = { "/sys/kernel/tracing",
					     "/sys/kernel/debug/tracing" };

	for (size_t i = 0; i < ARRAY_SIZE(roots); i++) {
		__autofree char *events = xasprintf("%s/events", roots[i]);
		__autofree char *list = xasprintf("%s/kprobe_events", roots[i]);

		root = roots[i];
		if (!access(events, F_OK))
			return access(list, F_OK) ?
				       fail("this kernel was built without CONFIG_KPROBE_EVENTS") :
				       0;
	}
	return fail("tracefs is not mounted; run 'mount -t tracefs none %s'",
		    roots[0]);
}

/* Without O_APPEND, the kernel would drop everybody else's probes. */
static __printf(2, 3) int command(bool in_program, const char *fmt, ...)
{
	__autofree char *path = path_of(list_of(in_program));
	int err, fd = open(path, O_WRONLY | O_APPEND | O_CLOEXEC);
	__autofree char *line = NULL;
	va_list args;

	if (fd < 0)
		return -errno;
	va_start(args, fmt);
	line = xvasprintf(fmt, args);
	va_end(args);
	err = write(fd, line, strlen(line)) < 0 ? -errno : 0;
	close(fd);
	return err;
}

/* The kernel refuses to remove an event that is in use. */
static void clean(bool in_program)
{
	__autofree char *list = read_file(list_of(in_program));
	char *rest = list, *line;
	u32 number;
	int pid;

	while ((line = strsep(&rest, "\n")))
		if (sscanf(line, "%*[^:]:" GROUP "/" EVENT, &pid, &number) ==
			    2 &&
		    pid > 0 &&
		    (pid == getpid() ? !last_event :
				       kill(pid, 0) && errno == ESRCH))
			command(in_program, "-:" GROUP "/" EVENT, pid, number);
}

void tracefs_clean(void)
{
	clean(false);
	clean(true);
}

static int define(const struct probe_set *set, u32 event, const char *type,
		  const char *where)
{
	return command(set->in_program, "%s:" GROUP "/" EVENT " %s", type,
		       getpid(), event, where);
}

/* Before Linux 5.4, as in RHEL 8, a second probe silently replaces an event's first. */
static bool can_append(void)
{
	static int known = -1;

	if (known < 0) {
		__autofree char *help = read_file("README");

		known = help && strstr(help, "Create/append/");
	}
	return known;
}

int probe_set_add(struct probe_set *set, const char *type, const char *where)
{
	int err = -EEXIST;

	if (set->nr_events && can_append())
		err = define(set, set->events[set->nr_events - 1], type, where);
	if (err != -EEXIST)
		return err;
	err = define(set, ++last_event, type, where);
	if (!err)
		*array_add(set->events, set->nr_events) = last_event;
	return err;
}

int perf_open(struct perf_event_attr attr, pid_t pid, int cpu)
{
	attr.size = sizeof(attr);
	return syscall(SYS_perf_event_open, &attr, pid, cpu, -1,
		       PERF_FLAG_FD_CLOEXEC);
}

/* A program that is set on one descriptor runs at every hit of the event, on any CPU. */
static int enable_event(struct probe_set *set, u32 event, int program_fd,
			const struct subject *subjects, u32 nr_subjects)
{
	__autofree char *name =
		xasprintf("events/" GROUP "/" EVENT "/id", getpid(), event);
	__autofree char *id = read_file(name);
	struct perf_event_attr attr = { .type = PERF_TYPE_TRACEPOINT,
					.disabled = 1 };
	u32 first = set->nr_fds;

	if (!id)
		return -1;
	attr.config = strtoull(id, NULL, 10);
	for (const struct subject *s = subjects; s < subjects + nr_subjects;
	     s++) {
		int fd;

		attr.inherit = s->with_children;
		attr.enable_on_exec = s->after_exec;
		fd = perf_open(attr, s->pid, s->pid < 0 ? sched_getcpu() : -1);
		if (fd < 0 && errno != ESRCH)
			return fail("a probe could not be enabled: %m");
		if (fd >= 0)
			*array_add(set->fds, set->nr_fds) = fd;
	}
	if (set->nr_fds > first &&
	    ioctl(set->fds[first], PERF_EVENT_IOC_SET_BPF, program_fd))
		return fail("cannot attach a BPF program to a probe: %m");
	return 0;
}

int probe_set_enable(struct probe_set *set, int program_fd,
		     const struct subject *subjects, u32 nr_subjects)
{
	static const struct subject kernel = { .pid = -1 };

	for (u32 i = 0; i < set->nr_events; i++)
		if (enable_event(set, set->events[i], program_fd,
				 set->in_program ? subjects : &kernel,
				 set->in_program ? nr_subjects : 1))
			return -1;
	return 0;
}

void probe_set_disable(struct probe_set *set)
{
	while (set->nr_fds)
		close(set->fds[--set->nr_fds]);
	free(set->fds);
	set->fds = NULL;
}

void probe_set_remove(struct probe_set *set)
{
	probe_set_disable(set);
	while (set->nr_events)
		command(set->in_program, "-:" GROUP "/" EVENT, getpid(),
			set->events[--set->nr_events]);
	free(set->events);
	set->events = NULL;
}

u64 probe_set_hits(const struct probe_set *set)
{
	__autofree char *list = set->nr_events ? read_file("kprobe_profile") :
						 NULL;
	char *rest = list, *line;
	u64 all = 0, hits, missed;
	u32 event;
	int pid;

	while ((line = strsep(&rest, "\n")))
		if (sscanf(line, " " EVENT " %llu %llu", &pid, &event, &hits,
			   &missed) == 4 &&
		    pid == getpid())
			for (u32 i = 0; i < set->nr_events; i++)
				all += set->events[i] == event ? hits + missed :
								 0;
	return all;
}
