// SPDX-License-Identifier: MIT
/* A thread's side of its ring: all that the routines in assembly leave to C. */
#include <errno.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include "copier.h"
#include "preload-routines.h"

/* What a thread may log before it looks at the tool again, and beyond that. */
#define CHUNK_BYTES (32 << 10)
#define SLACK_BYTES (16 << 10)
/* A tool that is stopped must not hold the program up for good. */
#define WAIT_NS 50000000
#define MAX_WAITS 40

__thread struct writer writer
	__attribute__((__tls_model__("initial-exec"))) = { .epoch = NO_EPOCH };

_Static_assert(offsetof(struct writer, epoch) == WRITER_EPOCH &&
		       offsetof(struct writer, ring) == WRITER_RING &&
		       offsetof(struct copier, epoch) == 0 &&
		       offsetof(struct ring, head) == RING_HEAD &&
		       offsetof(struct ring, limit) == RING_LIMIT &&
		       offsetof(struct ring, countdowns) == RING_COUNTDOWNS &&
		       offsetof(struct ring, slots) == RING_SLOTS &&
		       sizeof(struct slot) == SLOT_BYTES &&
		       sizeof(struct countdown) == SLOT_BYTES &&
		       8 << FRAME_SHIFT == 2 * RING_BYTES,
	       "the routines would not find their data");

static struct slot *slot_at(struct ring *ring, uint64_t position)
{
	return &ring->slots[position % RING_BYTES / SLOT_BYTES];
}

static void put(uint32_t kind, uint64_t data, uint64_t frame)
{
	uint64_t position = arch_take(&writer.ring->head, SLOT_BYTES);
	struct slot *slot = slot_at(writer.ring, position);

	slot->data = data;
	__atomic_store_n(&slot->what,
			 (frame & -8) << FRAME_SHIFT |
				 (~position & RING_BYTES) | kind,
			 __ATOMIC_RELEASE);
}

static void wake_tool(void)
{
	if (__atomic_load_n(&copies->sleeping, __ATOMIC_RELAXED) &&
	    __atomic_exchange_n(&copies->sleeping, 0, __ATOMIC_SEQ_CST))
		arch_syscall(SYS_futex, (long)&copies->sleeping, FUTEX_WAKE, 1,
			     0, 0, 0);
}

static bool await_room(struct ring *ring)
{
	static const struct timespec timeout = { .tv_nsec = WAIT_NS };
	uint64_t tail, last_tail = 0;

	for (int waits = 0;; waits++) {
		tail = __atomic_load_n(&ring->tail, __ATOMIC_ACQUIRE);
		if (!__atomic_load_n(&copies->reading, __ATOMIC_ACQUIRE) ||
		    holder_has_died(&copies->reader))
			return true;
		if (ring->head - tail > RING_BYTES / 4)
			wake_tool();
		if (ring->head - tail <= RING_BYTES - CHUNK_BYTES - SLACK_BYTES)
			return true;
		if (tail != last_tail)
			waits = 0;
		if (ring->stalled || waits == MAX_WAITS)
			return false;
		last_tail = tail;
		__atomic_store_n(&ring->waits, 1, __ATOMIC_SEQ_CST);
		wake_tool();
		/* A signal says nothing of the tool. */
		waits -= arch_syscall(SYS_futex, (long)&ring->tail, FUTEX_WAIT,
				      (uint32_t)tail, (long)&timeout, 0,
				      0) == -EINTR;
		__atomic_store_n(&ring->waits, 0, __ATOMIC_RELAXED);
	}
}

static void tell_news(void)
{
	stack_t stack;

	writer.has_news = false;
	for_each_installation(it) {
		if (it->generation != installed_generation ||
		    it != last_installed[it->object])
			continue;
		put(SLOT_WORD, it->bias, 0);
		put(SLOT_WORD, (uintptr_t)it->code, 0);
		put(SLOT_OBJECT, it->object, 0);
	}
	if (arch_syscall(SYS_sigaltstack, 0, (long)&stack, 0, 0, 0, 0))
		return;
	put(SLOT_WORD, (uintptr_t)stack.ss_sp, 0);
	put(SLOT_SIGNAL_STACK, stack.ss_size, 0);
}

static bool make_room(struct ring *ring)
{
	uint64_t head;

	if (!await_room(ring)) {
		ring->stalled = true;
		return false;
	}
	/* A page fault in a stamp would count for a line. */
	head = ring->head;
	for (uint64_t at = 0; at <= CHUNK_BYTES + PAGE_BYTES; at += PAGE_BYTES)
		(void)*(volatile uint64_t *)&slot_at(ring, head + at)->what;
	arch_syscall(SYS_prctl, PR_GET_NAME, (long)ring->comm, 0, 0, 0, 0);
	__atomic_store_n(&ring->limit, head + CHUNK_BYTES, __ATOMIC_SEQ_CST);
	if (ring->stalled)
		put(SLOT_GAP, 0, 0);
	if (ring->stalled || writer.has_news)
		tell_news();
	ring->stalled = false;
	return true;
}

static bool is_ready(void)
{
	return writer.epoch ==
		       __atomic_load_n(&copier.epoch, __ATOMIC_RELAXED) &&
	       writer.ring->head < writer.ring->limit;
}

