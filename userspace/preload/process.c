// SPDX-License-Identifier: MIT
/* The start, the forks and the end of a process, and its use of the buffer. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "copier.h"

struct process process;
struct settings settings;

void hooks_disable(struct saved_state *saved)
{
	sigset_t all;

	saved->saved_errno = errno;
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &saved->signals);
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &saved->cancel_state);
	saved->epoch = self.epoch;
	saved->were_disabled = self.hooks_disabled;
	self.epoch = NO_EPOCH;
	self.hooks_disabled = true;
}

void hooks_enable(const struct saved_state *saved)
{
	self.hooks_disabled = saved->were_disabled;
	self.epoch = saved->epoch;
	pthread_setcancelstate(saved->cancel_state, NULL);
	pthread_sigmask(SIG_SETMASK, &saved->signals, NULL);
	errno = saved->saved_errno;
}

void *buffer_alloc(size_t size)
{
	struct buffer *buffer = settings.buffer;
	uint64_t at = __atomic_load_n(&buffer->used, __ATOMIC_RELAXED);

	size = (size + BUFFER_ALIGN - 1) & -BUFFER_ALIGN;
	do {
		if (at + size > buffer->size)
			return NULL;
	} while (!__atomic_compare_exchange_n(&buffer->used, &at, at + size,
					      true, __ATOMIC_RELAXED,
					      __ATOMIC_RELAXED));
	return buffer_at(at);
}

/* Puts @record, whose link is @next, at the head of a list. */
void buffer_push(uint32_t *head, void *record, uint32_t *next)
{
	*next = __atomic_load_n(head, __ATOMIC_RELAXED);
	while (!__atomic_compare_exchange_n(head, next, buffer_offset(record),
					    true, __ATOMIC_RELEASE,
					    __ATOMIC_RELAXED))
		;
}

/* Needs hooks disabled, and the lock. Makes each thread call thread_prepare(). */
void process_new_epoch(void)
{
	static uint64_t epochs;

	__atomic_store_n(&process.epoch, ++epochs, __ATOMIC_RELAXED);
}

/* A child of vfork() shares our memory, but its end is not ours. */
void process_end(void)
{
	struct saved_state saved;

	writer_log_exit();
	hooks_disable(&saved);
	if (process.record && process.record->pid == (uint32_t)getpid()) {
		process.record->end_ticks = now_ticks();
		storage_close();
	}
	hooks_enable(&saved);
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

	return settings.buffer || (libc_environ && *libc_environ);
}

/* The first hook may come before the constructor, from another library's. */
bool process_attach(void)
{
	static bool opened;
	struct buffer_process *record;

	if (process.record)
		return true;
	if (!opened) {
		opened = true;
		if (madvise(&process, sizeof(process), MADV_WIPEONFORK))
			return false;
		settings.buffer = storage_open();
		threads_init();
	}
	if (!settings.buffer)
		return false;
	settings.clock = settings.buffer->clock;
	record = buffer_alloc(sizeof(*record));
	if (!record)
		return false;
	record->pid = getpid();
	record->start_ticks = now_ticks();
	buffer_push(&settings.buffer->processes, record, &record->next);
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
	struct saved_state saved;

	copier_start();
	hooks_disable(&saved);
	interpose_init();
	unwinders_init();
	pthread_mutex_lock(&process.lock);
	process_attach();
	pthread_mutex_unlock(&process.lock);
	pthread_atfork(NULL, NULL, in_child);
	/* Unlike atexit() in a library, this runs after all the destructors. */
	on_exit(at_exit, NULL);
	hooks_enable(&saved);
}
