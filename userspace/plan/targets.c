// SPDX-License-Identifier: GPL-2.0-only
/* From the targets of a command line to the functions of a plan. */

#include "object/target.h"
#include "plan/syscall.h"
#include "util/progress.h"

static bool is_same_function(const struct plan_function *a,
			     const struct plan_function *b)
{
	if (strcmp(a->name, b->name) || strcmp(a->object, b->object) ||
	    !same_text(a->file, b->file) || a->line != b->line)
		return false;
	return a->line || (a->codes->delta == b->codes->delta &&
			   a->codes->file_offset == b->codes->file_offset);
}

/* The function of @plan that is @fn too, or NULL. */
static struct plan_function *find_planned(struct plan *plan,
					  const struct plan_function *fn)
{
	plan_for_each(known, plan)
		if (is_same_function(known, fn))
			return known;
	return NULL;
}

/* Takes over @fn, and returns its place in @plan. */
static struct plan_function *add_planned(struct plan *plan,
					 struct plan_function *fn)
{
	struct plan_function *known = find_planned(plan, fn);

	if (!known && plan->nr_functions == LT_MAX_FUNCTIONS) {
		fail("%s: more than the limit of %d functions in one session; a pattern counts for all its matches, and a system call may count for two",
		     fn->name, LT_MAX_FUNCTIONS);
		plan_function_release(fn);
		return NULL;
	}
	if (!known) {
		known = &plan->functions[plan->nr_functions++];
	} else if (known->within == LT_NONE) {
		known->scope |= fn->scope;
		plan_function_release(fn);
		return known;
	}
	/* What a system call has brought in gives way to a target of the user's. */
	plan_function_release(known);
	*known = *fn;
	return known;
}

static struct plan_function *add_function(struct plan *plan,
					  struct planner *planner,
					  const char *name,
					  const struct plan_options *options)
{
	struct plan_function fn;

	return planner_plan(planner, name, options, &fn) ?
		       NULL :
		       add_planned(plan, &fn);
}

static void add_note(struct plan_function *fn, char *note)
{
	*array_add(fn->notes, fn->nr_notes) = plan_keep(fn, note);
	free(note);
}

/* The entry counts and times the calls, and the worker has the lines. */
static int add_with_worker(struct plan *plan, struct planner *planner,
			   const char *name, struct plan_options options,
			   const struct plan_target *worker)
{
	struct plan_function fn, *entry;

	if (planner_plan(planner, worker->name, &worker->options, &fn))
		return -1;
	options.no_lines = true;
	options.first_line = 0;
	options.last_line = 0;
	options.only_scope = true;
	entry = add_function(plan, planner, name, &options);
	if (!entry || find_planned(plan, &fn)) {
		if (entry &&
		    find_planned(plan, &fn)->within != entry - plan->functions)
			add_note(entry,
				 xasprintf(
					 "%s does its work in %s, which is measured for another target",
					 name, fn.name));
		plan_function_release(&fn);
		return entry ? 0 : -1;
	}
	fn.within = entry - plan->functions;
	progress_say(
		"%s is %s, which does its work in %s; that counts only when called from there",
		name, entry->name, fn.name);
	return add_planned(plan, &fn) ? 0 : -1;
}

static bool is_syscall(const char *name)
{
	struct target target;
	bool found = !target_parse(&target, name) && target.syscall;

	target_release(&target);
	return found;
}

bool planner_names_program(const char *name)
{
	struct target target;
	bool found = !target_parse(&target, name) && target.where &&
		     strchr(target.where, '/');

	target_release(&target);
	return found;
}

static int add_name(struct plan *plan, struct planner *planner,
		    const char *name, const struct plan_options *options)
{
	/* A drill, which watches calls, finds its own way down from the entry. */
	bool wants_lines = !options->no_lines && !options->watch;
	__autofree char *host = NULL;
	struct plan_target worker;
	int ret;

	progress_show("planning %s", name);
	if (!is_syscall(name) ||
	    !(wants_lines || (options->request && !options->only_scope)) ||
	    !syscall_find_worker(planner, name, options, &worker, &host))
		return add_function(plan, planner, name, options) ? 0 : -1;
	if (options->watch)
		ret = fail(
			"a drill starts at the entry of %s, which lacks its parameters; write --within %s %s",
			name, name, worker.name);
	else
		ret = add_with_worker(plan, planner, name, *options, &worker);
	free(worker.name);
	return ret;
}

static int check_matches(const struct plan_target *target,
			 const struct listing *found)
{
	size_t nr = listing_count_usable(found);

	if (nr > LT_MAX_FUNCTIONS)
		return fail(
			"'%s' matches more than the limit of %d functions in one session; 'linetimes list' shows them",
			target->name, LT_MAX_FUNCTIONS);
	if (!nr)
		return fail("'%s' matches no function that can be measured: %s",
			    target->name, found->items->refusal);
	if (nr > 1 && target->options.scope)
		return fail(
			"--within takes one function, but '%s' matches %zu; 'linetimes list' shows them",
			target->name, nr);
	if (nr < found->nr)
		progress_say(
			"'%s' also matches %zu that cannot be measured; 'linetimes list --all' says why",
			target->name, found->nr - nr);
	return 0;
}

static int add_pattern(struct plan *plan, struct planner *planner,
		       const struct plan_target *target)
{
	struct listing found;
	int ret;

	ret = planner_find(planner, target->name, &target->options, true,
			   &found);
	if (!ret)
		ret = check_matches(target, &found);
	for (size_t i = 0; !ret && i < found.nr; i++)
		if (!found.items[i].refusal)
			ret = add_name(plan, planner, found.items[i].target,
				       &target->options);
	listing_release(&found);
	return ret;
}

int plan_add_targets(struct plan *plan, struct planner *planner,
		     const struct plan_target *targets, size_t nr)
{
	int ret = 0;

	for (size_t i = 0; i < nr && !ret; i++) {
		if (planner_is_pattern(planner, targets[i].name))
			ret = add_pattern(plan, planner, &targets[i]);
		else
			ret = add_name(plan, planner, targets[i].name,
				       &targets[i].options);
	}
	progress_clear();
	if (!ret && nr > 1 && plan->nr_functions == 1 && plan->functions->scope)
		return fail(
			"--within names %s, which is the only target; name a function that it calls",
			plan->functions->name);
	if (!ret && plan_count_sites(plan) > LT_MAX_SITES)
		return fail(
			"the plan has more than %d sites in all: measure fewer functions, or narrow them with --lines",
			LT_MAX_SITES);
	return ret;
}
