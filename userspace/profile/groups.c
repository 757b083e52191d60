// SPDX-License-Identifier: GPL-2.0-only

#include "profile/schema.h"
#include "profile/stacks.h"

static void add_calls(struct profile_group *to,
		      const struct profile_group *from)
{
	struct profile_times times = from->times;

	times.has |= HAS_TOTAL;
	profile_times_add(&to->times, to->calls, &times, from->calls);
	to->calls = profile_sum(to->calls, from->calls);
}

void profile_groups_add(struct profile_groups *groups,
			const struct profile_group *group)
{
	const char *value = group->other ? NULL : group->value;
	u32 i = 0;

	while (i < groups->nr && !same_text(groups->items[i].value, value))
		i++;
	if (i == groups->nr)
		*array_add(groups->items, groups->nr) = (struct profile_group){
			.value = xstrdup(value),
			.other = !value,
		};
	add_calls(&groups->items[i], group);
}

static int longest_first(const void *pa, const void *pb)
{
	const struct profile_group *a = pa, *b = pb;
	int order = compare(a->other, b->other);

	order = order ?: compare(b->times.total_ns, a->times.total_ns);
	order = order ?: compare(b->calls, a->calls);
	return order ?: strcmp(a->value ?: "", b->value ?: "");
}

void profile_groups_finish(struct profile_groups *groups, u32 max)
{
	struct profile_group other = {};
	u32 nr = groups->nr;

	if (nr)
		qsort(groups->items, nr, sizeof(other), longest_first);
	groups->nr = 0;
	for (u32 i = 0; i < nr; i++) {
		if (i < max && !groups->items[i].other) {
			groups->nr++;
			continue;
		}
		other.other = true;
		add_calls(&other, &groups->items[i]);
		schema_clear(&group_schema, &groups->items[i]);
	}
	if (other.other)
		*array_add(groups->items, groups->nr) = other;
}

void profile_groups_free(struct profile_groups *groups)
{
	while (groups->nr)
		schema_clear(&group_schema, &groups->items[--groups->nr]);
	free(groups->items);
	groups->items = NULL;
}
