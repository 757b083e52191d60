// SPDX-License-Identifier: GPL-2.0-only
/*
 * Each round measures the whole path so far and the callees of its last line,
 * so the times in the result are all of the same calls. The first round also takes
 * stacks, so that the second can often measure all the rest of the path.
 */

#include "analysis/analysis.h"
#include "analysis/drill-path.h"
#include "analysis/drill.h"
#include "format/format.h"
#include "profile/stacks.h"
#include "util/progress.h"
#include "util/signals.h"

/* A round ends after a slice with plenty of calls, or after a few with any. */
#define SLICE_NS SECOND_NS
#define PLENTY_OF_CALLS 100
#define FEW_SLICES 3

struct rounds {
	const struct drill *drill;
	struct drill_path path;
	struct collector *collector;
	struct profile *latest; /* of this round; or NULL */
};

static void replace(struct profile **old, struct profile *new)
{
	if (*old)
		profile_free(*old);
	*old = new;
}

/* A program's own frames are not unwound, so its stacks predict nothing. */
static bool wants_stacks(const struct drill_path *path)
{
	plan_for_each(fn, &path->plan)
		if (!fn->in_program)
			return !path->nr_levels;
	return false;
}

static int begin_round(struct rounds *r)
{
	const struct drill *drill = r->drill;
	struct collect_settings settings = *drill->settings;
	u32 blamed;

	settings.stacks |= wants_stacks(&r->path);
	for (;;) {
		r->collector =
			drill->engine->start(&r->path.plan, &settings, &blamed);
		if (r->collector || signals_pending())
			break;
		/* There may be no memory for stacks, and a drill can do without. */
		if (blamed == PROFILE_NONE &&
		    settings.stacks != drill->settings->stacks)
			settings.stacks = false;
		else if (!drill_path_drop_blamed(&r->path, blamed,
						 error_message()))
			break;
	}
	return r->collector ? 0 : -1;
}

static int read_round(struct rounds *r)
{
	replace(&r->latest, analyse_collector(r->collector, false));
	return r->latest ? 0 : -1;
}

static u32 levels_left(const struct rounds *r)
{
	return r->drill->levels + 1 - r->path.nr_levels;
}

/*
 * A round leaves enough of -d for two at each level that may follow. Reading is slow
 * with stacks, so it is done seldom, and the time that it takes counts as measured.
 */
static int measure_enough(struct rounds *r)
{
	struct workload *workload = r->drill->workload;
	u64 share_ns = workload->left_ns / (2 * levels_left(r));
	u64 slice_ns = min(max(share_ns, SLICE_NS / 10), SLICE_NS);
	u64 enough_ns = min(share_ns, FEW_SLICES * slice_ns);
	u64 start_ns = monotonic_ns(), wait_ns = slice_ns;

	for (;;) {
		u64 measured_ns, due_ns, fewest;

		if (workload_measure(workload, r->collector, wait_ns))
			return -1;
		measured_ns = monotonic_ns() - start_ns;
		if (read_round(r))
			return -1;
		fewest = drill_path_fewest_samples(&r->path, r->latest);
		if (workload->over || fewest >= PLENTY_OF_CALLS)
			return 0;
		if (!drill_path_samples(&r->path, r->latest))
			continue;
		if (measured_ns >= enough_ns)
			return 0;
		due_ns = measured_ns * PLENTY_OF_CALLS / (fewest ?: 1);
		wait_ns = profile_less(min(due_ns + slice_ns / 10, enough_ns),
				       monotonic_ns() - start_ns);
	}
}

/* With a command or -d, the last round lasts as long as any recording would. */
static bool has_an_end(const struct workload *workload)
{
	return workload->command || workload->left_ns != FOREVER_NS;
}

static bool is_deep_enough(const struct rounds *r)
{
	return !levels_left(r);
}

