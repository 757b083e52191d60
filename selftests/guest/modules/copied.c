// SPDX-License-Identifier: GPL-2.0-only
/* Targets whose copies need entries of their own in the kernel's tables. */
#include <linux/jump_label.h>
#include <linux/static_call.h>
#include <linux/uaccess.h>

#include "fixture.h"

/* Reads from user space, with an entry in the exception table. */
noinline int fix_peek(int i, int address)
{
	const int __user *from = (const int __user *)(long)address;
	int value;

	if (!user_access_begin(from, sizeof(*from)))
		return -EINVAL;
	unsafe_get_user(value, from, fault);
	user_access_end();
	return fix_step(value) + 1; /* @peek_read */
fault:
	user_access_end();
	return fix_step(-EFAULT - 1) + 1; /* @peek_fault */
}

static noinline int fix_tenfold(int value)
{
	return 10 * value;
}

static DEFINE_STATIC_KEY_FALSE(fix_switched_key);
DEFINE_STATIC_CALL(fix_switched_call, fix_step);

/* Bit 0 of @bits is for the static branch, and bit 1 for the static call. */
int fix_switch(int i, int bits)
{
	if (bits & 1)
		static_branch_enable(&fix_switched_key);
	else
		static_branch_disable(&fix_switched_key);
	if (bits & 2)
		static_call_update(fix_switched_call, &fix_tenfold);
	else
		static_call_update(fix_switched_call, &fix_step);
	return 0;
}

noinline int fix_switched(int i, int value)
{
	if (static_branch_unlikely(&fix_switched_key))
		value += fix_step(1); /* @switched_on */
	return static_call(fix_switched_call)(value) + 100;
}
