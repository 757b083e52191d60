/* SPDX-License-Identifier: GPL-2.0-only */
/* The BPF programs once they are loaded, and the stream of their events. */
#ifndef LT_PROGRAMS_H
#define LT_PROGRAMS_H

#include "collect/bpf/events.h"
#include "util/util.h"

/* One of the kernel's ring buffers. */
struct ring_buffer_map {
	u64 *consumer, *producer;
	u8 *data;
	size_t bytes;
	int fd;
};

struct programs {
	struct bpf_object *object;
	struct settings settings;
	struct shared *shared;
	struct point_setup *setups;
	void *rings;
	size_t ring_stride;
	u32 nr_cpus, nr_setups;
	struct ring_buffer_map events, doorbell;
	/* Taken from the ring buffer, but newer than what has been handed on. */
	struct event **waiting;
	size_t nr_waiting;
	int *hook_fds;
	u32 nr_hook_fds;
};

static inline struct cpu_ring *programs_ring(const struct programs *p, u32 cpu)
{
	return p->rings + cpu * p->ring_stride;
}

/* The compiled programs.bpf.c. */
extern const char programs_start[], programs_end[];

/* Fails if the kernel would refuse the programs, as far as that shows without them. */
int programs_check(void);
/* Sets the sizes in @p->settings, whose other fields it takes. Close @p in any case. */
int programs_load(struct programs *p, u32 nr_points, int cgroup_fd);
void programs_close(struct programs *p);
int programs_fd(const struct programs *p, const char *name);
/* Sets a key of a hash map. */
int programs_put(const struct programs *p, const char *map, const void *key,
		 const void *value);
/* Loads a program for the uprobe of @point, and returns its descriptor. */
int programs_copy_for_user(const struct programs *p, u32 point);

/* The tracepoints, and for --stacks the timers. */
int programs_attach_hooks(struct programs *p);
void programs_detach_hooks(struct programs *p);

/* stream.c */

#define EVENT_IS_HIT(e) ((s32)(e)->what < 0)
#define EVENT_KIND(e) ((e)->what & 0xff)
#define EVENT_BYTES(e) (EVENT_IS_HIT(e) ? sizeof(struct event) : (e)->what >> 8)

/* Takes events from @at on, up to @end or past @until_ns, and gives the next one. */
typedef const void *take_events(const void *at, const void *end, u64 until_ns,
				u32 cpu, void *context);

/* Sleeps until a ring is filling up, @fd can be read, or @timeout_ms have passed. */
void stream_wait(struct programs *p, int fd, int timeout_ms);
/* Hands on the events so far, the oldest first. Returns the time that it has reached. */
u64 stream_read(struct programs *p, take_events *take, void *context);

#endif
