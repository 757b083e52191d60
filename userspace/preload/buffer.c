// SPDX-License-Identifier: MIT
/* Setting up a shared buffer, which the tool or the library does. */
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "buffer.h"

/* For processes, threads, objects and names. */
#define SPARE_BYTES (32 << 20)

/* The kernel stops offering a counter that drifts or differs between CPUs. */
bool buffer_counter_is_steady(void)
{
	char names[256] = " ";
	ssize_t len;
	int fd;

	fd = open(
		"/sys/devices/system/clocksource/clocksource0/available_clocksource",
		O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return false;
	len = read(fd, names + 1, sizeof(names) - 2);
	close(fd);
	return len > 0 && strstr(names, " " ARCH_CLOCKSOURCE " ");
}

/* The best of a few tries, since an interrupt may part the two readings. */
struct buffer_instant buffer_now(enum buffer_clock clock)
{
	struct buffer_instant best = {};
	int64_t least = INT64_MAX;

	for (int i = 0; i < 5; i++) {
		int64_t before = buffer_ticks(clock);
		int64_t ns = buffer_clock_ns(CLOCK_MONOTONIC);
		int64_t gap = buffer_ticks(clock) - before;

		if (gap < least) {
			least = gap;
			best = (struct buffer_instant){ before + gap / 2, ns };
		}
	}
	return best;
}

uint64_t buffer_size(uint32_t max_paths, uint32_t max_trace)
{
	return SPARE_BYTES + max_paths * sizeof(struct buffer_node) +
	       max_trace / BUFFER_BLOCK_CALLS * sizeof(struct buffer_block);
}

void buffer_init(struct buffer *buffer, uint32_t max_paths, uint32_t max_trace)
{
	memcpy(buffer->magic, BUFFER_MAGIC, sizeof(buffer->magic));
	buffer->version = BUFFER_VERSION;
	buffer->clock = buffer_counter_is_steady() ? BUFFER_CLOCK_COUNTER :
						     BUFFER_CLOCK_MONOTONIC;
	buffer->max_paths = max_paths;
	buffer->max_trace = max_trace;
	buffer->size = buffer_size(max_paths, max_trace);
	buffer->used = sizeof(*buffer);
	buffer->start = buffer_now(buffer->clock);
	buffer->start_realtime_ns = buffer_clock_ns(CLOCK_REALTIME);
}
