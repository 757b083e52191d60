// SPDX-License-Identifier: GPL-2.0-only
/* What real programs do, with known numbers of calls. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#include "common.h"

static char **args;
static sigjmp_buf landing;

static NOINLINE void f(void)
{
	sink++;
}

static void repeat(int times)
{
	while (times--)
		f();
}

static int fib(int n)
{
	return n < 2 ? n : fib(n - 1) + fib(n - 2);
}

static void plain(void)
{
	errno = EDOM;
	repeat(3);
	f();
	printf("%d %d\n", fib(10), errno == EDOM);
}

static void tiny(void)
{
	printf("%d\n", fib(atoi(args[2])));
}

static void nap(long ms)
{
	nap_ms(ms);
}

static void naps(void)
{
	nap(20);
	nap_ms(30);
	nap(60);
}

static void long_nap(void)
{
	nap(4400);
}

static NOINLINE UNHOOKED void spin(void)
{
	for (int i = 0; i < 100; i++)
		sink = sink * 3 + 1;
}

static NOINLINE void spin_hooked(void)
{
	spin();
}

static NOINLINE void with_hooks(void)
{
	for (int i = 0; i < 2000; i++)
		spin_hooked();
}

static NOINLINE void without_hooks(void)
{
	for (int i = 0; i < 2000; i++)
		spin();
}

/* The same work twice. */
static void busy(void)
{
	with_hooks();
	without_hooks();
}

static NOINLINE void dive(int depth)
{
	if (!depth)
		siglongjmp(landing, 1);
	dive(depth - 1);
	sink++;
}

static INLINE void inlined_dive(void)
{
	dive(2);
}

static INLINE void inlined_jump(void)
{
	siglongjmp(landing, 1);
}

/* Its frame reaches further down than those that were jumped out of. */
static NOINLINE void roomy(void)
{
	volatile char room[2000];

	room[sink % sizeof(room)] = 1;
}

static void jumps(void)
{
	for (volatile int i = 0; i < 3; i++) {
		if (!sigsetjmp(landing, 0))
			inlined_dive();
		roomy();
		if (!sigsetjmp(landing, 0))
			inlined_jump();
		f();
	}
}

static void forks(void)
{
	pid_t pid;

	repeat(3);
	pid = args[2] ? syscall(SYS_fork) : fork();
	if (pid)
		waitpid(pid, NULL, 0);
	else
		repeat(2);
	printf("%s %d\n", pid ? "parent" : "child", getpid());
}

static void execs(void)
{
	repeat(2);
	execvp(args[2], args + 2);
}

static void spawns(void)
{
	pid_t pid = fork();

	if (!pid)
		execlp("true", "true", NULL);
	waitpid(pid, NULL, 0);
	f();
}

static void leave_thread(void)
{
	pthread_exit(NULL);
}

static void *worker(void *leaves)
{
	repeat(1000);
	if (leaves)
		leave_thread();
	return NULL;
}

static void threads(void)
{
	pthread_t ids[8];

	for (int round = 0; round < 50; round++) {
		for (long i = 0; i < 8; i++)
			pthread_create(&ids[i], NULL, worker, (void *)(i % 2));
		for (int i = 0; i < 8; i++)
			pthread_join(ids[i], NULL);
	}
}

static volatile sig_atomic_t nr_signals;

static void handler(int signal)
{
	f();
	nr_signals++;
}

static void jumping_handler(int signal)
{
	siglongjmp(landing, 1);
}

static UNHOOKED void set_timer(long us)
{
	struct itimerval timer = { { 0, us }, { 0, us } };

	setitimer(ITIMER_REAL, &timer, NULL);
}

/* Most of these signals land inside a hook. */
static void storm(void)
{
	long calls = 0;

	signal(SIGALRM, handler);
	set_timer(100);
	for (; nr_signals < 1000; calls++)
		f();
	set_timer(0);
	printf("%ld %d\n", calls, nr_signals);
}

static void storm_of_jumps(void)
{
	signal(SIGALRM, jumping_handler);
	if (!sigsetjmp(landing, 1))
		set_timer(200);
	if (++nr_signals < 300)
		for (;;)
			repeat(2);
	signal(SIGALRM, SIG_IGN);
	roomy();
}

static NOINLINE void raiser(int signal)
{
	raise(signal);
	roomy();
}

