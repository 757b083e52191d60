// SPDX-License-Identifier: GPL-2.0-only

#include <unistd.h>

#include "analysis/blame.h"
#include "analysis/follow-up.h"
#include "collect/bare-frame.h"
#include "format/page.h"
#include "plan/planner.h"
#include "util/shell.h"

/* How far up the path to look, if the blamed function cannot be probed. */
#define MAX_CALLERS 3

static const struct plan_options quickly = { .no_advice = true };

/* Whether @target can be planned, and is the function of @frame and no namesake. */
static bool try_target(struct profile_answer *answer, struct planner *planner,
		       const char *target, const struct profile_frame *frame)
{
	struct plan_function fn;
	bool right;

	if (planner_plan(planner, target, &quickly, &fn))
		return false;
	right = !frame->file || same_text(fn.file, frame->file);
	for (u32 i = 0; !right && i < fn.nr_rows; i++)
		right = same_text(fn.rows[i].file, frame->file);
	if (right) {
		answer->target = xstrdup(target);
		blame_add_built_sources(answer, frame->object, fn.dir);
	} else {
		fail("%s is another function of that name", target);
	}
	plan_function_release(&fn);
	return right;
}

/* Tries the shortest spelling first. A failure is that of this one. */
static bool try_frame(struct profile_answer *answer, struct planner *planner,
		      const struct profile_frame *frame)
{
	const char *object = frame->object ?: "kernel";
	__autofree char *name = xasprintf("%s:%s", object, frame->function);
	__autofree char *in_file = NULL;
	__autofree char *at_line = NULL;
	__autofree char *cause = NULL;

	if (try_target(answer, planner, name, frame))
		return true;
	if (!frame->file)
		return false;
	cause = xstrdup(error_message());
	in_file = xasprintf("%s@%s", name, frame->file);
	at_line = xasprintf("%s:%s:%u", object, frame->file, frame->line);
	if (try_target(answer, planner, in_file, frame) ||
	    try_target(answer, planner, at_line, frame))
		return true;
	fail("%s", cause);
	return false;
}

static void find_target(struct profile_answer *answer, struct planner *planner)
{
	const struct profile_finding *finding = answer->findings;
	const struct profile_frame *frame = &finding->lines->frame;

	if (!strcmp(frame->function, UNKNOWN_FUNCTION) || !frame->object ||
	    try_frame(answer, planner, frame))
		return;
	profile_strings_addf(&answer->warnings,
			     "'record' cannot measure %s: %s.", frame->function,
			     error_message());
	for (u32 i = 1; i <= finding->nr_path && i <= MAX_CALLERS; i++)
		if (try_frame(answer, planner,
			      &finding->path[finding->nr_path - i].frame))
			return;
}

static void explain_no_lines(struct profile_answer *answer,
			     struct planner *planner)
{
	const struct profile_frame *frame = &answer->findings->lines->frame;
	__autofree char *file = NULL;

	if (frame->line || !frame->object || *frame->object == '[')
		return;
	if (*frame->object == '/')
		fail("%s has no debug information for it: build it with -g, install its debug package, or name its debug file with -k",
		     frame->object);
	else
		file = planner_debug_file(planner, frame->object);
	if (!file)
		profile_strings_addf(&answer->warnings,
				     "The line is not known, because %s.",
				     error_message());
}

static void add_word(struct page *line, const char *option, const char *text)
{
	__autofree char *word = shell_word(text);

	page_add(line, "%s %s", option, word);
}

static bool is_among_pids(const struct lt_control_filter *filter, pid_t pid)
{
	for (u32 i = 0; i < filter->nr_pids; i++)
		if (filter->pids[i] == pid)
			return true;
	return false;
}

/*
 * The process for -p, or 0. A program's path needs one, in case it is in a container.
 * Otherwise a process that was not asked for may be gone by the time of "record".
 */
static pid_t process_of(const struct profile_finding *finding,
			const struct follow_up *given)
{
	const char *object = finding->lines->frame.object;
	pid_t pid = finding->task.pid;
	/* A zombie has no root either. */
	__autofree char *root = xasprintf("/proc/%d/root", pid);

	if (given->command || !pid || access(root, F_OK))
		return 0;
	return is_among_pids(given->filter, pid) || (object && *object == '/') ?
		       pid :
		       0;
}

static void add_filter(struct page *line, const struct profile_answer *answer,
		       const struct follow_up *given, pid_t pid)
{
	const char *comm = answer->findings->task.comm;

	if (given->command)
		page_add(line, " --own");
	else if (pid)
		page_add(line, " -p %d", pid);
	else if (answer->cgroup)
		add_word(line, " -G", answer->cgroup);
	else if (comm && !strchr(comm, ',') && !starts_with(comm, "kworker/"))
		add_word(line, " --comm", comm);
	else if (answer->pids)
		add_word(line, " -p", answer->pids);
	else if (answer->comms)
		add_word(line, " --comm", answer->comms);
}

/* "record" refuses a file of -k that its target does not use. */
static bool is_used(const char *const *file, const char *target, pid_t pid)
{
	struct planner *planner = planner_create(file, 1, pid, true);
	struct plan_function fn;
	bool used = !planner_plan(planner, target, &quickly, &fn) &&
		    !planner_check_files(planner);

	plan_function_release(&fn);
	planner_destroy(planner);
	return used;
}

static void add_command(struct profile_answer *answer,
			const struct follow_up *given, pid_t pid,
			bool all_files_used)
{
	const struct debug_files *files = &given->debug_files;
	struct page line = {};

	page_add(&line, "linetimes record --stacks");
	if (given->duration_ns)
		page_add(&line, " -d %.10g", given->duration_ns / 1e9);
	add_filter(&line, answer, given, pid);
	for (size_t i = 0; i < files->nr; i++)
		if (all_files_used ||
		    is_used(&files->paths[i], answer->target, pid))
			add_word(&line, " -k", files->paths[i]);
	for (size_t i = 0; i < given->nr_source_trees; i++)
		add_word(&line, " -s", given->source_trees[i]);
	add_word(&line, "", answer->target);
	for (size_t i = 0; given->command && given->command[i]; i++)
		add_word(&line, i ? "" : " --", given->command[i]);
	answer->record = line.words;
}

void follow_up_add(struct profile_answer *answer, const struct follow_up *given)
{
	struct planner *planner;
	pid_t pid;

	if (!answer->nr_findings)
		return;
	pid = process_of(answer->findings, given);
	planner = planner_create(given->debug_files.paths,
				 given->debug_files.nr, pid, true);
	explain_no_lines(answer, planner);
	find_target(answer, planner);
	if (answer->target)
		add_command(answer, given, pid, !planner_check_files(planner));
	planner_destroy(planner);
}
