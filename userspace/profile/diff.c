// SPDX-License-Identifier: GPL-2.0-only

#include <math.h>

#include "profile/diff.h"
#include "profile/stacks.h"

/* --fail-above passes over lines that take less of a call than this. */
#define LEAST_SHARE 0.01

/* How much of its description a function must share with its match. */
enum likeness {
	SAME_PLACE,
	SAME_FILE,
	SAME_NAME,
	NR_LIKENESSES
};

static void observe(struct merge *merge, u32 index,
		    const struct profile_function *run)
{
	/* The merge is the side's first member. */
	struct diff_side *side = (struct diff_side *)merge;
	struct diff_spreads *spreads;

	if (index == side->nr_spreads)
		*array_add(side->spreads,
			   side->nr_spreads) = (struct diff_spreads){
			.lines = xcalloc(run->nr_lines, sizeof(struct spread)),
			.nr_lines = run->nr_lines,
		};
	spreads = &side->spreads[index];
	if (!run->calls || run->nr_lines != spreads->nr_lines)
		return;
	spread_add(&spreads->call,
		   (double)profile_outer_ns(&run->times) / run->calls);
	for (u32 i = 0; i < run->nr_lines; i++)
		spread_add(&spreads->lines[i],
			   (double)profile_outer_ns(&run->lines[i].times) /
				   run->calls);
}

static void judge(struct diff_change *change, const struct evidence e[2])
{
	for (int side = 0; side < 2; side++) {
		change->ns[side] = e[side].spread.mean;
		change->hits[side] = (double)e[side].hits / e[side].calls;
	}
	change->visible_ns = noise_limit_ns(&e[0], &e[1]);
	change->real = fabs(diff_change_ns(change)) > change->visible_ns;
}

static const struct diff_spreads *spreads_of(const struct diff *diff, int side,
					     const struct profile_function *fn)
{
	const struct diff_side *s = &diff->sides[side];

	return &s->spreads[fn - s->merge.sum->functions];
}

static void compare_calls(const struct diff *diff, struct diff_function *df)
{
	struct evidence e[2];

	for (int side = 0; side < 2; side++) {
		const struct profile_function *fn = df->sides[side];

		e[side] = (struct evidence){
			.spread = spreads_of(diff, side, fn)->call,
			.times = &fn->times,
			.hits = fn->calls,
			.calls = fn->calls,
			.noise_ns = fn->noise_ns,
		};
	}
	judge(&df->call, e);
}

static void compare_line(const struct diff *diff, struct diff_function *df,
			 u32 a, u32 b)
{
	struct diff_change change = {};
	const u32 ids[2] = { a, b };
	struct evidence e[2] = {};

	for (int side = 0; side < 2; side++) {
		const struct profile_function *fn = df->sides[side];
		const struct diff_spreads *spreads = spreads_of(diff, side, fn);
		const struct profile_line *line;

		e[side].calls = fn->calls;
		e[side].spread.runs = spreads->call.runs;
		if (ids[side] == PROFILE_NONE)
			continue;
		line = &fn->lines[ids[side]];
		change.lines[side] = line;
		e[side].spread = spreads->lines[ids[side]];
		e[side].times = &line->times;
		e[side].hits = line->hits;
		e[side].noise_ns = line->noise_ns ?: fn->noise_ns;
	}
	judge(&change, e);
	if (change.ns[0] || change.ns[1])
		*array_add(df->lines, df->nr_lines) = change;
}

static int largest_first(const void *pa, const void *pb)
{
	const struct diff_change *a = pa, *b = pb;

	return compare(b->real, a->real) ?:
		       compare(fabs(diff_change_ns(b)), fabs(diff_change_ns(a))) ?:
		       compare(b->ns[1], a->ns[1]);
}

static int largest_call_first(const void *a, const void *b)
{
	return largest_first(&((const struct diff_function *)a)->call,
			     &((const struct diff_function *)b)->call);
}

