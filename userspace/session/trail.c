// SPDX-License-Identifier: GPL-2.0-only

#include "session/trail.h"

/* A callee that takes less of its line's time does not explain that line. */
#define LEAST_SHARE 0.25

static const struct lt_plan_function *planned(const struct trail *t, u32 index)
{
	return &t->parts[index].plan.plan->functions[0];
}

static const struct profile_step *last_step(const struct trail *t)
{
	return &t->steps[t->nr_steps - 1];
}

int trail_init(struct trail *t, struct planner *planner,
	       const struct plan_target *targets, size_t nr)
{
	*t = (struct trail){ .planner = planner };
	t->options.sparse = targets[0].options.sparse;
	t->options.no_slide = targets[0].options.no_slide;
	t->options.watch = true;
	for (size_t i = 0; i < nr; i++) {
		struct plan_target target = targets[i];

		target.options.watch = !target.options.no_lines;
		if (plan_text_make(&t->parts[i].plan, planner, &target, 1))
			return -1;
		t->parts[i].within = LT_NONE;
		t->nr_kept = ++t->nr_parts;
	}
	return 0;
}

static void drop_part(struct trail *t, u32 index)
{
	plan_text_release(&t->parts[index].plan);
	t->parts[index] = t->parts[--t->nr_parts];
}

void trail_release(struct trail *t)
{
	while (t->nr_parts)
		drop_part(t, t->nr_parts - 1);
	free(t->end);
}

/* The target with the most time in its lines, or PROFILE_NONE. */
static u32 busiest_target(const struct profile *profile)
{
	u32 best = PROFILE_NONE;
	u64 best_ns = 0;

	for (u32 i = 0; i < profile->nr_functions; i++) {
		const struct profile_function *fn = &profile->functions[i];
		u64 ns = profile_outer_ns(&fn->times);

		if (!fn->calls || (fn->scope && fn->line_range) ||
		    (best != PROFILE_NONE && ns <= best_ns))
			continue;
		best = i;
		best_ns = ns;
	}
	return best;
}

u64 trail_samples(const struct trail *t, const struct profile *profile)
{
	const struct profile_function *fn;
	u32 index;

	index = t->nr_steps ? last_step(t)->function : busiest_target(profile);
	if (index >= profile->nr_functions)
		return 0;
	fn = &profile->functions[index];
	if (!t->nr_steps)
		return fn->calls;
	return last_step(t)->id < fn->nr_lines ?
		       min(fn->calls, fn->lines[last_step(t)->id].hits) :
		       0;
}

static bool node_is(const struct profile_node *node,
		    const struct profile_function *fn)
{
	return !strcmp(node->name, fn->name) &&
	       !strcmp(node->object, fn->object);
}

/* The time of @callee when @caller called it with nothing measured between. */
static u64 time_below(const struct profile *profile, u32 caller, u32 callee)
{
	u64 ns = 0;

	for (u32 i = 0; i < profile->nr_tree; i++) {
		const struct profile_node *node = &profile->tree[i];

		if (node->parent != PROFILE_NONE &&
		    node_is(node, &profile->functions[callee]) &&
		    node_is(&profile->tree[node->parent],
			    &profile->functions[caller]))
			ns += node->total_ns;
	}
	return ns;
}

static bool on_trail(const struct trail *t, u32 index)
{
	for (u32 i = 0; i < t->nr_steps; i++)
		if (t->steps[i].function == index)
			return true;
	return false;
}

static u32 busiest_callee(struct trail *t, const struct profile *profile)
{
	const struct profile_step *step = last_step(t);
	const struct profile_line *line =
		&profile->functions[step->function].lines[step->id];
	u32 best = PROFILE_NONE;
	u64 best_ns = 0;

	for (u32 i = 0; i < profile->nr_functions; i++) {
		u64 ns = time_below(profile, step->function, i);

		if (ns <= best_ns || on_trail(t, i) ||
		    (i < t->nr_kept &&
		     !profile_strings_have(&line->callees,
					   planned(t, i)->name)))
			continue;
		best = i;
		best_ns = ns;
	}
	if (best != PROFILE_NONE &&
	    best_ns >= LEAST_SHARE * line->times.total_ns)
		return best;
	trail_end(
		t,
		"no callee that could be measured takes %.0f%% of the line's time",
		100 * LEAST_SHARE);
	return PROFILE_NONE;
}

void trail_advance(struct trail *t, const struct profile *profile)
{
	struct profile_step *step = &t->steps[t->nr_steps];
	u32 index;

	index = t->nr_steps ? busiest_callee(t, profile) :
			      busiest_target(profile);
	if (index != PROFILE_NONE) {
		step->function = index;
		step->id = profile_hottest(&profile->functions[index]);
		t->nr_steps++;
		if (step->id == PROFILE_NONE)
			trail_end(t,
				  "the function's time is too short to measure");
	}
	if (index != PROFILE_NONE && index >= t->nr_kept) {
		struct plan_part winner = t->parts[index];

		t->parts[index] = t->parts[t->nr_kept];
		step->function = t->nr_kept;
		t->parts[t->nr_kept++] = winner;
	}
	while (t->nr_parts > t->nr_kept)
		drop_part(t, t->nr_parts - 1);
}

static bool same_text(const char *a, const char *b)
{
	return !strcmp(a ?: "", b ?: "");
}

