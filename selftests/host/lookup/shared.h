/* SPDX-License-Identifier: GPL-2.0-only */

#define noinline __attribute__((__noinline__))
#define always_inline inline __attribute__((__always_inline__))

int step(int x);
__attribute__((__cold__)) void complain(int x);

static always_inline int in_header(int x)
{
	return step(x + 3) + 1; /* @header */
}
