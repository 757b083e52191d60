// SPDX-License-Identifier: GPL-2.0-only
/*
 * A line may call more functions than one session holds, and some of them are
 * the kernel's busiest. So several callees are first compared by their whole
 * calls alone, in as many rounds as it takes, and only the winner gets probes on
 * its lines.
 *
 * Before that, a prediction gets one round. Each of its functions must win by the
 * same rule, and the search takes over at the first that does not.
 */

#include "analysis/drill-predict.h"
#include "profile/stacks.h"

/* Shares of a line's time: too little to explain it, and too much to beat. */
#define LEAST_SHARE 0.25
#define WINNING_SHARE 0.5

static const struct plan_function *planned(const struct drill_path *path,
					   u32 index)
{
	return &path->plan.functions[index];
}

static const struct profile_level *last_level(const struct drill_path *path)
{
	return &path->levels[path->nr_levels - 1];
}

int drill_path_init(struct drill_path *path, struct planner *planner,
		    const struct plan_target *targets, size_t nr)
{
	*path = (struct drill_path){ .planner = planner };
	path->options.no_advice = true;
	path->options.sparse = targets[0].options.sparse;
	path->options.no_slide = targets[0].options.no_slide;
	for (size_t i = 0; i < nr; i++) {
		struct plan_target target = targets[i];

		target.options.watch = !target.options.no_lines;
		if (plan_add_targets(&path->plan, planner, &target, 1))
			return -1;
		path->nr_kept = path->plan.nr_functions;
	}
	return 0;
}

static void drop_function(struct drill_path *path, u32 index)
{
	struct plan *plan = &path->plan;

	plan_function_release(&plan->functions[index]);
	plan->functions[index] = plan->functions[--plan->nr_functions];
	path->candidates.of_function[index] =
		path->candidates.of_function[path->plan.nr_functions];
	path->candidates.of_function[path->plan.nr_functions] = NULL;
}

void drill_path_truncate(struct drill_path *path, u32 nr)
{
	while (path->plan.nr_functions > nr)
		drop_function(path, path->plan.nr_functions - 1);
}

/* Whether the functions on trial are a prediction, and not rivals. */
static bool tries_prediction(const struct drill_path *path)
{
	return path->candidates.predicted && !path->candidates.nr_tried &&
	       path->plan.nr_functions > path->nr_kept;
}

static void candidates_release(struct candidates *candidates)
{
	callees_release(&candidates->callees);
	free(candidates->error);
	*candidates = (struct candidates){};
}

