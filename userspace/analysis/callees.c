// SPDX-License-Identifier: GPL-2.0-only

#include <fnmatch.h>

#include "analysis/callees.h"
#include "util/progress.h"

static const char *const scheduler_entries[] = {
	"schedule",
	"schedule_timeout*",
	"schedule_hrtimeout*",
	"schedule_preempt_disabled",
	"io_schedule",
	"io_schedule_timeout",
};

const struct callee *callees_find(const struct callees *list, const char *name)
{
	for (u32 i = 0; i < list->nr; i++)
		if (!strcmp(list->items[i].name, name))
			return &list->items[i];
	return NULL;
}

static void add_planned(struct callees *list,
			const struct plan_function *caller,
			const struct plan_row *row, bool inlined)
{
	for (u32 i = 0; i < row->nr_callees; i++) {
		const struct plan_callee *callee = &row->callees[i];

		if (callee->indirect || callee->inlined != inlined ||
		    callees_find(list, callee->name))
			continue;
		*array_add(list->items, list->nr) = (struct callee){
			.object = xstrdup(caller->object),
			.name = xstrdup(callee->name),
			.file = xstrdup(callee->file),
			.inlined = inlined,
		};
	}
}

/* Adds the callees of line @id, and of the lines whose time it has. */
static void add_lines(struct callees *list, const struct plan_function *plan,
		      const struct profile_function *fn, u32 id, bool inlined)
{
	add_planned(list, plan, &plan->rows[id], inlined);
	for (u32 i = 0; i < fn->nr_lines; i++)
		if (profile_may_hide(fn, id, &fn->lines[i]))
			add_planned(list, plan, &plan->rows[i], inlined);
}

void callees_list(struct callees *list, const struct plan_function *plan,
		  const struct profile_function *caller, u32 id)
{
	const struct profile_line *line = &caller->lines[id];

	*list = (struct callees){};
	add_lines(list, plan, caller, id, true);
	for (u32 i = 0; i < line->nr_targets; i++) {
		struct callee *callee;

		if (line->targets[i].other)
			continue;
		callee = array_add(list->items, list->nr);
		callee->object = xstrdup(line->targets[i].object);
		callee->name = xstrdup(line->targets[i].name);
	}
	add_lines(list, plan, caller, id, false);
}

void callees_add_row(struct callees *list, const struct plan_function *plan,
		     u32 id)
{
	add_planned(list, plan, &plan->rows[id], true);
	add_planned(list, plan, &plan->rows[id], false);
	for (u32 i = 0; i < plan->nr_sites; i++)
		list->any_unknown |= plan->sites[i].row == id &&
				     plan->sites[i].places->watch_register !=
					     LT_NONE;
}

void callees_release(struct callees *list)
{
	for (u32 i = 0; i < list->nr; i++) {
		free(list->items[i].object);
		free(list->items[i].name);
		free(list->items[i].file);
	}
	free(list->items);
	*list = (struct callees){};
}

bool callee_is_scheduler(const struct callee *callee)
{
	if (strchr(callee->object, '/'))
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(scheduler_entries); i++)
		if (!fnmatch(scheduler_entries[i], callee->name, 0))
			return true;
	return false;
}

static int plan_as(char *name, struct planner *planner,
		   const struct plan_options *options, struct plan_function *fn)
{
	int ret;

	progress_show("planning %s", name);
	ret = planner_plan(planner, name, options, fn);
	progress_clear();
	free(name);
	return ret;
}

int callee_plan(const struct callee *c, struct planner *planner,
		const struct plan_options *options, struct plan_function *fn)
{
	/* The file may be that of a declaration, so it is only tried first. */
	if (c->file &&
	    !plan_as(xasprintf("%s:%s@%s", c->object, c->name, c->file),
		     planner, options, fn))
		return 0;
	if (!plan_as(xasprintf("%s:%s", c->object, c->name), planner, options,
		     fn))
		return 0;
	if (c->inlined || strchr(c->object, '/') ||
	    !strcmp(c->object, "kernel"))
		return -1;
	/* What a module lacks is mostly in the kernel, which is found fastest. */
	if (!plan_as(xasprintf("kernel:%s", c->name), planner, options, fn))
		return 0;
	return plan_as(xstrdup(c->name), planner, options, fn);
}
