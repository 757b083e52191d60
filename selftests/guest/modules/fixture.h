/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef FIXTURE_H
#define FIXTURE_H

/*
 * This header and targets.c use no kernel header, so that clang can compile
 * them for a kernel that gcc has configured.
 */

/* A run calls its function with @i = 0, 1, 2... and the user's @arg. */
typedef int fix_fn(int i, int arg);

/* targets.c */
fix_fn fix_spin, fix_sleep, fix_contend, fix_migrate, fix_cold, fix_part,
	fix_part_host, fix_clones, fix_header, fix_folded, fix_recurse,
	fix_interrupted, fix_tick, fix_parked, fix_loop, fix_bimodal, fix_ramp,
	fix_branches, fix_tail, fix_outer, fix_middle, fix_inner, fix_drill,
	fix_drill_leaf, fix_host_once, fix_host_twice, fix_first_twin,
	fix_requests;

/* causes.c */
fix_fn fix_two_ways, fix_two_sleeps, fix_locked, fix_bothered, fix_spinning,
	fix_stall, fix_many_stacks, fix_reads_device;

/* copied.c */
fix_fn fix_peek, fix_switch, fix_switched;

/* special.c */
fix_fn fix_patch_sites, fix_dense, fix_counted, fix_counted_calls, fix_empty,
	fix_second_twin, fix_patched, fix_forbidden, fix_prefixed,
	fix_prefixed_entry, fix_counted_host, fix_padded, fix_turns,
	fix_scatter, fix_endless;

/* work.c: what the targets call, out of their compiler's sight. */
extern fix_fn *fix_pointer;
int fix_step(int value);
__attribute__((__cold__)) void fix_rare(void);
void fix_delay(int us);
void fix_nap(int us);
void fix_give_way(int us);
void fix_change_cpu(void);
void fix_await_interrupt(int us);
void fix_await_release(void);

/* work.c: ways to call the targets from elsewhere than the writing task. */
fix_fn fix_start_ticks, fix_stop_ticks, fix_park, fix_release;

static __always_inline void fix_header_helper(void)
{
	fix_delay(120);
	fix_delay(80);
}

#endif
