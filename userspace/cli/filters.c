// SPDX-License-Identifier: GPL-2.0-only
/* The options that choose calls. Each is checked against this machine. */

#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "cli/measuring.h"

#define MAX_STATUS_BYTES (1 << 20)
#define TGID_FIELD "\nTgid:"

static int add_pid(const char *text, void *to)
{
	struct lt_control_filter *filter = to;
	__autofree char *status = NULL;
	__autofree char *path = NULL;
	const char *tgid;
	unsigned int pid;

	if (parse_number(text, 1, INT_MAX, &pid))
		return fail("'%s' is not a process ID; for a name, use --comm",
			    text);
	path = xasprintf("/proc/%u/status", pid);
	status = file_read(path, MAX_STATUS_BYTES, NULL);
	tgid = status ? strstr(status, TGID_FIELD) : NULL;
	if (!tgid)
		return fail("there is no process %u", pid);
	tgid += strlen(TGID_FIELD);
	if (atoi(tgid) != (int)pid)
		return fail("%u is a thread; its process is %d", pid,
			    atoi(tgid));
	if (filter->nr_pids == LT_MAX_PIDS)
		return fail("more than the limit of %d processes", LT_MAX_PIDS);
	filter->pids[filter->nr_pids++] = pid;
	return 0;
}

/* pidof(1) parts numbers with spaces, and pgrep(1) with new lines. */
static int parse_numbers(const char *text, int (*add)(const char *, void *),
			 void *to)
{
	__autofree char *list = xstrdup(text);
	bool after_digit = false;

	for (char *c = list; *c; c++) {
		if (!isspace((unsigned char)*c))
			after_digit = isdigit((unsigned char)*c);
		else if (after_digit && isdigit((unsigned char)c[1]))
			*c = ',';
	}
	return parse_each(list, add, to);
}

static int parse_pids(const char *text, void *to)
{
	return parse_numbers(text, add_pid, to);
}

/* The kernel cuts a task's name short, so a longer one is cut to match. */
static int add_comm(const char *text, void *to)
{
	struct lt_control_filter *filter = to;

	if (filter->nr_comms == LT_MAX_COMMS)
		return fail("more than the limit of %d names", LT_MAX_COMMS);
	memcpy(filter->comms[filter->nr_comms++], text,
	       strnlen(text, LT_COMM_SIZE - 1));
	return 0;
}

static int parse_comms(const char *text, void *to)
{
	return parse_each(text, add_comm, to);
}

static int add_cpus(const char *text, void *to)
{
	struct lt_control_filter *filter = to;
	size_t len = strlen(filter->cpus);
	__autofree char *range = NULL;
	unsigned int first, last;

	if (parse_range(text, 0, INT_MAX, &first, &last))
		return fail("'%s' is not a CPU or a rising range, as in 0-3,8",
			    text);
	for (unsigned int cpu = first; cpu <= last; cpu++) {
		__autofree char *path =
			xasprintf("/sys/devices/system/cpu/cpu%u", cpu);

		if (access(path, F_OK))
			return fail(
				"there is no CPU %u on this machine, which has %ld",
				cpu, sysconf(_SC_NPROCESSORS_CONF));
	}
	range = first == last ? xasprintf("%u", first) :
				xasprintf("%u-%u", first, last);
	if (len + strlen(",") + strlen(range) >= LT_CPUS_SIZE)
		return fail("the list is past the limit of %d bytes; use ranges",
			    LT_CPUS_SIZE - 1);
	snprintf(filter->cpus + len, LT_CPUS_SIZE - len, "%s%s", len ? "," : "",
		 range);
	return 0;
}

static int parse_cpus(const char *text, void *to)
{
	return parse_numbers(text, add_cpus, to);
}

static int open_cgroup(const char *root, const char *name)
{
	__autofree char *path = xasprintf("%s%s", root, name);
	int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	struct statfs fs;

	if (fd < 0 || (!fstatfs(fd, &fs) && fs.f_type == CGROUP2_SUPER_MAGIC))
		return fd;
	close(fd);
	return -1;
}

static int parse_cgroup(const char *text, void *to)
{
	static const char *const roots[] = { "/sys/fs/cgroup/",
					     "/sys/fs/cgroup/unified/", "" };
	__autofree char *line = trimmed(text);
	const char *name = line;
	struct lt_control_filter *filter = to;

	/* As /proc/PID/cgroup has it. */
	if (!strncmp(name, "0::", strlen("0::")))
		name += strlen("0::");
	if (filter->cgroup[0])
		return fail("it can be given only once; name a common parent");
	for (size_t i = 0; *name && i < ARRAY_SIZE(roots); i++) {
		filter->cgroup_fd = open_cgroup(roots[i], name);
		if (filter->cgroup_fd >= 0) {
			snprintf(filter->cgroup, LT_CGROUP_SIZE, "%s", name);
			return 0;
		}
	}
	return fail(
		"there is no cgroup '%s' in the version 2 hierarchy; /proc/PID/cgroup shows a process's",
		name);
}

const struct cli_option filter_options[] = {
	{ "pid", 'p', "PIDS", "count only calls by these processes", parse_pids,
	  &measuring.settings.filter },
	{ "comm", 0, "NAMES", "count only calls by tasks of these names",
	  parse_comms, &measuring.settings.filter },
	{ "cpu", 'C', "CPUS", "count only calls that start on these CPUs",
	  parse_cpus, &measuring.settings.filter },
	{ "cgroup", 'G', "CGROUP",
	  "count only calls in this cgroup or below it", parse_cgroup,
	  &measuring.settings.filter },
	{ "slower-than", 0, "TIME",
	  "count only calls that take longer than this", parse_time,
	  &measuring.settings.filter.slower_than_ns },
	{}
};