/* The handlers' frames are above those of the calls that they interrupt. */
static void signal_stack(void)
{
	char room[65536];
	stack_t stack = { .ss_sp = room, .ss_size = sizeof(room) };
	struct sigaction action = { .sa_flags = SA_ONSTACK };

	sigaltstack(&stack, NULL);
	action.sa_handler = handler;
	sigaction(SIGUSR1, &action, NULL);
	action.sa_handler = jumping_handler;
	sigaction(SIGUSR2, &action, NULL);
	raiser(SIGUSR1);
	if (!sigsetjmp(landing, 1))
		raiser(SIGUSR2);
	f();
}

static void dies(void)
{
	repeat(5);
	nap_ms(20);
	if (!strcmp(args[2], "exit"))
		exit(3);
	if (!strcmp(args[2], "_exit"))
		_exit(4);
	raise(atoi(args[2]));
}

static void plugins(void)
{
	for (char **path = args + 2; *path; path++) {
		void *handle = dlopen(*path, RTLD_NOW);
		void (*run)(void);

		run = dlsym(handle, "run");
		printf("%p\n", (void *)run);
		run();
		dlclose(handle);
	}
}

static UNHOOKED int fork_here(struct dl_phdr_info *info, size_t size, void *arg)
{
	if (fork())
		return 1;
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	f();
	_exit(0);
}

/* The child gets the loader's lock held, as if another thread had it. */
static void forks_in_loader(void)
{
	dl_iterate_phdr(fork_here, NULL);
	alarm(10);
	wait(NULL);
}

static void moves(void)
{
	void (*run)(void);

	run = dlsym(dlopen(args[2], RTLD_NOW), "run");
	if (!chdir("/"))
		run();
}

static NOINLINE void descend(int depth)
{
	if (depth)
		descend(depth - 1);
	sink++;
}

static void deep(void)
{
	descend(atoi(args[2]));
	f();
}

static void branch_right(int depth);

static void branch_left(int depth)
{
	if (depth) {
		branch_left(depth - 1);
		branch_right(depth - 1);
	}
}

static void branch_right(int depth)
{
	sink++;
	branch_left(depth);
}

static void *brancher(void *unused)
{
	branch_left(60);
	return NULL;
}

/* Ends while another thread is making a new path with each call. */
static void abandons(void)
{
	pthread_t id;

	pthread_create(&id, NULL, brancher, NULL);
	while (sink < 3000)
		nap_ms(1);
}

static ucontext_t outside, inside;

static void yield(void)
{
	swapcontext(&inside, &outside);
}

static void coroutine(void)
{
	for (int i = 0; i < 10; i++)
		yield();
}

static void coroutines(void)
{
	static char stack[65536];

	getcontext(&inside);
	inside.uc_stack = (stack_t){ .ss_sp = stack, .ss_size = sizeof(stack) };
	inside.uc_link = &outside;
	makecontext(&inside, coroutine, 0);
	for (int i = 0; i < 11; i++) {
		swapcontext(&outside, &inside);
		f();
	}
}

/* The child stays until its standard input ends. */
static void lingers(void)
{
	int ready[2];
	char byte;

	if (pipe(ready) || fork()) {
		close(ready[1]);
		sink = read(ready[0], &byte, 1);
		return;
	}
	f();
	close(ready[1]);
	close(STDOUT_FILENO);
	close(STDERR_FILENO);
	sink = read(STDIN_FILENO, &byte, 1);
}

/* As a daemon does. Its next file gets a number that the library may have had. */
static void closes_all(void)
{
	FILE *file;

	repeat(2);
	closefrom(0);
	file = fopen(args[2], "w");
	repeat(3);
	if (!fork()) {
		repeat(4);
		_exit(0);
	}
	wait(NULL);
	fputs("its own", file);
}

/* A wild write, into the first records after the header. */
static void scribbles(void)
{
	FILE *maps = fopen("/proc/self/maps", "r");
	char line[512];

	f();
	while (fgets(line, sizeof(line), maps))
		if (strstr(line, "memfd:linetimes"))
			memset((void *)strtoul(line, NULL, 16), 0xa5, 1024);
	raise(SIGKILL);
}

int main(int argc, char **argv)
{
	args = argv;
	SCENE(plain);
	SCENE(tiny);
	SCENE(naps);
	SCENE(jumps);
	SCENE(forks);
	SCENE(forks_in_loader);
	SCENE(execs);
	SCENE(spawns);
	SCENE(threads);
	SCENE(storm);
	SCENE(storm_of_jumps);
	SCENE(signal_stack);
	SCENE(dies);
	SCENE(plugins);
	SCENE(moves);
	SCENE(deep);
	SCENE(abandons);
	SCENE(coroutines);
	SCENE(lingers);
	SCENE(closes_all);
	SCENE(long_nap);
	SCENE(busy);
	SCENE(scribbles);
	return 0;
}