static void compare_lines(const struct diff *diff, struct diff_function *df)
{
	const struct profile_function *a = df->sides[0], *b = df->sides[1];
	__autofree u32 *partners = diff_match_lines(a, b);
	__autofree bool *taken = xcalloc(b->nr_lines, sizeof(*taken));

	for (u32 i = 0; i < a->nr_lines; i++) {
		compare_line(diff, df, i, partners[i]);
		if (partners[i] != PROFILE_NONE)
			taken[partners[i]] = true;
	}
	for (u32 i = 0; i < b->nr_lines; i++)
		if (!taken[i])
			compare_line(diff, df, PROFILE_NONE, i);
	if (df->nr_lines)
		qsort(df->lines, df->nr_lines, sizeof(*df->lines),
		      largest_first);
}

static void warn(struct diff *diff, const char *name, const char *what)
{
	__autofree char *text = xasprintf("%s %s", name, what);

	merge_warning(&diff->warnings, text);
}

static bool planned_alike(const struct profile_function *a,
			  const struct profile_function *b)
{
	if (a->sparse != b->sparse || a->nodebug != b->nodebug ||
	    !a->line_range != !b->line_range || !a->nr_lines != !b->nr_lines)
		return false;
	/* In another build, the same lines may have other numbers. */
	return same_text(a->line_range, b->line_range) ||
	       !same_text(a->build_id, b->build_id);
}

static void compare_options(struct diff *diff, struct diff_function *df)
{
	const struct profile_function *a = df->sides[0], *b = df->sides[1];
	bool redacted = diff->sides[0].merge.sum->redacted ||
			diff->sides[1].merge.sum->redacted;

	if (redacted && a->conditions.nr && b->conditions.nr)
		warn(diff, a->name,
		     "has a redacted --if, so A and B may count different calls.");
	else if (!merge_same_conditions(a, b))
		warn(diff, a->name,
		     "has another --if in A than in B, so they count different calls.");

	if (!merge_same_expression(a->by, b->by))
		warn(diff, a->name,
		     "has another --by in A than in B, so its values are not compared.");
	else if (a->by &&
		 (redacted || merge_has_hashes(a) || merge_has_hashes(b)))
		warn(diff, a->name,
		     "has hashed or redacted values, which are not compared.");
	else
		df->same_groups = a->by;

	if (profile_has_stacks(a) != profile_has_stacks(b))
		warn(diff, a->name,
		     "has stacks on only one side, so they are not compared.");
	if ((a->has ^ b->has) & HAS_ERRORS && (a->errors.nr || b->errors.nr))
		warn(diff, a->name,
		     "had its errors counted on only one side, so they are not compared.");
}

static void compare_function(struct diff *diff,
			     const struct profile_function *a,
			     const struct profile_function *b)
{
	struct diff_function *df;

	if (!a->calls || !b->calls) {
		warn(diff, a->name,
		     a->calls ? "has no calls in B." : "has no calls in A.");
		return;
	}
	df = array_add(diff->functions, diff->nr_functions);
	df->sides[0] = a;
	df->sides[1] = b;
	compare_calls(diff, df);
	compare_options(diff, df);
	if (!planned_alike(a, b)) {
		warn(diff, a->name,
		     "was planned differently in A and B, so only whole calls are compared.");
		return;
	}
	if (!diff_can_match(a, b))
		warn(diff, a->name,
		     "has no source text, so its lines are matched by callee and position; record with -s DIR.");
	compare_lines(diff, df);
}

static u32 name_key(struct intern *keys, const struct profile_function *fn,
		    enum likeness likeness)
{
	return intern(keys, "%s\n%s\n%s", fn->name,
		      likeness <= SAME_FILE ? basename(fn->file ?: "") : "",
		      likeness <= SAME_PLACE ? fn->object ?: "" : "");
}

/* Compares those functions that are not @done yet, and are this much alike. */
static void pair_functions(struct diff *diff, bool *done[2],
			   enum likeness likeness)
{
	const struct profile *a = diff->sides[0].merge.sum;
	const struct profile *b = diff->sides[1].merge.sum;
	/* Lists of B's functions by key, as indices plus one. */
	__autofree u32 *first =
		xcalloc(a->nr_functions + b->nr_functions, sizeof(*first));
	__autofree u32 *next = xcalloc(b->nr_functions, sizeof(*next));
	struct intern keys = {};
	u32 *head;

