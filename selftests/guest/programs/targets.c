// SPDX-License-Identifier: GPL-2.0-only
/* Functions with known answers. Tests name their lines by the tags. */
#include <errno.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common.h"
#include "targets.h"

static volatile int three = 3;

NOINLINE long branches(long i)
{
	step(); /* @branches_first */
	if (i % 4 == 0)
		left(); /* @branches_rare */
	for (int turn = 0; turn < three; turn++) {
		right(); /* @branches_loop */
		step(); /* @branches_loop_too */
	}
	left(); /* @branches_last */
	return sink;
}

/* Deeper than the 64 levels to which the kernel nests its return probes. */
static NOINLINE void descend(long depth)
{
	step(); /* @descend_first */
	if (depth)
		descend(depth - 1); /* @descend_again */
	left(); /* @descend_last */
	sink++;
}

long recurses(long i)
{
	descend(99);
	return sink;
}

static inline __attribute__((always_inline)) void inlined(void)
{
	left(); /* @inlined_first */
	right(); /* @inlined_last */
}

long inlines(long i)
{
	inlined();
	step();
	inlined();
	return sink;
}

static NOINLINE long nap_ms(long ms)
{
	return usleep(ms * 1000);
}

static NOINLINE long tail(long ms)
{
	step(); /* @tail_first */
	return nap_ms(ms); /* @tail_jump */
}

long tail_calls(long i)
{
	tail(20 + i);
	nap_ms(100);
	return sink;
}

static long pong(long turns);

/* These jump to each other, so that all their calls share one return. */
static NOINLINE long ping(long turns)
{
	step(); /* @ping_first */
	return turns ? pong(turns - 1) : sink;
}

static NOINLINE long pong(long turns)
{
	left();
	return ping(turns);
}

long rallies(long i)
{
	return ping(9) + 1;
}

/* Some kernels turn a uprobe on this NOP into a call, over the red zone. */
long pads(long i)
{
	step();
	asm volatile(".byte 0x0f, 0x1f, 0x44, 0x00, 0x5a");
	step();
	return sink;
}

/* The fourth call is the slow one. */
long naps(long i)
{
	step(); /* @naps_work */
	nap_ms(10); /* @naps_always */
	if (i == 3)
		nap_ms(400); /* @naps_once */
	return sink;
}

static jmp_buf landing;

static NOINLINE void jump_if(long wanted)
{
	if (wanted)
		longjmp(landing, 1);
}

static NOINLINE void jumped_over(long i)
{
	step(); /* @over_first */
	jump_if(i % 2); /* @over_jump */
	left(); /* @over_last */
	sink++;
}

long jumps(long i)
{
	if (!setjmp(landing))
		jumped_over(i); /* @jumps_call */
	nap_ms(30); /* @jumps_after */
	return sink;
}

/* Each child returns through this function, which it never entered. */
static NOINLINE pid_t split(void)
{
	pid_t pid = fork(); /* @split_fork */

	step(); /* @split_after */
	return pid;
}

long forks(long i)
{
	int status;

	if (!split()) {
		branches(1);
		_exit(7);
	}
	wait(&status);
	return status;
}

static NOINLINE void replace(void)
{
	static char *const argv[] = { "server", "branches", "4", NULL };

	step();
	execv("/proc/self/exe", argv); /* @replace_exec */
	sink++;
}

long execs(long i)
{
	fflush(stdout);
	replace();
	return sink;
}

static NOINLINE void exit_if(long wanted)
{
	if (wanted)
		pthread_exit(NULL);
}

static NOINLINE void *mortal(void *dies)
{
	step(); /* @mortal_first */
	exit_if((long)dies); /* @mortal_exit */
	left(); /* @mortal_last */
	return NULL;
}

long exits_thread(long i)
{
	pthread_t thread;

	pthread_create(&thread, NULL, mortal, (void *)(i % 2));
	return pthread_join(thread, NULL);
}

static NOINLINE void interrupted(int signal)
{
	step(); /* @interrupted_first */
	if (!signal)
		raise(SIGUSR1); /* @interrupted_raise */
	left(); /* @interrupted_last */
	sink++;
}

/* The handler's stack is above the frame that it interrupts. */
long signals(long i)
{
	char room[65536];
	stack_t stack = { .ss_sp = room, .ss_size = sizeof(room) };
	struct sigaction action = { .sa_handler = interrupted,
				    .sa_flags = i % 2 ? SA_ONSTACK : 0 };

	sigaltstack(&stack, NULL);
	sigaction(SIGUSR1, &action, NULL);
	interrupted(0);
	return sink;
}

long unlinks(long i)
{
	step();
	unlink("/tmp/missing"); /* @unlinks_call */
	return sink;
}

long parks(long i)
{
	puts("parked");
	fflush(stdout);
	pause(); /* @parks_pause */
	return sink;
}

#define INSTRUCTIONS(n) \
	asm volatile(".rept " #n "\nadd $1, %%eax\n.endr" ::: "eax")

static NOINLINE void run_1000(void)
{
	INSTRUCTIONS(998);
}

long counted_call(long i)
{
	step();
	run_1000(); /* @user_call */
	step();
	return i;
}

long counted_rally(long i)
{
	INSTRUCTIONS(30000);
	return ping(9) + 1;
}

long counted(long i)
{
	INSTRUCTIONS(1000); /* @user_1000 */
	INSTRUCTIONS(3000); /* @user_3000 */
	INSTRUCTIONS(10000); /* @user_10000 */
	return i;
}

static NOINLINE void burn(long turns)
{
	while (turns--)
		INSTRUCTIONS(1000);
}

/* Twenty million instructions. */
long burns(long i)
{
	step();
	burn(20000); /* @burns */
	return sink;
}

struct order {
	const char *dish;
	int table;
};

int cook(const struct order *order, long number);

/* Of four orders, one is slow and one fails. */
NOINLINE int cook(const struct order *order, long number)
{
	if (order->table == 3)
		nap_ms(20); /* @cook_nap */
	step();
	return order->table == 1 ? -EAGAIN : number;
}

long orders(long i)
{
	struct order order = { i % 4 == 3 ? "stew" : "salad", i % 4 };

	/* cook() does not read the dish, so gcc would not store it. */
	__asm__ volatile("" : : "m"(order));
	sink += cook(&order, i);
	return i;
}
