/* SPDX-License-Identifier: MIT */
/* All that the library knows about one processor. */
#ifndef LT_PRELOAD_ARCH_H
#define LT_PRELOAD_ARCH_H

#include <setjmp.h>
#include <stdint.h>

#ifndef __x86_64__
#error "liblinetimes has been ported to x86-64 only"
#endif

/* The kernel's name for the counter that arch_ticks() reads. */
#define ARCH_CLOCKSOURCE "tsc"

static inline int64_t arch_ticks(void)
{
	return __builtin_ia32_rdtsc();
}

/* The stack pointer that a jump to @env restores. glibc scrambles it. */
static inline uintptr_t arch_jump_sp(const struct __jmp_buf_tag *env)
{
	uintptr_t sp = env->__jmpbuf[6], guard;

	asm("mov %%fs:0x30, %0" : "=r"(guard));
	return (sp >> 17 | sp << 47) ^ guard;
}

#endif
