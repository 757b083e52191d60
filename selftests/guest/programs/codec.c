// SPDX-License-Identifier: GPL-2.0-only
/* A shared library. */
#include "common.h"

long decode(long i)
{
	step(); /* @decode_first */
	if (i % 2)
		left(); /* @decode_odd */
	step(); /* @decode_last */
	return sink;
}
