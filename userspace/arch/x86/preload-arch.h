/* SPDX-License-Identifier: MIT */
/* All that the library knows about one processor. */
#ifndef LT_PRELOAD_ARCH_H
#define LT_PRELOAD_ARCH_H

#include <setjmp.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#ifndef __x86_64__
#error "liblinetimes has been ported to x86-64 only"
#endif

/* The kernel's name for the counter that arch_ticks() reads. */
#define ARCH_CLOCKSOURCE "tsc"

/*
 * A program's copies call the library through an array at the start of their code.
 * Each of these takes a number on the stack, and changes no register and no flag.
 */
enum arch_routine {
	ROUTINE_QUICK, /* these three are as in enum stamp_kind */
	ROUTINE_FRAME,
	ROUTINE_FULL,
	ROUTINE_PASSAGE, /* logs the result and the return address too */
	ROUTINE_GATE, /* but this sets the sign flag, if the call is to be timed */
	ROUTINE_DISPATCH, /* turns the jump's target under that number into the copy's */
	NR_ROUTINES
};

#define RED_ZONE_BYTES 128
#define ARCH_JUMP_BYTES 5

/*
 * A body's table for ROUTINE_DISPATCH has one of these for each piece, and then one
 * with no size. A jump that has no landing goes on a few bytes after the routine's call.
 */
struct arch_landings {
	int32_t start; /* in the original, from here */
	uint32_t size;
	int32_t landings[]; /* for each byte; from the start of the table, or 0 */
};

#define DISPATCH_OUTSIDE 4
#define DISPATCH_UNKNOWN 9

static inline int64_t arch_ticks(void)
{
	return __builtin_ia32_rdtsc();
}

/* All that comes before has been done, loads included. */
static inline int64_t arch_fenced_ticks(void)
{
	asm volatile("lfence" : : : "memory");
	return arch_ticks();
}

#define ARCH_FAR_JUMP_BYTES 14

/* Makes the @jump that leads from @at to @to. False if that is too far. */
static inline bool arch_make_jump(uint8_t *jump, const uint8_t *at,
				  const uint8_t *to)
{
	int32_t distance = to - at - ARCH_JUMP_BYTES;

	jump[0] = 0xe9;
	memcpy(jump + 1, &distance, sizeof(distance));
	return distance == to - at - ARCH_JUMP_BYTES;
}

static inline uintptr_t arch_jump_target(const uint8_t *jump, const uint8_t *at)
{
	int32_t distance;

	memcpy(&distance, jump + 1, sizeof(distance));
	return (uintptr_t)at + ARCH_JUMP_BYTES + distance;
}

static inline void arch_make_far_jump(uint8_t *at, const uint8_t *to)
{
	static const uint8_t through_next_word[6] = { 0xff, 0x25 };

	memcpy(at, through_next_word, sizeof(through_next_word));
	memcpy(at + sizeof(through_next_word), &to, sizeof(to));
}

/* One store, which is atomic within a cache line. */
static inline void arch_store_code(uint8_t *at, uint64_t word)
{
	asm volatile("mov %1, (%0)" : : "r"(at), "r"(word) : "memory");
}

/* Without one, RDSSP is a NOP. */
static inline bool arch_has_shadow_stack(void)
{
	uint64_t pointer = 0;

	asm volatile(".byte 0xf3, 0x48, 0x0f, 0x1e, 0xc8" : "+a"(pointer));
	return pointer;
}

/* The stack pointer that a jump to @env restores. glibc scrambles it. */
static inline uintptr_t arch_jump_sp(const struct __jmp_buf_tag *env)
{
	uintptr_t sp = env->__jmpbuf[6], guard;

	asm("mov %%fs:0x30, %0" : "=r"(guard));
	return (sp >> 17 | sp << 47) ^ guard;
}

#endif
