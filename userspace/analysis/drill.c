// SPDX-License-Identifier: GPL-2.0-only
/*
 * Each round measures the whole path so far and the callees of its last line,
 * so the times in the result are all of the same calls.
 */

#include "analysis/analysis.h"
#include "analysis/drill-path.h"
#include "analysis/drill.h"
#include "format/format.h"
#include "util/progress.h"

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

static int begin_round(struct rounds *r)
{
	const struct drill *drill = r->drill;
	u32 blamed;

	do
		r->collector = drill->engine->start(&r->path.plan,
						    drill->settings, &blamed);
	while (!r->collector &&
	       drill_path_drop_blamed(&r->path, blamed, error_message()));
	return r->collector ? 0 : -1;
}

static int read_round(struct rounds *r)
{
	replace(&r->latest, analyse_collector(r->collector, false));
	return r->latest ? 0 : -1;
}

static int measure(struct rounds *r, u64 limit_ns)
{
	return workload_measure(r->drill->workload, r->collector, limit_ns) ?:
		       read_round(r);
}

/* A round leaves enough of -d for two at each level that may follow. */
static int measure_enough(struct rounds *r)
{
	const struct workload *workload = r->drill->workload;
	u32 levels_left = r->drill->levels + 1 - r->path.nr_levels;
	u64 share_ns = workload->left_ns / (2 * levels_left);
	u64 slice_ns = min(max(share_ns, SLICE_NS / 10), SLICE_NS);
	u64 samples, slices = 0;

	do {
		if (measure(r, slice_ns))
			return -1;
		samples = drill_path_samples(&r->path, r->latest);
		slices++;
		if (samples && (slices >= FEW_SLICES ||
				(slices + 1) * slice_ns > share_ns))
			break;
	} while (!workload->over && samples < PLENTY_OF_CALLS);
	return 0;
}

/* With a command or -d, the last round lasts as long as any recording would. */
static bool has_an_end(const struct workload *workload)
{
	return workload->command || workload->left_ns != FOREVER_NS;
}

static bool is_deep_enough(const struct rounds *r)
{
	return r->path.nr_levels > r->drill->levels;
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
		drill_path_plan_round(&r->path);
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

		last->id = profile_hottest(&profile->functions[last->function]);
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

	progress_say("level %u: %s of %s, in %s", path->nr_levels,
		     path->candidates.with_lines ? "following a callee" :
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
		result->running = false;
		result->drill_end = xstrdup(ret ? error_message() : r.path.end);
		workload_outlast(drill->workload);
	}
	replace(&r.latest, NULL);
	drill_path_release(&r.path);
	return result;
}
