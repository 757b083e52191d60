// SPDX-License-Identifier: GPL-2.0-only
/* Stops for the tracer, and defines what the cases only declare. */
#include <signal.h>
#include <sys/ptrace.h>
#include <unistd.h>

struct hidden {
	long padding;
	int secret;
};

struct twofold {
	int value;
} twofold;

struct hidden *hidden = &(struct hidden){ .secret = 42 };

void drive(void);

long work(long n)
{
	return n;
}

void touch(void *p)
{
}

int main(void)
{
	if (ptrace(PTRACE_TRACEME, 0, 0, 0))
		return 1;
	raise(SIGSTOP);
	drive();
	_exit(0);
}
