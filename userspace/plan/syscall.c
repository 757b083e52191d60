// SPDX-License-Identifier: GPL-2.0-only
/*
 * The entry of a system call often only passes its arguments on: __x64_sys_read calls
 * ksys_read, and __x64_sys_openat goes through do_sys_open to do_sys_openat2. A stub
 * is a function in which only one line makes calls. Which callee has the work is a
 * guess, but a wrong one gives no wrong figure: the entry is timed as well, and the
 * callee counts only while the entry runs.
 */

#include "plan/syscall.h"

#define MAX_STUBS 4

struct candidate {
	char *target; /* NULL if there is none */
	char *host; /* the function that it is inlined into; or NULL */
	struct plan_function fn;
};

static void candidate_release(struct candidate *candidate)
{
	free(candidate->target);
	free(candidate->host);
	plan_function_release(&candidate->fn);
}

/* Fetching a path from user space, as most stubs of file systems do, is no work. */
static bool is_work(const struct plan_callee *callee)
{
	return !callee->inlined && !starts_with(callee->name, "__stack_chk_") &&
	       !strstr(callee->name, "getname") &&
	       !strstr(callee->name, "putname") &&
	       !starts_with(callee->name, "__audit_");
}

static bool has_work(const struct plan_row *row)
{
	for (u32 i = 0; i < row->nr_callees; i++)
		if (is_work(&row->callees[i]))
			return true;
	return false;
}

/* The only row of @fn that makes calls, or NULL. */
static const struct plan_row *stub_row(const struct plan_function *fn)
{
	const struct plan_row *found = NULL;

	for (u32 i = 0; i < fn->nr_rows; i++) {
		if (!has_work(&fn->rows[i]))
			continue;
		if (found)
			return NULL;
		found = &fn->rows[i];
	}
	return found;
}

static bool calls(const struct plan_function *fn, const char *name)
{
	for (u32 i = 0; i < fn->nr_rows; i++)
		for (u32 j = 0; j < fn->rows[i].nr_callees; j++)
			if (!strcmp(fn->rows[i].callees[j].name, name))
				return true;
	return false;
}

/* Takes over @target. The candidate is empty if it cannot be planned. */
static struct candidate try_target(struct planner *planner, char *target,
				   const char *host)
{
	const struct plan_options options = {
		.no_advice = true,
		.inside = host,
		.only_copies = host,
	};
	struct candidate new = { .target = target, .host = xstrdup(host) };

	if (!planner_plan(planner, target, &options, &new.fn))
		return new;
	candidate_release(&new);
	return (struct candidate){};
}

/* By the kernel's custom, do_NAME() has the work and other functions prepare it. */
static u32 weight(const struct candidate *candidate)
{
	bool named = candidate->target &&
		     starts_with(candidate->fn.name, "do_");

	return candidate->fn.nr_rows + (named ? LT_MAX_ITEMS : 0);
}

/*
 * A row's callees include those of the functions that are inlined there. The stub's
 * own last call comes first. If it makes none, the weightiest inlined function does.
 */
static struct candidate main_callee(struct planner *planner,
				    const struct candidate *stub)
{
	const struct plan_row *row = stub_row(&stub->fn);
	const struct plan_callee *own = NULL;
	__autofree bool *inner = NULL;
	struct candidate best = {}, new;

	if (!row)
		return best;
	inner = xcalloc(row->nr_callees, sizeof(*inner));
	for (u32 i = 0; i < row->nr_callees; i++) {
		const struct plan_callee *callee = &row->callees[i];

		if (!callee->inlined || !callee->file)
			continue;
		new = try_target(planner,
				 xasprintf("kernel:%s@%s", callee->name,
					   callee->file),
				 stub->host ?: stub->fn.name);
		for (u32 j = 0; j < row->nr_callees; j++)
			inner[j] |= calls(&new.fn, row->callees[j].name);
		if (weight(&new) <= weight(&best)) {
			candidate_release(&new);
			continue;
		}
		candidate_release(&best);
		best = new;
	}
	for (u32 i = 0; i < row->nr_callees; i++)
		if (is_work(&row->callees[i]) && !inner[i])
			own = &row->callees[i];
	if (!own)
		return best;
	candidate_release(&best);
	/* Probes in the scheduler would slow down the whole machine. */
	if (own->indirect || starts_with(own->name, "schedule"))
		return (struct candidate){};
	return try_target(planner, xasprintf("kernel:%s", own->name), NULL);
}

/* An inlined function leaves its result in no known place. */
static bool can_serve(const struct candidate *candidate,
		      const struct request *request)
{
	for (u32 i = 0; request && i < request->nr_expressions; i++)
		if (candidate->host &&
		    !strcmp(request->expressions[i].name, RETURN_NAME))
			return false;
	return candidate->target;
}

/* The entry has the lines of SYSCALL_DEFINE's function, but not its parameters. */
static struct candidate inlined_definition(struct planner *planner,
					   const struct plan_function *entry)
{
	return try_target(planner,
			  xasprintf("kernel:__do_%s",
				    strstr(entry->name, "sys_")),
			  entry->name);
}

bool syscall_find_worker(struct planner *planner, const char *entry,
			 const struct plan_options *options,
			 struct plan_target *worker, char **host)
{
	struct candidate chain[1 + MAX_STUBS] = {};
	size_t nr = 1, best = 0;

	chain[0] = try_target(planner, xstrdup(entry), NULL);
	/* The longest function on the way down is taken for the worker. */
	for (; nr < ARRAY_SIZE(chain) && chain[nr - 1].target; nr++) {
		chain[nr] = main_callee(planner, &chain[nr - 1]);
		if (can_serve(&chain[nr], options->request) &&
		    chain[nr].fn.nr_rows >= chain[best].fn.nr_rows)
			best = nr;
	}
	if (!best && chain->target && options->request) {
		candidate_release(&chain[1]);
		chain[1] = inlined_definition(planner, &chain->fn);
		best = can_serve(&chain[1], options->request);
	}
	if (best) {
		*host = xstrdup(chain[best].host);
		*worker = (struct plan_target){ xstrdup(chain[best].target),
						*options };
		worker->options.inside = *host;
		worker->options.only_copies = *host;
		worker->options.scope = false;
	}
	while (nr)
		candidate_release(&chain[--nr]);
	return best;
}
