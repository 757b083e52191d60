// SPDX-License-Identifier: GPL-2.0-only
/* In place of the copy engine, in a tool that was built without Zydis. */

#include "collect/copy/kernel.h"

#define NO_ENGINE \
	"this linetimes was built with PLANNER=n, and so without the copy engine"

int kernel_copies_load(struct plan *plan, int fd, u32 sample,
		       char stub[LT_NAME_SIZE])
{
	return fail(NO_ENGINE);
}

static struct collector *refuse(const struct plan *plan,
				const struct collect_settings *settings,
				u32 *blamed)
{
	*blamed = PROFILE_NONE;
	fail(NO_ENGINE);
	return NULL;
}

const struct collector_ops program_copy_collector = { .start = refuse };
