// SPDX-License-Identifier: GPL-2.0-only
/* The loader calls choose() while it relocates this program or library. */

static void chosen(void)
{
}

static void (*choose(void))(void)
{
	return chosen;
}

static void dispatch(void) __attribute__((ifunc("choose")));

void run(void)
{
	dispatch();
}

int main(void)
{
	run();
	return 0;
}