/* A handler that ran while the thread is busy would lose its hits. */
uint64_t writer_suspend(void)
{
	uint64_t all = -1, mask;

	arch_syscall(SYS_rt_sigprocmask, SIG_SETMASK, (long)&all, (long)&mask,
		     sizeof(mask), 0, 0);
	writer.busy = true;
	writer.epoch = NO_EPOCH;
	barrier();
	return mask;
}

void writer_resume(uint64_t mask)
{
	barrier();
	writer.busy = false;
	arch_syscall(SYS_rt_sigprocmask, SIG_SETMASK, (long)&mask, 0,
		     sizeof(mask), 0, 0);
}

bool writer_prepare(void)
{
	uint64_t epoch = __atomic_load_n(&copier.epoch, __ATOMIC_ACQUIRE);
	int64_t start;

	if (writer.busy ||
	    (!writer.ring && writer.birth && writer.birth == copier.birth))
		return false;
	start = arch_fenced_ticks();
	if (writer.epoch != epoch ||
	    wanted_generation() != installed_generation) {
		uint64_t mask = writer_suspend();

		arch_call_saving_all(copier_catch_up);
		writer.has_news = true;
		if (writer.ring) {
			writer.ring->limit = 0;
			writer.epoch = __atomic_load_n(&copier.epoch,
						       __ATOMIC_ACQUIRE);
		}
		writer_resume(mask);
	}
	if (!writer.ring || !make_room(writer.ring))
		return false;
	put(SLOT_WASTE, arch_fenced_ticks() - start, 0);
	return true;
}

/* On average one less than N, and at random, so that no period of the program's can match. */
static int64_t calls_to_skip(void)
{
	writer.random = (writer.random ?: (uint64_t)arch_ticks()) *
				6364136223846793005 +
			1442695040888963407;
	return (writer.random >> 32) * (2ULL * copies->sample - 1) >> 32;
}

static void grant(struct countdown *countdown, int64_t timed)
{
	int64_t calls = calls_to_skip();

	arch_take((uint64_t *)&countdown->granted, calls);
	arch_take((uint64_t *)&countdown->left, calls + timed);
}

/* The gate has counted down, unless the thread was not ready. */
bool writer_sample(uint64_t index)
{
	bool counted = writer.epoch == copier.epoch;
	struct countdown *countdown;

	if (!counted && !writer_prepare() && writer.epoch != copier.epoch)
		return false;
	countdown = &writer.ring->countdowns[index];
	if (!counted) {
		/* Or the first call of every new thread would be timed. */
		if (!countdown->granted)
			grant(countdown, 0);
		if ((int64_t)arch_take((uint64_t *)&countdown->left, -1) > 0)
			return false;
	}
	grant(countdown, 1);
	return true;
}

/* A bad pointer must not fault. Returns how many words it has logged. */
static uint64_t log_read(uint64_t address, uint64_t size, uint64_t *first)
{
	uint64_t to_page = PAGE_BYTES - address % PAGE_BYTES, words[8];
	struct iovec local, remote[2];
	long got;

	local.iov_base = words;
	local.iov_len = size;
	remote[0].iov_base = (void *)address;
	remote[0].iov_len = size < to_page ? size : to_page;
	remote[1].iov_base = (void *)address + to_page;
	remote[1].iov_len = size - remote[0].iov_len;
	words[0] = 0;
	got = arch_syscall(SYS_process_vm_readv, writer.ring->tid, (long)&local,
			   1, (long)remote, 2, 0);
	*first = words[0];
	if (got <= 0)
		return 0;
	put(SLOT_WORD, address, 0);
	put(SLOT_WORD, got, 0);
	for (long i = 0; i < (got + 7) / 8; i++)
		put(SLOT_WORD, words[i], 0);
	return 2 + (got + 7) / 8;
}

static uint64_t log_chain(const struct image_chain *chain,
			  const uint64_t *registers)
{
	uint64_t address = chain->start, nr = 0, more = 1;

	if (chain->reg != NO_REGISTER)
		address += registers[chain->reg];
	for (int i = 0; i < chain->nr_offsets && more; i++) {
		more = log_read(address + chain->offsets[i],
				i + 1 < chain->nr_offsets ? 8 : chain->size,
				&address);
		nr += more;
	}
	return nr;
}

/* The hit has the number of its words in place of a frame. */
void writer_log_full(const uint64_t *registers, uint32_t point, uintptr_t pc)
{
	const struct installation *home = installation_at(pc);
	const struct image_chain *chain =
		home ? image_items(home->image, chains) : NULL;
	uint64_t nr = FULL_WORDS;
	int64_t start, now;

	if (!is_ready() && !writer_prepare())
		return;
	start = arch_fenced_ticks();
	for (int i = 0; i < WORD_TOP; i++)
		put(SLOT_WORD, registers[i], 0);
	put(SLOT_WORD, *(const uint64_t *)registers[ARCH_STACK_REGISTER], 0);
	for (uint32_t i = 0; home && i < home->image->chains.nr; i++)
		if (chain[i].point == point)
			nr += log_chain(&chain[i], registers);
	now = arch_fenced_ticks();
	put(SLOT_WASTE, now - start, 0);
	put(point, now, 8 * nr);
}

/* A child of vfork() shares our memory, but its end is not ours. */
void writer_log_exit(void)
{
	if (copies && writer.ring && writer.birth == copier.birth &&
	    writer.ring->pid == arch_syscall(SYS_getpid, 0, 0, 0, 0, 0, 0) &&
	    (is_ready() || writer_prepare()))
		put(SLOT_EXIT, arch_fenced_ticks(), caller_sp());
}
