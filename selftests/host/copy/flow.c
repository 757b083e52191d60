// SPDX-License-Identifier: GPL-2.0-only
/* The ways in which compiled code gets from one line to the next. */
#define _GNU_SOURCE
#include <execinfo.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <unistd.h>

#include "scene.h"

__apart long branches(long n)
{
	sink = n; /* @first */
	if (n % 10 == 0)
		sink += 2; /* @rare */
	for (long i = 0; i < n % 4; i++)
		sink += i; /* @loop */
	return n + 1;
}

__apart long fib(long n)
{
	long a, b;

	if (n < 2)
		return n;
	a = fib(n - 1); /* @fib_left */
	b = fib(n - 2);
	sink = a; /* @fib_after */
	return a + b + sink - a;
}

__apart long table(long n)
{
	switch (n % 7) {
	case 0:
		sink += 3; /* @case0 */
		break;
	case 1:
		sink ^= 5; /* @case1 */
		break;
	case 2:
		sink *= 7;
		break;
	case 3:
		sink -= n;
		break;
	case 4:
		sink >>= 1;
		break;
	case 5:
		sink |= 64; /* @case5 */
		break;
	}
	return sink;
}

__apart long interpret(const char *code)
{
	static const void *const labels[] = { &&add, &&twice, &&end };

	sink = 0;
	goto *labels[*code++ - '0'];
add:
	sink += 1; /* @op_add */
	goto *labels[*code++ - '0'];
twice:
	sink *= 2; /* @op_twice */
	goto *labels[*code++ - '0'];
end:
	return sink;
}

static jmp_buf landing;

__apart void jumper(long n)
{
	sink = n;
	if (n % 4 == 0)
		longjmp(landing, 1);
	sink = 1; /* @not_jumped */
}

__apart void lander(long n)
{
	if (setjmp(landing))
		sink = 2; /* @landed */
	else
		jumper(n);
	sink = 3; /* @lander_end */
}

__apart void naps(void)
{
	sink = 1; /* @before_nap */
	usleep(20000); /* @nap */
	sink = 2; /* @after_nap */
}

static void mixture(void)
{
	long sum = fib(15) + interpret("0101010102");

	for (long i = 0; i < 700; i++) {
		sum += branches(i);
		sum += table(i);
		lander(i);
	}
	naps();
	printf("%ld\n", sum);
	exit(3);
}

__apart long sleeper(long us)
{
	usleep(us);
	sink = us;
	return us + 1;
}

__apart long tail(long n)
{
	sink = n;
	return sleeper(n * 1000); /* @tail */
}

__apart long odd(long n);

__apart long even(long n)
{
	if (!n)
		return 1;
	sink = n;
	return odd(n - 1);
}

__apart long odd(long n)
{
	if (!n)
		return 0;
	sink = -n;
	return even(n - 1);
}

__apart long eight(long a, long b, long c, long d, long e, long f, long g,
		   long h)
{
	sink = a;
	return a + 2 * b + 3 * c + 4 * d + 5 * e + 6 * f + 7 * g + 8 * h;
}

__apart long passes_eight(long a, long b, long c, long d, long e, long f,
			  long g, long h)
{
	sink = b;
	return eight(b, a, c, d, e, f, h, g);
}

static void tail_call(void)
{
	printf("%ld\n", tail(20));
}

static void tail_chain(void)
{
	printf("%ld\n", even(10000000));
}

static void tail_stack(void)
{
	printf("%ld\n", passes_eight(1, 2, 3, 4, 5, 6, 7, sink + 8));
}

long add_64(long n);
long add_65(long n);
/* clang-format off */
asm(".pushsection .text\n"
	".type add_65, @function\n"
	"add_65: lea 1(%rdi), %rax\n"
	"	jmp 1f\n"
	".size add_65, . - add_65\n"
	".type add_64, @function\n"
	"add_64: mov %rdi, %rax\n"
	"1:	add $64, %rax\n"
	"	ret\n"
	".size add_64, . - add_64\n"
	".popsection");
/* clang-format on */

static void side_entry(void)
{
	printf("%ld %ld\n", add_64(1), add_65(1));
}

__apart void drain(volatile long *left)
{
	do
		left[1]++;
	while (--*left);
}

static void drains(void)
{
	for (int i = 0; i < 10000; i++)
		drain((long[]){ 9, 0 });
}

/* Without the addresses, which differ from run to run. */
__apart void print_stack(void)
{
	void *frames[32];
	int nr = backtrace(frames, 32);
	char **names = backtrace_symbols(frames, nr);

	for (int i = 0; i < nr; i++)
		printf("%.*s\n", (int)strcspn(names[i], "["), names[i]);
	printf("%d of 2\n", backtrace(frames, 2));
}

static void on_fault(int signal)
{
	print_stack();
	_exit(7);
}

__apart void inner(volatile int *pointer)
{
	print_stack();
	*pointer = 1;
	sink = 2;
}

__apart void outer(volatile int *pointer)
{
	inner(pointer);
	sink = 3;
}

__apart void jumps_to_outer(volatile int *pointer)
{
	sink = 4;
	outer(pointer);
}

static void stacks(void)
{
	signal(SIGSEGV, on_fault);
	jumps_to_outer((int *)sink);
	sink = 5;
}

static inline __attribute__((__always_inline__)) void inlined(long n)
{
	sink = n; /* @inlined_first */
	if (n % 5 == 0)
		sink += 7; /* @inlined_rare */
	sink += 1;
}

