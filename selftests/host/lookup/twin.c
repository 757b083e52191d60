// SPDX-License-Identifier: GPL-2.0-only

#include "shared.h"

static noinline int twin(int x)
{
	return step(x) + 10; /* @second_twin */
}

noinline int third_host(int x)
{
	return twin(x) + in_header(x) + 11;
}
