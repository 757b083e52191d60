// SPDX-License-Identifier: GPL-2.0-only
/* A tiny recursive function. With -DBARE, its hooks only read the clock. */
#include <stdio.h>
#include <stdlib.h>

#ifdef BARE
static volatile unsigned long long ticks;

void __cyg_profile_func_enter(void *function, void *site)
{
	ticks = __builtin_ia32_rdtsc();
}

void __cyg_profile_func_exit(void *function, void *site)
{
	ticks = __builtin_ia32_rdtsc();
}
#else
static int fib(int n)
{
	return n < 2 ? n : fib(n - 1) + fib(n - 2);
}

int main(int argc, char **argv)
{
	printf("%d\n", fib(atoi(argv[1])));
	return 0;
}
#endif
