// SPDX-License-Identifier: GPL-2.0-only
/* The compiler's hooks as a collector: a command's buffer, and what is in it. */

#include <sys/mman.h>
#include <unistd.h>

#include "collect/hooks/hooks.h"
#include "collect/preload.h"
#include "preload/buffer.h"

struct hooks {
	struct collector collector;
	int fd;
	struct buffer *shared;
	struct buffer header; /* as it began, out of the command's reach */
};

static int prepare(struct hooks *hooks, u32 max_paths, u32 max_trace)
{
	hooks->shared = preload_share(BUFFER_VARIABLE,
				      buffer_size(max_paths, max_trace),
				      &hooks->fd);
	if (!hooks->shared)
		return errno == ENOMEM ?
			       fail("%s; lower --max-paths or --max-trace",
				    error_message()) :
			       -1;
	buffer_init(hooks->shared, max_paths, max_trace);
	hooks->header = *hooks->shared;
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
