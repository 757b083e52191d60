// SPDX-License-Identifier: GPL-2.0-only
/* busy.c has an inlined namesake, so the bare name means this function. */

static __attribute__((used)) int churn(int n)
{
	return n + 1;
}