void drill_path_release(struct drill_path *path)
{
	plan_release(&path->plan);
	candidates_release(&path->candidates);
	profile_stacks_free(&path->stacks);
	free(path->end);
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

u64 drill_path_samples(const struct drill_path *path,
		       const struct profile *profile)
{
	const struct profile_function *fn;
	u32 index;

	index = path->nr_levels ? last_level(path)->function :
				  busiest_target(profile);
	if (index >= profile->nr_functions)
		return 0;
	fn = &profile->functions[index];
	if (!path->nr_levels)
		return fn->calls;
	return last_level(path)->id < fn->nr_lines ?
		       min(fn->calls, fn->lines[last_level(path)->id].hits) :
		       0;
}

u64 drill_path_fewest_samples(const struct drill_path *path,
			      const struct profile *profile)
{
	u64 samples = drill_path_samples(path, profile);

	for (u32 i = path->nr_kept;
	     tries_prediction(path) && i < profile->nr_functions; i++)
		samples = min(samples, profile->functions[i].calls);
	return samples;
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

static bool is_on_path(const struct drill_path *path, u32 index)
{
	for (u32 i = 0; i < path->nr_levels; i++)
		if (path->levels[i].function == index)
			return true;
	return false;
}

/* Returns the index of the leader, if one of this round's candidates is that. */
static u32 find_leader(struct drill_path *path, const struct profile *profile)
{
	const struct profile_level *level = last_level(path);
	const struct profile_function *caller =
		&profile->functions[level->function];
	double line_ns = caller->lines[level->id].times.total_ns ?: 1;
	struct candidates *candidates = &path->candidates;
	u32 leader = PROFILE_NONE;

	for (u32 i = 0; i < profile->nr_functions; i++) {
		double share = time_below(profile, level->function, i) /
			       line_ns;

		if (!candidates->of_function[i] || share < LEAST_SHARE ||
		    share <= candidates->leader_share)
			continue;
		candidates->leader = candidates->of_function[i];
		candidates->leader_share = share;
		leader = i;
	}
	return leader;
}

static bool is_decided(const struct candidates *candidates)
{
	return candidates->leader_share > WINNING_SHARE ||
	       candidates->nr_tried == candidates->callees.nr;
}

/* With --lines it is one of those, even if the rest of the function takes longer. */
u32 drill_path_line(const struct profile_function *fn)
{
	u32 hottest = profile_hottest(fn);
	u64 most_ns = 0;

	if (hottest == PROFILE_NONE || !fn->lines[hottest].outside)
		return hottest;
	for (u32 i = 0; i < fn->nr_lines; i++) {
		u64 ns = profile_outer_ns(&fn->lines[i].times);

		if (!fn->lines[i].outside && ns > most_ns) {
			most_ns = ns;
			hottest = i;
		}
	}
	return hottest;
}

static void add_level(struct drill_path *path, const struct profile *profile,
		      u32 index)
{
	const struct profile_function *fn = &profile->functions[index];
	u32 id = drill_path_line(fn);

	if (index >= path->nr_kept) {
		struct plan_function winner = path->plan.functions[index];

		path->plan.functions[index] =
			path->plan.functions[path->nr_kept];
		index = path->nr_kept++;
		path->plan.functions[index] = winner;
	}
	path->levels[path->nr_levels++] = (struct profile_level){ index, id };
	candidates_release(&path->candidates);
	if (id == PROFILE_NONE) {
		drill_path_end(
			path,
			fn->unexplained_calls ?
				"the function's times cannot be trusted; its warning says why" :
				"the function's time is too short to measure");
		return;
	}
	for (u32 i = 0; path->nr_levels == 1 && i < fn->lines[id].stacks.nr;
	     i++)
		profile_stacks_add(&path->stacks,
				   &fn->lines[id].stacks.items[i]);
	callees_list(&path->candidates.callees, planned(path, index), fn, id);
	if (!path->candidates.callees.nr)
		drill_path_end(
			path,
			fn->lines[id].indirect ?
				"the target of the line's indirect call was not seen" :
				"the line calls nothing");
}

/* Returns whether one of the candidates has become a level. */
static bool judge_candidates(struct drill_path *path,
			     const struct profile *profile)
{
	struct candidates *candidates = &path->candidates;
	u32 leader = find_leader(path, profile);

	if (!candidates->leader || !is_decided(candidates))
		return false;
	if (callee_is_scheduler(candidates->leader))
		drill_path_end(path, "the line sleeps, in %s()",
			       candidates->leader->name);
	if (path->end || leader == PROFILE_NONE || !candidates->with_lines)
		return false;
	add_level(path, profile, leader);
	return true;
}

static void forget_leader(struct candidates *candidates)
{
	candidates->leader = NULL;
	candidates->leader_share = 0;
}

/* Takes each predicted function as the only candidate for its level. */
static void judge_prediction(struct drill_path *path,
			     const struct profile *profile)
{
	struct candidates *candidates = &path->candidates;

	do {
		const struct callee *callee =
			callees_find(&candidates->callees,
				     planned(path, path->nr_kept)->name);

		/* Another line is the hottest, which gets its own prediction. */
		if (!callee)
			break;
		candidates->of_function[path->nr_kept] = callee;
		candidates->predicted = true;
		candidates->with_lines = true;
		candidates->nr_tried = candidates->callees.nr == 1;
	} while (judge_candidates(path, profile) &&
		 path->nr_kept < path->plan.nr_functions);
	forget_leader(candidates);
}

void drill_path_advance(struct drill_path *path, const struct profile *profile)
{
	struct candidates *candidates = &path->candidates;

	if (!path->nr_levels)
		add_level(path, profile, busiest_target(profile));
	else if (tries_prediction(path))
		judge_prediction(path, profile);
	else
		judge_candidates(path, profile);
	drill_path_truncate(path, path->nr_kept);
	memset(candidates->of_function, 0, sizeof(candidates->of_function));
}

/* The index of this function in the plan, or PROFILE_NONE. */
static u32 find_function(const struct drill_path *path, const char *name,
			 const char *object, const char *file)
{
	for (u32 i = 0; i < path->plan.nr_functions; i++)
		if (same_text(planned(path, i)->name, name) &&
		    same_text(planned(path, i)->object, object) &&
		    same_text(planned(path, i)->file, file))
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

/* Only a winner among rivals is out of order, and it comes after all that stay. */
void drill_path_annotate(const struct drill_path *path, struct profile *profile)
{
	u32 nr = 0;

	for (u32 i = 0; i < profile->nr_functions; i++) {
		struct profile_function *fn = &profile->functions[i];

		if (find_function(path, fn->name, fn->object, fn->file) <
		    path->nr_kept)
			profile->functions[nr++] = *fn;
		else
			profile_function_clear(fn);
	}
	profile->nr_functions = nr;
	prune_tree(profile);
	for (u32 i = 0; i < path->nr_levels; i++) {
		struct profile_level level = path->levels[i];

		/* This round may have lost calls, though earlier ones did not. */
		if (profile->functions[level.function].unexplained_calls)
			level.id = PROFILE_NONE;
		*array_add(profile->drill, profile->nr_drill) = level;
	}
}

u32 drill_path_add_callee(struct drill_path *path, const struct callee *callee,
			  u32 caller, bool with_lines)
{
	struct plan_options options = path->options;
	struct plan *plan = &path->plan;
	struct plan_function fn;
	u32 index;

	options.no_lines = !with_lines;
	options.watch = with_lines;
	options.inside = planned(path, caller)->name;
	if (callee_plan(callee, path->planner, &options, &fn))
		return PROFILE_NONE;
	fn.within = caller;
	index = find_function(path, fn.name, fn.object, fn.file);
	if (index == PROFILE_NONE && plan->nr_functions < LT_MAX_FUNCTIONS &&
	    plan_count_sites(plan) + fn.nr_sites <= LT_MAX_SITES) {
		index = plan->nr_functions++;
		plan->functions[index] = fn;
	} else {
		plan_function_release(&fn);
	}
	if (index == PROFILE_NONE)
		fail("%s: one session has no room for it", callee->name);
	return index;
}

static int add_candidate(struct drill_path *path, const struct callee *callee)
{
	u32 index = drill_path_add_callee(path, callee,
					  last_level(path)->function,
					  path->candidates.with_lines);

	if (index == PROFILE_NONE)
		return -1;
	if (is_on_path(path, index))
		return fail("%s is already on the path", callee->name);
	path->candidates.of_function[index] = callee;
	return 0;
}

static void note_error(struct candidates *candidates, const char *message)
{
	if (!candidates->error)
		candidates->error = xstrndup(message, strcspn(message, "\n"));
}

/* Returns whether any of the @nr callees could be added. */
static bool add_candidates(struct drill_path *path,
			   const struct callee *callees, u32 nr)
{
	bool any = false;

	path->candidates.with_lines = nr == 1;
	for (u32 i = 0; i < nr; i++) {
		if (add_candidate(path, &callees[i]))
			note_error(&path->candidates, error_message());
		else
			any = true;
	}
	return any;
}

/* If an inlined callee wins, the real calls inside it need no trial here. */
static bool add_next_candidates(struct drill_path *path)
{
	struct candidates *candidates = &path->candidates;
	const struct callee *next =
		&candidates->callees.items[candidates->nr_tried];
	u32 nr = 1;

	while (candidates->nr_tried + nr < candidates->callees.nr &&
	       path->plan.nr_functions + nr < LT_MAX_FUNCTIONS &&
	       next[nr].inlined == next->inlined)
		nr++;
	candidates->nr_tried += nr;
	return add_candidates(path, next, nr);
}

void drill_path_plan_round(struct drill_path *path, u32 levels)
{
	struct candidates *candidates = &path->candidates;
	const struct callee *winner = candidates->leader;

	if (!candidates->predicted) {
		candidates->predicted = true;
		drill_predict(path, levels);
		if (tries_prediction(path))
			return;
	}
	while (!is_decided(candidates))
		if (add_next_candidates(path))
			return;
	/* The winner now runs alone, and must again take enough of the line. */
	candidates->nr_tried = candidates->callees.nr;
	forget_leader(candidates);
	if (winner && add_candidates(path, winner, 1))
		return;
	drill_path_end(
		path,
		"no callee that was measured takes %.0f%% of the line's time%s%s",
		100 * LEAST_SHARE, candidates->error ? ". Left out: " : "",
		candidates->error ?: "");
}

bool drill_path_drop_blamed(struct drill_path *path, u32 index,
			    const char *message)
{
	/* It may be too much for the memory or the guard, where a part is not. */
	if (tries_prediction(path) && index == PROFILE_NONE) {
		profile_stacks_free(&path->stacks);
		index = path->nr_kept;
	}
	if (index < path->nr_kept || index >= path->plan.nr_functions)
		return false;
	if (tries_prediction(path)) {
		drill_path_truncate(path, index);
		return true;
	}
	note_error(&path->candidates, message);
	drop_function(path, index);
	return true;
}
