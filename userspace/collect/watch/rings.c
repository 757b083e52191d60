// SPDX-License-Identifier: GPL-2.0-only

#include <poll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "collect/watch/rings.h"

/* The least is what kernel.perf_event_mlock_kb lets any user have. */
#define LEAST_RING_BYTES (512UL << 10)
#define MAX_RING_BYTES (4UL << 20)
#define ALL_RINGS_BYTES (64UL << 20)
#define LONG_RECORD_BYTES 2048

struct ring {
	struct perf_event_mmap_page *page;
	size_t mapped_bytes;
	u64 tail;
	u8 *joined; /* a copy of the one record that wraps around the end */
};

struct entry {
	u64 ns;
	size_t order;
	const struct perf_event_header *record;
};

int rings_open_event(struct perf_event_attr attr, int pid, int cpu,
		     unsigned long flags)
{
	attr.size = sizeof(attr);
	attr.disabled = 1;
	attr.sample_type |= RINGS_SAMPLE_TYPE;
	attr.sample_id_all = 1;
	attr.use_clockid = 1;
	attr.clockid = CLOCK_MONOTONIC;
	return syscall(SYS_perf_event_open, &attr, pid, cpu, -1,
		       flags | PERF_FLAG_FD_CLOEXEC);
}

/* A ring belongs to an event of the tool's own, so that it outlives any task. */
static int open_ring(struct rings *rings, u32 cpu, size_t bytes)
{
	const struct perf_event_attr attr = {
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_DUMMY,
		.exclude_kernel = 1,
		.watermark = 1,
		.wakeup_watermark = bytes / 4,
	};
	struct ring *ring = &rings->items[cpu];
	int fd = rings_open_event(attr, 0, cpu, 0);
	void *page;

	rings->polls[cpu] = (struct pollfd){ .fd = fd, .events = POLLIN };
	if (fd < 0)
		return fail("perf_event_open: %m");
	ring->mapped_bytes = bytes + getpagesize();
	page = mmap(NULL, ring->mapped_bytes, PROT_READ | PROT_WRITE,
		    MAP_SHARED, fd, 0);
	if (page == MAP_FAILED)
		return fail(
			"cannot map a buffer for perf events: %m; see kernel.perf_event_mlock_kb and 'ulimit -l'");
	ring->page = page;
	return 0;
}

int rings_open(struct rings *rings)
{
	u32 cpus = sysconf(_SC_NPROCESSORS_CONF);
	size_t bytes = geteuid() ? LEAST_RING_BYTES : MAX_RING_BYTES;

	while (bytes > LEAST_RING_BYTES && bytes * cpus > ALL_RINGS_BYTES)
		bytes /= 2;
	rings->items = xcalloc(cpus, sizeof(*rings->items));
	rings->polls = xcalloc(cpus, sizeof(*rings->polls));
	while (rings->nr < cpus)
		if (open_ring(rings, rings->nr++, bytes))
			return -1;
	return 0;
}

void rings_close(struct rings *rings)
{
	for (u32 cpu = 0; cpu < rings->nr; cpu++) {
		struct ring *ring = &rings->items[cpu];

		if (ring->page)
			munmap(ring->page, ring->mapped_bytes);
		if (rings->polls[cpu].fd >= 0)
			close(rings->polls[cpu].fd);
		free(ring->joined);
	}
	free(rings->items);
	free(rings->polls);
}

int rings_attach(struct rings *rings, u32 cpu, int fd)
{
	return ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, rings->polls[cpu].fd);
}

void rings_wait(struct rings *rings, int timeout_ms)
{
	poll(rings->polls, rings->nr, timeout_ms);
}

const struct record_id *record_id(const struct perf_event_header *record)
{
	if (record->type == PERF_RECORD_SAMPLE)
		return (const void *)(record + 1) + sizeof(u64);
	return (const void *)record + record->size - sizeof(struct record_id);
}

static const struct perf_event_header *record_at_tail(struct ring *ring)
{
	const void *data = (void *)ring->page + ring->page->data_offset;
	size_t at = ring->tail % ring->page->data_size;
	size_t left = ring->page->data_size - at;
	const struct perf_event_header *record = data + at;

	if (record->size <= left)
		return record;
	ring->joined = xreallocarray(ring->joined, record->size, 1);
	memcpy(ring->joined, record, left);
	memcpy(ring->joined + left, data, record->size - left);
	return (const void *)ring->joined;
}

static int oldest_first(const void *pa, const void *pb)
{
	const struct entry *a = pa, *b = pb;

	return compare(a->ns, b->ns) ?: compare(a->order, b->order);
}

void rings_read(struct rings *rings, u64 until_ns,
		void (*take)(const struct perf_event_header *, void *),
		void *context)
{
	__autofree struct entry *entries = NULL;
	struct ring *ring, *end = rings->items + rings->nr;
	size_t nr = 0;

	for (ring = rings->items; ring < end; ring++) {
		u64 head = __atomic_load_n(&ring->page->data_head,
					   __ATOMIC_ACQUIRE);

		while (ring->tail < head) {
			struct entry entry = { .order = nr,
					       .record = record_at_tail(ring) };

			entry.ns = record_id(entry.record)->ns;
			if (entry.ns > until_ns)
				break;
			*array_add(entries, nr) = entry;
			ring->tail += entry.record->size;
		}
	}
	if (nr)
		qsort(entries, nr, sizeof(*entries), oldest_first);
	for (size_t i = 0; i < nr; i++)
		take(entries[i].record, context);
	for (ring = rings->items; ring < end; ring++) {
		struct perf_event_mmap_page *page = ring->page;
		u64 head = __atomic_load_n(&page->data_head, __ATOMIC_RELAXED);

		rings->filled |= head - page->data_tail + LONG_RECORD_BYTES >
				 page->data_size;
		__atomic_store_n(&page->data_tail, ring->tail,
				 __ATOMIC_RELEASE);
	}
}