	for (u32 i = b->nr_functions; i--;) {
		if (done[1][i])
			continue;
		head = &first[name_key(&keys, &b->functions[i], likeness)];
		next[i] = *head;
		*head = i + 1;
	}
	for (u32 i = 0; i < a->nr_functions; i++) {
		head = &first[name_key(&keys, &a->functions[i], likeness)];
		if (done[0][i] || !*head)
			continue;
		done[0][i] = true;
		done[1][*head - 1] = true;
		compare_function(diff, &a->functions[i],
				 &b->functions[*head - 1]);
		*head = next[*head - 1];
	}
	intern_release(&keys);
}

static void warn_of_side(struct diff *diff, int side, const bool *done)
{
	const struct profile *sum = diff->sides[side].merge.sum;

	for (u32 i = 0; i < sum->warnings.nr; i++)
		warn(diff, side ? "B:" : "A:", sum->warnings.items[i]);
	for (u32 i = 0; i < sum->nr_functions; i++)
		if (!done[i])
			warn(diff, sum->functions[i].name,
			     side ? "is only in B." : "is only in A.");
}

int diff_make(struct diff *diff, const char *a, const char *b,
	      struct profile *(*read)(const char *path))
{
	const struct profile *sums[2];
	const char *option;
	bool *done[2];

	*diff = (struct diff){ .sides = { { .path = a }, { .path = b } } };
	for (int side = 0; side < 2; side++) {
		struct diff_side *s = &diff->sides[side];

		s->merge.read = read;
		s->merge.observe = observe;
		if (merge_add(&s->merge, s->path, NULL))
			return -1;
		sums[side] = merge_finish(&s->merge);
	}
	option = merge_conflict(&sums[0]->filters, &sums[1]->filters);
	if (option)
		warn(diff, option, "differs between A and B.");
	for (int side = 0; side < 2; side++)
		done[side] = xcalloc(sums[side]->nr_functions, sizeof(bool));
	for (int likeness = 0; likeness < NR_LIKENESSES; likeness++)
		pair_functions(diff, done, likeness);
	for (int side = 0; side < 2; side++) {
		warn_of_side(diff, side, done[side]);
		free(done[side]);
	}
	if (!diff->nr_functions)
		return fail(
			"no function has calls in both %s and %s, so there is nothing to compare",
			a, b);
	qsort(diff->functions, diff->nr_functions, sizeof(*diff->functions),
	      largest_call_first);
	return 0;
}

static double slowdown_percent(const struct diff_change *change)
{
	if (!change->real)
		return 0;
	return change->ns[0] ? 100 * diff_change_ns(change) / change->ns[0] :
			       INFINITY;
}

static int check_change(const struct diff_change *change, const char *what,
			double percent)
{
	if (slowdown_percent(change) <= percent)
		return 0;
	if (!change->ns[0])
		return fail("%s takes %.0f ns of a call, and took none before",
			    what, change->ns[1]);
	return fail("%s is %.1f%% slower, above the limit of %g%%", what,
		    slowdown_percent(change), percent);
}

/* A line that is new, or newly timed, may only have taken over another's time. */
static int check_line(const struct diff_function *df,
		      const struct diff_change *change, double percent)
{
	const struct profile_line *line = change->lines[1];
	__autofree char *what = NULL;

	if (!change->lines[0] || !profile_is_timed(change->lines[0]) || !line ||
	    change->ns[1] < LEAST_SHARE * df->call.ns[1])
		return 0;
	what = xasprintf("%s%u of %s", line->line ? "line " : "row #",
			 line->line ?: line->id, df->sides[1]->name);
	return check_change(change, what, percent);
}

int diff_check(const struct diff *diff, double percent)
{
	for (u32 i = 0; i < diff->nr_functions; i++) {
		const struct diff_function *df = &diff->functions[i];

		for (u32 j = 0; j < df->nr_lines; j++)
			if (check_line(df, &df->lines[j], percent))
				return -1;
		if (check_change(&df->call, df->sides[1]->name, percent))
			return -1;
	}
	return 0;
}

void diff_release(struct diff *diff)
{
	for (int side = 0; side < 2; side++) {
		struct diff_side *s = &diff->sides[side];

		for (u32 i = 0; i < s->nr_spreads; i++)
			free(s->spreads[i].lines);
		free(s->spreads);
		merge_release(&s->merge);
	}
	for (u32 i = 0; i < diff->nr_functions; i++)
		free(diff->functions[i].lines);
	free(diff->functions);
	profile_strings_clear(&diff->warnings);
}
