// SPDX-License-Identifier: GPL-2.0-only
/* The path of --drill, and the large lines beside it that it did not follow. */

#include "format/text-drill.h"

/* A line with more of its function's time is named, though it was not followed. */
#define LARGE_SHARE 0.2
#define FURTHER_LEVELS 10

#define PLAIN_CHARACTERS \
	"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_-+.,/:@"

static const struct profile_function *function_at(const struct profile *profile,
						  u32 level)
{
	return &profile->functions[profile->drill[level].function];
}

bool drill_passes_over(const struct profile *profile, u32 level, u32 id)
{
	const struct profile_function *fn = function_at(profile, level);
	u32 followed = profile->drill[level].id;

	return followed != PROFILE_NONE && id != followed &&
	       !fn->lines[id].outside &&
	       profile_share(fn, &fn->lines[id]) > LARGE_SHARE;
}

/* Adds @word as one word for a shell. */
static void add_word(struct page *page, const char *word)
{
	if (!word[strspn(word, PLAIN_CHARACTERS)]) {
		page_add(page, " %s", word);
		return;
	}
	page_add(page, " '");
	for (; *word; word++)
		page_add(page, *word == '\'' ? "'\\''" : "%c", *word);
	page_add(page, "'");
}

static void add_target(struct page *page, const struct profile_function *fn)
{
	bool has_file = fn->file && !fn->nodebug;
	__autofree char *target = xasprintf("%s%s%s%s%s", fn->object ?: "",
					    fn->object ? ":" : "", fn->name,
					    has_file ? "@" : "",
					    has_file ? basename(fn->file) : "");

	add_word(page, target);
}

/* A drill starts at the target with the most time. */
static void add_callees(struct page *page, const struct profile_function *fn,
			const struct profile_line *line)
{
	struct profile_function callee = {};

	/* A module's callee may be anywhere, and is found by its name. */
	if (fn->object && strchr(fn->object, '/'))
		callee.object = fn->object;
	page_add(page, " --within");
	add_target(page, fn);
	for (u32 i = 0; i < line->callees.nr; i++) {
		callee.name = line->callees.items[i];
		add_target(page, &callee);
	}
}

/* The highest level that --within can name for @level. It stops at a softirq. */
static u32 scope_of(const struct profile *profile, u32 level)
{
	for (; level; level--) {
		u32 id = profile->drill[level - 1].id;

		if (id == PROFILE_NONE ||
		    profile_is_mostly(
			    &function_at(profile, level - 1)->lines[id].times,
			    LT_SUM_SOFTIRQ))
			break;
	}
	return level;
}

char *drill_command(const struct profile *profile, u32 level, u32 id)
{
	const struct profile_function *fn = function_at(profile, level);
	const struct profile_line *line = &fn->lines[id];
	/* --lines takes only the lines of the function's own file. */
	bool numbered = line->line && !line->file;
	u32 scope = scope_of(profile, level);
	struct page page = {};

	if (!line->callees.nr && !(line->indirect && numbered))
		return NULL;
	page_add(&page, "linetimes record --drill %u", FURTHER_LEVELS);
	if (!numbered) {
		add_callees(&page, fn, line);
		return page.words;
	}
	/* If no call was filtered out, the function had no other callers. */
	if (fn->filtered && scope < level) {
		page_add(&page, " --within");
		add_target(&page, function_at(profile, scope));
	}
	page_add(&page, " --lines %u", line->line);
	add_target(&page, fn);
	return page.words;
}

/* Ends the paragraph that names line @id, and says what the line is. */
static void print_line(struct page *page, const struct profile_function *fn,
		       u32 id, enum style style, int indent)
{
	text_blame(page, fn, &fn->lines[id]);
	page_paragraph(page, style, indent, 2);
	text_blame_details(page, fn, id, style, indent + 4);
}

/* Returns whether it has printed a command. */
static bool print_others(struct page *page, const struct profile *profile,
			 u32 level)
{
	const struct profile_function *fn = function_at(profile, level);
	bool any = false;

	for (u32 id = 0; id < fn->nr_lines; id++) {
		__autofree char *command = NULL;

		if (!drill_passes_over(profile, level, id))
			continue;
		page_add(page, "Not followed: ");
		print_line(page, fn, id, STYLE_WARM, 6);
		command = drill_command(profile, level, id);
		if (!command)
			continue;
		page_add(page, "%10s%s", "", command);
		page->uncut = true;
		page_line(page, STYLE_PLAIN);
		page->uncut = false;
		any = true;
	}
	return any;
}

static void print_level(struct page *page, const struct profile *profile,
			u32 level)
{
	const struct profile_function *fn = function_at(profile, level);
	bool last = level + 1 == profile->nr_drill;
	enum style style = last ? STYLE_HOT : STYLE_PLAIN;
	u32 id = profile->drill[level].id;

	page_add(page, "%s", fn->name);
	if (fn->file)
		page_add(page, " (%s)", fn->file);
	if (id == PROFILE_NONE) {
		page_paragraph(page, style, 2, 2);
		return;
	}
	page_add(page, ": ");
	print_line(page, fn, id, style, 2);
}

static void print_warnings(struct page *page, const struct profile_function *fn)
{
	for (u32 i = 0; i < fn->warnings.nr; i++) {
		const char *warning = fn->warnings.items[i];

		if (text_mentions(warning, fn->name))
			page_add(page, "Warning: %s", warning);
		else
			page_add(page, "Warning for %s: %s", fn->name, warning);
		page_paragraph(page, STYLE_WARM, 2, 2);
	}
}

/* The results of --by, --show and --histograms are among a function's tables. */
bool text_drill_hides(const struct page *page, const struct profile *profile,
		      const struct profile_function *fn)
{
	if (page->options->all || page->options->histograms || fn->by ||
	    (fn->nr_slowest && fn->slowest->nr_values))
		return false;
	for (u32 level = 0; level < profile->nr_drill; level++)
		if (function_at(profile, level) == fn)
			return true;
	/* The target of --within is only a filter. */
	return profile->nr_drill && fn->scope;
}

void text_drill(struct page *page, const struct profile *profile)
{
	bool any_command = false, any_hidden = false;

	page_heading(page, 0, "Path to the line to blame");
	text_calls(page, function_at(profile, 0));
	putc('\n', page->out);
	for (u32 level = 0; level < profile->nr_drill; level++) {
		print_level(page, profile, level);
		any_command |= print_others(page, profile, level);
	}
	if (profile->drill_end)
		page_add(page, "It ends here: %s", profile->drill_end);
	page_paragraph(page, STYLE_PLAIN, 2, 2);
	for (u32 i = 0; i < profile->nr_functions; i++) {
		const struct profile_function *fn = &profile->functions[i];

		if (!text_drill_hides(page, profile, fn))
			continue;
		if (!any_hidden)
			putc('\n', page->out);
		any_hidden = true;
		print_warnings(page, fn);
	}
	if (any_command)
		page_add(
			page,
			"To follow another line, give its command the filters and the workload of this run.");
	page_paragraph(page, STYLE_DIM, 2, 0);
	if (any_hidden)
		page_add(page, "--all adds the tables of these functions.");
	page_paragraph(page, STYLE_DIM, 2, 0);
}
