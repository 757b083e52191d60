// SPDX-License-Identifier: GPL-2.0-only
/* Enough of a kernel to have system calls planned. It never runs. */

#include "shared.h"

volatile int state;

/* It prepares an argument, and is longer than the function that does the work. */
__attribute__((__noipa__)) int step(int x)
{
	state += x;
	state *= x;
	state -= x;
	state ^= x;
	state |= x;
	return state;
}

noinline int shared_read(int fd)
{
	fd = step(fd);
	fd = step(fd + 1);
	return step(fd + 2) + 1;
}

/* It has a body, which the system call does not run. */
always_inline int do_fsync(int fd)
{
	fd = step(fd + 3);
	fd = step(fd + 4);
	fd = step(fd + 5);
	return step(fd + 6) + 1;
}
extern int do_fsync(int fd);

int other_fsync(int fd)
{
	return do_fsync(fd) + 2;
}

long __x64_sys_read(const int *regs)
{
	return shared_read(step(*regs));
}

long __x64_sys_fsync(const int *regs)
{
	return do_fsync(*regs);
}

long __x64_sys_newstat(const int *regs)
{
	step(regs[0]);
	return shared_read(regs[1]);
}

long __x64_sys_stat(const int *regs)
{
	return *regs;
}

#define ONE(n)                  \
	int many_##n(void)      \
	{                       \
		return step(n); \
	}
#define FIVE(n, a, b, c, d, e) ONE(n##a) ONE(n##b) ONE(n##c) ONE(n##d) ONE(n##e)
#define TEN(n) FIVE(n, 0, 1, 2, 3, 4) FIVE(n, 5, 6, 7, 8, 9)

TEN(1)
TEN(2)
