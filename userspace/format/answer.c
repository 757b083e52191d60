// SPDX-License-Identifier: GPL-2.0-only
/* The sentences of an answer. text-answer.c and answer-html.c lay them out. */

#include "format/answer.h"
#include "format/plumbing.h"
#include "format/stack-tree.h"
#include "util/intern.h"
#include "util/shell.h"

/* Of the time for which the tasks were watched: in one place, or in all together. */
#define SLOW_PLACE_SHARE 0.05
#define SLOW_TOTAL_SHARE 0.25
#define LEAST_SLOW_NS 10000000

#define LEAST_SOFTIRQ_SHARE 0.05
#define MAX_IDLE_KINDS 3

bool answer_is_slow(const struct profile *profile, u64 ns)
{
	u64 busy_ns = profile_stacks_ns(&profile->answer.stacks);

	return busy_ns >= LEAST_SLOW_NS &&
	       (ns >= SLOW_PLACE_SHARE * profile->duration_ns ||
		busy_ns >= SLOW_TOTAL_SHARE * profile->duration_ns);
}

static struct shown share_of(const struct profile *profile, u64 ns)
{
	return show_share(
		fraction(ns, profile_stacks_ns(&profile->answer.stacks)));
}

static u64 unlisted_ns(const struct profile_stacks *stacks,
		       enum stack_state state)
{
	for (u32 i = 0; i < stacks->nr; i++)
		if (stacks->items[i].other &&
		    profile_stack_state(&stacks->items[i]) == state)
			return stacks->items[i].total_ns;
	return 0;
}

static void add_nothing_slow(struct page *page, const struct profile *profile)
{
	const struct profile_answer *answer = &profile->answer;

	if (!answer->tasks) {
		page_add(page, "Nothing slow was found: there were no tasks.");
		return;
	}
	page_add(page,
		 "Nothing slow was found: in %s, the %s worked or %s held up for only %s.",
		 show_time(profile->duration_ns).text,
		 answer->tasks == 1 ? "task" : "tasks",
		 answer->tasks == 1 ? "was" : "were",
		 show_time(profile_stacks_ns(&answer->stacks)).text);
}

/* What comes before the findings, if they are not the whole story. */
void answer_verdict(struct page *page, const struct profile *profile)
{
	const struct profile_answer *answer = &profile->answer;
	u64 found_ns = answer->nr_findings ? answer->findings->total_ns : 0;
	enum stack_state most = STATE_SLEEP;
	u64 ns;

	for (u32 state = 0; state < NR_STATES; state++)
		if (unlisted_ns(&answer->stacks, state) >
		    unlisted_ns(&answer->stacks, most))
			most = state;
	ns = unlisted_ns(&answer->stacks, most);
	if (!answer->nr_findings && !answer_is_slow(profile, ns))
		add_nothing_slow(page, profile);
	else if (ns > found_ns && most == STATE_RUNQ)
		page_add(page,
			 "Waiting for a CPU takes %s of the time, and no line is to blame for that: the CPUs are busy, or a cgroup's quota is used up.",
			 share_of(profile, ns).text);
	else if (ns > found_ns)
		page_add(page,
			 "For %s of the time the tasks were %s, but it is not known where.",
			 share_of(profile, ns).text, stack_state_words(most));
	else if (found_ns <=
		 ANSWER_LARGE_SHARE * profile_stacks_ns(&answer->stacks))
		page_add(
			page,
			"The time is spread widely, and no function stands out. The largest part:");
}

static void add_task(struct page *page, const struct profile_task *task)
{
	page_add(page, "%s", task->comm ?: "a task");
	if (task->pid && task->tid && task->tid != task->pid)
		page_add(page, " (pid %u, thread %u)", task->pid, task->tid);
	else if (task->pid)
		page_add(page, " (pid %u)", task->pid);
}

void answer_finding(struct page *page, const struct profile *profile,
		    const struct profile_finding *finding)
{
	const struct profile_frame *frame = &finding->lines->frame;

	page_add(page, "%s", frame->function);
	if (frame->object)
		page_add(page, " [%s]", frame->object);
	page_add(page, " takes %s of the time, %s",
		 share_of(profile, finding->total_ns).text,
		 show_time(finding->total_ns).text);
	if (profile_stacks_state_ns(&finding->lines->stacks, STATE_WORK) >
	    finding->lines->total_ns / 2)
		page_add(page, " (estimate)");
	if (finding->task.comm || finding->task.pid) {
		page_add(page, ", in ");
		add_task(page, &finding->task);
	}
}

