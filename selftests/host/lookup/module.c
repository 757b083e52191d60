// SPDX-License-Identifier: GPL-2.0-only
/* With twin.c, enough of a module to be planned. It is never loaded. */

#include "shared.h"

#define __section(name) __attribute__((__used__, __section__(name)))

static const char name[] __section(".modinfo") = "name=my_mod";

noinline int first_in_text(int x)
{
	step(x); /* @text */
	return step(x) + SALT;
}

noinline __attribute__((__cold__)) int first_in_unlikely(int x)
{
	return step(x) + 2; /* @unlikely */
}

noinline __section(".init.text") int first_in_init(int x)
{
	return step(x) + 3;
}

noinline __section(".noinstr.text") int uninstrumented(int x)
{
	return x + 4;
}

noinline int listed(int x)
{
	return step(x) + 5;
}

static int (*const blacklist)(int) __section("_kprobe_blacklist") = listed;

static noinline int twin(int x)
{
	return step(x) + 6; /* @first_twin */
}

static noinline int cloned(int x, int times)
{
	while (times--)
		x += step(x); /* @cloned */
	return x;
}

noinline int rarely_cold(int x)
{
	if (step(x) == 7) {
		complain(x); /* @cold */
		complain(x + 1);
	}
	return step(x) + 8;
}

static always_inline int only_inlined(int x)
{
	x = step(x); /* @inlined */
	return step(x) + 9;
}

static always_inline int abc(int x)
{
	return step(x + 1) + 1; /* @short_name */
}

static always_inline int only_in_init(int x)
{
	return step(x + 2) + 1;
}

noinline __section(".init.text") int init_host(int x)
{
	return only_in_init(x) + only_inlined(x);
}

noinline int first_host(int x) /* @first_host */
{
	return only_inlined(x) + cloned(x, 30) + twin(x) + in_header(x);
}

noinline int second_host(int x)
{
	return cloned(x, 70) + only_inlined(x) + abc(x);
}
