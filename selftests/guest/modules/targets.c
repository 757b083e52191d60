// SPDX-License-Identifier: GPL-2.0-only
/*
 * Functions with known answers, for gcc and clang. Tests find a line by the tag
 * at its end. fix_delay() spins for so many microseconds.
 */
#include "fixture.h"

void msleep(unsigned int ms);

noinline int fix_spin(int i, int arg)
{
	fix_delay(100); /* @spin_100 */
	fix_delay(300); /* @spin_300 */
	fix_delay(50); /* @spin_50 */
	return i;
}

noinline int fix_sleep(int i, int us)
{
	fix_delay(200); /* @sleep_work */
	fix_nap(us); /* @sleep_nap */
	return i;
}

noinline int fix_contend(int i, int us)
{
	fix_delay(200); /* @contend_work */
	fix_give_way(us); /* @contend_wait */
	return i;
}

noinline int fix_migrate(int i, int arg)
{
	fix_step(i); /* @migrate_before */
	fix_change_cpu(); /* @migrate_move */
	fix_step(i); /* @migrate_after */
	return i;
}

/* gcc moves the rare path to fix_cold.cold. */
noinline int fix_cold(int i, int arg)
{
	fix_step(i); /* @cold_before */
	if (i % 10 == 0) {
		fix_rare(); /* @cold_rare */
		fix_delay(100); /* @cold_delay */
	}
	fix_step(arg); /* @cold_after */
	return i;
}

/* gcc moves all but the test to fix_part.part.0, to inline the test below. */
int fix_part(int i, int arg)
{
	if (__builtin_expect(i % 10, 1)) /* @part_test */
		return 0;
	fix_delay(100); /* @part_rare */
	arg += fix_step(arg) * fix_step(1) * fix_step(2) * fix_step(3);
	arg += fix_step(arg) * fix_step(4) * fix_step(5) * fix_step(6);
	arg += fix_step(arg) * fix_step(7) * fix_step(8) * fix_step(9);
	return arg;
}

noinline int fix_part_host(int i, int arg)
{
	return fix_part(i, arg) + 1;
}

/* gcc leaves only a clone for each value of @kind. */
static noinline int fix_clone(int kind, int i)
{
	fix_step(i); /* @clone_both */
	if (kind == 1)
		i += fix_step(i / (kind + 2)); /* @clone_first */
	else
		fix_delay(10 / kind); /* @clone_second */
	return i + kind;
}

noinline int fix_clones(int i, int arg)
{
	if (i % 10 < 3)
		return fix_clone(1, i) + 1;
	return fix_clone(2, i) + 2;
}

noinline int fix_header(int i, int arg)
{
	fix_delay(50); /* @header_before */
	fix_header_helper(); /* @header_helper */
	fix_delay(30); /* @header_after */
	return i;
}

noinline int fix_folded(int i, int arg)
{
	int a, b;

	fix_step(i); /* @folded_before */
	a = 25; /* @folded_a */
	b = a * 4; /* @folded_b */
	fix_delay(b); /* @folded_call */
	return i;
}

noinline int fix_recurse(int i, int depth)
{
	fix_delay(50); /* @recurse_work */
	if (depth > 1)
		fix_recurse(i, depth - 1); /* @recurse_call */
	fix_step(depth); /* @recurse_after */
	return i;
}

/* A timer interrupt makes one more call while a task's call is waiting. */
noinline int fix_interrupted(int i, int in_interrupt)
{
	fix_step(i); /* @interrupted_before */
	if (in_interrupt)
		fix_delay(100); /* @interrupted_inner */
	else
		fix_await_interrupt(1000); /* @interrupted_outer */
	fix_step(in_interrupt); /* @interrupted_after */
	return i;
}

noinline int fix_tick(int i, int us)
{
	fix_step(i); /* @tick_before */
	fix_delay(us); /* @tick_work */
	fix_step(us); /* @tick_after */
	return i;
}

noinline int fix_parked(int i, int arg)
{
	fix_step(i); /* @parked_before */
	fix_await_release(); /* @parked_wait */
	fix_step(arg); /* @parked_after */
	return i;
}

