// SPDX-License-Identifier: GPL-2.0-only
/*
 * Takes requests of two words, TARGET COUNT, from its arguments or else from
 * standard input, and prints the last result of each.
 */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "targets.h"

#define NR_THREADS 50

static pthread_barrier_t together;

static void *worker(void *unused)
{
	pthread_barrier_wait(&together);
	for (int i = 0; i < 4; i++)
		branches(i);
	return NULL;
}

static long threads(long i)
{
	pthread_t ids[NR_THREADS];

	pthread_barrier_init(&together, NULL, NR_THREADS);
	for (int n = 0; n < NR_THREADS; n++)
		pthread_create(&ids[n], NULL, worker, NULL);
	for (int n = 0; n < NR_THREADS; n++)
		pthread_join(ids[n], NULL);
	return i;
}

/* Leaves a child that lives as long as the server, and returns its pid. */
static long spawns(long i)
{
	pid_t pid = fork();

	if (pid)
		return pid;
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	for (;;)
		pause();
}

static long spawns_traced(long i)
{
	return ptrace(PTRACE_SEIZE, (pid_t)spawns(i), NULL, NULL);
}

/* Starts a traced program, as gdb's "run" does. */
static long debugs(long i)
{
	pid_t pid = vfork();

	if (!pid) {
		ptrace(PTRACE_TRACEME, 0, NULL, NULL);
		usleep(1000);
		execl("/bin/true", "true", NULL);
		_exit(1);
	}
	waitpid(pid, NULL, 0);
	ptrace(PTRACE_CONT, pid, NULL, NULL);
	return waitpid(pid, NULL, 0) == pid;
}

#define TARGET(fn) .name = #fn, .function = fn

static const struct {
	const char *name;
	target_fn *function;
} targets[] = {
	{ TARGET(branches) },
	{ TARGET(burns) },
	{ TARGET(counted) },
	{ TARGET(counted_call) },
	{ TARGET(counted_rally) },
	{ TARGET(debugs) },
	{ TARGET(decode) },
	{ TARGET(execs) },
	{ TARGET(exits_thread) },
	{ TARGET(forks) },
	{ TARGET(inlines) },
	{ TARGET(jumps) },
	{ TARGET(naps) },
	{ TARGET(orders) },
	{ TARGET(pads) },
	{ TARGET(parks) },
	{ TARGET(rallies) },
	{ TARGET(recurses) },
	{ TARGET(signals) },
	{ TARGET(spawns) },
	{ TARGET(spawns_traced) },
	{ TARGET(tail_calls) },
	{ TARGET(threads) },
	{ TARGET(unlinks) },
	{},
};

static void serve(const char *name, long count)
{
	long result = 0;
	int n = 0;

	while (strcmp(targets[n].name, name))
		if (!targets[++n].name)
			exit(2);
	for (long i = 0; i < count; i++)
		result = targets[n].function(i);
	printf("%s %ld\n", name, result);
	fflush(stdout);
}

int main(int argc, char **argv)
{
	char name[32];
	long count;

	for (int i = 1; i + 1 < argc; i += 2)
		serve(argv[i], atol(argv[i + 1]));
	while (argc == 1 && scanf("%31s %ld", name, &count) == 2)
		serve(name, count);
	return 0;
}
