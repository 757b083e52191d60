// SPDX-License-Identifier: GPL-2.0-only
/*
 * The clock; reading values; and the records, of which there is a stack of free ones,
 * and a spare for each CPU.
 */

#include <linux/cpu.h>
#include <linux/math64.h>
#include <linux/random.h>
#include <linux/siphash.h>
#include <linux/vmalloc.h>

#include "session.h"

/* A smaller pool is exactly as large as asked, so CPUs may not hoard. */
#define MIN_FOR_SPARES 256

DEFINE_PER_CPU_ALIGNED(struct lt_cpu, lt_cpu);
DEFINE_STATIC_KEY_FALSE(lt_clock_is_slow);
struct lt_call lt_no_call;
bool lt_pool_has_spares __read_mostly;
u64 lt_counting_since_ns __read_mostly;

static siphash_key_t hash_key __read_mostly;
static void *records __read_mostly;
static struct lt_shape record_shape;
static size_t record_bytes __read_mostly;
static unsigned int nr_records __read_mostly;
/* The top record's number plus one; above it, a count against ABA. */
static u64 free_head ____cacheline_aligned;

/* Only between sessions: ticks of two clocks do not compare. */
void lt_clock_choose(void)
{
	unsigned int khz = lt_arch_cycles_khz();

	if (khz)
		static_branch_disable(&lt_clock_is_slow);
	else
		static_branch_enable(&lt_clock_is_slow);
	lt_stats_set_scale(div_u64((u64)NSEC_PER_MSEC << LT_CLOCK_SHIFT,
				   khz ?: NSEC_PER_MSEC));
}

/* A sum of corrected times can be negative. It stops at zero. */
u64 lt_clock_to_ns(s64 ticks)
{
	return mul_u64_u64_shr(max(ticks, 0LL), lt_scale.mult, LT_CLOCK_SHIFT);
}

s64 lt_clock_from_ns(u64 ns)
{
	return mul_u64_u32_div(ns, 1 << LT_CLOCK_SHIFT, lt_scale.mult);
}

/*
 * Never faults, and never touches a device, for which a read may be a command. A
 * program's values come only from its own memory, and an interrupt's only from the
 * kernel's. @to is on the stack, which spares it the checks of hardened usercopy.
 * Interrupts must be off.
 */
bool lt_host_read(const struct lt_function *fn, void *to, u64 address,
		  unsigned int size)
{
	u64 last = address + size - 1;
	long err;

	if (!lt_arch_is_memory(address) ||
	    ((address ^ last) & PAGE_MASK && !lt_arch_is_memory(last)))
		return false;
	if (address >= TASK_SIZE_MAX)
		return !fn->in_program &&
		       !copy_from_kernel_nofault(to, (void *)address, size);
	if (lt_context(irq_count()) || !current->mm)
		return false;
	/* Or access_ok() would warn in a trap, which looks like an NMI. */
	pagefault_disable();
	err = copy_from_user_nofault(to, u64_to_user_ptr(address), size);
	pagefault_enable();
	return !err;
}
NOKPROBE_SYMBOL(lt_host_read);

/* Each session has its own key. */
u64 lt_host_hash(u64 number)
{
	return siphash_1u64(number, &hash_key);
}
NOKPROBE_SYMBOL(lt_host_hash);

static __always_inline struct lt_call *record_at(unsigned int i)
{
	return records + i * record_bytes;
}

static __always_inline u64 next_head(u64 head, u32 top)
{
	return (u64)(upper_32_bits(head) + 1) << 32 | top;
}

struct lt_call *lt_host_take_record(void)
{
	struct lt_call *call;
	u64 head;

	do {
		/* Pairs with the cmpxchg() that pushed the record. */
		head = smp_load_acquire(&free_head);
		if (!lower_32_bits(head))
			return NULL;
		call = record_at(lower_32_bits(head) - 1);
	} while (cmpxchg(&free_head, head,
			 next_head(head, READ_ONCE(call->host.next_free))) !=
		 head);
	return call;
}
NOKPROBE_SYMBOL(lt_host_take_record);