/* Only after its loop does a call turn out to be one of the slow tenth. */
noinline int fix_loop(int i, int turns)
{
	while (turns--) {
		fix_step(i); /* @loop_first */
		fix_delay(1); /* @loop_second */
	}
	fix_nap(i % 10 == 9 ? 50000 : 1); /* @loop_end */
	return i;
}

noinline int fix_bimodal(int i, int arg)
{
	fix_delay(i % 10 == 9 ? 2000 : 100); /* @bimodal */
	return i;
}

/* Twenty calls take 100, 200 ... 2,000 us, out of order. */
noinline int fix_ramp(int i, int arg)
{
	fix_delay(40); /* @ramp_fixed */
	fix_delay(100 * (i * 7 % 20) + 60); /* @ramp_varied */
	return i;
}

noinline int fix_branches(int i, int arg)
{
	int turn;

	if (i % 2)
		arg += fix_step(1); /* @branches_odd */
	else
		arg ^= i;
	for (turn = 0; turn < i % 4; turn++) {
		if (fix_step(turn) == 2)
			return arg;
		fix_delay(1); /* @branches_turn */
	}
	if (i % 5 == 0)
		arg *= fix_step(3); /* @branches_fifth */
	return arg + i;
}

noinline int fix_tail(int i, int arg)
{
	fix_delay(100); /* @tail_before */
	return fix_spin(i, arg); /* @tail_call */
}

noinline int fix_inner(int i, int arg)
{
	fix_delay(400); /* @inner_work */
	return i;
}

noinline int fix_middle(int i, int arg)
{
	fix_delay(200); /* @middle_work */
	fix_inner(i, arg); /* @middle_call */
	return i;
}

noinline int fix_outer(int i, int arg)
{
	fix_delay(100); /* @outer_work */
	fix_middle(i, arg); /* @outer_call */
	return i;
}

noinline int fix_drill_leaf(int i, int ms)
{
	fix_step(i);
	msleep(ms); /* @leaf_sleep */
	return i;
}

/* fix_pointer leads to fix_drill_leaf(). */
noinline int fix_drill(int i, int ms)
{
	fix_delay(100);
	fix_pointer(i, ms); /* @drill_indirect */
	return i;
}

/* It has no symbol, only three inlined copies. */
static __always_inline void fix_inlined(int i)
{
	fix_delay(100); /* @copies_first */
	if (i % 2)
		fix_step(i); /* @copies_odd */
	fix_delay(200); /* @copies_last */
}

noinline int fix_host_once(int i, int arg)
{
	fix_delay(70);
	fix_inlined(i);
	fix_delay(90);
	return i;
}

noinline int fix_host_twice(int i, int arg)
{
	fix_inlined(i);
	fix_delay(500);
	fix_inlined(i + arg);
	return i;
}

/* special.c has a namesake. */
static noinline int fix_twin(int i)
{
	return fix_step(i) + 1; /* @twin_first */
}

noinline int fix_first_twin(int i, int arg)
{
	return fix_twin(i) + 1;
}

struct fix_disk {
	char name[8];
	unsigned int rotates : 1, speed : 3;
};

struct fix_request {
	struct fix_disk *disk;
	const char *path;
	unsigned long cookie;
	int size;
};

int fix_serve(struct fix_request *request, int number, short turns);

/* A call takes 100 us for each step of its disk's speed, and three in ten fail. */
noinline int fix_serve(struct fix_request *request, int number, short turns)
{
	while (turns-- > 0)
		fix_step(number); /* @serve_turn */
	fix_delay(request->disk ? 100 * request->disk->speed : 50);
	if (number % 10 < 2)
		return -28;
	return number % 10 == 2 ? -5 : request->size;
}

/* Of four calls, two go to the fast disk, one to the slow one, and one to none. */
noinline int fix_requests(int i, int turns)
{
	static struct fix_disk disks[] = { { "fast", 0, 1 }, { "slow", 1, 7 } };
	static const unsigned long address[2] = { 0xffffffff81234567 };
	struct fix_request request = {
		.disk = i % 4 == 3 ? 0 : &disks[i % 2],
		.path = i % 2 ? "=1+1 <b>\033[2J" : (char *)address,
		.cookie = (unsigned long)&disks[i % 2],
		.size = 512 * i,
	};

	return fix_step(fix_serve(&request, i, turns));
}
