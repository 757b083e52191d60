// SPDX-License-Identifier: GPL-2.0-only
/* busy IDLERS ROUNDS: has threads that wait for work, and later one that computes. */

#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>

static volatile unsigned long sink;
static sem_t never;

static inline __attribute__((always_inline)) void churn(unsigned long n)
{
	while (n--)
		sink = sink * 3 + sink / (n + 1); /* @busy_churn */
}

static void *compute(void *rounds)
{
	long turns = atol(getenv("TURNS") ?: "200000");

	prctl(PR_SET_NAME, "cruncher");
	for (long i = 0; i < (long)rounds; i++)
		churn(turns);
	return NULL;
}

static void *idle(void *odd)
{
	if (odd)
		poll(NULL, 0, -1);
	else
		sem_wait(&never);
	return NULL;
}

/* The computing starts with a line of input, or with its end. */
int main(int argc, char **argv)
{
	pthread_t thread;

	sem_init(&never, 0, 0);
	for (long i = 0; i < atol(argv[1]); i++)
		pthread_create(&thread, NULL, idle, (void *)(i % 2));
	fputs("ready\n", stderr);
	getchar();
	pthread_create(&thread, NULL, compute, (void *)atol(argv[2]));
	return pthread_join(thread, NULL);
}