void lt_pool_push(struct lt_call *call)
{
	u64 head;

	do {
		head = READ_ONCE(free_head);
		WRITE_ONCE(call->host.next_free, lower_32_bits(head));
	} while (cmpxchg(&free_head, head,
			 next_head(head, call->host.number + 1)) != head);
}
NOKPROBE_SYMBOL(lt_pool_push);

/* Calibration nests two calls, so it borrows one more until measuring begins. */
static unsigned int records_for(unsigned int maxactive)
{
	return maxactive + 1 +
	       (maxactive >= MIN_FOR_SPARES ? num_possible_cpus() : 0);
}

/* A record is followed by its values, and then by its stacks. */
static size_t stacks_offset(const struct lt_shape *largest)
{
	return lt_call_bytes(largest->nr_rows) +
	       largest->nr_values * sizeof(struct lt_value);
}

static size_t bytes_for(const struct lt_shape *largest)
{
	return L1_CACHE_ALIGN(stacks_offset(largest) +
			      largest->has_stacks *
				      lt_stack_sums_bytes(LT_CALL_STACKS));
}

size_t lt_pool_bytes(unsigned int maxactive, const struct lt_shape *largest)
{
	return records_for(maxactive) * bytes_for(largest);
}

static void init_record(unsigned int i, const struct lt_shape *largest)
{
	struct lt_call *call = record_at(i);

	lt_call_init(call);
	call->host.number = i;
	call->values = (void *)call + lt_call_bytes(largest->nr_rows);
	if (largest->has_stacks) {
		call->stacks = (void *)call + stacks_offset(largest);
		call->stacks->size = LT_CALL_STACKS;
	}
	lt_pool_push(call);
}

int lt_pool_init(unsigned int maxactive, const struct lt_shape *largest)
{
	unsigned int i;
	int cpu;

	records = __vmalloc(lt_pool_bytes(maxactive, largest),
			    GFP_KERNEL | __GFP_ZERO | __GFP_NOWARN);
	if (!records)
		return -ENOMEM;
	get_random_bytes(&hash_key, sizeof(hash_key));
	record_shape = *largest;
	record_bytes = bytes_for(largest);
	nr_records = records_for(maxactive);
	lt_pool_has_spares = maxactive >= MIN_FOR_SPARES;
	for (i = nr_records; i--;)
		init_record(i, largest);
	/* An earlier session's stamps may be reading the second. */
	for_each_possible_cpu(cpu) {
		per_cpu(lt_cpu.top, cpu) = NULL;
		WRITE_ONCE(per_cpu(lt_cpu.stamped, cpu), &lt_no_call);
		per_cpu(lt_cpu.spare, cpu) = NULL;
	}
	return 0;
}

/* Frees every record. A handler may still run, but must not measure. */
void lt_pool_clear(void)
{
	unsigned int i;
	int cpu;

	lockdep_assert_held(&lt_lock);
	for_each_possible_cpu(cpu) {
		WRITE_ONCE(per_cpu(lt_cpu.top, cpu), NULL);
		WRITE_ONCE(per_cpu(lt_cpu.spare, cpu), NULL);
	}
	/* A hit that has found its record may yet log in it. */
	cpus_read_lock();
	synchronize_rcu();
	cpus_read_unlock();
	free_head = 0;
	/* The first is the one that calibration borrowed. */
	for (i = 0; i < nr_records; i++) {
		memset(record_at(i), 0, record_bytes);
		if (i)
			init_record(i, &record_shape);
		cond_resched();
	}
}

void lt_pool_uninit(void)
{
	vfree(records);
	records = NULL;
	nr_records = 0;
	free_head = 0;
}

/*
 * The next record after @call, or the first, that holds a call of @target which will
 * count. It may end while the caller looks at it.
 */
const struct lt_call *lt_pool_next(const struct lt_target *target,
				   const struct lt_call *call)
{
	unsigned int i;

	lockdep_assert_held(&lt_lock);
	for (i = call ? call->host.number + 1 : 0; i < nr_records; i++) {
		call = record_at(i);
		if (READ_ONCE(call->fn) == &target->fn &&
		    READ_ONCE(call->generation) == target->total->generation)
			return call;
	}
	return NULL;
}
