// SPDX-License-Identifier: GPL-2.0-only
/*
 * A line may call more functions than one session holds, and some of them are
 * the kernel's busiest. So several callees are first compared by their whole
 * calls alone, in as many rounds as it takes, and only the winner gets probes on
 * its lines.
 */

#include "session/trail.h"

/* Shares of a line's time: too little to explain it, and too much to beat. */
#define LEAST_SHARE 0.25
#define WINNING_SHARE 0.5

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
	t->options.no_advice = true;
	t->options.sparse = targets[0].options.sparse;
	t->options.no_slide = targets[0].options.no_slide;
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
	t->contest.entrants[index] = t->contest.entrants[t->nr_parts];
	t->contest.entrants[t->nr_parts] = NULL;
}

static void contest_release(struct contest *contest)
{
	callees_release(&contest->callees);
	free(contest->error);
	*contest = (struct contest){};
}

void trail_release(struct trail *t)
{
	while (t->nr_parts)
		drop_part(t, t->nr_parts - 1);
	contest_release(&t->contest);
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

/* The time of @callee when @caller called it with nothing measured between. */
static u64 time_below(const struct profile *profile, u32 caller, u32 callee)
{
	u64 ns = 0;

	for (u32 i = 0; i < profile->nr_tree; i++) {
		const struct profile_node *node = &profile->tree[i];

		if (node->parent != PROFILE_NONE &&
		    profile_node_is(node, &profile->functions[callee]) &&
		    profile_node_is(&profile->tree[node->parent],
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

/* Returns the part of the leader, if one of this round's entrants is that. */
static u32 find_leader(struct trail *t, const struct profile *profile)
{
	const struct profile_step *step = last_step(t);
	const struct profile_function *caller =
		&profile->functions[step->function];
	double line_ns = caller->lines[step->id].times.total_ns ?: 1;
	struct contest *contest = &t->contest;
	u32 leader = PROFILE_NONE;

	for (u32 i = 0; i < profile->nr_functions; i++) {
		double share = time_below(profile, step->function, i) / line_ns;

		if (!contest->entrants[i] || share < LEAST_SHARE ||
		    share <= contest->leader_share)
			continue;
		contest->leader = contest->entrants[i];
		contest->leader_share = share;
		leader = i;
	}
	return leader;
}

static bool is_decided(const struct contest *contest)
{
	return contest->leader_share > WINNING_SHARE ||
	       contest->nr_tried == contest->callees.nr;
}

static void add_step(struct trail *t, const struct profile *profile, u32 index)
{
	const struct profile_function *fn = &profile->functions[index];
	u32 id = profile_hottest(fn);

	if (index >= t->nr_kept) {
		struct plan_part winner = t->parts[index];

		t->parts[index] = t->parts[t->nr_kept];
		index = t->nr_kept++;
		t->parts[index] = winner;
	}
	t->steps[t->nr_steps++] = (struct profile_step){ index, id };
	contest_release(&t->contest);
	if (id == PROFILE_NONE) {
		trail_end(
			t,
			fn->unexplained_calls ?
				"the function's times cannot be trusted; its warning says why" :
				"the function's time is too short to measure");
		return;
	}
	callees_list(&t->contest.callees, planned(t, index), fn, id);
	if (!t->contest.callees.nr)
		trail_end(
			t,
			fn->lines[id].indirect ?
				"the target of the line's indirect call was not seen" :
				"the line calls nothing");
}

void trail_advance(struct trail *t, const struct profile *profile)
{
	struct contest *contest = &t->contest;
	u32 leader = t->nr_steps ? find_leader(t, profile) : PROFILE_NONE;

	if (!t->nr_steps)
		add_step(t, profile, busiest_target(profile));
	else if (contest->leader && is_decided(contest) &&
		 callee_is_scheduler(contest->leader))
		trail_end(t, "the line sleeps, in %s()", contest->leader->name);
	else if (leader != PROFILE_NONE && contest->with_lines &&
		 is_decided(contest))
		add_step(t, profile, leader);
	while (t->nr_parts > t->nr_kept)
		drop_part(t, t->nr_parts - 1);
	memset(contest->entrants, 0, sizeof(contest->entrants));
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

/* The function that @node stands for, or NULL if it has been dropped. */
static struct profile_function *function_of(struct profile *profile,
					    const struct profile_node *node)
{
	for (u32 i = 0; i < profile->nr_functions; i++)
		if (profile_node_is(node, &profile->functions[i]))
			return &profile->functions[i];
	return NULL;
}

/* The time of a callee that has no row is again the self time of its caller. */
static void prune_tree(struct profile *profile)
{
	/* For each node, its new index or that of the node which has its time. */
	__autofree u32 *heirs = xcalloc(profile->nr_tree, sizeof(*heirs));
	u32 nr = 0;

	for (u32 i = 0; i < profile->nr_tree; i++) {
		struct profile_node node = profile->tree[i];

		if (node.parent != PROFILE_NONE)
			node.parent = heirs[node.parent];
		if (function_of(profile, &node)) {
			heirs[i] = nr;
			profile->tree[nr++] = node;
			continue;
		}
		heirs[i] = node.parent;
		if (node.parent != PROFILE_NONE) {
			struct profile_node *heir = &profile->tree[node.parent];

			heir->self_ns += node.self_ns;
			function_of(profile, heir)->self_ns += node.self_ns;
		}
		profile_node_clear(&node);
	}
	profile->nr_tree = nr;
	profile_finish(profile);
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
	prune_tree(profile);
	for (u32 i = 0; i < t->nr_steps; i++) {
		struct profile_step step = t->steps[i];

		/* This round may have lost calls, though earlier ones did not. */
		if (profile->functions[step.function].unexplained_calls)
			step.id = PROFILE_NONE;
		*array_add(profile->drill, profile->nr_drill) = step;
	}
}

static u32 count_sites(const struct trail *t)
{
	u32 nr = 0;

	for (u32 i = 0; i < t->nr_parts; i++)
		nr += planned(t, i)->nr_sites;
	return nr;
}

static int enter(struct trail *t, const struct callee *callee)
{
	struct plan_part part = { .within = last_step(t)->function };
	const struct lt_plan_function *fn;
	u32 index;

	if (callee_plan(callee, t->planner, &t->options, &part.plan))
		return -1;
	fn = &part.plan.plan->functions[0];
	index = find_part(t, fn->name, fn->object, fn->file);
	if (index == PROFILE_NONE && t->nr_parts < LT_MAX_FUNCTIONS &&
	    count_sites(t) + fn->nr_sites <= LT_MAX_SITES) {
		index = t->nr_parts++;
		t->parts[index] = part;
	} else {
		plan_text_release(&part.plan);
	}
	if (index == PROFILE_NONE)
		return fail("%s: one session has no room for it", callee->name);
	if (on_trail(t, index))
		return fail("%s is already on the path", callee->name);
	t->contest.entrants[index] = callee;
	return 0;
}

static void note_error(struct contest *contest, const char *message)
{
	if (!contest->error)
		contest->error = xstrndup(message, strcspn(message, "\n"));
}

/* Returns whether any of the @nr callees could be entered. */
static bool enter_some(struct trail *t, const struct callee *callees, u32 nr)
{
	bool any = false;

	t->contest.with_lines = nr == 1;
	t->options.no_lines = !t->contest.with_lines;
	t->options.watch = t->contest.with_lines;
	t->options.inside = planned(t, last_step(t)->function)->name;
	for (u32 i = 0; i < nr; i++) {
		if (enter(t, &callees[i]))
			note_error(&t->contest, error_message());
		else
			any = true;
	}
	return any;
}

/* If an inlined callee wins, the real calls inside it need no trial here. */
static bool enter_next(struct trail *t)
{
	struct contest *contest = &t->contest;
	const struct callee *next = &contest->callees.items[contest->nr_tried];
	u32 nr = 1;

	while (contest->nr_tried + nr < contest->callees.nr &&
	       t->nr_parts + nr < LT_MAX_FUNCTIONS &&
	       next[nr].inlined == next->inlined)
		nr++;
	contest->nr_tried += nr;
	return enter_some(t, next, nr);
}

void trail_plan_round(struct trail *t)
{
	struct contest *contest = &t->contest;
	const struct callee *winner = contest->leader;

	while (!is_decided(contest))
		if (enter_next(t))
			return;
	/* The winner now runs alone, and must again take enough of the line. */
	contest->nr_tried = contest->callees.nr;
	contest->leader = NULL;
	contest->leader_share = 0;
	if (winner && enter_some(t, winner, 1))
		return;
	trail_end(
		t,
		"no callee that was measured takes %.0f%% of the line's time%s%s",
		100 * LEAST_SHARE, contest->error ? ". Left out: " : "",
		contest->error ?: "");
}

bool trail_drop_blamed(struct trail *t, u32 index, const char *message)
{
	if (index < t->nr_kept || index >= t->nr_parts)
		return false;
	note_error(&t->contest, message);
	drop_part(t, index);
	return true;
}
