// SPDX-License-Identifier: GPL-2.0-only
/* Exceptions that pass through measured functions, and end in them. */
#include <stdexcept>

#include "scene.h"

static long destroyed;
static volatile int caught;

struct guard {
	~guard()
	{
		destroyed++;
	}
};

__apart long thrower(long n)
{
	if (n % 4 == 1)
		throw std::runtime_error("one");
	if (n % 4 == 2)
		throw n;
	if (n % 4 == 3)
		throw 'c';
	return sink = n;
}

__apart long jumps(long n)
{
	sink = n;
	return thrower(n);
}

__apart long passes(long n)
{
	guard held;

	jumps(n);
	sink = 1; /* @passed */
	return n;
}

__apart long catches(long n)
{
	try {
		passes(n);
	} catch (const std::exception &error) {
		sink = *error.what(); /* @caught_error */
	} catch (long number) {
		caught = number; /* @caught_long */
	} catch (...) {
		sink = 0; /* @rethrows */
		throw;
	}
	sink += 1; /* @after_catch */
	return sink;
}

static void throws(void)
{
	long sum = 0;

	for (long i = 0; i < 100; i++) {
		try {
			sum += catches(i);
		} catch (char letter) {
			sum += letter;
		}
	}
	printf("%ld %ld\n", sum + caught, destroyed);
}

int main(int argc, char **argv)
{
	static const struct scene scenes[] = { SCENE(throws) };

	return run_scene(scenes, argv);
}
