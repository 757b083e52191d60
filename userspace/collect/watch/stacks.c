// SPDX-License-Identifier: GPL-2.0-only
/* From the sums to the stacks of an answer, which are far fewer. */

#include "collect/watch/chains.h"
#include "collect/watch/watch.h"

/* Naming is slow, and samples and sleeps must not crowd each other out. */
#define MAX_SAMPLED (PROFILE_MAX_ANSWER_STACKS / 2 - 1)
#define MAX_SLEEPS (PROFILE_MAX_ANSWER_STACKS / 2)

/* Of the tasks of one name. */
struct running {
	u64 ns, samples;
};

/*
 * The time on a CPU is known exactly, and its samples share it out. Where the kernel may
 * not be sampled, they stand for one period each and the rest is the kernel's. Nor
 * do a few samples ever stand for many tasks that were too short to get any.
 */
static void share_out_work(struct sums *sums, bool user_only)
{
	__autofree struct running *names =
		xcalloc(sums->blobs.nr + 1, sizeof(*names));
	struct sum *sum, *end = sums->items + sums->nr;

	for (sum = sums->items; sum < end; sum++) {
		if (sum->key.state != STATE_WORK)
			continue;
		names[sum->key.name].ns += sum->ns;
		names[sum->key.name].samples += sum->count;
		sums->unlisted_ns[STATE_WORK] += sum->ns;
	}
	for (sum = sums->items; sum < end; sum++) {
		const struct running *all = &names[sum->key.name];
		u64 each_ns = all->ns / (all->samples ?: 1);

		if (sum->key.state != STATE_WORK)
			continue;
		each_ns = min_t(u64, each_ns,
				(user_only || sums->keys.full ? 1 : 2) *
					SAMPLE_PERIOD_NS);
		sum->ns = sum->count * each_ns;
		sums->unlisted_ns[STATE_WORK] -= sum->ns;
	}
}

static bool is_sampled(const struct sum *sum)
{
	return sum->key.state == STATE_WORK && sum->key.chain && sum->ns;
}

/*
 * Samples are spread thinly over many stacks, so keeping the longest would lose most of
 * the time. Instead each short one is kept with a chance that follows its time, and
 * takes over that of the ones before it. No function gains or loses on average.
 */
static void thin_out_samples(struct sums *sums)
{
	struct sum *sum, *end = sums->items + sums->nr;
	u64 all_ns = 0, least_ns, ns = 0, count = 0;
	u32 nr = 0;

	for (sum = sums->items; sum < end; sum++) {
		nr += is_sampled(sum);
		all_ns += is_sampled(sum) ? sum->ns : 0;
	}
	least_ns = all_ns / MAX_SAMPLED + 1;
	for (sum = sums->items; nr > MAX_SAMPLED && sum < end; sum++) {
		if (!is_sampled(sum) || sum->ns >= least_ns)
			continue;
		ns += sum->ns;
		count += sum->count;
		sum->ns = ns >= least_ns ? least_ns : 0;
		sum->count = sum->ns ? count : 0;
		ns -= sum->ns;
		count -= sum->count;
	}
	sums->unlisted_ns[STATE_WORK] += ns;
}

static void add_unlisted(struct profile_stacks *stacks, enum stack_state state,
			 u64 count, u64 ns)
{
	const struct profile_stack stack = {
		.state = (char *)stack_states[state],
		.id = PROFILE_NONE,
		.count = count,
		.total_ns = ns,
		.other = true,
	};

	if (ns)
		profile_stacks_add(stacks, &stack);
}

static void add_stack(struct profile_stacks *stacks, struct chains *chains,
		      const struct blobs *blobs, const struct sum *sum)
{
	const struct sum_key *key = &sum->key;
	struct profile_stack stack = {
		.state = (char *)stack_states[key->state],
		.frames = chains_frames(chains, key),
		.task = { sum->pid, sum->tid,
			  .comm = blobs_get(blobs, key->name)->bytes },
		.waker = { blobs_get(blobs, key->waker_name)->bytes,
			   .pid = sum->waker_pid },
		.id = PROFILE_NONE,
		.count = sum->count,
		.total_ns = sum->ns,
		.estimated = key->state == STATE_WORK,
		.stuck = key->stuck,
	};

	stack.waker.frames =
		chains_waker_frames(chains, key,
				    profile_waker_is_interrupt(&stack.waker));
	if (stack.frames.nr)
		profile_stacks_add(stacks, &stack);
	else
		add_unlisted(stacks, key->state, sum->count, sum->ns);
	free(stack.frames.items);
	free(stack.waker.frames.items);
}

static int longest_first(const void *pa, const void *pb)
{
	const struct sum *a = pa, *b = pb;

	return compare(b->ns, a->ns) ?:
				       memcmp(&a->key, &b->key, sizeof(a->key));
}

static void add_warnings(struct profile_answer *answer,
			 const struct tasks *tasks, const struct chains *chains)
{
	const struct events *events = tasks->events;

	if (events->user_only)
		profile_strings_add(
			&answer->warnings,
			"Only the programs' own code could be seen. Run it as root to see where tasks sleep, and what they do in the kernel.");
	else if (chains_lack_symbols(chains))
		profile_strings_add(
			&answer->warnings,
			"The kernel's functions have no names here, because /proc/kallsyms shows no addresses. That takes root, and kernel.kptr_restrict below 2.");
	if (!events->user_only && events->no_wakers)
		profile_strings_addf(
			&answer->warnings,
			"Wakers are not known, because %s. A sleep includes the wait for a CPU after it.",
			events->no_wakers);
	if (tasks->sums.blobs.full || tasks->sums.keys.full)
		profile_strings_add(
			&answer->warnings,
			"There were too many different stacks, so the later ones count as other; watch for a shorter time.");
}

void watch_add_stacks(struct profile_answer *answer, struct tasks *tasks,
		      struct debug_files debug_files)
{
	struct chains *chains = chains_create(tasks, debug_files);
	struct sums *sums = &tasks->sums;
	u32 nr_sleeps = 0, nr_idle = 0;

	share_out_work(sums, tasks->events->user_only);
	thin_out_samples(sums);
	if (sums->nr)
		qsort(sums->items, sums->nr, sizeof(*sums->items),
		      longest_first);
	for (u32 i = 0; i < sums->nr && sums->items[i].ns; i++) {
		const struct sum *sum = &sums->items[i];
		bool idle = chains_is_idle(chains, &sum->key);
		struct profile_stacks *to = idle ? &answer->idle :
						   &answer->stacks;

		if (sum->key.state != STATE_SLEEP ||
		    (idle ? nr_idle++ < PROFILE_MAX_STACKS :
			    nr_sleeps++ < MAX_SLEEPS))
			add_stack(to, chains, &sums->blobs, sum);
		else
			add_unlisted(to, STATE_SLEEP, sum->count, sum->ns);
	}
	for (u32 state = 0; state < NR_STATES; state++)
		add_unlisted(&answer->stacks, state, 0,
			     sums->unlisted_ns[state]);
	add_warnings(answer, tasks, chains);
	chains_destroy(chains);
}
