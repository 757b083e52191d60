// SPDX-License-Identifier: GPL-2.0-only
/*
 * For --follow: a ring of the calls that have ended. They are rare, so all CPUs share
 * one, whose size does not grow with the machine. A writer takes the next slot without
 * a lock, fills it with interrupts off, and marks it ready. The reader holds lt_lock.
 */

#include <linux/uaccess.h>

#include "hooks.h"
#include "probes/kprobe.h"

#define RING_BYTES SZ_4M

static void *slots __read_mostly;
static u32 nr_slots __read_mostly, slot_bytes __read_mostly;
static u64 head, tail;
static atomic64_t dropped;

static __always_inline struct lt_followed_call *slot_at(u64 position)
{
	return slots + (position & (nr_slots - 1)) * slot_bytes;
}

struct lt_slow_call *lt_host_follow_begin(const struct lt_function *fn)
{
	struct lt_followed_call *call;
	u64 position;

	do {
		/* Pairs with take_call(). It comes first, so it is never past the head. */
		u64 oldest = smp_load_acquire(&tail);

		position = READ_ONCE(head);
		if (position - oldest >= nr_slots) {
			atomic64_inc(&dropped);
			return NULL;
		}
	} while (cmpxchg(&head, position, position + 1) != position);
	call = slot_at(position);
	call->function = fn->index;
	call->dropped = atomic64_xchg(&dropped, 0);
	return &call->slow;
}
NOKPROBE_SYMBOL(lt_host_follow_begin);

void lt_host_follow_end(struct lt_slow_call *slow)
{
	/* Pairs with has_call(). */
	smp_store_release(
		&container_of(slow, struct lt_followed_call, slow)->ready, 1);
}
NOKPROBE_SYMBOL(lt_host_follow_end);

static bool has_call(void)
{
	/* Pairs with lt_host_follow_end(). */
	return smp_load_acquire(&slot_at(tail)->ready);
}

static void take_call(struct lt_followed_call *to)
{
	memcpy((void *)to, slot_at(tail), slot_bytes);
	slot_at(tail)->ready = 0;
	/* A writer that sees this may use the slot again. */
	smp_store_release(&tail, tail + 1);
}

static struct lt_followed_call *call_at(struct lt_batch *batch, u32 i)
{
	return (void *)batch->calls + i * slot_bytes;
}

/* Calls in a row often have the same callers, which are then named only once. */
static void take_calls(struct lt_session *session, struct lt_batch *batch,
		       size_t *used)
{
	struct lt_followed_call *call, *last = NULL;
	u64 callers[LT_STACK_DEPTH];

	while (has_call() &&
	       (batch->nr_calls + 1) * slot_bytes <= sizeof(batch->calls) &&
	       *used < sizeof(batch->names) / 2) {
		call = call_at(batch, batch->nr_calls++);
		take_call(call);
		if (last && last->function == call->function &&
		    last->slow.depth == call->slow.depth &&
		    !memcmp(callers, call->slow.stack,
			    call->slow.depth * sizeof(*callers))) {
			memcpy(call->slow.stack, last->slow.stack,
			       sizeof(callers));
			continue;
		}
		memcpy(callers, call->slow.stack, sizeof(callers));
		lt_results_name_callers(&session->targets[call->function],
					&call->slow, batch->names, used);
		last = call;
		cond_resched();
	}
}

static void add_stacks(struct lt_session *session, struct lt_batch *batch,
		       size_t *used)
{
	unsigned int i;

	/* Another CPU may still be writing a stack that a call has found. */
	synchronize_rcu();
	for (i = 0; i < batch->nr_calls; i++) {
		const struct lt_followed_call *call = call_at(batch, i);
		const struct lt_function *fn =
			&session->targets[call->function].fn;

		lt_stacks_export_some((void *)(batch + 1),
				      lt_slow_stacks(&fn->layout.shape,
						     &call->slow),
				      batch->names, used, sizeof(batch->names));
	}
}

/* Returns the batch, of @bytes, for the caller to free. */
static struct lt_batch *create_batch(struct lt_session *session, size_t *bytes)
{
	bool has_calls = has_call();
	struct lt_batch *batch;
	size_t used = 0;

	lockdep_assert_held(&lt_lock);
	*bytes = has_calls ? sizeof(*batch) : offsetof(struct lt_batch, names);
	if (has_calls && session->stacks)
		*bytes += sizeof(struct lt_stack_table);
	batch = lt_calloc(1, *bytes);
	if (!batch)
		return ERR_PTR(-ENOMEM);
	batch->clock_mult = lt_scale.mult;
	batch->call_bytes = slot_bytes;
	if (has_calls)
		take_calls(session, batch, &used);
	if (READ_ONCE(head) == tail)
		batch->dropped = atomic64_xchg(&dropped, 0);
	if (has_calls && session->stacks)
		add_stacks(session, batch, &used);
	return batch;
}

int lt_follow_read(struct file *file, void __user *to)
{
	struct lt_batch *batch = ERR_PTR(-ESRCH);
	size_t bytes;
	int err;

	if (mutex_lock_killable(&lt_lock))
		return -EINTR;
	if (slots && lt_session->holder == file)
		batch = create_batch(lt_session, &bytes);
	mutex_unlock(&lt_lock);
	if (IS_ERR(batch))
		return PTR_ERR(batch);
	err = copy_to_user(to, batch, bytes) ? -EFAULT : 0;
	kvfree(batch);
	return err;
}

size_t lt_follow_bytes(const struct lt_session *session)
{
	return session->follows ? RING_BYTES : 0;
}

int lt_follow_init(const struct lt_shape *largest)
{
	slot_bytes = offsetof(struct lt_followed_call, slow) +
		     lt_stats_layout(*largest).slow_bytes;
	if (slot_bytes > LT_BATCH_CALL_BYTES)
		return -E2BIG;
	nr_slots = rounddown_pow_of_two(RING_BYTES / slot_bytes);
	head = 0;
	tail = 0;
	atomic64_set(&dropped, 0);
	slots = lt_calloc(nr_slots, slot_bytes);
	return slots ? 0 : -ENOMEM;
}

void lt_follow_uninit(void)
{
	kvfree(slots);
	slots = NULL;
}
