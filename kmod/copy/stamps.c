// SPDX-License-Identifier: GPL-2.0-only
/*
 * What a copy calls. All of it runs with interrupts off. A function that is called from
 * here or in an NMI runs its original, so these events never nest.
 *
 * A call may sleep in a copy long after its session. Each point then has no probe, and
 * all that is left to do is to count the call out.
 */

#include "copy/copy.h"

struct sampler {
	s64 owed[LT_NR_COUNTDOWNS]; /* calls that may pass, or have uncounted */
	u64 random;
};

/* A gate takes one off, and lets the call pass by unless that leaves less than 0. */
DEFINE_PER_CPU(s64[LT_NR_COUNTDOWNS], lt_countdowns);
struct lt_copy_costs lt_copy_costs __read_mostly;

static DEFINE_PER_CPU(struct sampler, samplers);
static DEFINE_PER_CPU(int, busy);
static struct lt_function *sampled[LT_NR_COUNTDOWNS] __read_mostly;
static const u32 *sample __read_mostly;

/* Sampling */

/* No gate may be hooked. */
void lt_countdowns_reset(const u32 *new_sample)
{
	int cpu;

	sample = new_sample;
	memset(sampled, 0, sizeof(sampled));
	for_each_possible_cpu(cpu) {
		memset(per_cpu(lt_countdowns, cpu), 0, sizeof(lt_countdowns));
		per_cpu(samplers, cpu) =
			(struct sampler){ .random = lt_host_hash(cpu) };
	}
}

void lt_countdown_assign(unsigned int index, struct lt_function *fn)
{
	sampled[index] = fn;
}

/* Counts the calls that have passed by, and lets @more do so. */
static __always_inline void settle(unsigned int index, s64 more)
{
	s64 left = max_t(s64, __this_cpu_read(lt_countdowns[index]), 0);

	lt_host_stats(&sampled[index]->host)->counters[LT_COUNT_FILTERED] +=
		__this_cpu_read(samplers.owed[index]) - left;
	__this_cpu_write(samplers.owed[index], left + more);
	__this_cpu_write(lt_countdowns[index], left + more);
}

static void settle_all(void *unused)
{
	unsigned int i;

	for (i = 0; i < LT_NR_COUNTDOWNS && sampled[i]; i++)
		settle(i, 0);
}

void lt_countdowns_settle(void)
{
	if (sampled[0])
		on_each_cpu(settle_all, NULL, true);
}

/* The gap is random, so that no period of the workload can match it. */
static __always_inline void wind_up(unsigned int index)
{
	u64 random = __this_cpu_read(samplers.random) * 6364136223846793005 +
		     1442695040888963407;

	__this_cpu_write(samplers.random, random);
	if (READ_ONCE(sampled[index]->measuring))
		settle(index,
		       (random >> 32) * (2 * READ_ONCE(*sample) - 1) >> 32);
}

/* Coming in */

static noinline bool admit(const struct lt_point *gate, struct pt_regs *regs)
{
	const struct lt_probe *probe = READ_ONCE(gate->probe);

	if (!probe)
		return false;
	if (gate->countdown < LT_NR_COUNTDOWNS)
		wind_up(gate->countdown);
	if (!READ_ONCE(gate->fn))
		return true;
	if (probe->plain)
		return !lt_core_enter(probe->site, lt_arch_gate_frame(regs));
	lt_arch_complete_gate(regs);
	return lt_probe_take_hit(probe, regs, lt_host_clock());
}
NOKPROBE_SYMBOL(admit);

void lt_copy_enter(struct lt_point *gate, struct pt_regs *regs)
{
	unsigned long flags = lt_host_block_interrupts();
	struct lt_probe *probe = READ_ONCE(gate->probe);

	if (unlikely(!probe))
		goto out;
	if (unlikely(in_nmi() | __this_cpu_read(busy))) {
		atomic_long_inc(
			&container_of(probe, struct lt_stamp, probe)->missed);
		goto out;
	}
	__this_cpu_write(busy, true);
	if (likely(likely(gate->usual) ?
			   !lt_core_enter(probe->site,
					  lt_arch_gate_frame(regs)) :
			   admit(gate, regs))) {
		lt_arch_gate_leads_to(regs, gate->start);
		__this_cpu_inc(*gate->residents);
	}
	__this_cpu_write(busy, false);
out:
	lt_host_allow_interrupts(flags);
}
NOKPROBE_SYMBOL(lt_copy_enter);

