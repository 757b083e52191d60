// SPDX-License-Identifier: GPL-2.0-only

#include "format/format.h"
#include "fuzz.h"
#include "session/snapshot.h"

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	__autofree char *text = xstrndup((const char *)data, size);
	const struct format_options options = { .all = true };
	struct snapshot snapshot;
	FILE *out;

	if (snapshot_parse(&snapshot, text, NULL))
		return 0;
	out = fopen("/dev/null", "w");
	format_text(snapshot.profile, &options, out);
	fclose(out);
	snapshot_release(&snapshot);
	return 0;
}
