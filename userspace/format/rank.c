// SPDX-License-Identifier: GPL-2.0-only

#include "format/rank.h"

static int by_self_time(const void *pa, const void *pb)
{
	const struct profile_function *const *a = pa, *const *b = pb;

	return compare((*b)->self_ns, (*a)->self_ns) ?: compare(*a, *b);
}

const struct profile_function **rank_functions(const struct profile *profile)
{
	const struct profile_function **ranked =
		xcalloc(profile->nr_functions, sizeof(*ranked));

	for (u32 i = 0; i < profile->nr_functions; i++)
		ranked[i] = &profile->functions[i];
	qsort(ranked, profile->nr_functions, sizeof(*ranked), by_self_time);
	return ranked;
}

static int by_outer_time(const void *pa, const void *pb)
{
	const struct profile_line *const *a = pa, *const *b = pb;
	u64 a_ns = profile_outer_ns(&(*a)->times);
	u64 b_ns = profile_outer_ns(&(*b)->times);

	return compare(b_ns, a_ns) ?: compare(*a, *b);
}

const struct profile_line **rank_lines(const struct profile_function *function,
				       double least_share, u32 *nr)
{
	const struct profile_line **ranked =
		xcalloc(function->nr_lines, sizeof(*ranked));

	*nr = 0;
	for (u32 i = 0; i < function->nr_lines; i++) {
		const struct profile_line *line = &function->lines[i];

		if (line->times.total_ns &&
		    profile_share(function, line) >= least_share)
			ranked[(*nr)++] = line;
	}
	qsort(ranked, *nr, sizeof(*ranked), by_outer_time);
	return ranked;
}

static int by_total_time(const void *pa, const void *pb)
{
	const struct profile_slow_line *a = pa, *b = pb;

	return compare(b->total_ns, a->total_ns) ?: compare(a->id, b->id);
}

struct profile_slow_line *rank_slow_lines(const struct profile_slow_call *call)
{
	struct profile_slow_line *ranked =
		xcalloc(call->nr_lines, sizeof(*ranked));

	for (u32 i = 0; i < call->nr_lines; i++)
		ranked[i] = call->lines[i];
	qsort(ranked, call->nr_lines, sizeof(*ranked), by_total_time);
	return ranked;
}
