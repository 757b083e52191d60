// SPDX-License-Identifier: GPL-2.0-only

#include <math.h>

#include "format/diff-causes.h"
#include "format/plumbing.h"
#include "format/stack-tree.h"

/* A measure or a stack explains a change if its own is this large a part of it. */
#define LEAST_PART 0.1
/* A value that only one side has matters with this share of that side's time. */
#define LEAST_GROUP_SHARE 0.05
/* Chance passes this many standard errors once in 1,000 times. */
#define STANDARD_ERRORS 3.3

static bool explains(const struct cause *cause,
		     const struct diff_change *change)
{
	return cause->weight > change->visible_ns &&
	       cause->weight >= LEAST_PART * fabs(diff_change_ns(change));
}

static void keep(struct causes *causes, struct cause cause, const char *name)
{
	cause.name = xstrdup(name);
	*array_add(causes->items, causes->nr) = cause;
}

/* The part of @times that one call of @fn has. Recursion counts once. */
static double per_call(const struct profile_function *fn,
		       const struct profile_times *times, u64 ns)
{
	return fraction(ns, times->total_ns) * profile_outer_ns(times) /
	       fn->calls;
}

static void add_measures(struct causes *causes, const struct diff_function *df,
			 const struct diff_change *change,
			 const struct profile_times *times[2])
{
	for_each_measure(m) {
		struct cause cause = { .kind = CAUSE_MEASURE };

		if (!(times[0]->has & times[1]->has & HAS_MEASURE(m)))
			continue;
		for (int side = 0; side < 2; side++)
			cause.ns[side] = per_call(df->sides[side], times[side],
						  times[side]->measure_ns[m]);
		cause.weight = fabs(cause.ns[1] - cause.ns[0]);
		if (explains(&cause, change))
			keep(causes, cause, show_measure(m).text);
	}
}

/* Line numbers and callers differ between builds, so only the innermost function counts. */
static u32 stack_key(struct intern *keys, const struct profile_stack *stack)
{
	struct profile_frames frames = stack_without_plumbing(stack);

	return intern(keys, "%s in %s%s",
		      stack_state_words(profile_stack_state(stack)),
		      frames.nr ? frames.items->function : "its own code",
		      stack->estimated ? " (estimate)" : "");
}

/* The time of the stacks of @state that are not listed, which may hide any stack. */
static u64 other_ns(const struct profile_stacks *stacks, const char *state)
{
	for (u32 i = 0; i < stacks->nr; i++)
		if (stacks->items[i].other &&
		    !strcmp(stacks->items[i].state, state))
			return stacks->items[i].total_ns;
	return 0;
}

static void add_stacks(struct causes *causes, const struct diff_function *df,
		       const struct diff_change *change)
{
	const struct profile_line *const *lines = change->lines;
	u32 most = lines[0]->stacks.nr + lines[1]->stacks.nr;
	__autofree struct cause *sums = xcalloc(most, sizeof(*sums));
	__autofree const char **states = xcalloc(most, sizeof(*states));
	struct intern keys = {};

	for (int side = 0; side < 2; side++) {
		for (u32 i = 0; i < lines[side]->stacks.nr; i++) {
			const struct profile_stack *stack =
				&lines[side]->stacks.items[i];
			u32 key;

			if (stack->other)
				continue;
			key = stack_key(&keys, stack);
			states[key] = stack->state;
			sums[key].ns[side] += per_call(df->sides[side],
						       &lines[side]->times,
						       stack->total_ns);
		}
	}
	for (u32 i = 0; i < keys.nr; i++) {
		int less = sums[i].ns[1] < sums[i].ns[0];

		sums[i].kind = CAUSE_STACK;
		sums[i].weight =
			fabs(sums[i].ns[1] - sums[i].ns[0]) -
			per_call(df->sides[less], &lines[less]->times,
				 other_ns(&lines[less]->stacks, states[i]));
		if (explains(&sums[i], change))
			keep(causes, sums[i], keys.texts[i]);
	}
	intern_release(&keys);
}

/* With a @value of NULL, the entry for the others. */
static const struct profile_group *
find_group(const struct profile_groups *groups, const char *value)
{
	for (u32 i = 0; i < groups->nr; i++)
		if (same_text(groups->items[i].value, value))
			return &groups->items[i];
	return NULL;
}

