// SPDX-License-Identifier: GPL-2.0-only
/* Targets that need the kernel's headers, or exact machine code. */
#include <linux/bug.h>
#include <linux/jump_label.h>
#include <linux/kprobes.h>
#include <linux/objtool.h>
#include <linux/sched/signal.h>
#include <linux/static_call.h>

#include "fixture.h"

static DEFINE_STATIC_KEY_FALSE(fix_key);
DEFINE_STATIC_CALL(fix_call, fix_step);

/* Halfway through a hundred calls, the static branch changes under probes. */
static noinline void fix_set_key(int i)
{
	if (i == 0)
		static_branch_disable(&fix_key);
	if (i == 50)
		static_branch_enable(&fix_key);
}

noinline int fix_patch_sites(int i, int arg)
{
	fix_set_key(i); /* @sites_first */
	WARN_ON(i < 0); /* @sites_warn */
	if (static_branch_unlikely(&fix_key)) /* @sites_key */
		fix_step(1); /* @sites_enabled */
	static_call(fix_call)(i); /* @sites_call */
	if (likely(i % 4))
		return i;
	fix_delay(10); /* @sites_late */
	return arg;
}

/* Statements of one to four bytes: a jump probe would cover several. */
noinline int fix_dense(int i, int arg)
{
	fix_step(i); /* @dense_before */
	asm volatile("clc");
	asm volatile("xorl %%eax, %%eax" ::: "eax");
	asm volatile("addl $1, %%eax" ::: "eax");
	asm volatile("addq $1, %%rax" ::: "rax");
	asm volatile("clc");
	asm volatile("addl %%eax, %%eax" ::: "eax");
	fix_step(arg); /* @dense_after */
	return i;
}

/* The kernel accepts a probe on these calls, and may crash when it is hit. */
noinline int fix_prefixed(int i, int arg)
{
	fix_step(i); /* @prefixed_before */
	asm volatile(".byte 0x2e; call fix_rare" ::: "memory");
	asm volatile(ANNOTATE_RETPOLINE_SAFE "\ncall *%0" ::"b"(fix_rare)
		     : "memory");
	fix_step(arg); /* @prefixed_after */
	return i;
}

/* The same, where a return probe would go. */
noinline notrace int fix_prefixed_entry(int i, int arg)
{
	asm volatile(".byte 0x2e; call fix_rare" ::: "memory");
	return 0;
}
STACK_FRAME_NON_STANDARD(fix_prefixed_entry);

/* An int3 that never runs, like those with which the kernel pads a return. */
noinline int fix_padded(int i, int arg)
{
	fix_step(i);
	asm volatile("jmp 1f; int3; 1:");
	fix_step(arg);
	return i;
}
STACK_FRAME_NON_STANDARD(fix_padded);

#define INSTRUCTIONS(n) \
	asm volatile(".rept " #n "; addl $1000, %%eax; .endr" ::: "eax")

noinline int fix_counted(int i, int arg)
{
	INSTRUCTIONS(100); /* @counted_100 */
	INSTRUCTIONS(1000); /* @counted_1000 */
	INSTRUCTIONS(300); /* @counted_300 */
	INSTRUCTIONS(600); /* @counted_600 */
	return i;
}

static __always_inline void fix_counted_inline(void)
{
	INSTRUCTIONS(100); /* @inline_100 */
	INSTRUCTIONS(500); /* @inline_500 */
}

noinline int fix_counted_host(int i, int arg)
{
	INSTRUCTIONS(300); /* @counted_host_300 */
	fix_counted_inline(); /* @counted_host_600 */
	INSTRUCTIONS(100); /* @counted_host_100 */
	INSTRUCTIONS(1000); /* @counted_host_1000 */
	return i;
}

/* With their call and return, these are as long as their names say. */
static noinline void fix_run_100(void)
{
	INSTRUCTIONS(97);
}

static noinline void fix_run_300(void)
{
	INSTRUCTIONS(297);
}

static noinline void fix_run_600(void)
{
	INSTRUCTIONS(597);
}

static noinline void fix_run_1000(void)
{
	INSTRUCTIONS(997);
}

noinline int fix_counted_calls(int i, int arg)
{
	void (*through_register)(void) = fix_run_600;

	OPTIMIZER_HIDE_VAR(through_register);
	fix_run_100(); /* @calls_100 */
	fix_run_1000(); /* @calls_1000 */
	fix_run_300(); /* @calls_300 */
	through_register(); /* @calls_600 */
	return i;
}

noinline int fix_empty(int i, int arg)
{
	return i;
}

/* targets.c has a namesake. */
static noinline int fix_twin(int i)
{
	return fix_step(i) + 2; /* @twin_second */
}

noinline int fix_second_twin(int i, int arg)
{
	return fix_twin(i) + 1;
}

/* Most kernels give a probed LOOP one turn too many, and some misread JLE. */
noinline int fix_turns(int i, int turns)
{
	unsigned long left = turns;
	int result = 0;

	asm volatile("1: incl %0; loop 1b; addl $1000, %0\n"
		     "cmpl $2000, %0; jle 2f; negl %0; 2:"
		     : "+d"(result), "+c"(left));
	return result;
}

noinline int fix_endless(int i, int arg)
{
	while (!fatal_signal_pending(current)) {
		fix_step(i);
		fix_nap(1000); /* @endless_nap */
	}
	return i;
}

#define EIGHT(x, n) \
	x(n##0) x(n##1) x(n##2) x(n##3) x(n##4) x(n##5) x(n##6) x(n##7)
#define FORTY(x) EIGHT(x, 1) EIGHT(x, 2) EIGHT(x, 3) EIGHT(x, 4) EIGHT(x, 5)
#define DEFINE_TARGET(n)                          \
	static int fix_target_##n(int i, int arg) \
	{                                         \
		return i + n;                     \
	}
#define NAME_TARGET(n) fix_target_##n,

FORTY(DEFINE_TARGET)

/* Goes to forty functions in turn. One call in three is slow. */
noinline int fix_scatter(int i, int us)
{
	static fix_fn *const targets[] = { FORTY(NAME_TARGET) };

	fix_nap(i % 3 ? 1 : us);
	targets[i % ARRAY_SIZE(targets)](i, 0); /* @scatter_call */
	return fix_step(i) + 1;
}

/* lt_patch replaces it. */
noinline int fix_patched(int i, int arg)
{
	return fix_step(i) + 3;
}

noinline int fix_forbidden(int i, int arg)
{
	return fix_step(i) + 4;
}
NOKPROBE_SYMBOL(fix_forbidden);
