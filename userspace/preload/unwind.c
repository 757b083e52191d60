// SPDX-License-Identifier: MIT
/*
 * Ending the calls that will never see their exit hook: after a longjmp, after
 * a throw in code from clang or XL, and when a thread exits.
 *
 * The library hears of most jumps and catches as they happen. Those that it
 * misses, as with a C++ runtime that is linked statically, show at the next
 * entry, whose frame is not below that of the call on top.
 */
#include "library.h"

/* How far up a frame to look for its return address. */
#define MAX_SCAN_BYTES 4096

/* The call whose frame @node runs in: itself, unless it is inlined. */
static struct buffer_node *host_of(struct buffer_node *node)
{
	while (!node->frame.slot && node->kind != NODE_ROOT)
		node = node->parent;
	return node;
}

/*
 * Ends all the calls inside @keep. If @proven, the program has just shown that
 * it runs in @keep, so that is where the catches in its frame were.
 */
static void unwind_to(struct buffer_node *keep, bool proven)
{
	int64_t ticks = now_ticks() - self.thread->skew_ticks;
	struct buffer_node *node;
	bool latest = true;

	while ((node = self.top) != keep && node->kind != NODE_ROOT) {
		if (node->kind == NODE_CATCH && proven &&
		    host_of(node) == host_of(keep)) {
			node->catcher = buffer_offset(keep);
			node->catcher_known = latest;
			latest = false;
			ticks = node->start_ticks;
		}
		/* All end at one instant, so none is cut by the others' cost. */
		call_end(ticks + self.thread->skew_ticks, true);
	}
}

/* A frame that holds the stack as an array may have its own @sp at the base. */
static bool on_stack(const stack_t *stack, uintptr_t sp)
{
	return sp - 1 - (uintptr_t)stack->ss_sp < stack->ss_size;
}

/* The signal stack, wherever it is, counts as deeper than the ordinary one. */
static bool is_below(const struct buffer_frame *frame, uintptr_t sp,
		     const stack_t *signal_stack)
{
	bool in_handler = on_stack(signal_stack, frame->sp);

	if (in_handler != on_stack(signal_stack, sp))
		return in_handler;
	return frame->slot < sp;
}

static stack_t get_signal_stack(void)
{
	stack_t stack = {};

	sigaltstack(NULL, &stack);
	return stack;
}

/* Returns whether there were any frames below @sp. */
static bool unwind_below(uintptr_t sp)
{
	const stack_t signal_stack = get_signal_stack();
	struct buffer_node *keep = self.top, *host;
	bool any;

	while ((host = host_of(keep))->kind != NODE_ROOT &&
	       is_below(&host->frame, sp, &signal_stack))
		keep = host->parent;
	any = keep != self.top;
	unwind_to(keep, false);
	return any;
}

/*
 * Where the new call's return address is, or a place below that; 0 if it is not
 * below @limit. The search ends inside the caller's own frame, so it is safe.
 */
static uintptr_t find_slot(const struct entry *entry, uintptr_t limit)
{
	if (!entry->site)
		return entry->sp < limit ? entry->sp : 0;
	for (uintptr_t at = entry->sp; at < limit; at += sizeof(at)) {
		if (*(const uintptr_t *)at == entry->site)
			return at;
		if (at - entry->sp >= MAX_SCAN_BYTES)
			return at;
	}
	return 0;
}

/* Compilers give an inlined call's hooks the return address of its host. */
static bool is_inlined(const struct entry *entry,
		       const struct buffer_node *host)
{
	return entry->site == host->site && entry->sp <= host->frame.slot &&
	       !find_slot(entry, host->frame.sp);
}

/* The open call of this frame that began at the very same instruction. */
static struct buffer_node *earlier_turn(const struct entry *entry,
					struct buffer_node *host)
{
	for (struct buffer_node *node = self.top; node != host->parent;
	     node = node->parent)
		if (node->pc == entry->pc && node->key == entry->key)
			return node;
	return NULL;
}

struct buffer_frame unwind_for_entry(const struct entry *entry)
{
	struct buffer_frame frame = { .sp = entry->sp };
	struct buffer_node *host, *turn;
	stack_t signal_stack;

	while ((host = host_of(self.top))->kind != NODE_ROOT) {
		if (is_inlined(entry, host)) {
			turn = earlier_turn(entry, host);
			if (!turn)
				return frame;
			unwind_to(turn->parent, turn != host);
			continue;
		}
		frame.slot = find_slot(entry, host->frame.slot);
		if (frame.slot)
			return frame;
		signal_stack = get_signal_stack();
		if (on_stack(&signal_stack, entry->sp) &&
		    !on_stack(&signal_stack, host->frame.sp))
			break;
		unwind_to(host->parent, false);
	}
	frame.slot = find_slot(entry, UINTPTR_MAX);
	return frame;
}

/* Returns false if the function has no open call. */
bool unwind_for_exit(uintptr_t key)
{
	for (struct buffer_node *node = self.top; node->kind != NODE_ROOT;
	     node = node->parent) {
		if (node->key == key) {
			unwind_to(node, true);
			return true;
		}
	}
	return false;
}

/* A function that calls setjmp() is never inlined. */
void unwind_for_jump(uintptr_t sp)
{
	struct buffer_node *host;

	unwind_below(sp);
	host = host_of(self.top);
	if (host->frame.sp == sp)
		unwind_to(host, false);
}

/*
 * The stack does not tell which of the calls inlined into the catching frame
 * has the try block. So the first time, what follows goes under a node of its
 * own, until an exit or an entry gives the answer.
 */
void unwind_for_catch(uintptr_t sp, uintptr_t pc)
{
	bool skips_exits = unwind_below(sp);
	struct buffer_node *top = self.top, *node;

	if (top == host_of(top) || top->kind == NODE_LOST)
		return;
	node = tree_child(top, NODE_CATCH, pc, 0);
	if (!node)
		return;
	if (node->catcher_known) {
		unwind_to(buffer_at(node->catcher), false);
		return;
	}
	if (!node->catcher)
		node->catcher = buffer_offset(skips_exits ? host_of(top) : top);
	node->start_ticks = now_ticks() - self.thread->skew_ticks;
	barrier();
	self.top = node;
}

void unwind_for_named_catch(uintptr_t key, uintptr_t sp)
{
	for (struct buffer_node *node = self.top; node->kind != NODE_ROOT;
	     node = node->parent) {
		/* A deeper call of the same function is not the catcher. */
		if (key && node->key == key && node->frame.sp >= sp) {
			unwind_to(node, true);
			return;
		}
	}
	if (key)
		unwind_for_exit(key);
}

void unwind_all(void)
{
	unwind_to(NULL, false);
}
