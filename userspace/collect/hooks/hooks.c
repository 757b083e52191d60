// SPDX-License-Identifier: GPL-2.0-only
/* Getting liblinetimes.so into a command, and its measurements out. */

#include <fcntl.h>
#include <libgen.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "collect/hooks/hooks.h"
#include "preload/buffer.h"

#define LIBRARY "liblinetimes.so"

struct hooks {
	struct collector collector;
	int fd;
	struct buffer *shared;
	struct buffer header; /* as it began, out of the command's reach */
};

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
static int create_buffer(struct hooks *hooks, u64 size)
{
	struct rlimit limit;

	if (!getrlimit(RLIMIT_FSIZE, &limit) && limit.rlim_cur < size)
		return fail(
			"the call tree needs a memory file of %llu MiB, which is over the limit on file sizes; raise 'ulimit -f'",
			(size >> 20) + 1);
	hooks->fd = memfd_create("linetimes", MFD_CLOEXEC | MFD_ALLOW_SEALING);
	hooks->shared = MAP_FAILED;
	if (hooks->fd >= 0 && !ftruncate(hooks->fd, size) &&
	    !fcntl(hooks->fd, F_ADD_SEALS,
		   F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL))
		hooks->shared = mmap(NULL, size, PROT_READ | PROT_WRITE,
				     MAP_SHARED, hooks->fd, 0);
	if (hooks->shared != MAP_FAILED)
		return 0;
	fail("memory for the call tree: %m; lower --max-paths or --max-trace");
	if (hooks->fd >= 0)
		close(hooks->fd);
	return -1;
}

/* Makes the buffer, and sets the environment that the command will inherit. */
static int prepare(struct hooks *hooks, u32 max_paths, u32 max_trace)
{
	__autofree char *path = NULL, *value = NULL;
	struct stat st = {};

	if (set_preload() ||
	    create_buffer(hooks, buffer_size(max_paths, max_trace)))
		return -1;
	buffer_init(hooks->shared, max_paths, max_trace);
	hooks->header = *hooks->shared;
	fstat(hooks->fd, &st);
	path = path_of_fd(hooks->fd);
	value = xasprintf("%llu:%s", (u64)st.st_ino, path);
	setenv(BUFFER_VARIABLE, value, 1);
	return 0;
}

static u64 used_bytes(const struct hooks *hooks)
{
	u64 used = __atomic_load_n(&hooks->shared->used, __ATOMIC_ACQUIRE);

	return min(max(used, sizeof(struct buffer)), hooks->header.size);
}

/* Stops the clock, and gives a copy for munmap(). */
static struct buffer *copy_buffer(struct hooks *hooks)
{
	struct buffer header = hooks->header, *copy;
	u64 copied = 0, used;

	header.end = buffer_now(header.clock);
	copy = mmap(NULL, header.size, PROT_READ | PROT_WRITE,
		    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	if (copy == MAP_FAILED) {
		fail("memory for a copy of the call tree: %m; lower --max-paths or --max-trace");
		return NULL;
	}
	/* Processes that outlive the command may link in more as we copy. */
	for (; (used = used_bytes(hooks)) > copied; copied = used)
		memcpy((char *)copy + copied, (char *)hooks->shared + copied,
		       used - copied);
	header.used = copied;
	header.nr_paths = copy->nr_paths;
	header.nr_trace = copy->nr_trace;
	header.missed = copy->missed;
	header.processes = copy->processes;
	*copy = header;
	return copy;
}

static struct collector *hooks_start(const struct plan *unused,
				     const struct collect_settings *settings,
				     u32 *blamed)
{
	struct hooks *hooks = xcalloc(1, sizeof(*hooks));

	*blamed = PROFILE_NONE;
	hooks->collector.ops = &hooks_collector;
	if (!prepare(hooks, settings->max_paths, settings->max_trace))
		return &hooks->collector;
	free(hooks);
	return NULL;
}

/* The library records for as long as its program runs. */
static enum collector_state hooks_state(struct collector *collector)
{
	return COLLECTOR_RUNNING;
}

static int hooks_stop(struct collector *collector)
{
	return 0;
}

static int hooks_read(struct collector *collector, struct counts *counts)
{
	struct hooks *hooks = (struct hooks *)collector;
	struct buffer *copy = copy_buffer(hooks);
	int ret;

	*counts = (struct counts){};
	if (!copy)
		return -1;
	ret = hooks_parse(counts, collector->command, copy, copy->used,
			  collector->command_pid);
	if (!ret && !counts->measured->nr_functions &&
	    !counts->measured->warnings.nr)
		ret = hooks_explain(collector->command, copy->processes);
	if (!ret)
		profile_set_host(counts->measured);
	munmap(copy, hooks->header.size);
	return ret;
}

static void hooks_close(struct collector *collector)
{
	struct hooks *hooks = (struct hooks *)collector;

	munmap(hooks->shared, hooks->header.size);
	close(hooks->fd);
	free(hooks);
}

const struct collector_ops hooks_collector = {
	.start = hooks_start,
	.state = hooks_state,
	.read = hooks_read,
	.stop = hooks_stop,
	.close = hooks_close,
};
