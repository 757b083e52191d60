// SPDX-License-Identifier: GPL-2.0-only
/* Exceptions, and C++ names. */
#include <dlfcn.h>

#include "common.h"

namespace shapes
{
struct Box {
	NOINLINE void grow(int by)
	{
		sink += by;
	}
	NOINLINE void grow(double by)
	{
		sink -= by;
	}
	NOINLINE void shrink()
	{
		sink--;
	}
};

template <typename T> static T twice(T value)
{
	return 2 * value;
}
} // namespace shapes

static void names()
{
	shapes::Box box;

	box.grow(1);
	box.grow(2);
	box.grow(0.5);
	box.shrink();
	sink = shapes::twice(3);
}

static void lambda()
{
	[](int value) { sink = value; }(1);
}

static NOINLINE void after()
{
	volatile char room[2000];

	room[0] = room[1] = 0;
}

struct Guard {
	NOINLINE ~Guard()
	{
		puts("cleaned");
	}
};

static NOINLINE void thrower()
{
	throw 7;
}

static NOINLINE void middle()
{
	Guard guard;

	thrower();
}

static NOINLINE void throws()
{
	for (int i = 0; i < 3; i++) {
		try {
			middle();
		} catch (int value) {
			printf("caught %d\n", value);
		}
		after();
	}
}

static INLINE void inlined_thrower()
{
	throw 8;
}

static INLINE void inlined_catcher()
{
	try {
		inlined_thrower();
	} catch (...) {
		after();
	}
}

static NOINLINE void inlined_throws()
{
	for (int i = 0; i < 3; i++) {
		try {
			inlined_thrower();
		} catch (int) {
		}
		after();
	}
	for (int i = 0; i < 3; i++)
		inlined_catcher();
	after();
}

static void load_fails()
{
	try {
		if (!dlopen("/no/such.so", RTLD_NOW))
			throw 9;
	} catch (int) {
		puts(dlerror());
	}
}

/* As a plugin of a C program. */
extern "C" void run()
{
	throws();
}

int main(int argc, char **argv)
{
	SCENE(names);
	SCENE(lambda);
	SCENE(throws);
	SCENE(inlined_throws);
	SCENE(load_fails);
	return 0;
}
