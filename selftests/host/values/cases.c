// SPDX-License-Identifier: GPL-2.0-only
/* Functions that drive() calls with known arguments. test_values.py lists them. */
#include <stdbool.h>
#include <stddef.h>

#define keep __attribute__((__noinline__))
#define pasted inline __attribute__((__always_inline__))

/* In other.c, so the compiler cannot tell what they do. */
struct hidden;
struct twofold;
struct nowhere;
extern struct hidden *hidden;
long work(long n);
void touch(void *p);

enum color {
	RED,
	GREEN = 5,
	BLUE = -2
};

typedef const volatile unsigned short port_t;

struct id {
	unsigned int val;
};

struct node {
	char tag[4];
	const unsigned char *name;
	struct node *next;
	port_t port;
	union {
		int whole;
		struct {
			signed char low, high;
		};
	};
	unsigned int flag : 1, wide : 17;
	int narrow : 5;
	enum color color;
	bool ready;
	short grid[2][3];
	struct id ids[2];
	double weight;
	void *opaque;
	char text[];
};

struct halves {
	int low, high;
};

struct mixed {
	double ratio;
	long count;
};

struct large {
	long a, b, c;
};

keep int members(struct node *node, const char *label, long *position)
{
	return work(node->port + *label + *position) + 1;
}

keep long scalars(signed char c, unsigned short s, int i, unsigned long l,
		  bool b, enum color color, int seventh, long eighth)
{
	return work(c + s + i + l + b + color + seventh + eighth) - 1;
}

keep struct large by_value(double d, struct halves h, struct mixed m,
			   struct large big, struct id user, int last)
{
	big.a = work(d + h.low + h.high + m.ratio + m.count + big.b + big.c +
		     user.val + last);
	return big;
}

keep int assigned(int n, int m)
{
	n += 100;
	m = n;
	return work(m) + 1;
}

keep int swapped(int a, int b)
{
	int was = a;

	a = b;
	b = was;
	return work(a - 2 * b) + 1;
}

keep int addressed(int n)
{
	touch(&n);
	return n;
}

keep int ignoring(int unused, int n)
{
	return work(n) + 1;
}

keep int overwriting(int n, int m)
{
	n = 5;
	return work(n * m) + 1;
}

struct gap {
	float ratio;
	int : 8;
};

keep int after_gap(struct gap gap, int n)
{
	return work(gap.ratio + n) + 1;
}

keep __attribute__((__ms_abi__)) int foreign(int first, int second)
{
	return work(first - second) + 1;
}

keep int declared(struct hidden *h, struct twofold *two, struct nowhere *no)
{
	return work(h != NULL) + work(two != NULL) + work(no != NULL);
}

static keep int cloned(int constant, int n)
{
	return work(n * constant) + constant;
}

int heard;

static keep int unheeded(int unused, const struct halves *h, int n)
{
	heard = work(h->high + n);
	return heard * 3;
}

/* clang gives the callers the constant, and returns nothing. */
static keep int steady(int n)
{
	heard = work(n);
	return -22;
}

static keep int private(int n)
{
	return work(n) + 1;
}

int split(int n, long size)
{
	if (__builtin_expect(n > 0, 1))
		return 0;
	size += work(n) * work(size) + work(2) * work(3) + work(4) * work(5);
	size += work(size) * work(6) + work(7) * work(8) + work(9) * work(10);
	return size + work(n) ? -28 : -5;
}

static pasted long copied(struct node *node, long n)
{
	n += 7;
	node->whole++;
	return work(n) + work(node->whole);
}

keep long host(struct node *node, long n)
{
	long sum = copied(node, work(n));

	sum += work(0);
	return sum + copied(node->next, 40);
}

static pasted void lent(long n)
{
	n += 5;
	touch(&n);
}

static pasted void overwritten(long a, long b)
{
	a = b;
	work(work(a));
}

keep void lender(void)
{
	for (int i = 0; i < work(2); i++)
		lent(work(i));
	for (int i = 0; i < work(2); i++)
		overwritten(work(14) + i, i);
}

static pasted long bumped(struct large *large, long n)
{
	large->a += 4;
	return work(work(4) + large->b + n);
}

keep long bumper(struct large *large)
{
	return bumped(large, work(39)) + 1;
}

keep long tail(long n)
{
	return work(n);
}

keep const char *naming(int n)
{
	return work(n) ? "some" : "none";
}

keep unsigned char small(int n)
{
	return work(n) + 1;
}

keep void nothing(void)
{
	work(work(0));
}

void drive(void)
{
	static struct node second = { .name = (const unsigned char *)"second",
				      .whole = 50 };
	static struct node first = {
		.tag = "abcd",
		.name = (const unsigned char *)"first one",
		.next = &second,
		.port = 65000,
		.whole = 0xfe03,
		.flag = 1,
		.wide = 100000,
		.narrow = -3,
		.color = BLUE,
		.ready = true,
		.grid = { { 1, 2, 3 }, { 4, 5, -6 } },
		.ids = { { 7 }, { 8 } },
	};
	int (*volatile unseen)(int n, long size) = split;
	struct halves halves = { -1, 2 };
	long positions[] = { 4096, -9 };

	members(&first, "label", positions);
	scalars(-3, 65535, -70000, -1UL, true, GREEN, -7, 1L << 40);
	by_value(0.5, halves, (struct mixed){ 0.25, 33 },
		 (struct large){ 4, 5, 6 }, (struct id){ 1000 }, 77);
	work(assigned(1, 2) + addressed(12) + ignoring(13, 14));
	work(overwriting(17, 18) + after_gap((struct gap){ 1 }, 19));
	work(foreign(15, 16) + declared(hidden, NULL, NULL));
	work(cloned(3, work(21)) + cloned(3, work(22)));
	touch(&halves);
	unheeded(work(1), &halves, work(31));
	unheeded(work(2), &halves, work(32));
	work(unseen(1, 10) + unseen(-1, 20));
	work(split(work(-2), work(30)));
	work(host(&first, 9) + tail(17));
	work(*naming(1) + small(510));
	work(swapped(1, 2));
	work(steady(work(1)) + private(work(23)));
	work(bumper(&(struct large){ 70 }));
	lender();
	nothing();
}
