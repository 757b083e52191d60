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

/* This leaves out the likes of __stack_chk_fail(). */
static bool always_runs(const struct plan_callee *callee)
{
	return !callee->indirect && !callee->conditional &&
	       !starts_with(callee->name, "__stack_chk_");
}

/* The only row of @fn that is sure to make a call, or NULL. */
static const struct plan_row *stub_row(const struct plan_function *fn)
{
	const struct plan_row *found = NULL;

	for (u32 i = 0; i < fn->nr_rows; i++) {
		for (u32 j = 0; j < fn->rows[i].nr_callees; j++) {
			if (!always_runs(&fn->rows[i].callees[j]))
				continue;
			if (found && found != &fn->rows[i])
				return NULL;
			found = &fn->rows[i];
		}
	}
	return found;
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

/*
 * The callees of a line include those of the code that is inlined there. So an inlined
 * function of the stub's own file comes first, and otherwise the longest callee.
 */
static struct candidate best_callee(struct planner *planner,
				    const struct candidate *stub)
{
	const struct plan_row *row = stub_row(&stub->fn);
	struct candidate best = {}, new;

	for (u32 i = 0; row && i < row->nr_callees; i++) {
		const struct plan_callee *callee = &row->callees[i];
		const char *host = stub->host ?: stub->fn.name;
		bool own = callee->inlined &&
			   same_text(callee->file, stub->fn.file);

		if (!always_runs(callee) || (callee->inlined && !own))
			continue;
		new = try_target(planner,
				 xasprintf("kernel:%s%s%s", callee->name,
					   own ? "@" : "",
					   own ? callee->file : ""),
				 own ? host : NULL);
		if (new.target && (!best.target || own > !!best.host ||
				   (own == !!best.host &&
				    new.fn.nr_rows > best.fn.nr_rows))) {
			candidate_release(&best);
			best = new;
		} else {
			candidate_release(&new);
		}
	}
	return best;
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
	for (; nr < ARRAY_SIZE(chain) && chain[nr - 1].target; nr++) {
		chain[nr] = best_callee(planner, &chain[nr - 1]);
		if (chain[nr].fn.nr_rows > chain[best].fn.nr_rows)
			best = nr;
	}
	if (!best && chain->target && options->request) {
		candidate_release(&chain[1]);
		chain[1] = inlined_definition(planner, &chain->fn);
		best = !!chain[1].target;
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
