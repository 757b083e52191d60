// SPDX-License-Identifier: GPL-2.0-only
/* Built with several values of NAME, into libraries of the same layout. */

static void NAME(void)
{
}

void run(void)
{
	NAME();
}
