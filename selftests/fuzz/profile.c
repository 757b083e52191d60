// SPDX-License-Identifier: GPL-2.0-only
/* A profile that is accepted must be safe to print in every format. */

#include "format/format.h"
#include "fuzz.h"
#include "profile/redact.h"

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	struct profile *profile =
		profile_parse("input", (const char *)data, size);
	const struct format_options options = {
		.histograms = true,
		.all = size & 1,
		.trace_style = size & 2 ? TRACE_LOG : TRACE_TABLE,
	};
	FILE *out;

	if (!profile)
		return 0;
	if (size & 4)
		profile_redact(profile);
	out = fopen("/dev/null", "w");
	for (const struct format *format = formats; format->name; format++)
		format->write(profile, &options, out);
	fclose(out);
	profile_free(profile);
	return 0;
}
