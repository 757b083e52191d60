// SPDX-License-Identifier: GPL-2.0-only
/* Adds up stacks, groups and errors, also of runs that did not all record them. */

#include "profile/merge.h"
#include "profile/stacks.h"
#include "util/text.h"

/* Spaces count only between quotes. */
bool merge_same_expression(const char *a, const char *b)
{
	size_t len;

	for (; a && b; a += len, b += len) {
		a += strspn(a, " \t");
		b += strspn(b, " \t");
		if (!*a)
			return !*b;
		len = text_skip_token(a) - a;
		if (strncmp(a, b, len))
			return false;
	}
	return a == b;
}

static bool has_all(const struct profile_strings *list,
		    const struct profile_strings *wanted)
{
	for (u32 i = 0, j; i < wanted->nr; i++) {
		for (j = 0; j < list->nr; j++)
			if (merge_same_expression(list->items[j],
						  wanted->items[i]))
				break;
		if (j == list->nr)
			return false;
	}
	return true;
}

/* Each session hashes with a key of its own. */
bool merge_has_hashes(const struct profile_function *fn)
{
	for (u32 i = 0; i < fn->groups.nr; i++)
		if (starts_with(fn->groups.items[i].value ?: "", PROFILE_HASH))
			return true;
	return false;
}

bool merge_same_conditions(const struct profile_function *a,
			   const struct profile_function *b)
{
	return has_all(&a->conditions, &b->conditions) &&
	       has_all(&b->conditions, &a->conditions);
}

/* Gives a run without stacks an "other" for all its time. Returns whether it had any. */
static bool fill_stacks(struct profile_function *fn)
{
	for (u32 i = 0; i < fn->nr_lines; i++) {
		struct profile_line *line = &fn->lines[i];

		for (u32 state = 0; state < NR_STATES; state++) {
			struct profile_stack other = {
				.state = (char *)stack_states[state],
				.total_ns =
					profile_state_ns(&line->times, state),
				.id = PROFILE_NONE,
				.other = true,
			};

			if (other.total_ns)
				profile_stacks_add(&line->stacks, &other);
		}
	}
	return profile_has_stacks(fn);
}

static void merge_stacks(struct profile_function *to,
			 struct profile_function *from)
{
	bool had = profile_has_stacks(to);

	if (had != profile_has_stacks(from) && fill_stacks(had ? from : to))
		merge_warning(
			&to->warnings,
			"Some runs were recorded without --stacks; among the stacks, their time is \"other\".");
	for (u32 i = 0; i < to->nr_lines; i++)
		for (u32 j = 0; j < from->lines[i].stacks.nr; j++)
			profile_stacks_add(&to->lines[i].stacks,
					   &from->lines[i].stacks.items[j]);
}

static void add_groups(struct profile_groups *to,
		       const struct profile_groups *from)
{
	for (u32 i = 0; i < from->nr; i++)
		profile_groups_add(to, &from->items[i]);
}

static void merge_groups(struct profile_function *to,
			 const struct profile_function *from, bool redacted)
{
	bool hidden = redacted || merge_has_hashes(to) ||
		      merge_has_hashes(from);

	if (!to->by && !from->by)
		return;
	if (!hidden && merge_same_expression(to->by, from->by)) {
		add_groups(&to->groups, &from->groups);
		return;
	}
	merge_warning(
		&to->warnings,
		hidden ?
			"The table of --by is left out, because hashed or redacted values cannot be matched." :
			"The table of --by is left out, because not all the runs have the same --by.");
	profile_groups_free(&to->groups);
	free(to->by);
	to->by = NULL;
}

static void merge_errors(struct profile_function *to,
			 const struct profile_function *from)
{
	const struct profile_function *blind = to->has & HAS_ERRORS ? from : to;

	if ((to->has ^ from->has) & HAS_ERRORS && blind->calls)
		merge_warning(
			&to->warnings,
			"Some runs did not count errors, so more calls may have failed than are listed.");
	add_groups(&to->errors, &from->errors);
}

int merge_causes(struct profile_function *to, struct profile_function *from,
		 bool redacted)
{
	if (!merge_same_conditions(to, from))
		return fail(
			"its --if for %s differs from that of the profiles before it, so their calls do not add up",
			to->name);
	if (redacted && to->conditions.nr)
		merge_warning(
			&to->warnings,
			"The values of --if were redacted, and may have differed between the runs.");
	merge_stacks(to, from);
	merge_groups(to, from, redacted);
	merge_errors(to, from);
	return 0;
}
