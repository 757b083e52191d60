// SPDX-License-Identifier: GPL-2.0-only
/*
 * The BPF programs. They read no structure of the kernel, so they need no BTF and
 * one object serves every kernel. events.h describes what they log.
 */

#include <linux/bpf.h>
#include <bpf/bpf_helpers.h>

#include "events.h"

#define unlikely(condition) __builtin_expect(!!(condition), 0)
#define READ_ONCE(x) (*(volatile typeof(x) *)&(x))
#define WRITE_ONCE(x, value) (*(volatile typeof(x) *)&(x) = (value))

char the_license[] SEC("license") = "GPL";

const volatile struct settings settings;
struct shared shared;

/* The tool sets the sizes that are left out. */
#define MAP(name, kind, key_bytes, value_bytes, flags) \
	struct {                                       \
		__uint(type, BPF_MAP_TYPE_##kind);     \
		__uint(key_size, key_bytes);           \
		__uint(value_size, value_bytes);       \
		__uint(map_flags, flags);              \
		__uint(max_entries, 1);                \
	} name SEC(".maps")

MAP(rings, ARRAY, 4, 0, BPF_F_MMAPABLE);
MAP(setups, ARRAY, 4, sizeof(struct point_setup), BPF_F_MMAPABLE);
MAP(points, HASH, 4, 4, 0); /* from the low half of an address to a setup */
MAP(parked, HASH, 8, sizeof(struct task_state), 0);
MAP(own, HASH, 8, 1, 0); /* to whether the task has an anchor; see subjects.c */
MAP(cgroup, CGROUP_ARRAY, 4, 4, 0);
MAP(events, RINGBUF, 0, 0, 0);
/* A kprobe can fire while the lock of the other one is held. */
MAP(doorbell, RINGBUF, 0, 0, 0);

static __always_inline struct cpu_ring *this_ring(void)
{
	__u32 cpu = bpf_get_smp_processor_id();

	return bpf_map_lookup_elem(&rings, &cpu);
}

static __always_inline int is_active(const struct cpu_ring *ring)
{
	return ring->state.depth | ring->state.sticky;
}

static __always_inline __u8 context_of(const struct cpu_ring *ring)
{
	return ring->in_hard_irq * IN_HARD_IRQ |
	       ring->state.in_softirq * IN_SOFTIRQ;
}

/* The CPUs' rings */

static __always_inline void *ring_next(struct cpu_ring *ring)
{
	return ring->data + (ring->head & (settings.ring_bytes - 1));
}

/* The tool hears of each quarter of the ring. */
static __always_inline void ring_commit(struct cpu_ring *ring, __u64 bytes)
{
	__u64 head = ring->head;

	asm volatile("" : : : "memory");
	WRITE_ONCE(ring->head, head + bytes);
	if (unlikely((head ^ (head + bytes)) >= settings.ring_bytes / 4))
		bpf_ringbuf_output(&doorbell, &head, sizeof(head),
				   BPF_RB_FORCE_WAKEUP);
}

static __always_inline void ring_mark(struct cpu_ring *ring, int losing)
{
	struct event *event = ring_next(ring);

	event->ns = bpf_ktime_get_ns();
	event->task = bpf_get_current_task();
	event->what =
		EVENT_WHAT(losing ? EVENT_LOSING : EVENT_FOUND, sizeof(*event));
	ring->losing = losing;
	ring_commit(ring, sizeof(*event));
}

/* Whether any event fits. A ring that has been full must first be half empty. */
static __always_inline int ring_has_room(struct cpu_ring *ring)
{
	__u64 used = ring->head - READ_ONCE(ring->tail);

	if (unlikely(ring->losing)) {
		if (used < settings.ring_bytes / 2) {
			ring_mark(ring, 0);
			return 1;
		}
	} else if (unlikely(used > settings.ring_bytes - 2 * MAX_EVENT_BYTES)) {
		ring_mark(ring, 1);
	} else {
		return 1;
	}
	ring->dropped++;
	return 0;
}

/* The shared ring buffer */

static __always_inline void *shared_begin(__u64 bytes, int kind, __u64 task)
{
	struct event *event = bpf_ringbuf_reserve(&events, bytes, 0);

	if (unlikely(!event)) {
		__sync_fetch_and_add(&shared.dropped, 1);
		return NULL;
	}
	event->task = task;
	event->what = EVENT_WHAT(kind, bytes);
	event->sp = 0;
	event->cpu = bpf_get_smp_processor_id();
	event->ns = bpf_ktime_get_ns();
	return event;
}

static __always_inline void shared_end(void *event)
{
	__u64 used = bpf_ringbuf_query(&events, BPF_RB_AVAIL_DATA);

	/* Not at each event: the wake-up is an interrupt, and so an event itself. */
	bpf_ringbuf_submit(event,
			   used > settings.shared_bytes / 4 &&
					   used % (settings.shared_bytes / 16) <
						   512 ?
				   BPF_RB_FORCE_WAKEUP :
				   BPF_RB_NO_WAKEUP);
}

static __always_inline void tell(int kind, __u64 task)
{
	struct event *event = shared_begin(sizeof(*event), kind, task);

	if (event)
		shared_end(event);
}

static __always_inline void name_task(struct event_task *task)
{
	__u64 ids = bpf_get_current_pid_tgid();

	task->tid = ids;
	task->pid = ids >> 32;
	bpf_get_current_comm(task->comm, sizeof(task->comm));
}

/* The tool's descendants go by address; those that were there at the start, by PID. */
static __always_inline int is_own(__u64 task)
{
	__u64 pid = bpf_get_current_pid_tgid() >> 32;

	return bpf_map_lookup_elem(&own, &task) ||
	       bpf_map_lookup_elem(&own, &pid);
}

/* Values */

/* Page tables cannot be walked here, so all that could be a device's is left alone. */
static __always_inline int may_be_device(__u64 address, __u64 sp)
{
	return address >= LT_FIRST_FIXMAP_ADDRESS ||
	       (address >= shared.vmalloc_start &&
		address < shared.vmalloc_end &&
		(address ^ sp) >= KERNEL_STACK_BYTES / 2);
}

static __always_inline int peek_memory(void *to, __u32 bytes, __u64 address,
				       int is_string, __u64 sp)
{
	void *from = (void *)address;

	if (!IS_KERNEL_ADDRESS(address))
		return (is_string ? bpf_probe_read_user_str(to, bytes, from) :
				    bpf_probe_read_user(to, bytes, from)) >= 0;
	if (!IS_KERNEL_ADDRESS(sp) || may_be_device(address, sp))
		return 0;
	return (is_string ? bpf_probe_read_kernel_str(to, bytes, from) :
			    bpf_probe_read_kernel(to, bytes, from)) >= 0;
}

static __always_inline void
follow(struct capture *to, const struct chain *chain, __u64 address, __u64 sp)
{
	__u64 bytes = chain->last_bytes;
	__u32 i;

	address += chain->start;
	to->nr_pointers = 0;
	to->last_bytes = 0;
	for (i = 0; i < MAX_LINKS; i++) {
		address += chain->offsets[i];
		to->links[i].address = address;
		if (i + 1 >= chain->nr_links)
			break;
		if (!peek_memory(&to->links[i].pointer, sizeof(__u64), address,
				 0, sp))
			return;
		address = to->links[i].pointer;
		to->nr_pointers++;
	}
	asm volatile("" : "+r"(bytes));
	if (bytes <= MAX_LAST_BYTES &&
	    peek_memory(to->last, bytes, address, chain->is_string, sp))
		to->last_bytes = bytes;
}

/* Hits */

SEC("kprobe")
int on_line(__u64 *regs)
{
	__u64 ns = bpf_ktime_get_ns();
	struct cpu_ring *ring = this_ring();
	struct event *event;

	if (unlikely(!ring) || !ring_has_room(ring))
		return 0;
	event = ring_next(ring);
	event->ns = ns;
	event->task = bpf_get_current_task();
	event->sp = regs[WORD_SP];
	event->what = regs[WORD_IP];
	event->bp_from_sp = regs[WORD_BP] - regs[WORD_SP];
	ring_commit(ring, sizeof(*event));
	return 0;
}

SEC("kprobe")
int on_nothing(__u64 *regs)
{
	return 0;
}

/* Fills in all but the event's start. */
static __always_inline void describe(struct full_event *full, __u64 *regs,
				     const struct point_setup *setup,
				     __u32 max_chains)
{
	struct capture *captures = (void *)(full + 1);
	__u64 sp = regs[WORD_SP], word;
	__u32 i;

#pragma unroll
	for (i = 0; i < NR_SAVED_WORDS; i++)
		full->words[i] = READ_ONCE(regs[i]);
	full->words[NR_SAVED_WORDS] = sp;
	full->ip = regs[WORD_IP];
	full->return_address = 0;
	if (setup->is_entry)
		peek_memory(&full->return_address, sizeof(__u64), sp, 0, sp);
	name_task(&full->task);
	full->in_cgroup = settings.by_cgroup &&
			  bpf_current_task_under_cgroup(&cgroup, 0) == 1;
	full->is_own = settings.by_own && is_own(full->event.task);
	for (i = 0; i < max_chains && i < setup->nr_chains; i++) {
		word = setup->chains[i].word;
		asm volatile("" : "+r"(word));
		follow(&captures[i], &setup->chains[i],
		       word <= NR_SAVED_WORDS ? full->words[word] : 0, sp);
	}
	full->nr_captures = i;
	full->end_ns = bpf_ktime_get_ns();
}

/* Most hits are at the same address as the last, which saves hashing it. */
static __always_inline struct point_setup *find_setup(struct cpu_ring *ring,
						      __u32 what)
{
	__u32 *found, point;

	if (ring->last_what != what) {
		found = bpf_map_lookup_elem(&points, &what);
		if (!found)
			return NULL;
		ring->last_what = what;
		ring->last_point = *found;
	}
	point = ring->last_point;
	return bpf_map_lookup_elem(&setups, &point);
}

SEC("kprobe")
int on_full(__u64 *regs)
{
	__u64 ns = bpf_ktime_get_ns();
	struct cpu_ring *ring = this_ring();
	struct point_setup *setup;
	struct full_event *full;
	__u32 bytes, slot;

	if (unlikely(!ring))
		return 0;
	setup = find_setup(ring, regs[WORD_IP]);
	if (unlikely(!setup))
		return 0;
	slot = ring->state.depth % NR_OPEN;
	ring->state.depth += setup->has_return;
	ring->state.sticky |= setup->starts;
	if (!ring_has_room(ring)) {
		__sync_fetch_and_add(&setup->dropped, 1);
		return 0;
	}
	full = ring_next(ring);
	full->event.ns = ns;
	full->event.task = bpf_get_current_task();
	full->event.point = ring->last_point;
	full->context = context_of(ring);
	describe(full, regs, setup, settings.max_chains);
	if (setup->has_return) {
		ring->state.open[slot].frame = regs[WORD_SP] +
					       LT_ENTRY_FRAME_OFFSET;
		ring->state.open[slot].slow_at_ns = full->end_ns +
						    setup->slow_ns;
		ring->state.open[slot].point = ring->last_point;
	}
	bytes = sizeof(*full) + full->nr_captures * sizeof(struct capture);
	full->event.what = EVENT_WHAT(EVENT_FULL, bytes);
	ring_commit(ring, bytes);
	return 0;
}

static __always_inline __u32 capture_result(struct return_event *event,
					    __u32 point)
{
	const struct point_setup *setup = bpf_map_lookup_elem(&setups, &point);
	struct capture *captures = (void *)(event + 1);
	__u64 chain;
	__u32 i;

	for (i = 0; setup && i < settings.max_return_chains; i++) {
		chain = setup->nr_chains + i;
		asm volatile("" : "+r"(chain));
		if (i >= setup->nr_return_chains || chain >= MAX_CHAINS)
			break;
		follow(&captures[i], &setup->chains[chain], event->result,
		       event->event.sp);
	}
	return i;
}

SEC("kprobe")
int on_return(__u64 *regs)
{
	struct cpu_ring *ring = this_ring();
	struct return_event *event;
	__u64 bytes = sizeof(*event);
	__u32 slot;
	long taken;
	int known;

	if (unlikely(!ring))
		return 0;
	ring->state.depth -= !!ring->state.depth;
	if (!ring_has_room(ring))
		return 0;
	event = ring_next(ring);
	event->event.ns = bpf_ktime_get_ns();
	event->event.task = bpf_get_current_task();
	event->event.sp = regs[WORD_SP];
	event->result = regs[WORD_AX];
	event->extra_ns = 0;
	event->nr_captures = 0;
	event->nr_callers = 0;
	slot = ring->state.depth % NR_OPEN;
	known = ring->state.open[slot].frame == regs[WORD_SP];
	if (known && settings.max_return_chains) {
		event->nr_captures =
			capture_result(event, ring->state.open[slot].point);
		bytes += settings.max_return_chains * sizeof(struct capture);
	}
	if (unlikely(!known ||
		     event->event.ns > ring->state.open[slot].slow_at_ns)) {
		taken = bpf_get_stack(regs, (void *)event + bytes,
				      MAX_CALLERS * sizeof(__u64), 0);
		event->nr_callers = taken > 0 ? taken / sizeof(__u64) : 0;
		bytes += MAX_CALLERS * sizeof(__u64);
	}
	if (unlikely(bytes != sizeof(*event)))
		event->extra_ns = bpf_ktime_get_ns() - event->event.ns;
	event->event.what = EVENT_WHAT(EVENT_RETURN, bytes);
	ring_commit(ring, bytes);
	return 0;
}

/* Each uprobe gets a copy of this, since older kernels have no cookies. */
SEC("uprobe")
int on_user(__u64 *regs)
{
	struct cpu_ring *ring = this_ring();
	struct point_setup *setup;
	struct full_event *full;
	__u32 point;

	asm volatile("%0 = %1" : "=r"(point) : "i"(POINT_PLACEHOLDER));
	setup = bpf_map_lookup_elem(&setups, &point);
	if (unlikely(!ring || !setup))
		return 0;
	if (setup->skips_tool &&
	    bpf_get_current_pid_tgid() >> 32 == settings.tool_pid)
		return 0;
	ring->state.sticky = 1;
	full = shared_begin(sizeof(*full) + settings.max_chains *
						    sizeof(struct capture),
			    EVENT_FULL, bpf_get_current_task());
	if (!full) {
		__sync_fetch_and_add(&setup->dropped, 1);
		return 0;
	}
	full->event.point = point;
	full->context = 0;
	describe(full, regs, setup, settings.max_chains);
	shared_end(full);
	return 0;
}

/* Tasks */

static __always_inline struct trace_event *trace_begin(void *context, int kind,
						       __u64 task)
{
	struct trace_event *trace;
	long bytes;

	if (!settings.stacks)
		return shared_begin(sizeof(trace->event), kind, task);
	trace = shared_begin(sizeof(*trace), kind, task);
	if (!trace)
		return NULL;
	name_task(&trace->task);
	if (bpf_get_stack(context, &trace->user_ip, sizeof(__u64),
			  BPF_F_USER_STACK) <= 0)
		trace->user_ip = 0;
	bytes = bpf_get_stack(context, trace->ips, sizeof(trace->ips), 0);
	trace->nr = bytes > 0 ? bytes / sizeof(__u64) : 0;
	return trace;
}

static __always_inline void forget_task(struct cpu_ring *ring)
{
	ring->state.depth = 0;
	ring->state.sticky = 0;
	ring->state.in_softirq = 0;
}

SEC("raw_tp")
int on_switch(__u64 *args)
{
	__u64 prev = args[1], next = args[2];
	struct cpu_ring *ring = this_ring();
	struct trace_event *trace;
	struct task_state *state;
	long err;

	if (unlikely(!ring))
		return 0;
	if (is_active(ring)) {
		err = bpf_map_update_elem(&parked, &prev, &ring->state,
					  BPF_ANY);
		trace = trace_begin(args, EVENT_LEAVES, prev);
		if (trace) {
			trace->event.preempted = !!(__u8)args[0];
			trace->event.untracked = !!err;
			shared_end(trace);
		}
	}
	forget_task(ring);
	state = bpf_map_lookup_elem(&parked, &next);
	if (!state)
		return 0;
	ring->state = *state;
	bpf_map_delete_elem(&parked, &next);
	tell(EVENT_ARRIVES, next);
	return 0;
}

/* This one runs in the waker. sched_wakeup often runs on the CPU of the task. */
SEC("raw_tp")
int on_waking(__u64 *args)
{
	struct cpu_ring *ring = this_ring();
	struct trace_event *trace;
	__u64 task = args[0];

	if (!ring || !bpf_map_lookup_elem(&parked, &task))
		return 0;
	trace = trace_begin(args, EVENT_WAKING, task);
	if (trace) {
		trace->event.context = context_of(ring);
		shared_end(trace);
	}
	return 0;
}

SEC("raw_tp")
int on_wakeup(__u64 *args)
{
	__u64 task = args[0];

	if (bpf_map_lookup_elem(&parked, &task))
		tell(EVENT_WOKEN, task);
	return 0;
}

SEC("perf_event")
int on_sample(void *context)
{
	struct cpu_ring *ring = this_ring();
	__u64 now = bpf_ktime_get_ns(), periods;
	struct trace_event *trace;

	if (!ring)
		return 0;
	/* A timer that is late skips the periods that it has missed. */
	periods = (now - ring->sampled_ns + SAMPLE_NS / 2) / SAMPLE_NS;
	ring->sampled_ns = now;
	if (!is_active(ring))
		return 0;
	trace = trace_begin(context, EVENT_SAMPLE, bpf_get_current_task());
	if (!trace)
		return 0;
	trace->event.periods = periods > MAX_PERIODS ? MAX_PERIODS :
			       periods		     ?:
						       1;
	shared_end(trace);
	return 0;
}

SEC("raw_tp")
int on_fork(__u64 *args)
{
	__u64 parent = args[0], child = args[1];
	__u64 ids = bpf_get_current_pid_tgid(), tid = (__u32)ids;
	__u8 no = 0, *anchored;

	/* The last task at that address may have made calls after its exit. */
	if (!bpf_map_delete_elem(&parked, &child))
		tell(EVENT_EXIT, child);
	if (!settings.by_own)
		return 0;
	if (is_own(parent)) {
		anchored = bpf_map_lookup_elem(&own, &tid);
		if (!anchored || !*anchored)
			shared.loose_forks = 1;
	} else if (ids >> 32 != settings.tool_pid) {
		return 0;
	}
	bpf_map_update_elem(&own, &child, &no, BPF_ANY);
	return 0;
}

SEC("raw_tp")
int on_exec(__u64 *args)
{
	struct cpu_ring *ring = this_ring();

	if (ring && ring->state.sticky)
		tell(EVENT_EXEC, bpf_get_current_task());
	return 0;
}

SEC("raw_tp")
int on_exit(__u64 *args)
{
	__u64 task = bpf_get_current_task();
	__u64 tid = (__u32)bpf_get_current_pid_tgid();
	struct cpu_ring *ring = this_ring();

	if (settings.by_own) {
		bpf_map_delete_elem(&own, &task);
		bpf_map_delete_elem(&own, &tid);
	}
	if (ring && is_active(ring)) {
		tell(EVENT_EXIT, task);
		forget_task(ring);
	}
	return 0;
}

static __always_inline int interrupt(__u8 bit, int begins)
{
	struct cpu_ring *ring = this_ring();
	struct event *event;

	if (unlikely(!ring))
		return 0;
	if (bit == IN_HARD_IRQ)
		ring->in_hard_irq = begins;
	else
		ring->state.in_softirq = begins;
	if (!is_active(ring))
		return 0;
	event = shared_begin(sizeof(*event), EVENT_INTERRUPT,
			     bpf_get_current_task());
	if (!event)
		return 0;
	event->context = context_of(ring);
	event->changed = bit;
	bpf_ringbuf_submit(event, BPF_RB_NO_WAKEUP);
	return 0;
}

SEC("raw_tp")
int on_irq_entry(void *args)
{
	return interrupt(IN_HARD_IRQ, 1);
}

SEC("raw_tp")
int on_irq_exit(void *args)
{
	return interrupt(IN_HARD_IRQ, 0);
}

SEC("raw_tp")
int on_soft_entry(void *args)
{
	return interrupt(IN_SOFTIRQ, 1);
}

SEC("raw_tp")
int on_soft_exit(void *args)
{
	return interrupt(IN_SOFTIRQ, 0);
}

/* The tool runs this by hand, to read the kernel's code. */
SEC("raw_tp")
int peek(__u64 *args)
{
	__u64 bytes = args[1];

	return bytes <= PEEK_BYTES &&
	       !bpf_probe_read_kernel(shared.peeked, bytes, (void *)args[0]);
}
