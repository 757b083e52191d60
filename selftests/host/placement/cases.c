// SPDX-License-Identifier: GPL-2.0-only
/* Shapes of code with known answers. Tests find a line by the tag at its end. */
#include <setjmp.h>
#include <ucontext.h>

#define noinline __attribute__((noinline))
#define always_inline inline __attribute__((always_inline))
#define NAME(n) work##n
#define WORK_AT(function, n)                           \
	({                                             \
		unsigned int NAME(n)(int f, int line); \
		NAME(n)(function, n);                  \
	})
#define WORK(function) WORK_AT(function, __LINE__)

unsigned int work(int function, int line);

static volatile unsigned int sink;
static jmp_buf escape;

static always_inline void helper(int line);

noinline void header(void)
{
	WORK(1); /* @header_before */
	helper(__LINE__); /* @header_helper */
	WORK(1); /* @header_after */
	sink = 1;
}

noinline void folded(void)
{
	int a, b;

	WORK(2);
	a = 25; /* @folded_a */
	b = a * 4; /* @folded_b */
	sink = b; /* @folded_store */
}

__attribute__((cold)) noinline void rare(void)
{
	sink = 2;
}

noinline void chilly(int i)
{
	WORK(3); /* @chilly_before */
	if (i % 10 == 0) {
		rare(); /* @chilly_rare */
		WORK(3);
	}
	sink = WORK(3); /* @chilly_after */
}

int split(int i)
{
	if (__builtin_expect(i % 10, 1)) /* @split_test */
		return 0;
	i += WORK(4); /* @split_rare */
	i += WORK(4) * WORK(4) * WORK(4) * WORK(4) * WORK(4) * WORK(4);
	i += WORK(4) * WORK(4) * WORK(4) * WORK(4) * WORK(4) * WORK(4);
	return i;
}

noinline int split_host(int i)
{
	return split(i) + 1;
}

static noinline int cloned(int kind, int i)
{
	WORK(5); /* @cloned_both */
	if (kind == 1)
		i += WORK(5) / (kind + 2); /* @cloned_first */
	else
		sink = WORK(5) / kind; /* @cloned_second */
	return i + kind;
}

noinline void recursive(int depth)
{
	WORK(6); /* @recursive_work */
	if (depth > 1)
		recursive(depth - 1); /* @recursive_call */
	sink = depth;
}

noinline unsigned int tail(void)
{
	WORK(7);
	return WORK(7); /* @tail_call */
}

noinline void maybe_tail(int i)
{
	if (i & 1)
		rare();
}

noinline void spinner(volatile int *turns)
{
	while (--*turns)
		;
}

noinline void locked(int *counter)
{
	WORK(8);
	__atomic_fetch_add(counter, 1, __ATOMIC_SEQ_CST); /* @locked_alone */
	sink = WORK(8); /* @locked_after */
}

/* gcc swaps registers so at -Os. The opcode is that of NOP. */
noinline void swapped(void)
{
	WORK(12);
	asm volatile("xchg %%rax, %%r8" : : : "rax", "r8");
	sink = WORK(12);
}

struct operations {
	long flags;
	void (*run)(void);
};

noinline void pointer(const struct operations *operations)
{
	WORK(9);
	operations->run(); /* @pointer_call */
	sink = 3;
}

noinline void jump_back(void)
{
	longjmp(escape, 1);
}

noinline void jumper(int i)
{
	if (!setjmp(escape)) {
		WORK(10);
		if (i & 1)
			jump_back();
	} else {
		WORK(10); /* @jumper_again */
	}
	sink = 4;
}

noinline void looping(void)
{
	for (sink = 0; sink < 3; sink++)
		WORK(12); /* @looping_first */
	WORK(12); /* @looping_between */
	for (sink = 0; sink < 3; sink++)
		WORK(12); /* @looping_second */
	WORK(12); /* @looping_after */
	sink = 9;
}

/* The context is never resumed, but the planner cannot know. */
noinline void resumed(int save)
{
	static ucontext_t context;

	WORK(13);
	WORK(13); /* @resumed_before */
	if (save)
		getcontext(&context);
	WORK(13); /* @resumed_after */
	sink = 10;
}

noinline void threaded(void)
{
	static const void *const labels[] = { &&first, &&second, &&last };
	int turns = 6;

	goto *labels[WORK(11) % 2];
first:
	WORK(11);
second:
	sink = WORK(11);
	goto *labels[--turns ? WORK(11) % 2 : 2];
last:
	sink = 5;
}

/* Both jumps can use the first table, and the second jump either. */
noinline void chosen(int i)
{
	static const void *const usual[] = { &&start, &&first };
	static const void *const other[] = { &&second, &&second };
	const void *const *table = usual;
	volatile int turn = 0;

	goto *usual[turn];
start:
	turn = 1;
	asm("test %2, %2; cmovnz %1, %0" : "+r"(table) : "r"(other), "r"(i));
	goto *table[turn];
first:
	WORK(13); /* @chosen_first */
second:
	sink = WORK(13); /* @chosen_second */
}

void drive(void)
{
	static struct operations operations = { .run = rare };
	int (*volatile whole_split)(int) = split;
	int turns = 4;

	for (int i = 0; i < 20; i++) {
		chilly(i);
		sink = whole_split(i);
		sink = i % 10 < 3 ? cloned(1, i) + 1 : cloned(2, i) + 2;
		maybe_tail(i);
	}
	header();
	folded();
	recursive(5);
	sink = tail();
	spinner(&turns);
	locked(&turns);
	pointer(&operations);
	jumper(0);
	jumper(1);
	looping();
	resumed(0);
	threaded();
	chosen(0);
	chosen(1);
}

/* As in a header, whose lines are numbered like those of header(). */
#line 20 "helper.h"
static always_inline void helper(int line)
{
	sink = 6;
	sink = 7;
	sink = 8;
	sink = work(1, line);
}
