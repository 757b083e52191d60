// SPDX-License-Identifier: GPL-2.0-only

#include "analysis/describe.h"
#include "format/page.h"

#define MAX_TOLD_GAPS 10U

#define warn(owner, ...) profile_strings_addf(&(owner)->warnings, __VA_ARGS__)

/* A line that keeps some of its probes has no reason to show, so say it here. */
static void describe_refusals(struct profile_function *fn,
			      const struct plan_function *plan,
			      const u32 *errors, u32 explained)
{
	__autofree bool *told = xcalloc(plan->nr_rows, sizeof(*told));

	for (u32 i = 0; i < plan->nr_sites; i++) {
		u16 row = plan->sites[i].row;

		if (!errors[i] || errors[i] == explained || row == LT_NONE ||
		    told[row] || plan->sites[i].copy || !fn->lines[row].line ||
		    !fn->lines[row].times.raw_ns)
			continue;
		told[row] = true;
		warn(fn,
		     "The kernel refused one of the probes of line %u; time after it counts for the line before.",
		     fn->lines[row].line);
	}
}

static void describe_withheld(struct profile_function *fn,
			      const struct plan_function *plan,
			      const struct function_counts *counts)
{
	if (counts->patch)
		warn(fn,
		     "The live patch %s replaced this function's code during the run. These are the calls before that; later ones %s. To go on, measure the replacement in that module.",
		     counts->patch,
		     plan->nr_bodies ? "are not counted" : "count as missed");
	else if (counts->counters[LT_COUNT_WITHHELD])
		warn(fn, "%llu calls were missed %s.",
		     counts->counters[LT_COUNT_WITHHELD],
		     plan->in_program ?
			     "because a debugger attached in their midst" :
			     "while a live patch was being loaded");
}

static void describe_calls(struct profile_function *fn,
			   const struct plan_function *plan,
			   const struct function_counts *counts, u32 maxactive)
{
	u64 explained = counts->counters[LT_COUNT_WITHHELD] +
			counts->counters[LT_COUNT_PAUSED];

	if (fn->unexplained_calls)
		warn(fn,
		     "These times cannot be trusted, so no line is named as the hottest: at least %llu calls ran without being seen to start, and %llu hits matched no call. %s",
		     fn->unexplained_calls, fn->unmatched_hits,
		     plan->in_program ?
			     "The program may switch stacks, as coroutines do, or jump into the function." :
			     "Was ftrace switched off, or does another tool redirect or wrap the function?");
	if (fn->gone)
		warn(fn,
		     "The target is gone: %s was unloaded during the run. These are the calls before that.",
		     fn->object);
	describe_withheld(fn, plan, counts);
	if (counts->counters[LT_COUNT_PAUSED])
		warn(fn,
		     "%llu call%s in flight when a pause began, and missed.",
		     counts->counters[LT_COUNT_PAUSED],
		     counts->counters[LT_COUNT_PAUSED] == 1 ? " was" :
							      "s were");
	if (fn->missed > explained)
		warn(fn,
		     "%llu calls were missed: they came inside another probe, or when %u calls were in flight already; --maxactive raises that limit.",
		     fn->missed - explained, maxactive);
	if (counts->counters[LT_COUNT_UNFINISHED])
		warn(fn,
		     "%llu long call%s had not returned. The lines and edges include what %s had done so far, but the count and times of whole calls do not, so the lines add up to more.",
		     counts->counters[LT_COUNT_UNFINISHED],
		     counts->counters[LT_COUNT_UNFINISHED] == 1 ? "" : "s",
		     counts->counters[LT_COUNT_UNFINISHED] == 1 ? "it" :
								  "they");
	if (counts->counters[LT_COUNT_CONTINUED])
		warn(fn,
		     "%llu long call%s began before the results were last cleared. The earlier results have their first lines and edges, so the lines here add up to less than the whole calls.",
		     counts->counters[LT_COUNT_CONTINUED],
		     plural(counts->counters[LT_COUNT_CONTINUED]));
	if (counts->counters[LT_COUNT_WRAPPED])
		warn(fn,
		     "%llu calls ran through a trampoline, as for a BPF fexit program. Its time counts for the first line and the last.",
		     counts->counters[LT_COUNT_WRAPPED]);
	if (counts->counters[LT_COUNT_CUT_SHORT])
		warn(fn,
		     "%llu calls ended in a jump to another function, whose time is left out.",
		     counts->counters[LT_COUNT_CUT_SHORT]);
	if (counts->counters[LT_COUNT_DEPARTED])
		warn(fn,
		     "%llu call%s left the copy and went on in the original, as %s does. The lines and the time after that are left out; --engine=module has them.",
		     counts->counters[LT_COUNT_DEPARTED],
		     plural(counts->counters[LT_COUNT_DEPARTED]),
		     plan->in_program ?
			     "dlsym(RTLD_NEXT), or dlopen() in a library," :
			     "a WARN()");
}

