// SPDX-License-Identifier: GPL-2.0-only
/* Threads, signals, processes and the loader. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include "scene.h"

__apart long work(long n)
{
	sink = n; /* @work */
	if (n % 10 == 0)
		sink += 2; /* @tenth */
	return n + 1;
}

static void *repeat(void *times)
{
	for (long i = 0; i < (long)times; i++)
		work(i);
	return NULL;
}

/* The arguments are the rounds, the threads in each, and the calls of each thread. */
static void threads(void)
{
	int nr = atoi(arguments[3]);
	pthread_t all[8];

	for (int round = atoi(arguments[2]); round; round--) {
		for (int i = 0; i < nr; i++)
			pthread_create(&all[i], NULL, repeat,
				       (void *)atol(arguments[4]));
		for (int i = 0; i < nr; i++)
			pthread_join(all[i], NULL);
	}
}

static pthread_barrier_t started;

static void say(void *text)
{
	puts(text);
}

__apart void *ends_early(void *exits)
{
	pthread_cleanup_push(say, "cleaned up");
	pthread_barrier_wait(&started); /* @started */
	if (exits)
		pthread_exit(exits);
	pause();
	pthread_cleanup_pop(0);
	return NULL;
}

static void thread_ends(void)
{
	pthread_barrier_init(&started, NULL, 2);
	for (long exits = 0; exits < 2; exits++) {
		pthread_t thread;
		void *result;

		pthread_create(&thread, NULL, ends_early, (void *)exits);
		pthread_barrier_wait(&started);
		if (!exits)
			pthread_cancel(thread);
		pthread_join(thread, &result);
		printf("%p\n", result);
	}
}

#define NR_SIGNALS 300

static volatile long nr_signals, rounds;
static sigjmp_buf escape;
static int escapes;

__apart void handler(int signal)
{
	if (nr_signals == NR_SIGNALS)
		return;
	nr_signals++; /* @handled */
	work(1);
	if (escapes)
		siglongjmp(escape, 1);
}

__apart void spin(void)
{
	while (nr_signals < NR_SIGNALS) {
		work(0);
		rounds++; /* @round */
	}
}

/* The second argument has 's' for a signal stack above the thread's, and 'j' to jump. */
static void signals(void)
{
	struct itimerval timer = { { 0, 200 }, { 0, 200 } };
	struct sigaction action = { .sa_handler = handler,
				    .sa_flags = SA_ONSTACK };
	char memory[1 << 16];
	stack_t stack = { memory, .ss_size = sizeof(memory) };

	/* A signal stack may be set up long after a thread's first stamp. */
	work(1);
	if (strchr(arguments[2], 's'))
		sigaltstack(&stack, NULL);
	escapes = !!strchr(arguments[2], 'j');
	sigaction(SIGALRM, &action, NULL);
	if (!sigsetjmp(escape, 1))
		setitimer(ITIMER_REAL, &timer, NULL);
	spin();
	signal(SIGALRM, SIG_IGN);
	fprintf(stderr, "rounds %ld\n", rounds);
}

/* The handler's stack is higher than that of the call that it interrupts. */
__apart void raises(void)
{
	raise(SIGUSR1);
	sink = 1; /* @raised */
}

static void late_stack(void)
{
	struct sigaction action = { .sa_handler = handler,
				    .sa_flags = SA_ONSTACK };
	char memory[1 << 16];
	stack_t stack = { memory, .ss_size = sizeof(memory) };

	work(1);
	sigaltstack(&stack, NULL);
	sigaction(SIGUSR1, &action, NULL);
	raises();
}

static void report_child(void)
{
	int status;

	wait(&status);
	printf("%#x\n", status);
}

__apart void forks(void)
{
	if (!fork()) {
		repeat((void *)100);
		exit(4);
	}
	report_child(); /* @forked */
}

__apart void vforks(void)
{
	if (!vfork()) {
		execl(arguments[0], "child", "threads", "1", "1", "1000", NULL);
		_exit(1);
	}
	report_child(); /* @vforked */
}

static void processes(void)
{
	repeat((void *)10);
	forks();
	vforks();
	repeat((void *)10);
	execl(arguments[0], "self", "threads", "1", "1", "10000", NULL);
}

__apart void named(const char *name)
{
	sink = *name;
	sink += 1;
}

static void lends(void)
{
	if (!vfork()) {
		named("child");
		_exit(0);
	}
	report_child();
	named("parent");
	if (!fork()) {
		named("forked");
		_exit(0);
	}
	report_child();
	fprintf(stderr, "pid %d\n", getpid());
}

static void dies(void)
{
	repeat((void *)12345);
	raise(atoi(arguments[2]));
}

/* Sends a signal to the tool, and then logs far more than a ring holds. */
static void loses_tool(void)
{
	pid_t tool = getppid();

	repeat((void *)10);
	kill(tool, atoi(arguments[2]));
	repeat((void *)500000);
	puts("went on");
	if (atoi(arguments[2]) == SIGSTOP)
		kill(tool, SIGCONT);
}

static void loads(void)
{
	for (int i = 0; i < 3; i++) {
		void *library = dlopen(arguments[2], RTLD_NOW);
		long (*plugged)(long n) = dlsym(library, "plugged");

		printf("%ld\n", plugged(i));
		dlclose(library);
	}
}

static void looks_up(void)
{
	printf("%d\n", getpgrp() > 0);
}

int main(int argc, char **argv)
{
	static const struct scene scenes[] = {
		SCENE(threads),	   SCENE(thread_ends), SCENE(signals),
		SCENE(late_stack), SCENE(processes),   SCENE(dies),
		SCENE(lends),	   SCENE(loses_tool),  SCENE(loads),
		SCENE(looks_up),
	};

	return run_scene(scenes, argv);
}
