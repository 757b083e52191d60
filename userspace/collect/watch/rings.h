/* SPDX-License-Identifier: GPL-2.0-only */
/* A perf ring buffer for each CPU, read as one stream in the order of time. */
#ifndef LT_RINGS_H
#define LT_RINGS_H

#include <linux/perf_event.h>

#include "util/util.h"

/* Every event that writes to the rings starts its samples with these. */
#define RINGS_SAMPLE_TYPE (PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME)

/* In a sample it follows the address; any other record ends with it. */
struct record_id {
	u32 pid, tid;
	u64 ns;
};

struct rings {
	struct ring *items; /* by CPU */
	struct pollfd *polls;
	u32 nr;
	bool filled; /* one was found too full for another record */
};

/* perf_event_open() for a disabled event, on the monotonic clock. Sets errno. */
int rings_open_event(struct perf_event_attr attr, int pid, int cpu,
		     unsigned long flags);

/* Sets errno as well as failing. Close @rings in any case. */
int rings_open(struct rings *rings);
void rings_close(struct rings *rings);
/* Makes the event @fd write to the ring of @cpu. Sets errno. */
int rings_attach(struct rings *rings, u32 cpu, int fd);

/* Sleeps until a ring is a quarter full, or @timeout_ms have passed. */
void rings_wait(struct rings *rings, int timeout_ms);

const struct record_id *record_id(const struct perf_event_header *record);

/* Hands over the records up to @until_ns, the oldest first. */
void rings_read(struct rings *rings, u64 until_ns,
		void (*take)(const struct perf_event_header *, void *),
		void *context);

#endif
