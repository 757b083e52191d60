// SPDX-License-Identifier: GPL-2.0-only

#include <limits.h>
#include <strings.h>

#include "cli/targets.h"

struct planning planning;

static int parse_lines(const char *text, void *to)
{
	__autofree char *word = trimmed(text);
	struct plan_options *options = to;

	options->first_line = 0;
	options->last_line = 0;
	options->no_lines = !strcasecmp(word, "none");
	if (options->no_lines)
		return 0;
	return parse_range(word, 1, INT_MAX, &options->first_line,
			   &options->last_line);
}

static int parse_within(const char *text, void *to)
{
	if (*(const char **)to)
		return fail("it can be given only once");
	return parse_text(text, to);
}

const struct cli_option planning_options[] = {
	{ "debug-file", 'k', "FILE",
	  "an ELF file with a target's debug information", parse_texts,
	  &planning.debug_files },
	{ "sparse", 0, NULL, "probe only the lines that call or loop",
	  parse_flag, &planning.options.sparse },
	{ "lines", 0, "A-B|none", "probe only these lines, or only whole calls",
	  parse_lines, &planning.options },
	{ "no-slide", 0, NULL, "keep probes on their statements' addresses",
	  parse_flag, &planning.options.no_slide },
	{ "within", 0, "TARGET", "count only calls made inside this function",
	  parse_within, &planning.within },
	{ "show", 0, "EXPR",
	  "keep this value with each slowest call: a parameter\n"
	  "or $return, then any ->member, .member or [N]",
	  request_add_show, &planning.request },
	{ "if", 0, "CONDITION",
	  "count only calls for which 'EXPR OP VALUE' holds;\n"
	  "OP is ==, !=, <, <=, >, >= or &",
	  request_add_if, &planning.request },
	{ "by", 0, "EXPR", "add up calls and times for each value of this",
	  request_add_by, &planning.request },
	{}
};

/* The NAME of KIND("NAME"), whose quotes a shell may have taken; or NULL. */
static char *stap_argument(const char *word, const char *kind)
{
	size_t len = strlen(word), start = strlen(kind) + 1;
	__autofree char *inside = NULL;
	__autofree char *name = NULL;

	if (len <= start || strncmp(word, kind, start - 1) ||
	    word[start - 1] != '(' || word[len - 1] != ')')
		return NULL;
	inside = xstrndup(word + start, len - start - 1);
	name = trimmed(inside);
	len = strlen(name);
	if (len >= 2 && name[0] == '"' && name[len - 1] == '"')
		return xstrndup(name + 1, len - 2);
	return xstrdup(name);
}

/* The WHERE that the first argument of linetimes.stp stands for, or NULL. */
static char *stap_where(const char *text)
{
	__autofree char *word = trimmed(text);
	__autofree char *program = stap_argument(word, "process");

	if (program)
		return program_find(program);
	if (!strcmp(word, "kernel"))
		return xstrdup(word);
	return stap_argument(word, "module");
}

static struct plan_target *find_or_add(struct targets *targets,
				       const char *name,
				       struct plan_options options)
{
	struct plan_target *target;

	for (size_t i = 0; i < targets->nr; i++)
		if (!strcmp(targets->items[i].name, name))
			return &targets->items[i];
	if (targets->nr == LT_MAX_FUNCTIONS) {
		fail("%s: more than the limit of %d functions in one session",
		     name, LT_MAX_FUNCTIONS);
		return NULL;
	}
	target = &targets->items[targets->nr++];
	*target = (struct plan_target){ xstrdup(name), options };
	return target;
}

struct adding {
	struct targets *targets;
	const char *where; /* or NULL */
	struct plan_options options;
};

static int add_target(const char *text, void *to)
{
	const struct adding *a = to;
	__autofree char *name = trimmed(text);
	__autofree char *whole = a->where ? xasprintf("%s:%s", a->where, name) :
					    xstrdup(name);

	if (!*name)
		return fail("a target is empty; write [WHERE:]FUNCTION[@FILE]");
	return find_or_add(a->targets, whole, a->options) ? 0 : -1;
}

/* Commas part targets as in func=, except where a path or C++ may own them. */
static int add_word(const char *word, struct adding *a)
{
	if (!strchr(word, ',') || strpbrk(word, "/(<"))
		return add_target(word, a);
	return parse_each(word, add_target, a);
}

static int add_scope(struct targets *targets, const char *within,
		     const struct request *request)
{
	const struct plan_options whole_calls = {
		.no_lines = true,
		.only_scope = true,
		.request = request,
	};
	__autofree char *name = trimmed(within);
	struct plan_target *scope = find_or_add(targets, name, whole_calls);

	if (!scope)
		return CLI_MISUSE;
	if (targets->nr == 1)
		return misuse(
			"--within %s is the only target; name a function that it calls",
			name);
	scope->options.scope = true;
	return 0;
}

int targets_parse(struct targets *targets, char *const *words, size_t nr,
		  const struct planning *how)
{
	__autofree char *where = nr ? stap_where(words[0]) : NULL;
	struct adding a = { targets, where, how->options };

	targets->nr = 0;
	if (how->request.nr_expressions)
		a.options.request = &how->request;
	if (!nr)
		return misuse(
			"no target: name a function, as [WHERE:]FUNCTION[@FILE]; 'linetimes list' finds them");
	if (where && nr == 1)
		return misuse("a function must follow %s", words[0]);
	for (size_t i = where ? 1 : 0; i < nr; i++)
		if (add_word(words[i], &a))
			return CLI_MISUSE;
	return how->within ?
		       add_scope(targets, how->within, a.options.request) :
		       0;
}

int targets_plan(const struct targets *targets, struct planner *planner,
		 struct plan *plan)
{
	if (plan_add_targets(plan, planner, targets->items, targets->nr) ||
	    planner_check_files(planner))
		return -1;
	return planner_check_request(planner, plan, &planning.request);
}

void targets_release(struct targets *targets)
{
	while (targets->nr)
		free(targets->items[--targets->nr].name);
}
