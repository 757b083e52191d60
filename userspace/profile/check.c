// SPDX-License-Identifier: GPL-2.0-only

#include "profile/check.h"
#include "profile/stacks.h"

struct place {
	u32 id;
	u32 index;
};

/* A function's lines, in order of their saved ids. */
struct places {
	struct place *items;
	u32 nr;
};

static int by_id(const void *a, const void *b)
{
	return compare(((const struct place *)a)->id,
		       ((const struct place *)b)->id);
}

static int find_places(const struct profile_function *fn, struct places *places)
{
	places->nr = fn->nr_lines;
	places->items = xcalloc(places->nr, sizeof(*places->items));
	for (u32 i = 0; i < places->nr; i++)
		places->items[i] = (struct place){ fn->lines[i].id, i };
	qsort(places->items, places->nr, sizeof(*places->items), by_id);
	for (u32 i = 1; i < places->nr; i++)
		if (places->items[i].id == places->items[i - 1].id)
			return fail("two lines have the id %u",
				    places->items[i].id);
	return 0;
}

static int resolve(const struct places *places, u32 *id, const char *what)
{
	struct place key = { .id = *id }, *found;

	if (*id == PROFILE_NONE)
		return 0;
	found = bsearch(&key, places->items, places->nr, sizeof(key), by_id);
	if (!found)
		return fail("%s names the id %u, which no line has", what, *id);
	*id = found->index;
	return 0;
}

static int check_stacks(struct profile_stacks *stacks,
			const struct places *places)
{
	for (u32 i = 0; i < stacks->nr; i++) {
		if (profile_stack_state(&stacks->items[i]) == NR_STATES)
			return fail(
				"a stack's state must be sleep, runq or work");
		if (resolve(places, &stacks->items[i].id, "a stack"))
			return -1;
	}
	return 0;
}

static int check_groups(const struct profile_groups *groups, const char *key)
{
	for (u32 i = 0; i < groups->nr; i++)
		if (!groups->items[i].value != groups->items[i].other)
			return fail(
				"%s[%u] must have either a \"value\" or \"other\"",
				key, i);
	return 0;
}

static int check_causes(struct profile_function *fn,
			const struct places *places)
{
	for (u32 i = 0; i < fn->nr_lines; i++)
		if (check_stacks(&fn->lines[i].stacks, places))
			return -1;
	for (u32 i = 0; i < fn->nr_slowest; i++)
		if (check_stacks(&fn->slowest[i].stacks, places))
			return -1;
	if (fn->groups.nr && !fn->by)
		return fail("there are \"groups\" but no \"by\"");
	if (check_groups(&fn->groups, "groups"))
		return -1;
	return check_groups(&fn->errors, "errors");
}

static int check_function(struct profile_function *fn, struct places *places)
{
	int err = find_places(fn, places);

	for (u32 i = 0; !err && i < fn->nr_lines; i++) {
		struct profile_line *line = &fn->lines[i];

		err = resolve(places, &line->charged_to, "a charged_to");
		if (line->charged_to != PROFILE_NONE && !line->reason)
			line->reason = xstrdup("unknown");
	}
	for (u32 i = 0; !err && i < fn->nr_edges; i++)
		err = resolve(places, &fn->edges[i].from, "an edge") ?:
			      resolve(places, &fn->edges[i].to, "an edge");
	for (u32 i = 0; i < fn->nr_slowest; i++)
		for (u32 j = 0; !err && j < fn->slowest[i].nr_lines; j++)
			err = resolve(places, &fn->slowest[i].lines[j].id,
				      "a slow call");
	for (u32 i = 0; !err && i < fn->nr_oldest; i++)
		err = resolve(places, &fn->oldest[i].id, "a call in flight");
	return err ?: check_causes(fn, places);
}

static int check_drill(struct profile *profile, const struct places *places)
{
	for (u32 i = 0; i < profile->nr_drill; i++) {
		struct profile_level *step = &profile->drill[i];

		if (step->function >= profile->nr_functions)
			return fail(
				"drill[%u] names a function that is not there",
				i);
		if (resolve(&places[step->function], &step->id, "the drill"))
			return -1;
	}
	return 0;
}

static int check_trace(const struct profile *profile)
{
	for (u32 i = 0; i < profile->nr_trace; i++) {
		const struct profile_call *call = &profile->trace[i];

		if (call->end_ns < call->start_ns)
			return fail("trace[%u] ends before it starts", i);
		if (!call->depth || call->depth > PROFILE_MAX_DEPTH)
			return fail(
				"trace[%u].depth must be from 1 to the limit of %d",
				i, PROFILE_MAX_DEPTH);
	}
	return 0;
}

static int check_answer(struct profile_answer *answer)
{
	struct place unused;
	const struct places none = { &unused, 0 };
	int err = check_stacks(&answer->stacks, &none) ?:
			  check_stacks(&answer->idle, &none);

	for (u32 i = 0; !err && i < answer->nr_findings; i++) {
		struct profile_finding *finding = &answer->findings[i];

		if (!finding->nr_lines)
			return fail("findings[%u] has no lines", i);
		for (u32 j = 0; !err && j < finding->nr_lines; j++)
			err = check_stacks(&finding->lines[j].stacks, &none);
		for (u32 j = 0; !err && j < finding->nr_path; j++)
			if (finding->path[j].stacks.nr)
				err = fail("a path cannot have stacks");
	}
	return err;
}

int profile_check(struct profile *profile)
{
	struct places *places = xcalloc(profile->nr_functions, sizeof(*places));
	int err = 0;

	for (u32 i = 0; !err && i < profile->nr_functions; i++)
		if (check_function(&profile->functions[i], &places[i]))
			err = fail("in functions[%u], %s", i, error_message());
	if (!err)
		err = check_drill(profile, places) ?: check_trace(profile);
	if (!err && check_answer(&profile->answer))
		err = fail("in the answer, %s", error_message());
	for (u32 i = 0; i < profile->nr_functions; i++)
		free(places[i].items);
	free(places);
	return err;
}