static void describe_losses(struct profile_function *fn,
			    const struct plan_function *plan,
			    const struct function_counts *counts,
			    const struct counts *all)
{
	u32 nr_undecoded = 0;

	describe_calls(fn, plan, counts, all->maxactive);
	if (counts->counters[LT_COUNT_LOST_HITS])
		warn(fn,
		     "%llu hits came inside another probe's handler and were lost; their time counts for the line before.",
		     counts->counters[LT_COUNT_LOST_HITS]);
	if (counts->counters[LT_COUNT_LOST_PAIRS])
		warn(fn,
		     "%llu steps took ways that the plan did not foresee, so hits and edges are too low.",
		     counts->counters[LT_COUNT_LOST_PAIRS]);
	if (counts->dropped_sites)
		warn(fn,
		     "Some inlined copies are not measured: the kernel refused a probe at their start or end.");
	if (fn->probes.changed)
		warn(fn,
		     "%llu probes changed between jump and trap during the run, so the correction for their cost is wrong; measure again.",
		     fn->probes.changed);
	for (u32 i = 0; all->stops_at_return && i < plan->nr_sites; i++)
		nr_undecoded += counts->site_errors[i] == EILSEQ;
	if (nr_undecoded)
		warn(fn,
		     "This kernel refuses every probe that lies after a function's first return instruction: %u of %u here. Whole calls are timed correctly, but the time of those lines counts for the last line that was probed before them. To go deeper, use --engine=copy or measure the callees. RHEL 8.6 to 8.10 and 9.1 have this fault; 9.4 does not.",
		     nr_undecoded, plan->nr_sites);
	describe_refusals(fn, plan, counts->site_errors,
			  nr_undecoded ? EILSEQ : 0);
}

static void describe_cost(struct profile_function *fn, u64 calibrated_ns,
			  u32 cost_percent)
{
	/* This much is not taken off, and stays in the lines. */
	double excess_ns = (double)min(calibrated_ns, fn->overhead_ns) *
			   profile_less(cost_percent, 100) / 100;
	double hits = fn->calls;

	if (!cost_percent || !fn->overhead_ns)
		return;
	excess_ns = min(excess_ns, 0x1p62);
	fn->taken_off_ns = fn->overhead_ns;
	fn->overhead_ns = profile_sum(fn->overhead_ns, excess_ns);
	for (u32 i = 0; i < fn->nr_lines; i++)
		hits += fn->lines[i].hits;
	fn->noise_ns += excess_ns / max(hits, 1.0);
}

void describe_function(struct counts *counts, u32 index)
{
	struct profile_function *fn = &counts->measured->functions[index];

	describe_cost(fn, counts->functions[index].calibrated_ns,
		      counts->cost_percent);
	describe_losses(fn, &counts->plan.functions[index],
			&counts->functions[index], counts);
}

