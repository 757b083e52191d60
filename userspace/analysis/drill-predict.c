// SPDX-License-Identifier: GPL-2.0-only
/*
 * The frames that most of a line's time passes through are nearly the path that the
 * rounds would find one by one. They differ from it in two ways:
 *
 * - An inlined frame may be one that no probe can time.
 * - A function that ends in a tail call has no frame. The plans show what each function
 *   calls last, so a short search finds it.
 *
 * A wrong prediction costs a round, and does no other harm.
 */

#include "analysis/drill-predict.h"

/* Samples below a frame; with fewer, it may lead by chance. One wait is enough. */
#define LEAST_SAMPLES 5
/* Tail calls in a row, and the functions that are planned in search of them. */
#define MAX_TAIL_CALLS 3
#define MAX_SEARCHED 12

/* A way down the stacks, from their outermost frames. */
struct descent {
	struct branch {
		const struct profile_stack *stack;
		u32 left; /* its frames that are still to come */
	} * branches; /* the stacks that agree with the way so far */
	u32 nr;
};

struct prediction {
	struct drill_path *path;
	u32 first; /* the index in the plan of its first function */
	u32 nr_searched;
	bool sleeps; /* its last function is the scheduler */
};

/* Without debug information, a frame has the suffix of a clone. */
static bool is_named(const struct profile_frame *frame, const char *name)
{
	return starts_with(frame->function, name) &&
	       strchr(".", frame->function[strlen(name)]);
}

static void add_branch(struct descent *d, const struct profile_stack *stack,
		       u32 left)
{
	*array_add(d->branches, d->nr) = (struct branch){ stack, left };
}

/* Starts below the line of the last level. */
static void descent_init(struct descent *d, const struct drill_path *path)
{
	const struct profile_level *level = &path->levels[path->nr_levels - 1];
	const struct plan_function *fn = &path->plan.functions[level->function];

	*d = (struct descent){};
	for (u32 i = 0; i < path->stacks.nr; i++) {
		const struct profile_stack *stack = &path->stacks.items[i];
		const struct profile_frame *frames = stack->frames.items;
		u32 left = stack->frames.nr;

		if (path->nr_levels == 1) {
			add_branch(d, stack, stack->cut ? 0 : left);
			continue;
		}
		while (left--) {
			if (frames[left].line == fn->rows[level->id].line &&
			    is_named(&frames[left], fn->name)) {
				add_branch(d, stack, left);
				break;
			}
		}
	}
}

static const struct profile_frame *next_frame(const struct branch *branch)
{
	return branch->left ? &branch->stack->frames.items[branch->left - 1] :
			      NULL;
}

/* Whether the branch goes on in the function of @frame, and @at_line in its line. */
static bool goes_to(const struct branch *branch,
		    const struct profile_frame *frame, bool at_line)
{
	const struct profile_frame *next = next_frame(branch);

	return next && (!at_line || next->line == frame->line) &&
	       !strcmp(next->function, frame->function);
}

static u64 time_in(const struct descent *d, const struct profile_frame *frame,
		   bool at_line)
{
	u64 ns = 0;

	for (u32 i = 0; i < d->nr; i++)
		if (goes_to(&d->branches[i], frame, at_line))
			ns += d->branches[i].stack->total_ns;
	return ns;
}

/* Steps to the hottest line of the callee that has most of the time; or NULL. */
static const struct profile_frame *descend(struct descent *d)
{
	const struct profile_frame *best = NULL;
	u64 whole_ns = 0, best_ns = 0, samples = 0;
	u32 nr = 0;

	for (u32 i = 0; i < d->nr; i++) {
		const struct profile_stack *stack = d->branches[i].stack;

		whole_ns += stack->total_ns;
		samples += stack->estimated ? stack->count : LEAST_SAMPLES;
	}
	for (u32 i = 0; i < d->nr && best_ns <= whole_ns / 2; i++) {
		const struct profile_frame *frame = next_frame(&d->branches[i]);
		u64 ns = frame ? time_in(d, frame, true) : 0;

		if (ns > best_ns) {
			best = frame;
			best_ns = ns;
		}
	}
	if (!best || samples < LEAST_SAMPLES ||
	    time_in(d, best, false) <= whole_ns / 2)
		return NULL;
	for (u32 i = 0; i < d->nr; i++) {
		if (!goes_to(&d->branches[i], best, true))
			continue;
		d->branches[nr] = d->branches[i];
		d->branches[nr++].left--;
	}
	d->nr = nr;
	return best;
}