/* The index of the part that measures this function, or PROFILE_NONE. */
static u32 find_part(const struct trail *t, const char *name,
		     const char *object, const char *file)
{
	for (u32 i = 0; i < t->nr_parts; i++)
		if (same_text(planned(t, i)->name, name) &&
		    same_text(planned(t, i)->object, object) &&
		    same_text(planned(t, i)->file, file))
			return i;
	return PROFILE_NONE;
}

/* Only the winner is out of order, and it comes after all that stay. */
void trail_annotate(const struct trail *t, struct profile *profile)
{
	u32 nr = 0;

	for (u32 i = 0; i < profile->nr_functions; i++) {
		struct profile_function *fn = &profile->functions[i];

		if (find_part(t, fn->name, fn->object, fn->file) < t->nr_kept)
			profile->functions[nr++] = *fn;
		else
			profile_function_clear(fn);
	}
	profile->nr_functions = nr;
	for (u32 i = 0; i < t->nr_steps; i++)
		*array_add(profile->drill, profile->nr_drill) = t->steps[i];
}

static u32 count_sites(const struct trail *t)
{
	u32 nr = 0;

	for (u32 i = 0; i < t->nr_parts; i++)
		nr += planned(t, i)->nr_sites;
	return nr;
}

static int plan_one(struct trail *t, struct plan_text *plan, const char *where,
		    const char *name, const char *file)
{
	__autofree char *text = xasprintf("%s%s%s%s%s", where ?: "",
					  where ? ":" : "", name,
					  file ? "@" : "", file ?: "");
	const struct plan_target target = { text, t->options };

	return plan_text_make(plan, t->planner, &target, 1);
}

/* A module's callee that is not in the module is in the kernel, or another. */
static int plan_callee(struct trail *t, struct plan_text *plan,
		       const char *object, const struct lt_plan_callee *callee)
{
	__autofree char *first_error = NULL;

	if (!plan_one(t, plan, object, callee->name, callee->file))
		return 0;
	first_error = xstrdup(error_message());
	/* The file may be that of a declaration. */
	if (callee->file && !plan_one(t, plan, object, callee->name, NULL))
		return 0;
	if (callee->inlined || strchr(object, '/') || !strcmp(object, "kernel"))
		return fail("%s", first_error);
	return plan_one(t, plan, NULL, callee->name, NULL);
}

/* Succeeds if the next round measures @callee, as a candidate or a target. */
static int add_candidate(struct trail *t, const char *object,
			 const struct lt_plan_callee *callee)
{
	struct plan_part part = { .within = last_step(t)->function };
	const struct lt_plan_function *fn;
	bool fits;
	u32 known;

	if (plan_callee(t, &part.plan, object, callee))
		return -1;
	fn = &part.plan.plan->functions[0];
	known = find_part(t, fn->name, fn->object, fn->file);
	fits = t->nr_parts < LT_MAX_FUNCTIONS &&
	       count_sites(t) + fn->nr_sites <= LT_MAX_SITES;
	if (known == PROFILE_NONE && fits) {
		t->parts[t->nr_parts++] = part;
		return 0;
	}
	plan_text_release(&part.plan);
	if (known == PROFILE_NONE)
		return fail("%s: one session has no room for it", callee->name);
	if (on_trail(t, known))
		return fail("%s is already on the path", callee->name);
	return 0;
}

struct tally {
	u32 tried;
	u32 added;
	char *error; /* the first */
};

static void try_callee(struct trail *t, struct tally *tally, const char *object,
		       const struct lt_plan_callee *callee)
{
	tally->tried++;
	if (!add_candidate(t, object, callee))
		tally->added++;
	else if (!tally->error)
		tally->error = xstrndup(error_message(),
					strcspn(error_message(), "\n"));
}

static void try_named(struct trail *t, struct tally *tally, bool inlined)
{
	const struct lt_plan_function *fn = planned(t, last_step(t)->function);
	const struct lt_plan_row *row = &fn->rows[last_step(t)->id];

	for (u32 i = 0; i < row->nr_callees; i++)
		if (!row->callees[i].indirect &&
		    row->callees[i].inlined == inlined)
			try_callee(t, tally, fn->object, &row->callees[i]);
}

/* Room is limited, so real calls go before inlined helpers, which are many. */
void trail_plan_callees(struct trail *t, const struct profile *profile)
{
	const struct profile_step *step = last_step(t);
	const struct profile_line *line =
		&profile->functions[step->function].lines[step->id];
	struct tally tally = {};

	t->options.inside = planned(t, step->function)->name;
	for (u32 i = 0; i < line->nr_targets; i++) {
		const struct profile_target *target = &line->targets[i];

		try_callee(t, &tally, target->object,
			   &(struct lt_plan_callee){ .name = target->name });
	}
	try_named(t, &tally, false);
	try_named(t, &tally, true);
	if (!tally.tried)
		trail_end(
			t,
			line->indirect ?
				"where the line's indirect call goes could not be seen" :
				"the line calls nothing");
	else if (!tally.added)
		trail_end(t, "%s", tally.error);
	free(tally.error);
}

static bool names(const char *message, const char *name)
{
	for (const char *at = message; (at = strstr(at, name)); at++) {
		unsigned char before = at == message ? ' ' : at[-1];
		unsigned char after = at[strlen(name)];

		if (!isalnum(before) && before != '_' && !isalnum(after) &&
		    after != '_')
			return true;
	}
	return false;
}

bool trail_drop_blamed(struct trail *t, const char *message)
{
	for (u32 i = t->nr_kept; i < t->nr_parts; i++) {
		if (names(message, planned(t, i)->name)) {
			drop_part(t, i);
			return t->nr_parts > t->nr_kept;
		}
	}
	return false;
}
