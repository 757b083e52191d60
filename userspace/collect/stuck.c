// SPDX-License-Identifier: GPL-2.0-only

#include <glob.h>

#include "collect/stuck.h"
#include "util/progress.h"

#define MAX_PROC_BYTES (1 << 20)

struct stuck_task {
	char *dir; /* in /proc */
	char *switches; /* its counts of context switches, as text */
	char *where; /* "dd (pid 7) ... vfs_write, in line 586" */
	u32 function;
};

static struct stuck_task tasks[PROFILE_MAX_LISTED];
static u32 nr_tasks;

static char *read_proc(const char *dir, const char *name)
{
	__autofree char *path = xasprintf("%s/%s", dir, name);

	return file_read(path, MAX_PROC_BYTES, NULL);
}

/* These are the last lines of a task's status; NULL if it is gone or running. */
static char *read_switches(const char *dir)
{
	__autofree char *status = read_proc(dir, "status");

	if (!status || strstr(status, "\nState:\tR"))
		return NULL;
	return xstrdup(strstr(status, "\nvoluntary_ctxt_switches"));
}

static bool may_call(const struct plan_row *row, const char *symbol)
{
	size_t len = strcspn(symbol, ".");

	for (u32 i = 0; i < row->nr_callees; i++)
		if (row->callees[i].indirect ||
		    (strlen(row->callees[i].name) == len &&
		     !strncmp(row->callees[i].name, symbol, len)))
			return true;
	return false;
}

/* The last site before @offset in @symbol, or NULL. */
static const struct lt_plan_site *site_before(const struct plan_function *fn,
					      const char *symbol, u32 offset)
{
	const struct lt_plan_site *best = NULL;

	for (u32 i = 0; i < fn->nr_sites; i++) {
		const struct lt_plan_place *place = fn->sites[i].places;

		if (!strcmp(fn->codes[place->code].symbol, symbol) &&
		    place->offset < offset &&
		    (!best || place->offset > best->places->offset))
			best = &fn->sites[i];
	}
	return best;
}

/*
 * Whether @stack, as /proc shows it, passes through @fn. The @line is set only if
 * the next frame confirms it, which it does not after a tail call.
 */
static bool is_in_stack(const struct plan_function *fn, const char *stack,
			u32 *line)
{
	__autofree char *copy = xstrdup(stack);
	char symbol[512], callee[512] = "", *rest = copy;
	const char *frame;
	u32 offset;

	while ((frame = strsep(&rest, "\n"))) {
		const struct lt_plan_site *site;
		bool confirmed;

		if (sscanf(frame, "%*s %511[^+]+%x", symbol, &offset) != 2)
			continue;
		site = site_before(fn, symbol, offset);
		confirmed = site && site->row != LT_NONE &&
			    may_call(&fn->rows[site->row], callee);
		strcpy(callee, symbol);
		/* The host of an inlined copy has other calls too. */
		if (confirmed || (site && !site->copy)) {
			*line = confirmed ? fn->rows[site->row].line : 0;
			return true;
		}
	}
	return false;
}

static void check_task(const struct plan *plan, const char *dir)
{
	__autofree char *switches = read_switches(dir);
	__autofree char *stack = switches ? read_proc(dir, "stack") : NULL;
	__autofree char *comm = stack ? read_proc(dir, "comm") : NULL;

	for (u32 i = 0; comm && i < plan->nr_functions; i++) {
		const struct plan_function *fn = &plan->functions[i];
		__autofree char *in_line = NULL;
		u32 line;

		if (nr_tasks == ARRAY_SIZE(tasks) || fn->in_program ||
		    !is_in_stack(fn, stack, &line))
			continue;
		in_line = line ? xasprintf("line %u of ", line) : xstrdup("");
		tasks[nr_tasks] = (struct stuck_task){
			.dir = xstrdup(dir),
			.switches = xstrdup(switches),
			.where = xasprintf(
				"%.*s (task %s) was already asleep in %s%s",
				(int)strcspn(comm, "\n"), comm, basename(dir),
				in_line, fn->name),
			.function = i,
		};
		progress_say("%s", tasks[nr_tasks++].where);
	}
}

void stuck_find(const struct plan *plan, const struct lt_control_filter *filter)
{
	static bool done;

	/* The later rounds of a drill keep the first one's targets. */
	if (done)
		return;
	done = true;
	for (u32 i = 0; i < filter->nr_pids; i++) {
		__autofree char *pattern =
			xasprintf("/proc/%d/task/*", filter->pids[i]);
		glob_t dirs = {};

		glob(pattern, 0, NULL, &dirs);
		for (size_t n = 0; n < dirs.gl_pathc; n++)
			check_task(plan, dirs.gl_pathv[n]);
		globfree(&dirs);
	}
}

void stuck_describe(struct profile *profile)
{
	for (u32 i = 0; i < nr_tasks; i++) {
		const struct stuck_task *task = &tasks[i];
		__autofree char *switches = read_switches(task->dir);
		bool still = same_text(switches, task->switches);
		struct profile_function *fn;

		if (task->function >= profile->nr_functions)
			continue;
		fn = &profile->functions[task->function];
		if (!still && fn->calls)
			continue;
		fn->earlier++;
		profile_strings_addf(
			&fn->warnings,
			"%s when measuring began%s. Only calls that start later are timed.",
			task->where, still ? ", and has not run since" : "");
	}
}
