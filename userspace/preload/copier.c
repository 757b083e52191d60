// SPDX-License-Identifier: MIT
/* A process under the copy engine: its start, its new objects, and its threads' rings. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "copier.h"

/* The tool frees the rings of threads that have ended, once it has read them. */
#define RING_TRIES 100
#define RING_PAUSE_US 2000

struct copier copier;
struct copies *copies;
struct installation *installations;
struct installation *last_installed[MAX_OBJECTS];
uint32_t installed_generation;

void copier_new_epoch(void)
{
	static uint64_t epochs;

	__atomic_store_n(&copier.epoch,
			 __atomic_add_fetch(&epochs, 1, __ATOMIC_RELAXED),
			 __ATOMIC_RELEASE);
}

static struct ring *take_free_ring(void)
{
	for (uint32_t i = 0; i < NR_RINGS; i++) {
		uint32_t state = RING_FREE, nr = copies->nr_rings;

		if (!__atomic_compare_exchange_n(&copies->rings[i].state,
						 &state, RING_TAKEN, false,
						 __ATOMIC_ACQUIRE,
						 __ATOMIC_RELAXED))
			continue;
		while (nr <= i &&
		       !__atomic_compare_exchange_n(&copies->nr_rings, &nr,
						    i + 1, false,
						    __ATOMIC_RELAXED,
						    __ATOMIC_RELAXED))
			continue;
		return &copies->rings[i];
	}
	return NULL;
}

/*
 * A child of vfork() runs on the memory of its parent's thread, which goes on with the
 * ring afterwards. libc still has that thread's ID, and has written it into the mutex.
 */
static void name_owner(struct ring *ring)
{
	ring->pid = getpid();
	ring->tid = syscall(SYS_gettid);
	if (ring->pid == copier.pid || ring->tid == ring->owner.__data.__owner)
		return;
	ring->pid = copier.pid;
	ring->tid = ring->owner.__data.__owner;
}

static struct ring *take_ring(void)
{
	struct ring *ring = take_free_ring();

	for (int i = 0; !ring && i < RING_TRIES && !copies->lost_threads; i++) {
		usleep(RING_PAUSE_US);
		ring = take_free_ring();
	}
	if (!ring) {
		__atomic_add_fetch(&copies->lost_threads, 1, __ATOMIC_RELAXED);
		return NULL;
	}
	ring->limit = 0;
	hold_for_life(&ring->owner);
	name_owner(ring);
	__atomic_store_n(&ring->state, RING_LIVE, __ATOMIC_RELEASE);
	return ring;
}

/* The first thread of a child gives it a birth; any that it starts come later. */
static void notice_fork(void)
{
	if (copier.birth)
		return;
	copier_new_epoch();
	copier.pid = getpid();
	copier.birth = copier.epoch;
}

/* Needs the lock. */
static void update(bool for_new_objects)
{
	uint32_t generation = wanted_generation();
	bool fresh = !installed_generation ||
		     generation == installed_generation;

	if (generation % 2 == 0 &&
	    (generation != installed_generation || for_new_objects))
		install_all(generation, fresh);
}

/* For a stamp. The holder of the lock may be waiting for one that this thread holds. */
void copier_catch_up(void)
{
	struct saved_state saved;

	hooks_disable(&saved);
	notice_fork();
	if (!pthread_mutex_trylock(&copier.lock)) {
		update(false);
		pthread_mutex_unlock(&copier.lock);
	}
	if (writer.birth != copier.birth) {
		writer.birth = copier.birth;
		writer.ring = take_ring();
	}
	hooks_enable(&saved);
}

static void open_copies(void)
{
	const char *value = getenv(COPIES_VARIABLE);

	if (!value || getauxval(AT_SECURE) ||
	    madvise(&copier, sizeof(copier), MADV_WIPEONFORK))
		return;
	copies = storage_map(value, COPIES_MAGIC, COPIES_VERSION,
			     sizeof(*copies));
	if (copies)
		__atomic_add_fetch(&copies->processes, 1, __ATOMIC_RELAXED);
}

/* The loader runs one initialiser at a time. */
void copier_start(void)
{
	static bool opened;
	struct saved_state saved;
	uint64_t mask;

	if ((opened && !copies) || writer.busy || !process_is_loaded())
		return;
	mask = writer_suspend();
	hooks_disable(&saved);
	if (!opened)
		open_copies();
	opened = true;
	if (copies) {
		notice_fork();
		pthread_mutex_lock(&copier.lock);
		update(true);
		pthread_mutex_unlock(&copier.lock);
	}
	hooks_enable(&saved);
	writer_resume(mask);
}

/*
 * Each executable and library calls this, if it exists, before its constructors. To stand
 * in for dlopen() would miss those, and change the caller whose search path counts.
 */
void __gmon_start__(void)
{
	copier_start();
}