static void describe_left_out(struct profile *profile,
			      const struct profile_task *process,
			      const struct profile_task *tracer)
{
	if (tracer->pid)
		warn(profile,
		     "%s (pid %u) is left out from the time that %s (pid %u) began to trace it, and so are the processes that it forks: a debugger's breakpoints and probes spoil each other. Measure again when that has detached.",
		     process->comm ?: "?", process->pid, tracer->comm ?: "?",
		     tracer->pid);
	else
		warn(profile,
		     "%s (pid %u) is left out, and so are the processes that it forks: it has also mapped the measured file as data, and would read the probes in place of its bytes.",
		     process->comm ?: "?", process->pid);
}

static void describe_gaps(struct profile *profile)
{
	u32 nr = min(profile->nr_gaps, MAX_TOLD_GAPS);
	struct page page = {};

	page_add(&page,
		 "Overload: measuring was paused for %s, and the calls of that time are missing:",
		 show_time(profile_paused_ns(profile)).text);
	for (u32 i = 0; i < nr; i++)
		page_add(&page, "%s %s from %s", i ? "," : "",
			 show_time(profile_gap_ns(&profile->gaps[i])).text,
			 show_date(profile->gaps[i].start_ns).text);
	warn(profile, "%s%s.", page.words,
	     nr < profile->nr_gaps ? ", and more; --format=json lists them" :
				     "");
	free(page.words);
}

static bool has_uncalled_program(const struct counts *c)
{
	for (u32 i = 0; i < c->plan.nr_functions; i++)
		if (c->plan.functions[i].in_program &&
		    !c->measured->functions[i].calls)
			return true;
	return false;
}

void describe_conditions(struct counts *c)
{
	struct profile *profile = c->measured;
	const struct profile_overload *overload = &profile->overload;

	for (u32 i = 0; i < c->nr_left_out; i++)
		describe_left_out(profile, &c->left_out[i].process,
				  &c->left_out[i].tracer);
	if (c->more_left_out)
		warn(profile, "More processes are left out for such reasons.");
	if (c->kprobes_off)
		warn(profile,
		     "All kprobes were switched off for a while, in /sys/kernel/debug/kprobes/enabled. The kernel's calls of that time are missing, and one that was open then has time on the wrong line; measure again.");
	else if (c->ftrace_off)
		warn(profile,
		     "kernel.ftrace_enabled was 0 for a while. The starts of the kernel's calls are seen through ftrace, so those of that time are missing; measure again.");
	if (c->gave_way)
		warn(profile,
		     "The copies made way while a live patch loaded. The kernel's calls of that time are missing.");
	if (c->ended_because)
		warn(profile, "Measuring ended early, because %s.",
		     c->ended_because);
	if (c->only_command && has_uncalled_program(c))
		warn(profile,
		     "With BPF, only the command and its descendants were probed. To measure a process that was running already, name it with -p.");
	if (c->loose_forks)
		warn(profile,
		     "A child or a thread of the command started tasks of its own. With BPF the kernel can take the probes from such processes, so their calls may be missing. Give the program itself as the command, or name it with -p.");
	if (c->lost_hits)
		warn(profile,
		     "%llu hits came while another probe or BPF program ran on their CPU, and were lost. A call that lost its start is missing, and the time after any other hit counts for the line before.",
		     c->lost_hits);
	if (c->lost_events)
		warn(profile,
		     "%llu events came faster than linetimes could read them. The calls that they belonged to count as missed; try --sparse or --lines A-B.",
		     c->lost_events);
	if (c->clock_bad)
		warn(profile,
		     "The kernel found the CPUs' clocks unstable during the run, so times may be wrong; measure again.");
	if (profile->sample > c->first_sample)
		warn(profile,
		     "Overload: the guard has raised --sample from %u to %u, so later calls were less likely to be timed.",
		     c->first_sample, profile->sample);
	if (profile->nr_gaps)
		describe_gaps(profile);
	if (overload->limit_percent)
		warn(profile,
		     "Overload: measuring stopped after %.1f s, because the probes took %u%% of CPU %u and the limit is %u%%. Try --sparse or --lines A-B, or raise --max-overhead%s.",
		     overload->after_ns / 1e9, overload->percent, overload->cpu,
		     overload->limit_percent,
		     profile->nr_gaps ?
			     "" :
			     "; --on-overload pause would try again later");
}
