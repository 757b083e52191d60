// SPDX-License-Identifier: GPL-2.0-only

#include "analysis/analysis.h"
#include "collect/module/module.h"
#include "format/format.h"
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	static struct frame_namer *namer;
	__autofree void *copy = memcpy(malloc(size), data, size);
	const struct format_options options = { .all = true };
	static struct counts counts;
	struct profile *profile;
	FILE *out;

	namer = namer ?: frame_namer_create(NULL, 0);
	if (results_parse(&counts, copy, size, namer)) {
		counts_release(&counts);
		return 0;
	}
	profile = analyse(&counts);
	out = fopen("/dev/null", "w");
	format_text(profile, &options, out);
	fclose(out);
	profile_free(profile);
	return 0;
}
