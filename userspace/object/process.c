// SPDX-License-Identifier: GPL-2.0-only

#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <linux/openat2.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "object/names.h"
#include "object/process.h"

#define MAX_MAPS_BYTES (64 << 20)
#define DELETED " (deleted)"

static char *link_of(int fd)
{
	__autofree char *link = xasprintf("/proc/self/fd/%d", fd);
	char path[PATH_MAX];
	ssize_t len = readlink(link, path, sizeof(path));

	return len < 0 ? NULL : xstrndup(path, len);
}

/* The kernel spells the files of a chroot from our own root. */
static const char *below(const char *root, const char *path)
{
	if (root && starts_with(path, root) && path[strlen(root)] == '/')
		return path + strlen(root);
	return path;
}

static int open_root(pid_t pid)
{
	__autofree char *path = xasprintf("/proc/%d/root", pid);

	return open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
}

/* realpath(), with symbolic links that cannot lead out of @root. */
static char *resolve(int root, const char *path)
{
	struct open_how how = {
		.flags = O_PATH | O_CLOEXEC,
		.resolve = RESOLVE_IN_ROOT,
	};
	int fd = syscall(SYS_openat2, root, path, &how, sizeof(how));
	__autofree char *prefix = link_of(root);
	__autofree char *link = NULL;

	/*
	 * Linux before 5.6 lacks the call, and seccomp may hide it. An absolute
	 * link then leads to our own files.
	 */
	if (fd < 0 && errno != ENOENT && errno != ELOOP)
		fd = openat(root, path + strspn(path, "/"), how.flags);
	if (fd < 0)
		return NULL;
	link = link_of(fd);
	close(fd);
	return link ? xstrdup(below(prefix, link)) : NULL;
}

char *process_path(pid_t pid, const char *path)
{
	__autofree char *inside = NULL;
	int root;

	if (!pid)
		return access(path, F_OK) ? NULL : xstrdup(path);
	root = open_root(pid);
	if (root < 0)
		return NULL;
	inside = resolve(root, path);
	close(root);
	return inside ? xasprintf("/proc/%d/root%s", pid, inside) : NULL;
}

/* As much of the path as still exists is resolved. */
static char *resolve_missing(int root, const char *path)
{
	__autofree char *copy = xstrdup(path);
	__autofree char *dir = resolve(root, dirname(copy));
	__autofree char *joined = NULL;

	if (!dir)
		return path_simplified(path);
	joined = xasprintf("%s%s", dir, strrchr(path, '/'));
	return path_simplified(joined);
}

/* Unlike map_files, the link to the program itself needs no capability. */
static char *deleted_program(pid_t pid, const char *prefix, const char *deleted)
{
	char *exe = xasprintf("/proc/%d/exe", pid), path[PATH_MAX] = "";

	if (readlink(exe, path, sizeof(path) - 1) > 0 &&
	    !strcmp(below(prefix, path), deleted))
		return exe;
	free(exe);
	return NULL;
}

static char *deleted_mapping(pid_t pid, const char *prefix, const char *deleted)
{
	__autofree char *path = xasprintf("/proc/%d/maps", pid);
	__autofree char *maps = file_read(path, MAX_MAPS_BYTES, NULL);
	char *rest = maps, *line, *file;
	u64 start, end;

	while ((line = strsep(&rest, "\n"))) {
		file = strchr(line, '/');
		/* map_files has no leading zeros, as maps does. */
		if (file && !strcmp(below(prefix, file), deleted) &&
		    sscanf(line, "%llx-%llx", &start, &end) == 2)
			return xasprintf("/proc/%d/map_files/%llx-%llx", pid,
					 start, end);
	}
	return NULL;
}

static char *program_in_root(pid_t pid, int root, const char *path, char **name)
{
	__autofree char *prefix = link_of(root);
	__autofree char *deleted = NULL;
	char *open_path;

	*name = resolve(root, path) ?: resolve_missing(root, path);
	deleted = xasprintf("%s" DELETED, *name);
	open_path = deleted_program(pid, prefix, deleted)	  ?:
			    deleted_mapping(pid, prefix, deleted) ?:
			    process_path(pid, *name);
	if (!open_path) {
		fail("%s: process %d has no such file", *name, pid);
		free(*name);
		*name = NULL;
	}
	return open_path;
}

char *process_program(pid_t pid, const char *path, char **name)
{
	__autofree char *absolute = NULL;
	__autofree char *cwd = NULL;
	char *open_path;
	int root;

	if (!pid) {
		*name = realpath(path, NULL);
		if (!*name)
			fail("%s: %m", path);
		return *name ? xstrdup(*name) : NULL;
	}
	root = open_root(pid);
	if (root < 0) {
		fail("cannot see the files of process %d: %m", pid);
		return NULL;
	}
	cwd = *path == '/' ? NULL : getcwd(NULL, 0);
	absolute = xasprintf("%s/%s", cwd ?: "", path);
	open_path = program_in_root(pid, root, absolute, name);
	close(root);
	return open_path;
}