/* The index of the function that the next one is to be within. */
static u32 last_index(const struct prediction *p)
{
	const struct drill_path *path = p->path;

	return path->plan.nr_functions > p->first ?
		       path->plan.nr_functions - 1 :
		       path->levels[path->nr_levels - 1].function;
}

static const struct plan_function *last_function(const struct prediction *p)
{
	return &p->path->plan.functions[last_index(p)];
}

/* A function that is in the plan already is left to the ordinary rounds. */
static bool push(struct prediction *p, const struct callee *callee)
{
	u32 nr = p->path->plan.nr_functions;
	bool sleeps = callee_is_scheduler(callee);

	if (drill_path_add_callee(p->path, callee, last_index(p), !sleeps) !=
	    nr)
		return false;
	p->sleeps = sleeps;
	return true;
}

static void pop(struct prediction *p)
{
	drill_path_truncate(p->path, p->path->plan.nr_functions - 1);
	p->sleeps = false;
}

/* Whether the function may return after row @id, with no other row between. */
static bool may_come_last(const struct plan_function *fn, u32 id)
{
	for (u32 i = 0; i < fn->nr_paths; i++)
		if (fn->paths[i].to == LT_NONE && !fn->paths[i].nr_rows &&
		    fn->sites[fn->paths[i].from].row == id)
			return true;
	return !fn->nr_paths;
}

static bool reach(struct prediction *p, const struct callees *callees,
		  const struct profile_frame *frame, u32 tail_calls);

/* Tries whether @callee has jumped to the function of @frame. */
static bool reach_through(struct prediction *p, const struct callee *callee,
			  const struct profile_frame *frame, u32 tail_calls)
{
	const struct plan_function *fn;
	struct callees last = {};
	bool found;

	if (callee->inlined || p->nr_searched++ >= MAX_SEARCHED ||
	    !push(p, callee))
		return false;
	fn = last_function(p);
	for (u32 id = 0; id < fn->nr_rows; id++)
		if (may_come_last(fn, id))
			callees_add_row(&last, fn, id);
	found = reach(p, &last, frame, tail_calls + 1);
	callees_release(&last);
	if (!found)
		pop(p);
	return found;
}

/* Adds the function of @frame, after those that lead there from one of @callees. */
static bool reach(struct prediction *p, const struct callees *callees,
		  const struct profile_frame *frame, u32 tail_calls)
{
	__autofree char *name =
		xstrndup(frame->function, strcspn(frame->function, "."));
	const struct callee callee = { .object = frame->object, .name = name };

	if (!frame->object || p->path->plan.nr_functions == LT_MAX_FUNCTIONS)
		return false;
	if (callees_find(callees, name) || callees->any_unknown)
		return push(p, &callee);
	for (u32 i = 0; tail_calls < MAX_TAIL_CALLS && i < callees->nr; i++)
		if (!callee_is_scheduler(&callees->items[i]) &&
		    reach_through(p, &callees->items[i], frame, tail_calls))
			return true;
	return false;
}

/* If a function also has a symbol, only that is planned. */
static bool add_inlined(struct prediction *p, const struct callees *callees,
			const struct profile_frame *frame)
{
	const struct callee *callee = callees_find(callees, frame->function);
	const struct plan_function *fn;

	if (!callee || !push(p, callee))
		return false;
	fn = last_function(p);
	for (u32 i = 0; i < fn->nr_sites; i++)
		if (fn->sites[i].copy)
			return true;
	pop(p);
	return false;
}

static void list_line(struct callees *list, const struct plan_function *fn,
		      u32 line)
{
	callees_release(list);
	for (u32 id = 0; id < fn->nr_rows; id++)
		if (fn->rows[id].line == line)
			callees_add_row(list, fn, id);
}

void drill_predict(struct drill_path *path, u32 most)
{
	const struct callees *callees = &path->candidates.callees;
	struct prediction p = { path, .first = path->plan.nr_functions };
	const struct profile_frame *frame;
	struct callees of_line = {};
	struct descent descent;

	descent_init(&descent, path);
	while (path->plan.nr_functions < p.first + most && !p.sleeps &&
	       (frame = descend(&descent))) {
		p.nr_searched = 0;
		/* A part that gcc has split off a function has a frame of its own. */
		if (!is_named(frame, last_function(&p)->name)) {
			if (frame->inlined && !add_inlined(&p, callees, frame))
				continue;
			if (!frame->inlined && !reach(&p, callees, frame, 0))
				break;
		}
		list_line(&of_line, last_function(&p), frame->line);
		callees = &of_line;
	}
	/* Tail calls may have led too deep. */
	drill_path_truncate(path, p.first + most);
	callees_release(&of_line);
	free(descent.branches);
}
