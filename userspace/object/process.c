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

/* Calls @visit for each file that @pid has mapped, until that returns a text. */
static char *find_mapping(pid_t pid, const char *prefix, const char *wanted,
			  char *(*visit)(const char *file, const char *link,
					 const char *wanted))
{
	__autofree char *path = xasprintf("/proc/%d/maps", pid);
	__autofree char *maps = file_read(path, MAX_MAPS_BYTES, NULL);
	char *rest = maps, *line, *file, *found = NULL;
	char link[64];
	u64 start, end;

	while (!found && (line = strsep(&rest, "\n"))) {
		file = strchr(line, '/');
		if (!file || sscanf(line, "%llx-%llx", &start, &end) != 2)
			continue;
		/* map_files has no leading zeros, as maps does. */
		snprintf(link, sizeof(link), "/proc/%d/map_files/%llx-%llx",
			 pid, start, end);
		found = visit(below(prefix, file), link, wanted);
	}
	return found;
}

static char *link_if_same(const char *file, const char *link,
			  const char *wanted)
{
	return strcmp(file, wanted) ? NULL : xstrdup(link);
}

static char *undeleted(const char *file)
{
	return xstrndup(file, strlen(file) - (ends_with(file, DELETED) ?
						      strlen(DELETED) :
						      0));
}

static char *name_if_same(const char *file, const char *link,
			  const char *wanted)
{
	__autofree char *name = undeleted(file);

	return strcmp(name, wanted) ? NULL : xstrdup(name);
}

/* The length of a library's name up to its version: 6 for libfoo-1.2.so.1. */
static size_t unversioned_length(const char *name)
{
	const char *at = name;

	while (*at && !starts_with(at, ".so") &&
	       !(*at == '-' && isdigit((u8)at[1])))
		at++;
	return at - name;
}

/* libfoo.so.1 may lead to libfoo.so.1.0 or libfoo-1.0.so, but not libfoo.so.2. */
static bool is_version_of(const char *file, const char *link)
{
	size_t len = unversioned_length(link);

	if (starts_with(file, link) && strchr(".-", file[strlen(link)]))
		return true;
	return strstr(link, ".so") && ends_with(file, ".so") &&
	       len == unversioned_length(file) && !strncmp(file, link, len);
}

/*
 * Whether a link may once have led to @file. @wanted has the link's name, in the
 * directory to which it leads now. If only a directory's link has changed, the
 * file has the same name elsewhere.
 */
static char *name_if_earlier(const char *file, const char *link,
			     const char *wanted)
{
	__autofree char *path = undeleted(file);
	const char *old = strrchr(path, '/') + 1;
	const char *name = strrchr(wanted, '/') + 1;
	bool beside = old - path == name - wanted &&
		      !strncmp(path, wanted, old - path);

	return !strcmp(old, name) || (beside && is_version_of(old, name)) ?
		       xstrdup(path) :
		       NULL;
}

/* An upgrade may have pointed a link elsewhere since the process followed it. */
static char *mapped_name(pid_t pid, int root, const char *prefix,
			 const char *path)
{
	char *name = resolve(root, path) ?: resolve_missing(root, path);
	__autofree char *mapped = find_mapping(pid, prefix, name, name_if_same);
	__autofree char *plain = path_simplified(path);
	__autofree char *wanted = NULL;
	char *earlier;

	if (mapped || !strcmp(name, plain) || *name != '/')
		return name;
	wanted = xasprintf("%.*s%s", (int)(strrchr(name, '/') - name), name,
			   strrchr(path, '/'));
	earlier = find_mapping(pid, prefix, wanted, name_if_earlier);
	if (!earlier)
		return name;
	free(name);
	return earlier;
}

static char *program_in_root(pid_t pid, int root, const char *path, char **name)
{
	__autofree char *prefix = link_of(root);
	__autofree char *deleted = NULL;
	char *open_path;

	*name = mapped_name(pid, root, prefix, path);
	deleted = xasprintf("%s" DELETED, *name);
	open_path = deleted_program(pid, prefix, deleted) ?:
			    find_mapping(pid, prefix, deleted, link_if_same);
	if (!open_path)
		open_path = process_path(pid, *name);
	if (!open_path) {
		fail("%s: process %d has no such file", *name, pid);
		free(*name);
		*name = NULL;
	}
	return open_path;
}

/*
 * A link such as /proc/PID/exe opens its file even if no path leads there, and is
 * then the file's only name.
 */
static char *name_behind_proc_link(const char *path)
{
	char target[PATH_MAX] = "";

	if (!starts_with(path, "/proc/") ||
	    !isdigit((u8)path[strlen("/proc/")]) || strstr(path, "/root/") ||
	    strstr(path, "/cwd/") ||
	    readlink(path, target, sizeof(target) - 1) < 0 || *target != '/')
		return NULL;
	return xstrdup(same_inode(path, target) ? target : path);
}

char *process_program(pid_t pid, const char *path, char **name)
{
	__autofree char *absolute = NULL;
	__autofree char *cwd = NULL;
	char *open_path;
	int root;

	*name = name_behind_proc_link(path);
	if (*name)
		return xstrdup(path);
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
