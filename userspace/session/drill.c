// SPDX-License-Identifier: GPL-2.0-only
/*
 * Each round measures the whole path so far and the callees of its last line,
 * so the times in the result are all of the same calls.
 */

#include <unistd.h>

#include "format/format.h"
#include "session/drill.h"
#include "session/progress.h"
#include "session/trail.h"

/* A round ends after a slice with plenty of calls, or after a few with any. */
#define SLICE_NS SECOND_NS
#define PLENTY_OF_CALLS 100
#define FEW_SLICES 3

struct rounds {
	const struct drill *drill;
	struct trail trail;
	int fd;
	struct snapshot latest; /* of this round */
};

static int begin_round(struct rounds *r)
{
	struct plan_text plan;
	u32 blamed;

	do {
		if (plan_text_join(&plan, r->trail.parts, r->trail.nr_parts))
			return -1;
		r->fd = session_begin(&plan, r->drill->settings, &blamed);
		plan_text_release(&plan);
	} while (r->fd < 0 &&
		 trail_drop_blamed(&r->trail, blamed, error_message()));
	return r->fd < 0 ? -1 : 0;
}

static int measure(struct rounds *r, u64 limit_ns)
{
	if (workload_measure(r->drill->workload, r->fd, limit_ns))
		return -1;
	snapshot_release(&r->latest);
	return session_read(&r->latest);
}

/* A round leaves enough of -d for two at each level that may follow. */
static int measure_enough(struct rounds *r)
{
	const struct workload *workload = r->drill->workload;
	u32 levels_left = r->drill->levels + 1 - r->trail.nr_steps;
	u64 share_ns = workload->left_ns / (2 * levels_left);
	u64 slice_ns = min(max(share_ns, SLICE_NS / 10), SLICE_NS);
	u64 samples, slices = 0;

	do {
		if (measure(r, slice_ns))
			return -1;
		samples = trail_samples(&r->trail, r->latest.profile);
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
	return r->trail.nr_steps > r->drill->levels;
}

static void plan_next_round(struct rounds *r)
{
	if (is_deep_enough(r))
		trail_end(&r->trail, "--drill %u goes no deeper",
			  r->drill->levels);
	if (r->latest.profile->overload.limit_percent)
		trail_end(&r->trail, "the overload guard disarmed the probes");
	if (!r->trail.end && !r->drill->workload->over)
		trail_plan_round(&r->trail);
	if (workload_is_over(r->drill->workload))
		trail_end(&r->trail, "measuring ended before the next round");
}

static int finish_last_round(struct rounds *r)
{
	struct profile *profile;

	if (has_an_end(r->drill->workload) &&
	    workload_measure(r->drill->workload, r->fd, FOREVER_NS))
		return -1;
	snapshot_release(&r->latest);
	if (session_stop(r->fd) || session_read(&r->latest))
		return -1;
	profile = r->latest.profile;
	trail_annotate(&r->trail, profile);
	/* Nothing was built on the last line, so all its calls may choose it. */
	if (is_deep_enough(r)) {
		struct profile_step *last =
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
	if (trail_samples(&r->trail, r->latest.profile))
		trail_advance(&r->trail, r->latest.profile);
	else if (r->trail.nr_steps)
		return fail("measuring ended before the line ran again");
	if (!r->trail.nr_steps)
		trail_end(&r->trail, "there were no calls");
	trail_annotate(&r->trail, r->latest.profile);
	plan_next_round(r);
	return r->trail.end ? finish_last_round(r) : 0;
}

static void announce_round(const struct trail *trail,
			   const struct profile *profile)
{
	const struct profile_step *step = &trail->steps[trail->nr_steps - 1];
	const struct profile_function *fn = &profile->functions[step->function];
	__autofree char *line = line_name(fn, step->id);

	progress_say("level %u: %s of %s, in %s", trail->nr_steps,
		     trail->contest.with_lines ? "following a callee" :
						 "comparing the callees",
		     line, fn->name);
}

static int run_rounds(struct rounds *r, struct snapshot *result)
{
	while (!r->trail.end) {
		int ret;

		if (result->profile)
			announce_round(&r->trail, result->profile);
		if (begin_round(r))
			return -1;
		ret = run_round(r);
		close(r->fd);
		if (ret)
			return -1;
		snapshot_release(result);
		*result = r->latest;
		r->latest = (struct snapshot){};
	}
	return 0;
}

int drill_run(const struct drill *drill, struct snapshot *result)
{
	struct rounds r = { .drill = drill };
	struct workload *workload = drill->workload;
	int ret;

	*result = (struct snapshot){};
	ret = trail_init(&r.trail, drill->planner, drill->targets,
			 drill->nr_targets);
	if (!ret)
		ret = run_rounds(&r, result);
	if (result->profile) {
		result->profile->running = false;
		result->profile->drill_end =
			xstrdup(ret ? error_message() : r.trail.end);
		workload_outlast(workload);
	}
	snapshot_release(&r.latest);
	trail_release(&r.trail);
	return result->profile ? 0 : -1;
}
