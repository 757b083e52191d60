// SPDX-License-Identifier: GPL-2.0-only
/*
 * Reach one function over and over, and print the nanoseconds that a call took
 * in the quickest round, which no tick or deferred free has spoilt, and in the
 * round that a tenth are quicker than.
 */
#define _GNU_SOURCE
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/timerfd.h>
#include <time.h>
#include <unistd.h>

#define MAX_THREADS 64

struct workload {
	const char *name;
	void (*call)(int zero_fd, int n);
};

static const struct workload *workload;
static int calls, rounds, threads;
static pthread_barrier_t round_start;
static uint64_t *round_ns; /* [threads][rounds] */

static void unlink_missing(int zero_fd, int n)
{
	if (!unlink("missing") || errno != ENOENT)
		err(1, "unlink");
}

static void read_zero(int zero_fd, int n)
{
	char byte;

	if (read(zero_fd, &byte, 1) != 1)
		err(1, "/dev/zero");
}

/* A new name is sure to send an OPEN. One that fails leaves the server as it was. */
static void open_missing(int zero_fd, int n)
{
	static int serial;
	char name[16];

	snprintf(name, sizeof(name), "%08d", serial++);
	if (open(name, O_RDONLY) >= 0 || errno != ENOENT)
		err(1, "%s", name);
}

static __attribute__((noipa)) int mix(int value, int with)
{
	return value * 31 + with;
}

/* It has no branch, so a call hits each of its probes once. */
static __attribute__((noipa)) int user_lines(int value)
{
	value = mix(value, 1);
	value = mix(value, 2);
	value = mix(value, 3);
	value = mix(value, 4);
	value = mix(value, 5);
	value = mix(value, 6);
	value = mix(value, 7);
	value = mix(value, 8);
	return value + 1;
}

static void call_user_lines(int zero_fd, int n)
{
	user_lines(n);
}

static int question[2], answer[2];

static void pass_byte(int to, int from)
{
	char byte = 0;

	if (write(to, &byte, 1) != 1 || read(from, &byte, 1) != 1)
		err(1, "pipe");
}

static void *echo(void *unused)
{
	for (;;)
		pass_byte(answer[1], question[0]);
	return NULL;
}

/* On one CPU and under SCHED_FIFO: two sleeps, two wake-ups and two switches. */
static void round_trip(int zero_fd, int n)
{
	static pthread_t thread;
	char byte;

	if (!thread && (pipe(question) || pipe(answer) ||
			pthread_create(&thread, NULL, echo, NULL) ||
			read(answer[0], &byte, 1) != 1))
		err(1, "echo");
	pass_byte(question[1], answer[0]);
}

/* The timer's interrupt comes during the loop. */
static void interrupt(int zero_fd, int n)
{
	const struct itimerspec soon = { .it_value.tv_nsec = 3000 };
	static int timer;

	timer = timer ?: timerfd_create(CLOCK_MONOTONIC, 0);
	if (timerfd_settime(timer, 0, &soon, NULL))
		err(1, "timerfd");
	for (int i = 0; i < 1000; i++)
		mix(i, n);
}

/* One call that works for milliseconds. */
static void read_random(int zero_fd, int n)
{
	static char bytes[1 << 18];
	static int fd;

	fd = fd ?: open("/dev/urandom", O_RDONLY);
	if (read(fd, bytes, sizeof(bytes)) != sizeof(bytes))
		err(1, "/dev/urandom");
}

static const struct workload workloads[] = {
	{ "do_unlinkat", unlink_missing }, { "vfs_read", read_zero },
	{ "nfsd4_open", open_missing },	   { "user_lines", call_user_lines },
	{ "round_trip", round_trip },	   { "interrupt", interrupt },
	{ "long_read", read_random },	   {}
};

static uint64_t now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000000ULL + now.tv_nsec;
}

static void *run_rounds(void *result)
{
	int zero_fd = open("/dev/zero", O_RDONLY);
	uint64_t *ns = result;

	for (int round = 0; round < rounds; round++) {
		uint64_t start_ns;

		pthread_barrier_wait(&round_start);
		start_ns = now_ns();
		for (int n = 0; n < calls; n++)
			workload->call(zero_fd, n);
		ns[round] = now_ns() - start_ns;
	}
	return NULL;
}

static int compare_ns(const void *a, const void *b)
{
	const uint64_t *a_ns = a, *b_ns = b;

	return (*a_ns > *b_ns) - (*a_ns < *b_ns);
}

/* A round lasts as long as its slowest thread. */
static void print_times(void)
{
	for (int i = rounds; i < threads * rounds; i++)
		if (round_ns[i] > round_ns[i % rounds])
			round_ns[i % rounds] = round_ns[i];
	qsort(round_ns, rounds, sizeof(*round_ns), compare_ns);
	printf("%.1f %.1f\n", (double)round_ns[0] / calls,
	       (double)round_ns[rounds / 10] / calls);
}

int main(int argc, char **argv)
{
	pthread_t thread[MAX_THREADS];

	if (argc != 5)
		errx(2, "usage: workload FUNCTION CALLS ROUNDS THREADS");
	for (workload = workloads; workload->name; workload++)
		if (!strcmp(workload->name, argv[1]))
			break;
	if (!workload->name)
		errx(2, "%s: no such workload", argv[1]);
	calls = atoi(argv[2]);
	rounds = atoi(argv[3]);
	threads = atoi(argv[4]);
	if (calls < 1 || rounds < 1 || threads < 1 || threads > MAX_THREADS)
		errx(2, "a count is out of range");

	round_ns = calloc(rounds, threads * sizeof(*round_ns));
	if (!round_ns)
		err(1, "calloc");
	pthread_barrier_init(&round_start, NULL, threads);
	for (int i = 0; i < threads; i++) {
		errno = pthread_create(&thread[i], NULL, run_rounds,
				       &round_ns[i * rounds]);
		if (errno)
			err(1, "pthread_create");
	}
	for (int i = 0; i < threads; i++)
		pthread_join(thread[i], NULL);
	print_times();
	return 0;
}