__apart void host(long n)
{
	sink = 1; /* @host_first */
	inlined(n);
	sink = 2;
	inlined(n + 1);
	sink = 3; /* @host_last */
}

__apart __attribute__((__cold__)) void complain(long n)
{
	sink = n;
}

__apart void has_cold(long n)
{
	if (n % 20 == 0) {
		complain(n); /* @cold */
		complain(n + 1);
		sink = 9;
	}
	sink += n; /* @after_cold */
}

/* gcc puts the test into the callers, and makes a function of the rest. */
long has_part(long n)
{
	if (__builtin_expect(n % 4 != 0, 1))
		return 0;
	printf("%ld ", n); /* @part */
	printf("%ld ", n + 1);
	printf("%ld ", n + 2);
	printf("%ld ", n + 3);
	printf("%ld ", n + 4);
	printf("%ld ", n + 5);
	printf("%ld ", n + 6);
	printf("%ld\n", n + 7);
	return sink;
}

__apart long calls_part(long n)
{
	return has_part(n) + 1;
}

static long (*volatile part_pointer)(long) = has_part;

static void pieces(void)
{
	for (long i = 0; i < 100; i++) {
		host(i);
		has_cold(i);
		calls_part(i);
		part_pointer(i);
	}
}

typedef double vector __attribute__((__vector_size__(32)));

__apart __attribute__((__target__("avx"))) vector scale(vector v, vector by)
{
	v = v * by;
	sink = 1;
	v = v + by;
	sink = 2;
	return v;
}

__apart double floats(double x, long double y)
{
	x = x * 1.5 + 1;
	sink = 1;
	y = y * x + 0.25L;
	sink = 2;
	return x + y;
}

/* Returns the flags as they are one line, and so one stamp, after it has set them. */
__apart long keeps_flags(long flags)
{
	long value = flags;

	asm volatile(
		"lea -128(%%rsp), %%rsp; push %0; popf; lea 128(%%rsp), %%rsp"
		: "+r"(value));
	asm volatile("nop"); /* @between_flags */
	asm volatile(
		"lea -128(%%rsp), %%rsp; pushf; pop %0; cld; lea 128(%%rsp), %%rsp"
		: "+r"(value));
	return value & 0xcd5;
}

/* A thread's first stamp takes the longest way through the library. */
static __attribute__((__target__("avx"))) void *use_registers(void *unused)
{
	vector v = { 1, 2, 3, 4 }, by = { 0.5, 0.25, 0.125, 0.75 }, sum = {};
	double total = 0;
	long wrong = 0;

	for (long i = 0; i < 5000; i++) {
		v = scale(v, by);
		sum += v;
		total += floats(i, i / 3.0L);
		wrong += keeps_flags(i & 0xcd5) != (i & 0xcd5);
	}
	printf("%a %a %a %a %a %ld\n", sum[0], sum[1], sum[2], sum[3], total,
	       wrong);
	return NULL;
}

static void registers(void)
{
	pthread_t thread;

	pthread_create(&thread, NULL, use_registers, NULL);
	pthread_join(thread, NULL);
}

struct item {
	long size;
	const char *name;
};

__apart struct item *find(const char *key, struct item *item, long n)
{
	sink = n;
	if (n == 7)
		usleep(30000); /* @slow */
	return item;
}

__apart void scope(void)
{
	for (long i = 0; i < 5; i++)
		branches(i);
	sink = 0;
}

static void values(void)
{
	static struct item small = { 1, "small" }, big = { 99, "big" };

	for (long i = 0; i < 30; i++) {
		find(i % 3 ? "pear" : "apple", i % 5 ? &small : &big, i);
		branches(i);
	}
	find((char *)8, (struct item *)16, 100);
	scope();
}

static void slowly(void)
{
	for (int i = 0; i < 10; i++)
		naps();
}

/* Unoptimised, this starts with the same bytes as deep_pointed(), in the same page. */
__apart __attribute__((__aligned__(1024))) void deepest(void)
{
	sink = 6;
	usleep(1000);
	sink = 7;
}

static inline __attribute__((__always_inline__)) void deep_inlined(void)
{
	sink = 1;
	deepest(); /* @deep_inlined */
	sink = 2;
}

__apart void deep_pointed(void)
{
	sink = 3;
	deep_inlined(); /* @deep_pointed */
	sink = 4;
}

static void (*volatile deep_pointer)(void) = deep_pointed;

__apart void deep(void)
{
	branches(1);
	deep_pointer(); /* @deep */
	sink = 5;
}

static void *go_deep(void *unused)
{
	for (int i = 0; i < 5000; i++)
		deep();
	return NULL;
}

static void drilled(void)
{
	pthread_t thread;

	for (int i = 1; i < atoi(arguments[2]); i++)
		pthread_create(&thread, NULL, go_deep, NULL);
	go_deep(NULL);
}

int main(int argc, char **argv)
{
	static const struct scene scenes[] = {
		SCENE(mixture),	   SCENE(tail_call),  SCENE(tail_chain),
		SCENE(tail_stack), SCENE(stacks),     SCENE(pieces),
		SCENE(registers),  SCENE(values),     SCENE(slowly),
		SCENE(drilled),	   SCENE(side_entry), SCENE(drains),
	};

	return run_scene(scenes, argv);
}
