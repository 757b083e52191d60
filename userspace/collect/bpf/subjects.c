// SPDX-License-Identifier: GPL-2.0-only

#include <glob.h>
#include <sys/stat.h>
#include <unistd.h>

#include "collect/bpf/session.h"

#define MAX_STATUS_BYTES (1 << 20)
#define FIRST_PID_NAMESPACE 0xeffffffcU

/* A number from /proc/PID/status; or -1. */
static pid_t status_field(pid_t pid, const char *field)
{
	__autofree char *path = xasprintf("/proc/%d/status", pid);
	__autofree char *status = file_read(path, MAX_STATUS_BYTES, NULL);
	const char *at = status ? strstr(status, field) : NULL;

	return at ? atoi(at + strlen(field)) : -1;
}

/* Also turns each thread's ID into that of its process. */
int subjects_check(struct lt_control_filter *filter)
{
	struct stat st;

	if (!stat("/proc/self/ns/pid", &st) && st.st_ino != FIRST_PID_NAMESPACE)
		return fail(
			"the BPF engine sees the host's process IDs, so it cannot run in a container; run it on the host, or use --engine=module");
	for (u32 i = 0; i < filter->nr_pids; i++) {
		pid_t pid = status_field(filter->pids[i], "\nTgid:");

		if (pid < 0)
			return fail("there is no process %d", filter->pids[i]);
		filter->pids[i] = pid;
	}
	return 0;
}

int subjects_check_tracers(const struct lt_control_filter *filter)
{
	for (u32 i = 0; i < filter->nr_pids; i++) {
		pid_t tracer = status_field(filter->pids[i], "\nTracerPid:");

		if (tracer > 0)
			return fail(
				"process %d is traced by process %d, and a debugger's breakpoints and probes spoil each other; detach that first",
				filter->pids[i], tracer);
	}
	return 0;
}

static bool is_among(const pid_t *pids, u32 nr, pid_t pid)
{
	while (nr && pids[nr - 1] != pid)
		nr--;
	return nr;
}

/* A drill's later rounds find the command running already. */
static pid_t *descendants(u32 *nr)
{
	__autofree pid_t *parents = NULL;
	pid_t *found = NULL;
	glob_t dirs = {};
	u32 before;

	glob("/proc/[0-9]*", GLOB_NOSORT, NULL, &dirs);
	parents = xcalloc(dirs.gl_pathc, sizeof(*parents));
	for (size_t i = 0; i < dirs.gl_pathc; i++)
		parents[i] = status_field(atoi(basename(dirs.gl_pathv[i])),
					  "\nPPid:");
	*nr = 0;
	do {
		before = *nr;
		for (size_t i = 0; i < dirs.gl_pathc; i++) {
			if (parents[i] != getpid() &&
			    !is_among(found, *nr, parents[i]))
				continue;
			*array_add(found, *nr) =
				atoi(basename(dirs.gl_pathv[i]));
			parents[i] = -1;
		}
	} while (*nr > before);
	globfree(&dirs);
	return found;
}

/*
 * If a child inherits all of its parent's events, the kernel may swap the two sets at a
 * context switch. When one task then exits, the other loses its uprobes. So @pid gets an
 * event that is not inherited. The programs notice forks of tasks that have none.
 */
static bool anchor(struct session *s, pid_t pid)
{
	struct perf_event_attr attr = { .type = PERF_TYPE_SOFTWARE,
					.config = PERF_COUNT_SW_DUMMY };
	int fd = only_command(s) ? perf_open(attr, pid, -1) : -1;

	if (fd >= 0)
		*array_add(s->anchors, s->nr_anchors) = fd;
	return fd >= 0;
}

void subjects_adopt(struct session *s, pid_t pid)
{
	if (s->programs.settings.by_own)
		programs_put(&s->programs, "own", &(u64){ pid },
			     &(u8){ anchor(s, pid) });
}

void subjects_adopt_all(struct session *s)
{
	u32 nr = 0;
	__autofree pid_t *pids =
		s->programs.settings.by_own ? descendants(&nr) : NULL;

	for (u32 i = 0; i < nr; i++)
		subjects_adopt(s, pids[i]);
}

void subjects_release(struct session *s)
{
	while (s->nr_anchors)
		close(s->anchors[--s->nr_anchors]);
	free(s->anchors);
	s->anchors = NULL;
}

struct subject *subjects_of(const struct lt_control_filter *filter, u32 *nr)
{
	struct subject *subjects = NULL;
	__autofree pid_t *pids = NULL;
	u32 nr_pids;

	*nr = 0;
	for (u32 i = 0; i < filter->nr_pids; i++)
		array_add(subjects, *nr)->pid = filter->pids[i];
	if (*nr)
		return subjects;
	/*
	 * The first gets the program, and must not be inherited: in Linux 6.12, a child
	 * then shares the program, and detaches it for everybody when it ends.
	 */
	*array_add(subjects, *nr) = (struct subject){ getpid(), false, true };
	*array_add(subjects, *nr) = (struct subject){ getpid(), true, true };
	pids = descendants(&nr_pids);
	for (u32 i = 0; i < nr_pids; i++)
		*array_add(subjects, *nr) =
			(struct subject){ pids[i], true, false };
	return subjects;
}
