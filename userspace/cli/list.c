// SPDX-License-Identifier: GPL-2.0-only
/* list: the functions that can be targets, and the lines that can be timed. */

#include "analysis/source.h"
#include "cli/targets.h"
#include "format/format.h"
#include "util/progress.h"
#include "util/text.h"

static struct text_list source_trees;
static unsigned int pid;
static bool lines, all;

static const struct cli_option options[] = {
	{ "lines", 0, NULL,
	  "print a target's source, and mark what can be timed", parse_flag,
	  &lines },
	{ "all", 0, NULL, "also list what cannot be measured, and say why",
	  parse_flag, &all },
	{ "debug-file", 'k', "FILE",
	  "an ELF file with a target's debug information", parse_texts,
	  &planning.debug_files },
	{ "source", 's', "DIR", "a source tree, matched by path suffix",
	  parse_texts, &source_trees },
	{ "pid", 'p', "PID", "find programs as this process sees them",
	  parse_count, &pid },
	{}
};

static void print_safely(const char *text)
{
	__autofree char *safe = text_printable(text);

	fputs(safe, stdout);
}

static int print_listing(const char *pattern, const struct listing *listing)
{
	size_t usable = listing_count_usable(listing);

	for (size_t i = 0; i < listing->nr; i++) {
		const struct listed *item = &listing->items[i];

		if (item->refusal && !all)
			continue;
		fputs(item->refusal ? "# " : "", stdout);
		print_safely(item->target);
		if (item->refusal) {
			fputs(": ", stdout);
			print_safely(item->refusal);
		}
		putchar('\n');
	}
	fflush(stdout);
	if (listing->unchecked)
		progress_say("some of these may not be measurable, because %s",
			     listing->unchecked);
	if (!usable && !all)
		return fail(
			"'%s' matches no function that can be measured: %s%s",
			pattern, listing->items->refusal,
			listing->nr > 1 ? "; --all shows the others" : "");
	if (usable < listing->nr && !all)
		progress_say(
			"left out %zu that cannot be measured; --all says why",
			listing->nr - usable);
	return 0;
}

static int list_functions(struct planner *planner,
			  const struct targets *targets)
{
	int ret = 0;

	for (size_t i = 0; !ret && i < targets->nr; i++) {
		const struct plan_target *target = &targets->items[i];
		struct listing listing;

		ret = planner_find(planner, target->name, &target->options,
				   false, &listing);
		if (!ret)
			ret = print_listing(target->name, &listing);
		else if (!strpbrk(target->name, "*?[:@\n") &&
			 !strchr(error_message(), '\n'))
			fail("%s\nTo match a part of a name, write '*%s*'.",
			     error_message(), target->name);
		listing_release(&listing);
	}
	return ret;
}

/* As much of a profile as it takes to find the source and to describe the rows. */
static void outline(struct profile_function *fn,
		    const struct plan_function *plan)
{
	fn->name = xstrdup(plan->name);
	fn->file = xstrdup(plan->file);
	fn->line = plan->line;
	for (u32 i = 0; i < plan->nr_rows; i++) {
		const struct plan_row *row = &plan->rows[i];
		struct profile_line *line = array_add(fn->lines, fn->nr_lines);

		line->line = row->line;
		line->file = xstrdup(row->file);
		line->label = xstrdup(row->label);
		line->reason = xstrdup(row->reason);
		line->charged_to = row->charged_to == LT_NONE ? PROFILE_NONE :
								row->charged_to;
		for (u32 j = 0; j < row->nr_callees; j++)
			profile_strings_add(&line->callees,
					    row->callees[j].name);
	}
}

static void add_source(struct profile_function *fn,
		       const struct plan_function *plan)
{
	if (plan->nodebug || !fn->file || !fn->nr_lines)
		return;
	if (!source_from_trees(fn, source_trees.items, source_trees.nr) &&
	    !source_from_build(fn, plan->dir))
		progress_say(
			"found no %s that holds %s; give -s the top of its source tree",
			fn->file, fn->name);
	else if (source_seems_wrong(fn))
		progress_say(
			"the text of %s does not seem to be that of %s as it was built; give -s the source of that version",
			fn->file, fn->name);
}

static void print_row(const struct profile_function *fn, u32 id)
{
	const struct profile_line *line = &fn->lines[id];

	printf("%c %6s  ", line->reason ? '-' : '*', show_row(fn, id).text);
	print_safely(line->source ?: line->callees.nr ? "" : line->label);
	for (u32 i = 0; !line->source && i < line->callees.nr; i++) {
		fputs(i ? ", " : "-> ", stdout);
		print_safely(line->callees.items[i]);
	}
	if (line->reason) {
		__autofree char *charge = line_charge(fn, id);

		printf("  [%s]", charge);
	}
	putchar('\n');
}

static void print_function(const struct plan_function *plan)
{
	__autofree char *title = xasprintf("%s:%s%s%s", plan->object,
					   plan->name, plan->file ? " in " : "",
					   plan->file ?: "");
	struct profile_function fn = {};
	u32 next = 0;

	outline(&fn, plan);
	add_source(&fn, plan);
	print_safely(title);
	putchar('\n');
	for (u32 id = 0; id < fn.nr_lines; id++) {
		for (; next < fn.nr_context &&
		       fn.context[next].line < fn.lines[id].line;
		     next++) {
			printf("  %6u%s", fn.context[next].line,
			       *fn.context[next].source ? "  " : "");
			print_safely(fn.context[next].source);
			putchar('\n');
		}
		print_row(&fn, id);
	}
	for (u32 i = 0; i < plan->nr_notes; i++) {
		fputs("Note: ", stdout);
		print_safely(plan->notes[i]);
		putchar('\n');
	}
	putchar('\n');
	profile_function_clear(&fn);
}

static int list_lines(struct planner *planner, const struct targets *targets)
{
	struct plan plan = {};
	int ret = targets_plan(targets, planner, &plan);

	plan_for_each(fn, &plan)
		if (!ret && fn->nr_rows)
			print_function(fn);
	if (!ret)
		puts("* can be timed   - has code, but its time counts for another line");
	plan_release(&plan);
	return ret;
}

static int run(struct cli_args *args)
{
	struct planner *planner;
	struct targets targets;
	int ret;

	if (!args->nr_operands && !lines)
		return misuse(
			"no pattern: give one in quotes, such as 'vfs_*'");
	ret = targets_parse(&targets, args->operands, args->nr_operands,
			    &planning);
	if (!ret) {
		planner = planner_create(planning.debug_files.items,
					 planning.debug_files.nr, pid, false);
		ret = (lines ? list_lines : list_functions)(planner, &targets);
		planner_destroy(planner);
	}
	targets_release(&targets);
	return ret;
}

const struct cli_command list_command = {
	.name = "list",
	.usage = "[OPTIONS] PATTERN... | --lines TARGET...",
	.summary = "find functions, or show the lines that can be timed",
	.details =
		"Prints the functions that match a shell pattern, each as a target. A PATTERN\n"
		"is a TARGET with *, ? or [...] in it; put it in quotes. It needs neither root\n"
		"nor the module.\n\n"
		"Examples:\n"
		"  linetimes list '*fsync*'\n"
		"  linetimes list 'nfsd:*@fs/nfsd/vfs.c'\n"
		"  linetimes list './server:parse*'\n"
		"  linetimes list --lines -s ~/linux syscall:fsync\n",
	.options = { options },
	.run = run,
};
