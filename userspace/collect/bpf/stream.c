// SPDX-License-Identifier: GPL-2.0-only
/*
 * Merges the rings by time. Only events from before the rings' heads were read are handed
 * on. One of those may still be unwritten, but whatever it leads to comes later, so
 * each task's events stay in order even if it moves between CPUs.
 */

#include <linux/bpf.h>
#include <poll.h>

#include "collect/bpf/programs.h"
#include "util/child.h"

#define load_acquire(p) __atomic_load_n(p, __ATOMIC_ACQUIRE)

struct source {
	struct cpu_ring *ring;
	u64 head, tail;
	u32 cpu;
};

void stream_wait(struct programs *p, int fd, int timeout_ms)
{
	struct pollfd polls[] = { { .fd = p->doorbell.fd, .events = POLLIN },
				  { .fd = fd, .events = POLLIN },
				  { .fd = p->events.fd, .events = POLLIN } };
	bool has_events = load_acquire(p->events.producer) !=
			  *p->events.consumer;

	/* That one is ready as soon as it has any event, which is no reason to hurry. */
	poll(polls, ARRAY_SIZE(polls) - has_events,
	     has_events ? min(timeout_ms, 10) : timeout_ms);
	/* The doorbell's records mean nothing, so they are skipped unread. */
	smp_store_release(p->doorbell.consumer,
			  load_acquire(p->doorbell.producer));
}

static void add_waiting(struct programs *p, const struct event *event,
			u32 bytes)
{
	size_t i = p->nr_waiting;

	array_add(p->waiting, p->nr_waiting);
	/* They come nearly in order. */
	for (; i && p->waiting[i - 1]->ns > event->ns; i--)
		p->waiting[i] = p->waiting[i - 1];
	p->waiting[i] = memcpy(xreallocarray(NULL, 1, bytes), event, bytes);
}

/* An event that is being written hides those behind it, so time stops before it. */
static u64 empty_buffer(struct programs *p, u64 until_ns)
{
	struct ring_buffer_map *b = &p->events;
	u64 at = *b->consumer, end = load_acquire(b->producer), last_ns = 0;

	while (at < end) {
		const u32 *header = (void *)(b->data + at % b->bytes);
		const struct event *event = (void *)header + BPF_RINGBUF_HDR_SZ;
		u32 bytes = load_acquire(header);

		if (bytes & BPF_RINGBUF_BUSY_BIT) {
			until_ns = min(until_ns, last_ns);
			break;
		}
		add_waiting(p, event, bytes);
		last_ns = event->ns;
		at += BPF_RINGBUF_HDR_SZ + (bytes + 7) / 8 * 8;
	}
	/* The kernel may reuse the room only after it has been copied. */
	smp_store_release(b->consumer, at);
	return until_ns;
}

static const struct event *next_of(const struct programs *p,
				   const struct source *s)
{
	return (void *)(s->ring->data +
			(s->tail & (p->settings.ring_bytes - 1)));
}

/* Takes at least one event, and stops where the ring wraps. */
static void take_some(struct programs *p, struct source *s, u64 until_ns,
		      take_events *take, void *context)
{
	const void *first = next_of(p, s);
	u64 to_wrap = p->settings.ring_bytes -
		      (s->tail & (p->settings.ring_bytes - 1));

	s->tail += take(first, first + min(s->head - s->tail, to_wrap),
			until_ns, s->cpu, context) -
		   first;
	/* Pairs with ring_has_room(): the events have been read. */
	smp_store_release(&s->ring->tail, s->tail);
}

u64 stream_read(struct programs *p, take_events *take, void *context)
{
	__autofree struct source *sources =
		xcalloc(p->nr_cpus, sizeof(*sources));
	u64 until_ns = empty_buffer(p, monotonic_ns());
	size_t done = 0;
	u32 nr = 0;

	for (u32 cpu = 0; cpu < p->nr_cpus; cpu++) {
		struct cpu_ring *ring = programs_ring(p, cpu);

		sources[nr] = (struct source){ ring, load_acquire(&ring->head),
					       ring->tail, cpu };
		nr += sources[nr].head != ring->tail;
	}
	for (;;) {
		const struct event *shared =
			done < p->nr_waiting ? p->waiting[done] : NULL;
		u64 first_ns = shared ? shared->ns : UINT64_MAX,
		    second_ns = UINT64_MAX;
		struct source *first = NULL;

		for (struct source *s = sources; s < sources + nr; s++) {
			u64 ns = next_of(p, s)->ns;

			second_ns = min(second_ns, max(first_ns, ns));
			first = ns < first_ns ? s : first;
			first_ns = min(first_ns, ns);
		}
		if (first_ns > until_ns)
			break;
		if (first) {
			take_some(p, first, min(second_ns, until_ns), take,
				  context);
			if (first->tail == first->head)
				*first = sources[--nr];
		} else {
			take(shared, shared + 1, UINT64_MAX, UINT32_MAX,
			     context);
			free(p->waiting[done++]);
		}
	}
	if (done)
		memmove(p->waiting, p->waiting + done,
			(p->nr_waiting -= done) * sizeof(*p->waiting));
	return until_ns;
}
