// SPDX-License-Identifier: GPL-2.0-only
/* In place of the copy engine, in a tool that was built without Zydis. */

#include "collect/collector.h"

static struct collector *refuse(const struct plan *plan,
				const struct collect_settings *settings,
				u32 *blamed)
{
	*blamed = PROFILE_NONE;
	fail("this linetimes was built with PLANNER=n, and so without the copy engine");
	return NULL;
}

const struct collector_ops program_copy_collector = { .start = refuse };
