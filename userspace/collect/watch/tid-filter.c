// SPDX-License-Identifier: GPL-2.0-only

#include "collect/watch/tid-filter.h"

#define FUTURE_TIDS 1024

static u32 last_tid_given(void)
{
	__autofree char *text = file_read("/proc/loadavg", BUFSIZ, NULL);
	const char *last = text ? strrchr(text, ' ') : NULL;

	return last ? atoi(last) : 0;
}

static int lowest_first(const void *pa, const void *pb)
{
	const struct tid_range *a = pa, *b = pb;

	return compare(a->first, b->first);
}

/* Joins the sorted ranges that are at most @gap apart. Returns how many are left. */
static size_t join_ranges(struct tid_range *ranges, size_t nr, u32 gap)
{
	struct tid_range *last = ranges;

	for (size_t i = 1; i < nr; i++) {
		if (ranges[i].first <= last->last + gap)
			last->last = max(last->last, ranges[i].last);
		else
			*++last = ranges[i];
	}
	return last - ranges + 1;
}

void tid_filter_make(struct tid_filter *filter, const u32 *tids, size_t nr)
{
	__autofree struct tid_range *ranges = xcalloc(nr + 1, sizeof(*ranges));
	u32 next = last_tid_given() + 1, gap = 1;

	for (size_t i = 0; i < nr; i++)
		ranges[i] = (struct tid_range){ tids[i], tids[i] };
	ranges[nr++] = (struct tid_range){ next, next + FUTURE_TIDS };
	qsort(ranges, nr, sizeof(*ranges), lowest_first);
	while ((nr = join_ranges(ranges, nr, gap)) > TID_FILTER_RANGES)
		gap *= 2;
	memcpy(filter->ranges, ranges, nr * sizeof(*ranges));
	filter->nr = nr;
}

bool tid_filter_suits(const struct tid_filter *filter, u32 tid, bool newest)
{
	u32 last = tid + (newest ? FUTURE_TIDS / 2 : 0);

	for (u32 i = 0; i < filter->nr; i++)
		if (tid >= filter->ranges[i].first &&
		    last <= filter->ranges[i].last)
			return true;
	return false;
}

char *tid_filter_text(const struct tid_filter *filter, const char *field)
{
	char *text;
	size_t len;
	FILE *out = xopen_memstream(&text, &len);

	for (u32 i = 0; i < filter->nr; i++)
		fprintf(out, "%s(%s >= %u && %s <= %u)", i ? " || " : "", field,
			filter->ranges[i].first, field, filter->ranges[i].last);
	if (fclose(out))
		out_of_memory();
	return text;
}