static void plan_next_round(struct rounds *r)
{
	if (is_deep_enough(r))
		drill_path_end(&r->path, "--drill %u goes no deeper",
			       r->drill->levels);
	if (r->latest->overload.limit_percent)
		drill_path_end(&r->path,
			       "the overload guard disarmed the probes");
	if (!r->path.end && !r->drill->workload->over)
		drill_path_plan_round(&r->path, levels_left(r));
	if (workload_is_over(r->drill->workload))
		drill_path_end(&r->path,
			       "measuring ended before the next round");
}

static int finish_last_round(struct rounds *r)
{
	struct profile *profile;

	if (has_an_end(r->drill->workload) &&
	    workload_measure(r->drill->workload, r->collector, FOREVER_NS))
		return -1;
	if (r->collector->ops->stop(r->collector) || read_round(r))
		return -1;
	profile = r->latest;
	drill_path_annotate(&r->path, profile);
	/* Nothing was built on the last line, so all its calls may choose it. */
	if (is_deep_enough(r)) {
		struct profile_level *last =
			&profile->drill[profile->nr_drill - 1];

		last->id = drill_path_line(&profile->functions[last->function]);
	}
	return 0;
}

/* On success @r->latest is better than the round before. */
static int run_round(struct rounds *r)
{
	if (measure_enough(r))
		return -1;
	if (drill_path_samples(&r->path, r->latest))
		drill_path_advance(&r->path, r->latest);
	else if (r->path.nr_levels)
		return fail("measuring ended before the line ran again");
	if (!r->path.nr_levels)
		drill_path_end(&r->path, "there were no calls");
	drill_path_annotate(&r->path, r->latest);
	plan_next_round(r);
	return r->path.end ? finish_last_round(r) : 0;
}

static void announce_round(const struct drill_path *path,
			   const struct profile *profile)
{
	const struct profile_level *level = &path->levels[path->nr_levels - 1];
	const struct profile_function *fn =
		&profile->functions[level->function];
	__autofree char *line = line_name(fn, level->id);

	if (!path->candidates.nr_tried)
		progress_say(
			"level %u: trying the path that stacks predict from %s, in %s, to %s",
			path->nr_levels, line, fn->name,
			path->plan.functions[path->plan.nr_functions - 1].name);
	else
		progress_say("level %u: %s of %s, in %s", path->nr_levels,
			     path->candidates.with_lines ?
				     "following a callee" :
				     "comparing the callees",
			     line, fn->name);
}

static int run_rounds(struct rounds *r, struct profile **result)
{
	while (!r->path.end) {
		int ret;

		if (*result)
			announce_round(&r->path, *result);
		if (begin_round(r))
			return -1;
		ret = run_round(r);
		r->collector->ops->close(r->collector);
		if (ret)
			return -1;
		replace(result, r->latest);
		r->latest = NULL;
	}
	return 0;
}

static void drop_stacks(struct profile *profile)
{
	for (u32 i = 0; i < profile->nr_functions; i++) {
		struct profile_function *fn = &profile->functions[i];

		for (u32 id = 0; id < fn->nr_lines; id++)
			profile_stacks_free(&fn->lines[id].stacks);
		for (u32 n = 0; n < fn->nr_slowest; n++)
			profile_stacks_free(&fn->slowest[n].stacks);
	}
}

struct profile *drill_run(const struct drill *drill)
{
	struct rounds r = { .drill = drill };
	struct profile *result = NULL;
	int ret;

	ret = drill_path_init(&r.path, drill->planner, drill->targets,
			      drill->nr_targets);
	if (!ret)
		ret = run_rounds(&r, &result);
	if (result) {
		if (!drill->settings->stacks)
			drop_stacks(result);
		result->running = false;
		result->drill_end = xstrdup(ret ? error_message() : r.path.end);
		workload_outlast(drill->workload);
	}
	replace(&r.latest, NULL);
	drill_path_release(&r.path);
	return result;
}
