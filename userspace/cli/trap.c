// SPDX-License-Identifier: GPL-2.0-only

#include "analysis/analysis.h"
#include "cli/measuring.h"
#include "cli/reporting.h"
#include "cli/trap.h"
#include "format/follow.h"
#include "profile/merge.h"
#include "profile/schema.h"
#include "profile/stacks.h"
#include "util/progress.h"

#define FOLLOW_POLL_NS (SECOND_NS / 10)
#define LEAST_INTERVAL_NS (SECOND_NS / 10)

static u64 interval_ns;

static int parse_interval(const char *text, void *to)
{
	if (parse_seconds(text, to))
		return -1;
	return *(u64 *)to < LEAST_INTERVAL_NS ?
		       fail("'%s' is less than 100ms", text) :
		       0;
}

const struct cli_option trap_options[] = {
	{ "follow", 0, NULL, "print each counted call as it ends", parse_flag,
	  &measuring.settings.follows },
	{ "interval", 0, "SECONDS", "print the results of each period",
	  parse_interval, &interval_ns },
	{}
};

struct trap {
	struct follower follower;
	struct collector *collector;
	struct workload *workload;
	struct profile *names; /* for the functions and lines of the calls */
	struct merge periods; /* for -o */
	u64 dropped; /* in this period */
	u64 counted; /* how many of the follower's dropped calls are in a period */
};

bool trap_is_set(void)
{
	return measuring.settings.follows || interval_ns;
}

static bool is_json(void)
{
	return reporting.format->write == format_json;
}

int trap_check(void)
{
	if (!trap_is_set())
		return 0;
	if (!is_json() && reporting.format->write != format_text)
		return misuse(
			"--follow and --interval print text or json; save the profile with -o, and give that to 'linetimes report --format=%s'",
			reporting.format->name);
	if (same_text(reporting.path, "-"))
		return misuse(
			"--follow and --interval need standard output; give -o a file, or use --format=json");
	return 0;
}

static void count_drops(struct trap *trap)
{
	trap->dropped += trap->follower.dropped - trap->counted;
	trap->counted = trap->follower.dropped;
}

/* JSON tells of them only in the next call. */
static void tell_of_drops(struct trap *trap)
{
	count_drops(trap);
	if (is_json() || !trap->counted)
		return;
	follow_print_dropped(trap->counted, &reporting.options, stdout);
	trap->counted = trap->follower.dropped = 0;
}

static void take_call(struct follower *follower, u32 function,
		      struct profile_slow_call *call)
{
	struct trap *trap = (struct trap *)follower;
	const struct profile_function *fn = &trap->names->functions[function];

	profile_stacks_finish(&call->stacks, PROFILE_MAX_STACKS);
	tell_of_drops(trap);
	if (is_json())
		follow_print_json(fn, call, follower->dropped, stdout);
	else
		follow_print_text(fn, call, &reporting.options, stdout);
	trap->counted = follower->dropped = 0;
}

static int flush(void)
{
	return fflush(stdout) || ferror(stdout) ?
		       fail("cannot write to standard output: %m") :
		       0;
}

/* Returns how many calls it has printed, or fails. */
static int print_calls(struct trap *trap)
{
	int nr = trap->names ? trap->collector->ops->follow(trap->collector,
							    &trap->follower) :
			       0;

	tell_of_drops(trap);
	return nr >= 0 && flush() ? -1 : nr;
}

static void warn_of_drops(struct trap *trap, struct profile *profile)
{
	__autofree char *words = follow_dropped(trap->dropped);

	if (trap->dropped)
		profile_strings_addf(&profile->warnings, "%s.", words);
	trap->dropped = 0;
}

/* A call that was in flight then has ended since, or is in the next period too. */
static void forget_open_calls(struct profile *sum)
{
	for (u32 i = 0; sum && i < sum->nr_functions; i++) {
		struct profile_function *fn = &sum->functions[i];

		fn->in_flight = 0;
		while (fn->nr_oldest)
			schema_clear(&open_call_schema,
				     &fn->oldest[--fn->nr_oldest]);
		free(fn->oldest);
		fn->oldest = NULL;
	}
}

/* The file of -o has all the periods so far, so a crash loses at most one. */
static int save_period(struct trap *trap, struct profile *profile)
{
	if (!reporting.path) {
		profile_free(profile);
		return 0;
	}
	forget_open_calls(trap->periods.sum);
	if (interval_ns)
		return merge_take(&trap->periods, profile, "the period") ?:
			       output_save(reporting.path,
					   merge_finish(&trap->periods));
	trap->periods.sum = profile;
	return output_save(reporting.path, profile);
}

static int print_period(struct trap *trap, bool last)
{
	struct profile *profile = analyse_collector(trap->collector, !last);
	int err;

	if (!profile)
		return -1;
	profile->running = false;
	if (trap->workload->command)
		profile->command = command_line(trap->workload->command);
	warn_of_drops(trap, profile);
	reporting_add_sources(profile);
	if (is_json()) {
		profile_write_period(profile, stdout);
	} else {
		putchar('\n');
		format_text(profile, &reporting.options, stdout);
	}
	err = flush();
	/* A full disk is no reason to end a trap. */
	if (save_period(trap, profile)) {
		if (last)
			return -1;
		progress_say("%s", error_message());
	}
	return err;
}

static int measure_periods(struct trap *trap)
{
	u64 end_ns = interval_ns ? monotonic_ns() + interval_ns : FOREVER_NS;
	int nr = 0;

	while (!trap->workload->over) {
		u64 now_ns = monotonic_ns();
		u64 wait_ns = end_ns > now_ns ? end_ns - now_ns : 0;

		if (trap->names)
			wait_ns = min(wait_ns, nr ? 0 : FOLLOW_POLL_NS);
		if (workload_measure(trap->workload, trap->collector, wait_ns))
			return -1;
		nr = print_calls(trap);
		if (nr < 0)
			return -1;
		if (trap->workload->over || monotonic_ns() < end_ns)
			continue;
		if (print_period(trap, false))
			return -1;
		/* Periods keep their beat, and one that is overdue is skipped. */
		while (end_ns <= monotonic_ns())
			end_ns += interval_ns;
	}
	return 0;
}

static int finish(struct trap *trap)
{
	int nr;

	if (trap->collector->ops->stop(trap->collector))
		return -1;
	do
		nr = print_calls(trap);
	while (nr > 0);
	return nr ?: print_period(trap, true);
}

/* A trap that can catch nothing more fails, so that a service manager starts it anew. */
static int check_end(enum collector_state state)
{
	if (state == COLLECTOR_BLIND)
		return fail("the module that was measured has been unloaded");
	if (state == COLLECTOR_OVERLOADED && measuring.settings.pauses)
		return fail(
			"measuring could not go on after a pause; see the kernel's log");
	return 0;
}

int trap_run(struct collector *collector, struct workload *workload)
{
	struct trap trap = { .follower.take = take_call,
			     .collector = collector,
			     .workload = workload };
	int err;

	if (measuring.settings.follows) {
		trap.names = analyse_collector(collector, false);
		if (!trap.names)
			return -1;
	}
	reporting.options.color = format_wants_color(stdout);
	workload->continuous = true;
	err = measure_periods(&trap) ?:
		      finish(&trap)  ?:
				       check_end(workload->state);
	profile_free(trap.names);
	merge_release(&trap.periods);
	return err;
}
