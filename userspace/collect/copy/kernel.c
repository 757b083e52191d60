// SPDX-License-Identifier: GPL-2.0-only
/* Decides which functions of the kernel are copied, and with which stamps. */

#include "collect/copy/kernel.h"
#include "collect/module/policy.h"
#include "kmod/copy/unit.h"

static bool share_code(const struct plan_function *a,
		       const struct plan_function *b)
{
	if (strcmp(a->object, b->object))
		return false;
	for (u32 i = 0; i < a->nr_codes; i++)
		for (u32 n = 0; n < b->nr_codes; n++)
			if (a->codes[i].delta == b->codes[n].delta &&
			    !strcmp(a->codes[i].anchor, b->codes[n].anchor))
				return true;
	return false;
}

/* A kprobe in the original would miss the calls that run the copy. */
static void forgo_sharers(struct plan *plan, const struct plan_function *probed)
{
	plan_for_each(fn, plan) {
		__autofree char *reason = NULL;

		if (!fn->nr_bodies || !share_code(fn, probed))
			continue;
		reason = xasprintf("it shares code with %s", probed->name);
		plan_forgo_copy(fn, reason);
		forgo_sharers(plan, fn);
	}
}

static bool has_own_calls(const struct originals *all,
			  const struct body_use *use)
{
	if (use->nr_functions != 1 || use->nr_entries != 1)
		return false;
	for (u32 i = 0; i < use->nr_sites; i++) {
		const struct lt_plan_site *site =
			originals_site(all, use->sites[i]);

		if (site->copy ||
		    site->flags & LT_SITE_SPECIAL & ~LT_SITE_ENTRY ||
		    site->flags & LT_SITE_PART ||
		    (site->flags & LT_SITE_ENTRY &&
		     site->places->watch_register != LT_NONE))
			return false;
	}
	return true;
}

/* The gate stands in for the entry's stamp. */
static void choose_stamps(struct kernel_copies *k, u32 body)
{
	struct original *original = &k->originals.items[body];
	const struct body_use *use = &k->originals.uses[body];
	u32 nr = 0;

	k->own_calls[body] = has_own_calls(&k->originals, use);
	if (!k->own_calls[body])
		return;
	for (u32 i = 0; i < use->nr_sites; i++) {
		const struct lt_plan_site *site =
			originals_site(&k->originals, use->sites[i]);
		struct stamp stamp = original->stamps[i];

		stamp.tag = lt_site_tag(use->sites[i].site);
		if (site->places->watch_register == LT_NONE &&
		    k->live.module.reads_cycles)
			stamp.kind = STAMP_QUICK;
		if (!(site->flags & LT_SITE_ENTRY))
			original->stamps[nr++] = stamp;
	}
	original->nr_stamps = nr;
}

static bool uses(const struct body_use *use, u32 function)
{
	for (u32 i = 0; i < use->nr_functions; i++)
		if (use->functions[i] == function)
			return true;
	return false;
}

/* Either all of a function's gates count down, or the core draws its calls. */
static void choose_countdowns(struct kernel_copies *k, u32 sample)
{
	struct originals *all = &k->originals;
	u32 next = 0;

	plan_for_each(fn, all->plan) {
		u32 function = fn - all->plan->functions;
		bool can = is_sampled(fn, sample) &&
			   next + fn->nr_bodies <= LT_NR_COUNTDOWNS;

		for (u32 i = 0; can && i < all->nr; i++)
			can = !uses(&all->uses[i], function) || k->own_calls[i];
		for (u32 i = 0; can && i < all->nr; i++)
			if (uses(&all->uses[i], function))
				all->items[i].countdown = next++;
	}
}

static void add_subject(struct kernel_copies *k)
{
	struct originals *all = &k->originals;
	struct original *subject = array_add(all->items, all->nr);

	array_add(all->uses, all->nr_uses);
	copy_make_subject(subject, k->subject, k->live.module.idle,
			  &k->live.kernel);
	subject->countdown = NO_COUNTDOWN;
	subject->first_point = all->end_point;
	all->end_point += NR_PASSAGES + 1;
	for (u32 i = LT_SUBJECT_FIRST; i < LT_NR_SUBJECT_SITES; i++)
		*array_add(subject->stamps,
			   subject->nr_stamps) = (struct stamp){
			k->live.module.idle,
			i != LT_SUBJECT_FULL && k->live.module.reads_cycles ?
				STAMP_QUICK :
				STAMP_FULL,
			all->end_point++, lt_site_tag(i)
		};
}

/* Returns false if it has had to leave a function to kprobes, and must start again. */
static bool rewrite(struct kernel_copies *k, struct plan *plan, u32 sample)
{
	struct originals *all = &k->originals;
	bool whole = true;

	originals_release(all);
	copy_release(&k->copy);
	plan_for_each(fn, plan)
		if (!fn->nr_bodies && !fn->in_program)
			forgo_sharers(plan, fn);
	all->plan = plan;
	for (u32 i = 0; i < plan->nr_functions; i++)
		originals_add(all, i, k->live.codes[i]);
	originals_finish(all);
	k->own_calls = xreallocarray(k->own_calls, all->nr + 1, sizeof(bool));
	for (u32 i = 0; i < all->nr; i++)
		choose_stamps(k, i);
	choose_countdowns(k, sample);
	k->copy =
		(struct copy){ KERNEL_COPY_ADDRESS, .kernel = &k->live.kernel };
	for (u32 i = 0; i < all->nr; i++) {
		struct plan_function *fn =
			&plan->functions[*all->uses[i].functions];

		if (!fn->nr_bodies || !copy_add(&k->copy, &all->items[i]))
			continue;
		plan_forgo_copy(fn, error_message());
		whole = false;
	}
	return whole;
}

static int make_and_load(struct kernel_copies *k, struct plan *plan, u32 sample,
			 char *stub)
{
	struct originals *all = &k->originals;

	while (!rewrite(k, plan, sample))
		continue;
	if (!all->nr)
		return 0;
	k->own_calls[all->nr] = true;
	add_subject(k);
	if (copy_add(&k->copy, &all->items[all->nr - 1]))
		return -1;
	if (k->copy.size >= -KERNEL_COPY_ADDRESS ||
	    all->end_point * sizeof(struct lt_copy_point) > KERNEL_POINTS_BYTES)
		return fail(
			"the copies take more than %d MiB; measure fewer functions",
			KERNEL_POINTS_BYTES >> 20);
	return copy_check(&k->copy, all->items) ?: stub_load(k, stub);
}

int kernel_copies_load(struct plan *plan, int fd, u32 sample,
		       char stub[LT_NAME_SIZE])
{
	__autofree struct kernel_copies *k = xcalloc(1, sizeof(*k));
	int ret;

	*stub = '\0';
	if (policy_requires_signature())
		return fail(STUB_UNSIGNED);
	ret = running_read(&k->live, fd, plan) ?:
		      make_and_load(k, plan, sample, stub);
	originals_release(&k->originals);
	copy_release(&k->copy);
	running_release(&k->live);
	free(k->own_calls);
	return ret;
}
