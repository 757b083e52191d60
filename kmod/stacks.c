// SPDX-License-Identifier: GPL-2.0-only
/*
 * For --stacks: where below its line a call waits or works, and who wakes it.
 *
 * A stack is taken whenever a call's task leaves the CPU, whenever somebody wakes that
 * task, and by a timer on each CPU. Each different stack is kept once, in a table that
 * all CPUs add to without a lock, and calls add up their time under its number.
 */

#include <linux/cpuhotplug.h>
#include <linux/module.h>
#include <linux/sched/task_stack.h>
#include <asm/irq_regs.h>

#include "hooks.h"
#include "probes/kprobe.h"
#include "probes/uprobe.h"

/* Not a round number, so that it keeps step with no other timer. */
#define SAMPLES_PER_SECOND 997
#define MAX_CALLS 16 /* of a chain, from the newest */
#define MAX_REACH 32 /* from a key's slot to the one that it is in */
/* There are far more kinds of samples than of waits, which must not be crowded out. */
#define MAX_SAMPLED_STACKS (LT_NR_STACKS * 5 / 8)
#define MAX_SAMPLED_ADDRESSES (LT_NR_ADDRESSES * 5 / 8)
/* In place of an address in a module that has gone. */
#define FORGOTTEN 1

/* Open addressing. A key is never 0, and never leaves. */
struct keys {
	u64 *slots;
	unsigned int bits;
	atomic_t nr_used;
};

static struct table {
	u64 hashes[LT_NR_STACKS];
	u64 addresses[LT_NR_ADDRESSES];
	struct lt_stack stacks[LT_NR_STACKS];
} * table __read_mostly;

static struct keys hashes, addresses;

/* Used only with interrupts off. */
struct scratch {
	struct lt_trace trace;
	struct lt_entry log[LT_LOG_SIZE];
	struct hrtimer timer;
	u64 irq_ticks; /* lt_irq_clock() at the last sample */
};

static struct scratch __percpu *scratch __read_mostly;
static int hotplug_state;

/* The slot of @key, or -1. If @added is not NULL, it may take a free one. */
static nokprobe_inline int find_key(struct keys *keys, u64 key, bool *added)
{
	unsigned int reach, slot = hash_64(key, keys->bits);

	for (reach = 0; reach < MAX_REACH; reach++) {
		u64 found = READ_ONCE(keys->slots[slot]);

		if (!found && !added)
			break;
		if (!found) {
			found = cmpxchg(&keys->slots[slot], 0, key);
			*added = !found;
			atomic_add(*added, &keys->nr_used);
		}
		if (!found || found == key)
			return slot;
		slot = (slot + 1) % BIT(keys->bits);
	}
	return -1;
}

static nokprobe_inline u64 mix(u64 hash, u64 word)
{
	return ror64((hash ^ word) * GOLDEN_RATIO_64, 29);
}

/*
 * The number of @stack, whose frames are at @ips; or 0. Stacks are told apart by their
 * hash of 64 bits alone. A reader first waits for a grace period, so it finds each
 * stack whole that its statistics refer to.
 */
static u16 add_stack(struct lt_stack *stack, const u64 *ips, bool sampled)
{
	u64 hash = mix(mix(stack->cut, stack->program_offset), stack->is_waker);
	bool added = false;
	unsigned int i;
	int slot;

	for (i = 0; i < LT_COMM_SIZE && stack->comm[i]; i++)
		hash = mix(hash, stack->comm[i]);
	for (i = 0; i < stack->nr_frames; i++)
		hash = mix(hash, ips[i]);
	hash |= 1;
	slot = find_key(&hashes, hash, NULL);
	if (slot >= 0)
		return slot + 1;
	if (sampled &&
	    (atomic_read(&hashes.nr_used) > MAX_SAMPLED_STACKS ||
	     atomic_read(&addresses.nr_used) > MAX_SAMPLED_ADDRESSES))
		return 0;
	for (i = 0; i < stack->nr_frames; i++) {
		slot = find_key(&addresses, ips[i], &added);
		if (slot < 0)
			return 0;
		stack->frames[i] = slot;
	}
	added = false;
	slot = find_key(&hashes, hash, &added);
	if (added)
		table->stacks[slot] = *stack;
	return slot + 1;
}
NOKPROBE_SYMBOL(add_stack);

static nokprobe_inline bool is_ours(unsigned long ip)
{
	return within_module(ip, THIS_MODULE);
}

/* How many frames of a trace that was taken in a hook are the hook's own. */
static nokprobe_inline unsigned int own_frames(const struct lt_trace *trace)
{
	unsigned int i = 0;

	while (i < trace->nr && is_ours(trace->ips[i]))
		i++;
	return i;
}

/* The calls that get stacks. A call in a hard interrupt cannot wait or be sampled. */
#define for_each_call(call, top, i)                      \
	for (call = top, i = 0; call && i < MAX_CALLS;   \
	     call = call->parent, i++)                   \
		if (call->fn->layout.shape.has_stacks && \
		    READ_ONCE(call->fn->measuring) &&    \
		    !(lt_context(call->host.irq_count) & HARDIRQ_MASK))

