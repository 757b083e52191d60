// SPDX-License-Identifier: GPL-2.0-only
/* In place of the BPF engine, in a tool that was built without it. */

#include "collect/collector.h"

int bpf_engine_check(void)
{
	return fail(
		"this linetimes was built without the BPF engine, which needs clang and libbpf");
}

static struct collector *refuse(const struct plan *plan,
				const struct collect_settings *settings,
				u32 *blamed)
{
	*blamed = PROFILE_NONE;
	bpf_engine_check();
	return NULL;
}

const struct collector_ops bpf_collector = { .start = refuse };
