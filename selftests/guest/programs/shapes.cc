// SPDX-License-Identifier: GPL-2.0-only
/* C++ names, and exceptions. */
#include <cstdio>
#include <unistd.h>

#include "common.h"

namespace shapes
{
struct Box {
	NOINLINE Box();
	void grow(int by);
	void grow(double by);
	long area() const;

	long size;
};

Box::Box()
{
	step(); /* @box_new */
	size = sink;
}

NOINLINE void Box::grow(int by)
{
	left(); /* @grow_int */
	size += by;
}

NOINLINE void Box::grow(double by)
{
	right(); /* @grow_double */
	size *= by;
}

NOINLINE long Box::area() const
{
	step(); /* @box_area */
	return size * size;
}

template <typename T> NOINLINE T twice(T value)
{
	step(); /* @twice */
	return 2 * value;
}
} // namespace shapes

struct Guard {
	NOINLINE ~Guard()
	{
		sink += 100;
	}
};

static NOINLINE void throw_if(int wanted)
{
	if (wanted)
		throw wanted;
}

static NOINLINE void thrown_through(int i)
{
	step(); /* @through_first */
	throw_if(i % 2); /* @through_throw */
	left(); /* @through_last */
	sink++;
}

static NOINLINE void guarded(int i)
{
	Guard guard;

	thrown_through(i); /* @guarded_call */
	right(); /* @guarded_last */
}

static NOINLINE void catches(int i)
{
	try {
		guarded(i); /* @catches_try */
	} catch (int) {
		left(); /* @catches_caught */
	}
	usleep(30000); /* @catches_after */
	sink++;
}

int main()
{
	shapes::Box box;

	for (int i = 0; i < 3; i++)
		box.grow(i);
	box.grow(1.5);
	sink += box.area();
	sink += shapes::twice<int>(sink);
	sink += shapes::twice<long>(sink);
	for (int i = 0; i < 6; i++)
		catches(i);
	printf("%ld\n", sink);
}
