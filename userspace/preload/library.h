/* SPDX-License-Identifier: MIT */
/*
 * What the files of liblinetimes.so share.
 *
 * The library lives inside other people's programs: it keeps errno, calls no
 * allocator and holds no file open. A signal handler may call the hooks at any
 * point of another hook, and may never return to it, so each step of a hook
 * leaves a tree that makes sense. The rare work that cannot be written like
 * that runs between hooks_disable() and hooks_enable().
 */
#ifndef LT_PRELOAD_LIBRARY_H
#define LT_PRELOAD_LIBRARY_H

#include <pthread.h>
#include <signal.h>
#include <stddef.h>

#include "buffer.h"

#pragma GCC visibility push(hidden)

#define __export __attribute__((__visibility__("default")))
#define likely(x) __builtin_expect(!!(x), 1)
#define unlikely(x) __builtin_expect(!!(x), 0)
/* Orders memory accesses as a signal handler sees them. */
#define barrier() __atomic_signal_fence(__ATOMIC_SEQ_CST)

/* The stack pointer of the function that called this one, and where it did. */
#define caller_sp() ((uintptr_t)__builtin_dwarf_cfa())
#define caller_pc() ((uintptr_t)__builtin_return_address(0))

#define PAGE_BYTES 4096
#define NO_EPOCH UINT64_MAX
#define SHORTCUT_BITS 12

/* What an entry hook knows. */
struct entry {
	uintptr_t key; /* the function's address, or its buffer_name's offset */
	uintptr_t site; /* 0 from XL's hooks */
	uintptr_t sp;
	uintptr_t pc;
};

/* The outcome of an earlier entry from the same parent and the same place. */
struct shortcut {
	struct buffer_node *node;
	struct buffer_frame frame;
} __attribute__((__aligned__(32)));

/* The private side of a buffer_thread. */
struct worker {
	struct shortcut shortcuts[1 << SHORTCUT_BITS];
	uint64_t shortcuts_epoch;
	struct buffer_thread *thread;
	struct buffer_block *block; /* kept while no thread has the worker */
	struct buffer_node lost; /* stands for calls that found no room */
	uint64_t lost_depth;
	struct worker *next_idle;
};

struct self {
	/* While this equals the process's, the rest is ready for use. */
	uint64_t epoch;
	struct buffer_node *top; /* the innermost open call, or the root */
	struct worker *worker;
	struct buffer_thread *thread;
	struct buffer_block *block; /* NULL if calls are not being traced */
	struct buffer_process *process; /* to which all this belongs */
	uint32_t tid;
	bool hooks_disabled;
};

/* The kernel zeroes this in a child, however the child was made. */
struct process {
	uint64_t epoch; /* changes at fork and at dlclose() */
	struct buffer_process *record;
	pthread_mutex_t lock; /* for shared data; needs hooks disabled */
	struct worker *idle;
} __attribute__((__aligned__(PAGE_BYTES)));

/* These pass to a child. */
struct settings {
	struct buffer *buffer; /* NULL if nothing can be measured */
	enum buffer_clock clock;
	int64_t inner_ticks; /* the hooks' cost between their clock readings */
	int64_t call_ticks; /* their whole cost for one call */
};

extern __thread struct self self __attribute__((__tls_model__("initial-exec")));
extern struct process process;
extern struct settings settings;

static inline int64_t now_ticks(void)
{
	return buffer_ticks(settings.clock);
}

static inline void *buffer_at(uint32_t offset)
{
	return offset ? (char *)settings.buffer + offset : NULL;
}

static inline uint32_t buffer_offset(const void *record)
{
	return (const char *)record - (const char *)settings.buffer;
}

static __always_inline struct shortcut *
shortcut_for(const struct buffer_node *parent, uintptr_t key, uintptr_t sp)
{
	uint64_t hash = ((uintptr_t)parent + key * 8 + (sp << 16)) *
			0x9e3779b97f4a7c15;

	return &self.worker->shortcuts[hash >> (64 - SHORTCUT_BITS)];
}

/* process.c */
struct saved_state {
	sigset_t signals;
	int saved_errno;
	int cancel_state;
	uint64_t epoch;
	bool were_disabled;
};

/*
 * Blocks signals and turns this thread's hooks off, for the program may have
 * put instrumented functions of its own in place of libc's.
 */
void hooks_disable(struct saved_state *saved);
void hooks_enable(const struct saved_state *saved);
bool process_is_loaded(void);
/* Needs hooks disabled, and the lock. Returns whether the process has a record. */
bool process_attach(void);
void process_new_epoch(void);
void process_end(void);
void *buffer_alloc(size_t size);
void buffer_push(uint32_t *head, void *record, uint32_t *next);

/* storage.c */
/* Maps the tool's memory, which the @value of a variable names. NULL on failure. */
void *storage_map(const char *value, const char *magic, uint32_t version,
		  size_t least_bytes);
struct buffer *storage_open(void);
void storage_close(void);

/* thread.c */
void threads_init(void);
bool thread_prepare(void);

/* Both are 0 until the loader has filled in thread-local storage. */
static __always_inline bool thread_is_current(void)
{
	return self.epoch == process.epoch && self.epoch;
}

static inline bool thread_ready(void)
{
	return likely(thread_is_current()) || thread_prepare();
}

/* calibrate.c */
void calibrate(void);

/* hooks.c */
/* Ends the innermost call, at the time @ticks on the clock. */
void call_end(int64_t ticks, bool unwound);

/* tree.c */
/* Finds or adds a child. NULL if there is no room. */
struct buffer_node *tree_child(struct buffer_node *parent,
			       enum buffer_node_kind kind, uintptr_t key,
			       uint32_t code);
struct buffer_block *trace_new_block(void);

/* unwind.c: each of these ends the calls that were left without an exit hook */
struct buffer_frame unwind_for_entry(const struct entry *entry);
bool unwind_for_exit(uintptr_t key);
void unwind_for_jump(uintptr_t sp);
void unwind_for_catch(uintptr_t sp, uintptr_t pc);
void unwind_for_named_catch(uintptr_t key, uintptr_t sp);
void unwind_all(void);

/* code.c: these return the offset of a record, or 0 if there is no room */
uint32_t code_object(uintptr_t address);
uint32_t code_name(const char *function, const char *file, int line);

/* interpose.c */
void interpose_init(void);
__export void __longjmp_chk(struct __jmp_buf_tag *env, int value);
__export void *__cxa_begin_catch(void *exception);
/* Not ours: its address is NULL unless the program started with C++. */
__attribute__((__weak__)) __export void __cxa_end_catch(void);

/* The compilers' hooks, in hooks.c. */
__export void __cyg_profile_func_enter(void *function, void *site);
__export void __cyg_profile_func_exit(void *function, void *site);
__export void __func_trace_enter(const char *function, const char *file,
				 int line, void **id);
__export void __func_trace_exit(const char *function, const char *file,
				int line, void **id);
__export void __func_trace_catch(const char *function, const char *file,
				 int line, void **id);

#pragma GCC visibility pop

#endif
