// SPDX-License-Identifier: MIT
/* The start, the forks and the end of a process, and its use of the area. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "library.h"

struct process process;
struct settings settings;

void quiet_begin(struct quiet *quiet)
{
	sigset_t all;

	quiet->saved_errno = errno;
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &quiet->signals);
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &quiet->cancel_state);
	quiet->epoch = self.epoch;
	quiet->was_quiet = self.quiet;
	self.epoch = NO_EPOCH;
	self.quiet = true;
}

void quiet_end(const struct quiet *quiet)
{
	self.quiet = quiet->was_quiet;
	self.epoch = quiet->epoch;
	pthread_setcancelstate(quiet->cancel_state, NULL);
	pthread_sigmask(SIG_SETMASK, &quiet->signals, NULL);
	errno = quiet->saved_errno;
}

void *area_alloc(size_t size)
{
	struct area *area = settings.area;
	uint64_t at = __atomic_load_n(&area->used, __ATOMIC_RELAXED);

	size = (size + AREA_ALIGN - 1) & -AREA_ALIGN;
	do {
		if (at + size > area->size)
			return NULL;
	} while (!__atomic_compare_exchange_n(&area->used, &at, at + size, true,
					      __ATOMIC_RELAXED,
					      __ATOMIC_RELAXED));
	return area_at(at);
}

/* Puts @record, whose link is @next, at the head of a list. */
void area_push(uint32_t *head, void *record, uint32_t *next)
{
	*next = __atomic_load_n(head, __ATOMIC_RELAXED);
	while (!__atomic_compare_exchange_n(head, next, area_offset(record),
					    true, __ATOMIC_RELEASE,
					    __ATOMIC_RELAXED))
		;
}

/* Quiet, with the lock. Makes each thread call thread_prepare(). */
void process_new_epoch(void)
{
	static uint64_t epochs;

	__atomic_store_n(&process.epoch, ++epochs, __ATOMIC_RELAXED);
}

/* A child of vfork() shares our memory, but its end is not ours. */
void process_end(void)
{
	struct quiet quiet;

	quiet_begin(&quiet);
	if (process.record && process.record->pid == (uint32_t)getpid()) {
		process.record->end_ticks = now_ticks();
		storage_close();
	}
	quiet_end(&quiet);
}

static void at_exit(int status, void *unused)
{
	process_end();
}

/* Other kinds of fork are noticed at the child's first hook. */
static void in_child(void)
{
	if (self.top)
		thread_prepare();
}

/*
 * The loader calls ifunc resolvers, and so their hooks, before libc has started,
 * and even before it has filled in this library's pointers.
 */
bool process_is_loaded(void)
{
	static char ***volatile libc_environ = &environ;

	return settings.area || (libc_environ && *libc_environ);
}

/* The first hook may come before the constructor, from another library's. */
bool process_attach(void)
{
	static bool opened;
	struct area_process *record;

	if (process.record)
		return true;
	if (!opened) {
		opened = true;
		if (madvise(&process, sizeof(process), MADV_WIPEONFORK))
			return false;
		settings.area = storage_open();
		threads_init();
	}
	if (!settings.area)
		return false;
	settings.clock = settings.area->clock;
	record = area_alloc(sizeof(*record));
	if (!record)
		return false;
	record->pid = getpid();
	record->start_ticks = now_ticks();
	area_push(&settings.area->processes, record, &record->next);
	process.record = record;
	process_new_epoch();
	return true;
}

/*
 * Even a process with no hooks leaves a record, which tells the tool that the
 * library was loaded, and when the program before an exec ended.
 */
static __attribute__((__constructor__)) void process_start(void)
{
	struct quiet quiet;

	quiet_begin(&quiet);
	interpose_init();
	pthread_mutex_lock(&process.lock);
	process_attach();
	pthread_mutex_unlock(&process.lock);
	pthread_atfork(NULL, NULL, in_child);
	/* Unlike atexit() in a library, this runs after all the destructors. */
	on_exit(at_exit, NULL);
	quiet_end(&quiet);
}
