// SPDX-License-Identifier: GPL-2.0-only
/* A profile as JSON, of a size that linetimes can read again. */

#include <err.h>

#include "format/format.h"
#include "util/progress.h"

/* Calls differ in length, so a cut in proportion needs some room. */
#define CUT_MARGIN 0.98

struct extent {
	u64 bytes;
	u64 objects;
};

static ssize_t add_text(void *cookie, const char *text, size_t len)
{
	struct extent *extent = cookie;

	extent->bytes += len;
	extent->objects += profile_count_objects(text, len);
	return len;
}

/* The profile's size in parts of the limit that it comes nearest to. */
static double fullness(const struct profile *profile)
{
	cookie_io_functions_t counter = { .write = add_text };
	struct extent extent = {};
	FILE *stream = fopencookie(&extent, "w", counter);

	if (!stream)
		errx(EXIT_FAILURE, "out of memory");
	profile_write(profile, stream);
	fclose(stream);
	return max((double)extent.bytes / PROFILE_MAX_BYTES,
		   (double)extent.objects / PROFILE_MAX_OBJECTS);
}

/* @cut is a shallow copy of @whole, with warnings of its own. */
static void cut_trace(struct profile *cut, const struct profile *whole,
		      double part)
{
	cut->nr_trace *= part * CUT_MARGIN;
	profile_strings_clear(&cut->warnings);
	for (u32 i = 0; i < whole->warnings.nr; i++)
		profile_strings_add(&cut->warnings, whole->warnings.items[i]);
	profile_strings_addf(
		&cut->warnings,
		"a saved profile has room for only the first %u of %u calls in the trace; the table and the tree are whole",
		cut->nr_trace, whole->nr_trace);
}

int format_json(const struct profile *profile,
		const struct format_options *options, FILE *out)
{
	double full = fullness(profile), rest;
	struct profile cut = *profile;

	if (full <= 1) {
		profile_write(profile, out);
		return 0;
	}
	cut.warnings = (struct profile_strings){};
	cut_trace(&cut, profile, 0);
	rest = fullness(&cut);
	cut.nr_trace = profile->nr_trace;
	while (rest <= 1 && full > 1) {
		cut_trace(&cut, profile, (1 - rest) / (full - rest));
		full = fullness(&cut);
	}
	if (full <= 1) {
		progress_say("%s", cut.warnings.items[cut.warnings.nr - 1]);
		profile_write(&cut, out);
	}
	profile_strings_clear(&cut.warnings);
	if (full > 1)
		return fail(
			"the profile would pass the limit of %d MiB or %d JSON objects; record less, as with a lower --max-paths",
			PROFILE_MAX_BYTES >> 20, PROFILE_MAX_OBJECTS);
	return 0;
}
