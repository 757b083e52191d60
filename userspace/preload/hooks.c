// SPDX-License-Identifier: MIT
/* The hooks that compilers call. */
#include "library.h"

static void take_off_clock(int64_t since_ticks)
{
	self.thread->skew_ticks += now_ticks() - since_ticks;
}

static struct buffer_call *trace_next(void)
{
	struct buffer_block *block;

	while ((block = self.block)) {
		uint32_t i = __atomic_fetch_add(&block->nr_calls, 1,
						__ATOMIC_RELAXED);
		int64_t since_ticks;

		if (i < BUFFER_BLOCK_CALLS)
			return &block->calls[i];
		since_ticks = now_ticks();
		self.block = trace_new_block();
		take_off_clock(since_ticks);
	}
	return NULL;
}

static __attribute__((__noinline__)) void start_traced(struct buffer_node *node)
{
	struct buffer_call *call = trace_next();
	int64_t ticks = now_ticks();

	node->start_ticks = ticks - self.thread->skew_ticks;
	if (!call)
		return;
	call->node = buffer_offset(node);
	call->tid = self.tid;
	call->start_ticks = ticks;
	node->call = call;
}

static __always_inline void call_begin(struct buffer_node *node,
				       struct buffer_frame frame,
				       const struct entry *entry)
{
	/*
	 * A handler that comes after the node is on top needs its frame. One
	 * that comes before may call the same function, and overwrite it.
	 */
	node->frame = frame;
	barrier();
	self.top = node;
	barrier();
	node->frame = frame;
	node->site = entry->site;
	node->pc = entry->pc;
	node->calls++;
	if (unlikely(self.block))
		start_traced(node);
	else
		node->start_ticks = now_ticks() - self.thread->skew_ticks;
}

static __always_inline void end_top(struct buffer_node *node, int64_t ticks,
				    bool unwound)
{
	struct buffer_thread *thread = self.thread;
	struct buffer_call *call = node->call;
	int64_t start = node->start_ticks;
	int64_t total = ticks - thread->skew_ticks - start -
			settings.inner_ticks;

	/* There is no start if a handler jumped out of one of the hooks. */
	if (unlikely(!start))
		total = 0;
	node->start_ticks = 0;
	barrier();
	node->total_ticks += total;
	if (unlikely(total > node->max_ticks))
		node->max_ticks = total;
	node->unwound += unwound;
	thread->skew_ticks += settings.call_ticks;
	if (unlikely(call)) {
		node->call = NULL;
		call->total_ticks = total;
		call->unwound = unwound;
		call->end_ticks = ticks;
	}
	barrier();
	self.top = node->parent;
}

void call_end(int64_t ticks, bool unwound)
{
	end_top(self.top, ticks, unwound);
}

/* The time of a call that has no node stays with the nearest that has one. */
static void call_lose(struct buffer_frame frame, const struct entry *entry)
{
	struct worker *worker = self.worker;

	self.thread->missed++;
	if (self.top == &worker->lost) {
		worker->lost_depth++;
		return;
	}
	worker->lost = (struct buffer_node){
		.kind = NODE_LOST,
		.parent = self.top,
		.frame = frame,
		.site = entry->site,
	};
	worker->lost_depth = 1;
	barrier();
	self.top = &worker->lost;
}

static struct buffer_node *node_for(const struct entry *entry, bool named)
{
	uint32_t code;

	if (self.top->kind == NODE_LOST)
		return NULL;
	code = named ? entry->key : code_object(entry->key);
	if (!code)
		return NULL;
	return tree_child(self.top, named ? NODE_NAMED : NODE_ADDRESS,
			  entry->key, code);
}

/* The arguments are apart so that the fast path can jump here. */
static __attribute__((__noinline__)) void enter_slowly(uintptr_t key,
						       uintptr_t site,
						       uintptr_t sp,
						       uintptr_t pc, bool named)
{
	const struct entry entry = { key, site, sp, pc };
	struct buffer_frame frame;
	struct buffer_node *node;
	int64_t since_ticks;

	if (!thread_ready()) {
		if (settings.buffer && !self.hooks_disabled)
			__atomic_fetch_add(&settings.buffer->missed, 1,
					   __ATOMIC_RELAXED);
		return;
	}
	frame = unwind_for_entry(&entry);
	since_ticks = now_ticks();
	node = node_for(&entry, named);
	if (!node) {
		call_lose(frame, &entry);
		take_off_clock(since_ticks);
		return;
	}
	*shortcut_for(node->parent, key, sp) = (struct shortcut){ node, frame };
	take_off_clock(since_ticks);
	call_begin(node, frame, &entry);
}

/*
 * If the function was entered before, from this path and at this depth of the
 * stack, the call on top is still alive and nothing needs working out.
 */
static __always_inline void enter(const struct entry *entry, bool named)
{
	if (likely(thread_is_current())) {
		struct buffer_node *top = self.top;
		struct shortcut *shortcut =
			shortcut_for(top, entry->key, entry->sp);
		struct buffer_node *node = shortcut->node;
		struct buffer_frame frame = shortcut->frame;

		if (likely(node && node->parent == top &&
			   node->key == entry->key && frame.sp == entry->sp)) {
			call_begin(node, frame, entry);
			return;
		}
	}
	enter_slowly(entry->key, entry->site, entry->sp, entry->pc, named);
}

static __attribute__((__noinline__)) void leave_slowly(uintptr_t key)
{
	if (!thread_ready())
		return;
	if (self.top->kind == NODE_LOST) {
		if (!--self.worker->lost_depth)
			call_end(0, false);
	} else if (unwind_for_exit(key)) {
		call_end(now_ticks(), false);
	}
}

static __always_inline void leave(uintptr_t key)
{
	struct buffer_node *top = self.top;

	if (likely(thread_is_current() && top->key == key))
		end_top(top, now_ticks(), false);
	else
		leave_slowly(key);
}

void __cyg_profile_func_enter(void *function, void *site)
{
	const struct entry entry = { (uintptr_t)function, (uintptr_t)site,
				     caller_sp(), caller_pc() };

	enter(&entry, false);
}

void __cyg_profile_func_exit(void *function, void *site)
{
	leave((uintptr_t)function);
}

/* XL's slot remembers the name's record. 0 if it has none. */
static uintptr_t key_of(const char *function, const char *file, int line,
			void **id)
{
	uintptr_t key = id ? (uintptr_t)__atomic_load_n(id, __ATOMIC_RELAXED) :
			     0;
	int64_t since_ticks;

	if (likely(key) || !thread_ready())
		return key;
	since_ticks = now_ticks();
	key = code_name(function ?: "", file ?: "", line);
	if (id)
		__atomic_store_n(id, (void *)key, __ATOMIC_RELAXED);
	take_off_clock(since_ticks);
	return key;
}

void __func_trace_enter(const char *function, const char *file, int line,
			void **id)
{
	const struct entry entry = { key_of(function, file, line, id), 0,
				     caller_sp(), caller_pc() };

	enter(&entry, true);
}

void __func_trace_exit(const char *function, const char *file, int line,
		       void **id)
{
	uintptr_t key = key_of(function, file, line, id);

	if (likely(key))
		leave(key);
	else
		leave_slowly(key);
}

void __func_trace_catch(const char *function, const char *file, int line,
			void **id)
{
	uintptr_t key = key_of(function, file, line, id);

	if (thread_ready())
		unwind_for_named_catch(key, caller_sp());
}
