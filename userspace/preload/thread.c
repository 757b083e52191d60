// SPDX-License-Identifier: MIT
/* Giving each thread a tree, and taking it back. */
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "library.h"

__thread struct self self = { .epoch = NO_EPOCH };

static pthread_key_t exit_key;
static bool has_exit_key;

static struct worker *worker_create(void)
{
	struct buffer_thread *thread = buffer_alloc(sizeof(*thread));
	struct buffer_node *root = buffer_alloc(sizeof(*root));
	struct worker *worker;

	if (!thread || !root)
		return NULL;
	worker = mmap(NULL, sizeof(*worker), PROT_READ | PROT_WRITE,
		      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (worker == MAP_FAILED)
		return NULL;
	worker->thread = thread;
	worker->shortcuts_epoch = process.epoch;
	/* No exit hook may match it, not even one that is given NULL. */
	root->key = UINTPTR_MAX;
	thread->root = buffer_offset(root);
	buffer_push(&process.record->threads, thread, &thread->next);
	return worker;
}

/*
 * A child goes on inside the calls that were open at the fork. It gets their
 * time from here on, while the parent keeps their count. The parent's nodes may
 * be changing, but not their links, and a path has the same frames each time.
 */
static void inherit_calls(const struct buffer_node *top)
{
	const struct buffer_node *node, **path;
	size_t depth = 0, size;

	for (node = top; node->kind != NODE_ROOT; node = node->parent)
		depth++;
	size = depth * sizeof(*path);
	path = mmap(NULL, size, PROT_READ | PROT_WRITE,
		    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (path == MAP_FAILED)
		return;
	node = top;
	for (size_t i = depth; i--; node = node->parent)
		path[i] = node;

	for (size_t i = 0; i < depth; i++) {
		struct buffer_node *copy;

		node = path[i];
		if (node->kind == NODE_CATCH || node->kind == NODE_LOST)
			continue;
		copy = tree_child(self.top, node->kind, node->key, node->code);
		if (!copy)
			break;
		copy->frame = node->frame;
		copy->site = node->site;
		copy->pc = node->pc;
		copy->start_ticks = now_ticks() - self.thread->skew_ticks;
		self.top = copy;
	}
	munmap(path, size);
}

static bool thread_attach(void)
{
	const struct buffer_node *inherited = self.top;
	struct worker *worker = process.idle;

	if (worker)
		process.idle = worker->next_idle;
	else
		worker = worker_create();
	if (!worker)
		return false;

	self.process = process.record;
	self.worker = worker;
	self.thread = worker->thread;
	self.top = buffer_at(worker->thread->root);
	self.tid = syscall(SYS_gettid);
	self.block = worker->block ?: trace_new_block();
	if (!settings.call_ticks)
		calibrate();
	if (inherited)
		inherit_calls(inherited);
	if (has_exit_key)
		pthread_setspecific(exit_key, worker);
	return true;
}

/* Called at a thread's first hook, and at its first after each new epoch. */
bool thread_prepare(void)
{
	static bool hopeless;
	struct saved_state saved;
	bool ready;

	if (!process_is_loaded() || self.hooks_disabled ||
	    __atomic_load_n(&hopeless, __ATOMIC_RELAXED))
		return false;
	hooks_disable(&saved);
	pthread_mutex_lock(&process.lock);
	ready = process_attach() &&
		(self.process == process.record || thread_attach());
	if (ready && self.worker->shortcuts_epoch != process.epoch) {
		memset(self.worker->shortcuts, 0,
		       sizeof(self.worker->shortcuts));
		self.worker->shortcuts_epoch = process.epoch;
	}
	if (!process.record)
		__atomic_store_n(&hopeless, true, __ATOMIC_RELAXED);
	saved.epoch = ready ? process.epoch : NO_EPOCH;
	pthread_mutex_unlock(&process.lock);
	hooks_enable(&saved);
	return ready;
}

/* If a later destructor calls a hook, the thread attaches and comes again. */
static void thread_detach(void *unused)
{
	struct saved_state saved;

	hooks_disable(&saved);
	if (self.process && self.process == process.record) {
		unwind_all();
		self.worker->block = self.block;
		pthread_mutex_lock(&process.lock);
		self.worker->next_idle = process.idle;
		process.idle = self.worker;
		pthread_mutex_unlock(&process.lock);
	}
	self.process = NULL;
	self.top = NULL;
	saved.epoch = NO_EPOCH;
	hooks_enable(&saved);
}

/* Early, since glibc allocates memory for all but the first keys. */
void threads_init(void)
{
	has_exit_key = !pthread_key_create(&exit_key, thread_detach);
}
