// SPDX-License-Identifier: MIT
/* Setting up an area, which the tool or the library does. */
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "area.h"

/* For processes, threads, objects and names. */
#define SPARE_BYTES (32 << 20)

/* The kernel stops offering a counter that drifts or differs between CPUs. */
static bool counter_is_steady(void)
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
struct area_instant area_now(enum area_clock clock)
{
	struct area_instant best = {};
	int64_t least = INT64_MAX;

	for (int i = 0; i < 5; i++) {
		int64_t before = area_ticks(clock);
		int64_t ns = area_clock_ns(CLOCK_MONOTONIC);
		int64_t gap = area_ticks(clock) - before;

		if (gap < least) {
			least = gap;
			best = (struct area_instant){ before + gap / 2, ns };
		}
	}
	return best;
}

uint64_t area_size(uint32_t max_paths, uint32_t max_trace)
{
	return SPARE_BYTES + max_paths * sizeof(struct area_node) +
	       max_trace / AREA_BLOCK_CALLS * sizeof(struct area_block);
}

void area_init(struct area *area, uint32_t max_paths, uint32_t max_trace)
{
	memcpy(area->magic, AREA_MAGIC, sizeof(area->magic));
	area->version = AREA_VERSION;
	area->clock = counter_is_steady() ? AREA_CLOCK_COUNTER :
					    AREA_CLOCK_MONOTONIC;
	area->max_paths = max_paths;
	area->max_trace = max_trace;
	area->size = area_size(max_paths, max_trace);
	area->used = sizeof(*area);
	area->start = area_now(area->clock);
	area->start_realtime_ns = area_clock_ns(CLOCK_REALTIME);
}
