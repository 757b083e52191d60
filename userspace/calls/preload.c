// SPDX-License-Identifier: GPL-2.0-only

#include <fcntl.h>
#include <libgen.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "calls/preload.h"

#define LIBRARY "liblinetimes.so"

/* Beside the tool in the build directory, or in PREFIX/lib. */
static char *find_library(void)
{
	__autofree char *tool = realpath("/proc/self/exe", NULL);
	static const char *const places[] = { ".", "../lib" };
	const char *dir;

	if (!tool) {
		fail("/proc/self/exe: %m; 'calls' needs /proc to be mounted");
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
static int create_area(struct preload *preload, u64 size)
{
	struct rlimit limit;

	if (!getrlimit(RLIMIT_FSIZE, &limit) && limit.rlim_cur < size)
		return fail(
			"the call tree needs a memory file of %llu MiB, which is over the limit on file sizes; raise 'ulimit -f'",
			(size >> 20) + 1);
	preload->fd =
		memfd_create("linetimes", MFD_CLOEXEC | MFD_ALLOW_SEALING);
	preload->shared = MAP_FAILED;
	if (preload->fd >= 0 && !ftruncate(preload->fd, size) &&
	    !fcntl(preload->fd, F_ADD_SEALS,
		   F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL))
		preload->shared = mmap(NULL, size, PROT_READ | PROT_WRITE,
				       MAP_SHARED, preload->fd, 0);
	if (preload->shared != MAP_FAILED)
		return 0;
	fail("memory for the call tree: %m; lower --max-paths or --max-trace");
	if (preload->fd >= 0)
		close(preload->fd);
	return -1;
}

int preload_begin(struct preload *preload, u32 max_paths, u32 max_trace)
{
	__autofree char *path = NULL, *value = NULL;
	struct stat st = {};

	if (set_preload() ||
	    create_area(preload, area_size(max_paths, max_trace)))
		return -1;
	area_init(preload->shared, max_paths, max_trace);
	preload->header = *preload->shared;
	fstat(preload->fd, &st);
	path = path_of_fd(preload->fd);
	value = xasprintf("%llu:%s", (u64)st.st_ino, path);
	setenv(AREA_VARIABLE, value, 1);
	return 0;
}

static u64 used_bytes(const struct preload *preload)
{
	u64 used = __atomic_load_n(&preload->shared->used, __ATOMIC_ACQUIRE);

	return min(max(used, sizeof(struct area)), preload->header.size);
}

struct area *preload_collect(struct preload *preload)
{
	struct area header = preload->header, *copy;
	u64 copied = 0, used;

	header.end = area_now(header.clock);
	copy = mmap(NULL, header.size, PROT_READ | PROT_WRITE,
		    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	if (copy == MAP_FAILED) {
		fail("memory for a copy of the call tree: %m; lower --max-paths or --max-trace");
		return NULL;
	}
	/* Processes that outlive the command may link in more as we copy. */
	for (; (used = used_bytes(preload)) > copied; copied = used)
		memcpy((char *)copy + copied, (char *)preload->shared + copied,
		       used - copied);
	header.used = copied;
	header.nr_paths = copy->nr_paths;
	header.nr_trace = copy->nr_trace;
	header.missed = copy->missed;
	header.processes = copy->processes;
	*copy = header;
	preload->copy = copy;
	return copy;
}

void preload_end(struct preload *preload)
{
	if (preload->copy)
		munmap(preload->copy, preload->header.size);
	munmap(preload->shared, preload->header.size);
	close(preload->fd);
}