/* Going out */

/* The newest call ends first. A probe can be taken away at any time. */
#define for_each_site(at, probe, point)                                       \
	for (at = (point)->sites + (point)->nr_sites; at-- > (point)->sites;) \
		for (probe = READ_ONCE(at->probe); probe; probe = NULL)

static noinline void leave_shared(const struct lt_point *point,
				  struct pt_regs *regs, u64 now)
{
	const struct lt_probe *probe;
	const struct lt_point *at;
	bool entered = false;

	for_each_site(at, probe, point) {
		if (!(probe->site->flags & LT_SITE_ENTRY))
			continue;
		lt_core_leave(probe->site->fn, lt_arch_return_frame(regs), now,
			      regs);
		now = lt_host_clock();
		entered = true;
	}
	if (!entered)
		lt_core_waste(lt_copy_costs.call_ticks + lt_host_clock() - now);
}
NOKPROBE_SYMBOL(leave_shared);

void lt_copy_leave(struct lt_point *point, struct pt_regs *regs)
{
	unsigned long flags = lt_host_block_interrupts();
	u64 now = lt_host_clock();
	struct lt_function *fn = READ_ONCE(point->fn);

	__this_cpu_dec(*point->residents);
	__this_cpu_write(busy, true);
	if (likely(fn))
		lt_core_leave(fn, lt_arch_return_frame(regs), now, regs);
	else if (READ_ONCE(point->probe))
		leave_shared(point, regs, now);
	__this_cpu_write(busy, false);
	lt_host_allow_interrupts(flags);
}
NOKPROBE_SYMBOL(lt_copy_leave);

/* No return will be seen, so the calls in this frame end here. */
static noinline void cut_calls(const struct lt_point *point,
			       struct pt_regs *regs)
{
	const struct lt_call *top = lt_host_top();
	bool tail = point->role == LT_ROLE_TAIL;
	const struct lt_probe *probe;
	const struct lt_point *at;
	unsigned long frame = 0;

	if (tail)
		frame = kernel_stack_pointer(regs) + LT_ENTRY_FRAME_OFFSET;
	else if (top && lt_host_is_running(&top->host))
		frame = top->frame;
	for_each_site(at, probe, point) {
		struct lt_function *fn = probe->site->fn;
		struct lt_site end = *fn->return_site;
		struct lt_hit hit = { &end, frame, lt_host_clock(),
				      .context = regs };

		if (!at->leads || !READ_ONCE(fn->measuring))
			continue;
		lt_host_stats(&fn->host)->counters[LT_COUNT_DEPARTED] += !tail;
		top = lt_host_top();
		while (top && top->frame == frame && top->fn != fn)
			top = top->parent;
		/* A part goes on with the call. */
		if (!top || top->frame != frame || (tail && top->extra.handoff))
			continue;
		end.flags = LT_SITE_LEAVE | (tail ? LT_SITE_TAIL : 0);
		lt_core_hit(&hit);
	}
}
NOKPROBE_SYMBOL(cut_calls);

/* A full stamp, a quick one that has found no room, or an unusual way out. */
void lt_copy_hit(struct lt_point *points, struct pt_regs *regs)
{
	unsigned long flags = lt_host_block_interrupts();
	u64 now = lt_host_clock();
	const struct lt_point *point = points + lt_arch_complete_hit(regs);
	const struct lt_probe *probe = READ_ONCE(point->probe);

	__this_cpu_write(busy, true);
	if (point->role > LT_ROLE_FULL) {
		__this_cpu_dec(*point->residents);
		if (probe)
			cut_calls(point, regs);
	} else if (probe) {
		if (point->role == LT_ROLE_QUICK)
			now -= lt_copy_costs.detour_ticks;
		lt_probe_take_hit(probe, regs, now);
	}
	__this_cpu_write(busy, false);
	lt_host_allow_interrupts(flags);
}
NOKPROBE_SYMBOL(lt_copy_hit);