/* Unwinds as far as the oldest call needs. Returns NULL if no call wants a stack. */
static struct lt_trace *take_trace(struct lt_call *top, struct pt_regs *regs)
{
	struct lt_trace *trace = &this_cpu_ptr(scratch)->trace;
	struct lt_call *call, *oldest = NULL;
	unsigned int i;

	for_each_call(call, top, i)
		oldest = call;
	if (!oldest)
		return NULL;
	lt_arch_trace(trace, regs, oldest->frame, false);
	return trace;
}
NOKPROBE_SYMBOL(take_trace);

/*
 * The row that @call is in, and the stack from @first to the call's own frame. For a
 * program, that is the whole of the kernel's stack, and where the program is.
 */
static union lt_stack_key key_for(const struct lt_call *call,
				  const struct lt_trace *trace,
				  unsigned int first, enum lt_stack_state state)
{
	union lt_stack_key key = { .state = state };
	struct lt_stack stack = {};
	unsigned int end = first;
	u64 since;

	key.row = lt_call_peek(call, call->fn, U64_MAX,
			       this_cpu_ptr(scratch)->log, &since);
	while (end < trace->nr && trace->frames[end] != call->frame)
		end++;
	stack.nr_frames = min(end + 1, trace->nr) - first;
	stack.cut = end == trace->nr;
	if (call->fn->in_program) {
		u64 offset = instruction_pointer(task_pt_regs(current)) -
			     call->host.bias;

		stack.cut = trace->nr == LT_MAX_FRAMES;
		/* An address in another file must not be given away. */
		if (offset <
		    container_of(call->fn, struct lt_target, fn)->file_bytes)
			stack.program_offset = offset;
	}
	key.stack =
		add_stack(&stack, trace->ips + first, state == LT_STACK_WORK);
	return key;
}
NOKPROBE_SYMBOL(key_for);

void lt_stacks_wait_begins(struct lt_call *top)
{
	u64 start = lt_host_clock();
	const struct lt_trace *trace = take_trace(top, NULL);
	struct lt_call *call;
	unsigned int i;

	for_each_call(call, trace ? top : NULL, i)
		call->host.waiting_in =
			key_for(call, trace, own_frames(trace), LT_STACK_SLEEP);
	lt_core_waste(lt_host_clock() - start);
}
NOKPROBE_SYMBOL(lt_stacks_wait_begins);

/* The stack of the running code. That of an interrupt ends where the interrupt began. */
u16 lt_stacks_waker(s32 *pid)
{
	struct lt_trace *trace = &this_cpu_ptr(scratch)->trace;
	unsigned int first, context = lt_context(irq_count());
	struct lt_stack stack = { .is_waker = true };
	u64 start = lt_host_clock();
	u16 number;

	lt_arch_trace(trace, NULL, 0, context);
	first = own_frames(trace);
	stack.nr_frames = trace->nr - first;
	if (context & HARDIRQ_MASK)
		strcpy(stack.comm, "interrupt");
	else if (context)
		strcpy(stack.comm, "softirq");
	else
		__builtin_memcpy(stack.comm, current->comm, LT_COMM_SIZE);
	*pid = context ? 0 : current->tgid;
	number = add_stack(&stack, trace->ips + first, false);
	lt_core_waste(lt_host_clock() - start);
	return number;
}
NOKPROBE_SYMBOL(lt_stacks_waker);

static nokprobe_inline void add_sum(struct lt_call *call,
				    const struct lt_stack_sum *sum)
{
	if (sum->ticks > 0)
		lt_stack_sums_add(call->stacks, sum);
	/* The usual way to end a call would not look at its stacks. */
	call->has_extra = true;
}

void lt_stacks_wait_ends(struct lt_call *top, u64 now)
{
	const struct lt_wait *wait = &top->host.wait;
	struct lt_call *call;
	unsigned int i;

	for_each_call(call, top, i) {
		struct lt_stack_sum sleep = { call->host.waiting_in,
					      wait->woken_ticks -
						      wait->off_ticks,
					      1, wait->waker_pid };
		struct lt_stack_sum runq = { call->host.waiting_in,
					     now - wait->woken_ticks, 1 };

		sleep.key.waker = wait->waker;
		runq.key.state = LT_STACK_RUNQ;
		add_sum(call, &sleep);
		add_sum(call, &runq);
	}
	lt_core_waste(lt_host_clock() - now);
}
NOKPROBE_SYMBOL(lt_stacks_wait_ends);

/* The time of probes is taken off the lines, so their samples must not count. */
static nokprobe_inline bool is_in_probe(const struct lt_trace *trace)
{
	unsigned int i;

	for (i = 0; i < trace->nr; i++)
		if (is_ours(trace->ips[i]))
			return true;
	return lt_uprobe_is_stepping();
}

static nokprobe_inline void add_sample(struct lt_call *top,
				       struct pt_regs *regs, s64 ticks)
{
	const struct lt_trace *trace = take_trace(top, regs);
	struct lt_call *call;
	unsigned int i;