void answer_stuck(struct page *page, const struct profile_finding *finding)
{
	if (finding->stuck)
		page_add(
			page,
			"It is stuck: it was asleep there before watching began, and has not run since.");
}

static u64 softirq_ns(const struct profile_stacks *stacks)
{
	u64 ns = 0;

	for (u32 i = 0; i < stacks->nr; i++)
		if (profile_softirq_frame(&stacks->items[i].frames) <
		    stacks->items[i].frames.nr)
			ns = profile_sum(ns, stacks->items[i].total_ns);
	return ns;
}

void answer_line(struct page *page, const struct profile *profile,
		 const struct profile_place *line)
{
	const struct profile_stacks *stacks = &line->stacks;
	double in_softirqs = fraction(softirq_ns(stacks), line->total_ns);
	struct profile_times times = { .has = HAS_MEASURE(LT_SUM_SLEEP),
				       .total_ns = line->total_ns };

	times.measure_ns[LT_SUM_SLEEP] =
		profile_stacks_state_ns(stacks, STATE_SLEEP);
	if (line->frame.line)
		page_add(page, "%s:%u", line->frame.file ?: "line",
			 line->frame.line);
	else if (line->callee)
		page_add(page, "its call of %s", line->callee);
	else
		page_add(page, "its own code");
	page_add(page, " takes %s", share_of(profile, line->total_ns).text);
	text_cause(page, stacks, &times);
	if (in_softirqs >= LEAST_SOFTIRQ_SHARE)
		page_add(page, "; %s of the line is in softirqs (estimate)",
			 show_share(in_softirqs).text);
}

void answer_place(struct page *page, const struct profile_place *place)
{
	page_add(page, "%s", place->frame.function);
	text_place(page, &place->frame);
}

void answer_total(struct page *page, const struct profile *profile)
{
	const struct profile_answer *answer = &profile->answer;

	page_add(page, "The time: %s that %s task%s",
		 show_time(profile_stacks_ns(&answer->stacks)).text,
		 show_count(answer->tasks).text, plural(answer->tasks));
	if (answer->pids)
		page_add(page, " of process %s", answer->pids);
	if (answer->comms)
		page_add(page, " named %s", answer->comms);
	if (answer->cgroup)
		page_add(page, " in cgroup %s", answer->cgroup);
	page_add(page, " spent working or held up");
}

void answer_idle(struct page *page, const struct profile *profile)
{
	const struct profile_stacks *idle = &profile->answer.idle;
	__autofree u64 *sums = xcalloc(idle->nr, sizeof(*sums));
	u64 all_ns = profile_stacks_ns(idle);
	struct intern kinds = {};

	if (!all_ns)
		return;
	for (u32 i = 0; i < idle->nr; i++) {
		const char *name =
			idle_wait_name(&idle->items[i].frames, false);

		/* Any interruptible sleep of a kernel thread counts as idle too. */
		if (!name)
			name = idle->items[i].other ? "elsewhere" :
						      IDLE_KTHREAD;
		sums[intern(&kinds, "%s", name)] += idle->items[i].total_ns;
	}
	page_add(page, "Left out: %s of waiting for work",
		 show_time(all_ns).text);
	for (u32 n = 0; n < MAX_IDLE_KINDS; n++) {
		u32 most = 0;

		for (u32 i = 1; i < kinds.nr; i++)
			if (sums[i] > sums[most])
				most = i;
		if (sums[most] <= all_ns / 100)
			break;
		page_add(page, ", %.0f%% %s",
			 100 * fraction(sums[most], all_ns), kinds.texts[most]);
		sums[most] = 0;
	}
	intern_release(&kinds);
}

/* A redacted profile has only the target. */
void answer_command(struct page *page, const struct profile *profile)
{
	const struct profile_answer *answer = &profile->answer;
	__autofree char *target = shell_word(answer->target);

	if (answer->record)
		page_add(page, "%s", answer->record);
	else
		page_add(page, "linetimes record --stacks %s", target);
}
