// SPDX-License-Identifier: GPL-2.0-only
/*
 * Makes the calls that IBM XL's -qfunctrace would: no exit hook on a throw, and
 * a catch hook in each handler but catch (...).
 */
#include "common.h"

extern "C" {
typedef void hook(const char *function, const char *file, int line, void **id);
hook __func_trace_enter, __func_trace_exit, __func_trace_catch;
}

#define ENTER()          \
	static void *id; \
	__func_trace_enter(__func__, "xl.cc", __LINE__, &id)
#define EXIT() __func_trace_exit(__func__, "xl.cc", __LINE__, &id)
#define CATCH() __func_trace_catch(__func__, "xl.cc", __LINE__, &id)

static NOINLINE void leaf()
{
	ENTER();
	sink++;
	EXIT();
}

static void thrower()
{
	ENTER();
	throw 1;
}

static NOINLINE void recurse(int depth)
{
	ENTER();
	if (depth == 2) {
		try {
			recurse(1);
		} catch (int) {
			CATCH();
			leaf();
		}
	} else {
		thrower();
	}
	EXIT();
}

int main()
{
	ENTER();
	for (int i = 0; i < 3; i++) {
		recurse(2);
		try {
			recurse(1);
		} catch (...) {
		}
		leaf();
	}
	EXIT();
}