	if (!trace || is_in_probe(trace))
		return;
	for_each_call(call, top, i)
		add_sum(call, &(struct lt_stack_sum){
				      key_for(call, trace, 0, LT_STACK_WORK),
				      ticks, 1 });
}

/*
 * While interrupts are off there are no samples, so the next one stands for more. It
 * does not stand for hard interrupts, which are measured.
 */
static enum hrtimer_restart on_timer(struct hrtimer *timer)
{
	const u64 period_ns = NSEC_PER_SEC / SAMPLES_PER_SECOND;
	u64 periods = hrtimer_forward_now(timer, period_ns);
	struct lt_call *top = lt_host_top();
	struct pt_regs *regs = get_irq_regs();
	u64 start = lt_host_clock(), irq_ticks = lt_irq_clock(top, start);
	s64 ticks =
		lt_clock_from_ns(min(periods, 16ULL) * period_ns) -
		(irq_ticks - __this_cpu_xchg(scratch->irq_ticks, irq_ticks));

	if (top && regs)
		add_sample(top, regs, ticks);
	lt_core_waste(lt_host_clock() - start);
	return HRTIMER_RESTART;
}
NOKPROBE_SYMBOL(on_timer);

static int start_timer(unsigned int cpu)
{
	struct hrtimer *timer = &per_cpu_ptr(scratch, cpu)->timer;

	hrtimer_setup(timer, on_timer, CLOCK_MONOTONIC,
		      HRTIMER_MODE_REL_PINNED_HARD);
	hrtimer_start(timer, NSEC_PER_SEC / SAMPLES_PER_SECOND,
		      HRTIMER_MODE_REL_PINNED_HARD);
	return 0;
}

static int stop_timer(unsigned int cpu)
{
	hrtimer_cancel(&per_cpu_ptr(scratch, cpu)->timer);
	return 0;
}

int lt_stacks_start_sampling(void)
{
	hotplug_state = cpuhp_setup_state(CPUHP_AP_ONLINE_DYN,
					  KBUILD_MODNAME ":online", start_timer,
					  stop_timer);
	return min(hotplug_state, 0);
}

void lt_stacks_stop_sampling(void)
{
	if (hotplug_state > 0)
		cpuhp_remove_state(hotplug_state);
	hotplug_state = 0;
}

size_t lt_stacks_bytes(void)
{
	return sizeof(*table) + num_possible_cpus() * sizeof(*scratch);
}

/* lt_stacks_uninit() must follow, even after a failure. */
int lt_stacks_init(void)
{
	table = lt_calloc(1, sizeof(*table));
	scratch = alloc_percpu(struct scratch);
	if (!table || !scratch)
		return -ENOMEM;
	hashes = (struct keys){ table->hashes, ilog2(LT_NR_STACKS) };
	addresses = (struct keys){ table->addresses, ilog2(LT_NR_ADDRESSES) };
	return 0;
}

void lt_stacks_uninit(void)
{
	free_percpu(scratch);
	kvfree(table);
	scratch = NULL;
	table = NULL;
}

/* Another module may be loaded at its addresses, and must not get the blame. */
void lt_stacks_forget(const struct module *module)
{
	unsigned int i;

	lockdep_assert_held(&lt_lock);
	for (i = 0; table && i < LT_NR_ADDRESSES; i++)
		if (within_module(READ_ONCE(table->addresses[i]), module))
			WRITE_ONCE(table->addresses[i], FORGOTTEN);
}

/* Names an address, if there is room in the @size bytes of @names. */
static void export_address(struct lt_stack_table *to, unsigned int i,
			   char *names, size_t *used, size_t size)
{
	u64 address = READ_ONCE(table->addresses[i]);

	if (!address || to->names[i])
		return;
	if (address == FORGOTTEN || size - *used < KSYM_SYMBOL_LEN)
		to->names[i] = LT_NAME_LOST;
	else
		to->names[i] = lt_symbol_export(address, names, used);
	cond_resched();
}

/* For this and the next, @to starts as zero. */
void lt_stacks_export(struct lt_stack_table *to, char *names, size_t *used,
		      size_t size)
{
	unsigned int i;

	lockdep_assert_held(&lt_lock);
	memcpy(to->stacks, table->stacks, sizeof(to->stacks));
	for (i = 0; i < LT_NR_ADDRESSES; i++)
		export_address(to, i, names, used, size);
}

static void export_stack(struct lt_stack_table *to, unsigned int number,
			 char *names, size_t *used, size_t size)
{
	unsigned int i;

	if (!number--)
		return;
	to->stacks[number] = table->stacks[number];
	for (i = 0; i < to->stacks[number].nr_frames; i++)
		export_address(to, to->stacks[number].frames[i], names, used,
			       size);
}

/* Only the stacks and the wakers that @sums have. */
void lt_stacks_export_some(struct lt_stack_table *to,
			   const struct lt_stack_sums *sums, char *names,
			   size_t *used, size_t size)
{
	const struct lt_stack_sum *sum;

	lockdep_assert_held(&lt_lock);
	for (sum = sums->sums; sum < sums->sums + sums->size; sum++) {
		export_stack(to, sum->key.stack, names, used, size);
		export_stack(to, sum->key.waker, names, used, size);
	}
}