static bool time_changed(const struct diff_function *df,
			 const struct profile_group *pair[2],
			 const struct cause *cause)
{
	struct evidence e[2];

	for (int side = 0; side < 2; side++) {
		if (!cause->calls[side])
			return pair[!side] &&
			       fraction(pair[!side]->times.total_ns,
					df->sides[!side]->times.total_ns) >=
				       LEAST_GROUP_SHARE;
		e[side] = (struct evidence){
			.spread = { .runs = 1, .mean = cause->ns[side] },
			.times = &pair[side]->times,
			.hits = cause->calls[side],
			.calls = cause->calls[side],
			.noise_ns = df->sides[side]->noise_ns,
		};
	}
	return fabs(cause->ns[1] - cause->ns[0]) > noise_limit_ns(&e[0], &e[1]);
}

/* An error that only one side has is news, however rare it is. */
static bool rate_changed(const struct diff_function *df,
			 const struct cause *cause)
{
	double a = df->sides[0]->calls, b = df->sides[1]->calls;
	double rate =
		fraction((double)cause->calls[0] + cause->calls[1], a + b);

	return !cause->calls[0] != !cause->calls[1] ||
	       fabs(cause->calls[1] / b - cause->calls[0] / a) >
		       STANDARD_ERRORS *
			       sqrt(rate * (1 - rate) * (1 / a + 1 / b));
}

static void add_group(struct causes *causes, const struct diff_function *df,
		      enum cause_kind kind,
		      const struct profile_groups *lists[2], const char *value)
{
	struct cause cause = { .kind = kind };
	const struct profile_group *pair[2];
	double parts[2] = {};

	for (int side = 0; side < 2; side++) {
		pair[side] = find_group(lists[side], value);
		/* It may be among that side's others. */
		if (!pair[side] && find_group(lists[side], NULL))
			return;
		if (!pair[side])
			continue;
		cause.calls[side] = pair[side]->calls;
		cause.ns[side] = profile_average_ns(&pair[side]->times,
						    pair[side]->calls);
		parts[side] = (kind == CAUSE_ERROR ? 1 : cause.ns[side]) *
			      cause.calls[side] / df->sides[side]->calls;
	}
	cause.weight = fabs(parts[1] - parts[0]);
	if (kind == CAUSE_ERROR ? rate_changed(df, &cause) :
				  time_changed(df, pair, &cause))
		keep(causes, cause, group_name(pair[0] ?: pair[1]));
}

static void add_groups(struct causes *causes, const struct diff_function *df,
		       enum cause_kind kind, const struct profile_groups *a,
		       const struct profile_groups *b)
{
	const struct profile_groups *lists[2] = { a, b };

	for (u32 i = 0; i < a->nr; i++)
		if (a->items[i].value)
			add_group(causes, df, kind, lists, a->items[i].value);
	for (u32 i = 0; i < b->nr; i++)
		if (b->items[i].value && !find_group(a, b->items[i].value))
			add_group(causes, df, kind, lists, b->items[i].value);
}

static int largest_first(const void *pa, const void *pb)
{
	const struct cause *a = pa, *b = pb;
	int order = compare(a->kind, b->kind);

	order = order ?: compare(b->weight, a->weight);
	return order ?: strcmp(a->name, b->name);
}

static struct causes sorted(struct causes causes)
{
	if (causes.nr)
		qsort(causes.items, causes.nr, sizeof(*causes.items),
		      largest_first);
	return causes;
}

struct causes causes_of_line(const struct diff_function *df,
			     const struct diff_change *change)
{
	const struct profile_line *a = change->lines[0], *b = change->lines[1];
	const struct profile_times *times[2];
	struct causes causes = {};

	if (!change->real || !a || !b)
		return causes;
	times[0] = &a->times;
	times[1] = &b->times;
	add_measures(&causes, df, change, times);
	if (profile_has_stacks(df->sides[0]) &&
	    profile_has_stacks(df->sides[1]))
		add_stacks(&causes, df, change);
	return sorted(causes);
}

struct causes causes_of_call(const struct diff_function *df)
{
	const struct profile_function *a = df->sides[0], *b = df->sides[1];
	const struct profile_times *times[2] = { &a->times, &b->times };
	struct causes causes = {};

	if (df->call.real)
		add_measures(&causes, df, &df->call, times);
	if (df->same_groups)
		add_groups(&causes, df, CAUSE_GROUP, &a->groups, &b->groups);
	if (a->has & b->has & HAS_ERRORS)
		add_groups(&causes, df, CAUSE_ERROR, &a->errors, &b->errors);
	return sorted(causes);
}

void causes_release(struct causes *causes)
{
	while (causes->nr)
		free(causes->items[--causes->nr].name);
	free(causes->items);
}
