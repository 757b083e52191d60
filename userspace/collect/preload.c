// SPDX-License-Identifier: GPL-2.0-only

#include <fcntl.h>
#include <libgen.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "collect/preload.h"

#define LIBRARY "liblinetimes.so"

/* Beside the tool in the build directory, or in PREFIX/lib. */
static char *find_library(void)
{
	__autofree char *tool = realpath("/proc/self/exe", NULL);
	static const char *const places[] = { ".", "../lib" };
	const char *dir;

	if (!tool) {
		fail("/proc/self/exe: %m; this needs /proc to be mounted");
		return NULL;
	}
	dir = dirname(tool);
	for (size_t i = 0; i < ARRAY_SIZE(places); i++) {
		__autofree char *path =
			xasprintf("%s/%s/" LIBRARY, dir, places[i]);

		if (!access(path, R_OK))
			return realpath(path, NULL);
	}
	fail(LIBRARY " is in neither %s nor %s/../lib; run 'make install'", dir,
	     dir);
	return NULL;
}

/* Others open our descriptors by name, so the command inherits none. */
static char *path_of_fd(int fd)
{
	return xasprintf("/proc/%d/fd/%d", getpid(), fd);
}

static void prepend(const char *variable, const char *item)
{
	const char *old = getenv(variable) ?: "";
	__autofree char *value =
		xasprintf("%s%s%s", item, *old ? ":" : "", old);

	setenv(variable, value, 1);
}

static int set_preload(void)
{
	__autofree char *library = find_library();

	if (!library)
		return -1;
	/* LD_PRELOAD has no way to quote these. */
	if (strpbrk(library, " :$")) {
		int fd = open(library, O_RDONLY | O_CLOEXEC);

		if (fd < 0)
			return fail("%s: %m", library);
		free(library);
		library = path_of_fd(fd);
	}
	prepend("LD_PRELOAD", library);
	/* Otherwise AddressSanitizer ends a program that has a preload. */
	prepend("ASAN_OPTIONS", "verify_asan_link_order=0");
	return 0;
}

/* Sealed, so that the command cannot cut it short under our mapping. */
static void *create_memory(u64 size, int *fd)
{
	void *memory = MAP_FAILED;
	struct rlimit limit;

	if (!getrlimit(RLIMIT_FSIZE, &limit) && limit.rlim_cur < size) {
		fail("the command needs a memory file of %llu MiB, which is over the limit on file sizes; raise 'ulimit -f'",
		     (size >> 20) + 1);
		return NULL;
	}
	*fd = memfd_create("linetimes", MFD_CLOEXEC | MFD_ALLOW_SEALING);
	if (*fd >= 0 && !ftruncate(*fd, size) &&
	    !fcntl(*fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL))
		memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED,
			      *fd, 0);
	if (memory != MAP_FAILED)
		return memory;
	fail("%llu MiB of addresses to share with the command: %m",
	     (size >> 20) + 1);
	if (*fd >= 0)
		close(*fd);
	return NULL;
}

void *preload_share(const char *variable, u64 size, int *fd)
{
	void *memory = set_preload() ? NULL : create_memory(size, fd);
	__autofree char *path = NULL, *value = NULL;
	struct stat st = {};

	if (!memory)
		return NULL;
	fstat(*fd, &st);
	path = path_of_fd(*fd);
	value = xasprintf("%llu:%s", (u64)st.st_ino, path);
	setenv(variable, value, 1);
	return memory;
}
