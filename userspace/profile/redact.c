// SPDX-License-Identifier: GPL-2.0-only
/*
 * Fields that hold a name or a value are simply replaced. Warnings are sentences, so
 * two things are cut out of them: every text that was removed from a field, and whatever
 * stands before "(pid N)" or "(task N)", which may name a task that no field does.
 */

#include "profile/redact.h"
#include "profile/stacks.h"

#define REDACTED "(redacted)"
#define MAX_COMM_CHARS 15

static bool is_word_char(char c)
{
	return isalnum((u8)c) || c == '_';
}

/* Numbers are not looked for in warnings, which are full of counts. */
static void remember(struct profile_strings *secrets, const char *text)
{
	if (text && text[strspn(text, "-0123456789 ")] &&
	    !starts_with(text, "(redacted"))
		profile_strings_add(secrets, text);
}

/* @substitute may be NULL. */
static void replace(struct profile_strings *secrets, char **field,
		    const char *substitute)
{
	if (!*field)
		return;
	remember(secrets, *field);
	free(*field);
	*field = xstrdup(substitute);
}

/* "ENOSPC" and the like, followed by exactly @end. */
static bool is_errno_name(const char *text, const char *end)
{
	size_t len = strspn(text, "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_");

	return *text == 'E' && !strcmp(text + len, end);
}

/* As a value, "-28 (ENOSPC)"; in a condition, "-ENOSPC". */
static bool is_error(const char *expr, const char *text)
{
	size_t digits;

	if (strcmp(expr, "$return") || *text++ != '-')
		return false;
	digits = strspn(text, "0123456789");
	if (!digits)
		return is_errno_name(text, "");
	return starts_with(text + digits, " (") &&
	       is_errno_name(text + digits + strlen(" ("), ")");
}

static void redact_task(struct profile_strings *secrets,
			struct profile_task *task)
{
	replace(secrets, &task->comm, NULL);
	replace(secrets, &task->host, NULL);
}

static void redact_stacks(struct profile_strings *secrets,
			  struct profile_stacks *stacks)
{
	for (u32 i = 0; i < stacks->nr; i++) {
		redact_task(secrets, &stacks->items[i].task);
		if (!profile_waker_is_interrupt(&stacks->items[i].waker))
			replace(secrets, &stacks->items[i].waker.comm, NULL);
	}
}

static void redact_slow_call(struct profile_strings *secrets,
			     struct profile_slow_call *call)
{
	redact_task(secrets, &call->task);
	redact_stacks(secrets, &call->stacks);
	for (u32 i = 0; i < call->nr_values; i++)
		if (!is_error(call->values[i].expr, call->values[i].text))
			replace(secrets, &call->values[i].text, REDACTED);
}

/* They are numbered, so that they stay apart. */
static void redact_groups(struct profile_strings *secrets,
			  struct profile_function *fn)
{
	for (u32 i = 0; i < fn->groups.nr; i++) {
		struct profile_group *group = &fn->groups.items[i];
		__autofree char *number = xasprintf("(redacted %u)", i + 1);

		if (group->value && !is_error(fn->by, group->value))
			replace(secrets, &group->value, number);
	}
}

/* Keeps the expression and the operator of "file->f_flags & 4096". */
static void redact_condition(struct profile_strings *secrets, char **condition)
{
	static const char operators[] = "=!<>&";
	const char *op = *condition, *end;
	__autofree char *value = NULL;
	__autofree char *expr = NULL;
	char *redacted;

	while (*op && !strchr(operators, *op))
		op += starts_with(op, "->") ? 2 : 1;
	if (!*op) {
		replace(secrets, condition, REDACTED);
		return;
	}
	end = op + (op[1] == '=' ? 2 : 1);
	expr = trimmed_span(*condition, op);
	value = trimmed(end);
	if (is_error(expr, value))
		return;
	redacted = xasprintf("%s %.*s " REDACTED, expr, (int)(end - op), op);
	free(*condition);
	*condition = redacted;
	if (*value == '"')
		value[strlen(value) - ends_with(value + 1, "\"")] = '\0';
	remember(secrets, value + (*value == '"'));
}

static void redact_function(struct profile_strings *secrets,
			    struct profile_function *fn)
{
	for (u32 i = 0; i < fn->nr_lines; i++)
		redact_stacks(secrets, &fn->lines[i].stacks);
	for (u32 i = 0; i < fn->nr_slowest; i++)
		redact_slow_call(secrets, &fn->slowest[i]);
	for (u32 i = 0; i < fn->nr_oldest; i++)
		redact_task(secrets, &fn->oldest[i].task);
	for (u32 i = 0; i < fn->conditions.nr; i++)
		redact_condition(secrets, &fn->conditions.items[i]);
	redact_groups(secrets, fn);
}

/* Each name of a list such as "nfsd, dd". */
static void remember_names(struct profile_strings *secrets, const char *list)
{
	while (list && *list) {
		const char *end = strchrnul(list, ',');
		__autofree char *name = trimmed_span(list, end);

		remember(secrets, name);
		list = end + !!*end;
	}
}

static void mark_secret(const char *text, bool *hidden, const char *secret)
{
	size_t len = strlen(secret);

	for (const char *p = text; (p = strstr(p, secret)); p++)
		if (!(p > text && is_word_char(p[-1]) && is_word_char(*p)) &&
		    !(is_word_char(p[len]) && is_word_char(p[len - 1])))
			memset(hidden + (p - text), true, len);
}

/* A name may have spaces, so this takes all the words that it could reach. */
static void mark_tasks(const char *text, bool *hidden, const char *suffix)
{
	for (const char *end = text; (end = strstr(end, suffix)); end++) {
		const char *p = end;

		for (int chars = 0; p > text && chars < MAX_COMM_CHARS;)
			chars += (*--p & 0xc0) != 0x80;
		while (p > text && p[-1] != ' ')
			p--;
		memset(hidden + (p - text), true, end - p);
	}
}

static void redact_sentence(const struct profile_strings *secrets, char **field)
{
	__autofree char *text = *field;
	__autofree bool *hidden = NULL;
	size_t len;
	FILE *out;

	if (!text)
		return;
	hidden = xcalloc(strlen(text) + 1, sizeof(*hidden));
	mark_tasks(text, hidden, " (pid ");
	mark_tasks(text, hidden, " (task ");
	for (u32 i = 0; i < secrets->nr; i++)
		mark_secret(text, hidden, secrets->items[i]);

	out = xopen_memstream(field, &len);
	for (size_t i = 0; text[i]; i++) {
		if (!hidden[i])
			putc(text[i], out);
		else if (!hidden[i + 1])
			fputs(REDACTED, out);
	}
	if (fclose(out))
		out_of_memory();
}

static void redact_warnings(const struct profile_strings *secrets,
			    struct profile_strings *warnings)
{
	for (u32 i = 0; i < warnings->nr; i++)
		redact_sentence(secrets, &warnings->items[i]);
}

static void redact_answer(struct profile_strings *secrets,
			  struct profile_answer *answer)
{
	remember_names(secrets, answer->comms);
	replace(secrets, &answer->comms, REDACTED);
	replace(secrets, &answer->cgroup, REDACTED);
	replace(secrets, &answer->record, NULL);
	redact_stacks(secrets, &answer->stacks);
	redact_stacks(secrets, &answer->idle);
	for (u32 i = 0; i < answer->nr_findings; i++) {
		struct profile_finding *finding = &answer->findings[i];

		redact_task(secrets, &finding->task);
		for (u32 j = 0; j < finding->nr_lines; j++)
			redact_stacks(secrets, &finding->lines[j].stacks);
	}
}

void profile_redact(struct profile *profile)
{
	struct profile_strings secrets = {};

	remember_names(&secrets, profile->filters.comms);
	replace(&secrets, &profile->filters.comms, REDACTED);
	replace(&secrets, &profile->filters.cgroup, REDACTED);
	replace(&secrets, &profile->host, NULL);
	replace(&secrets, &profile->command, NULL);
	for (u32 i = 0; i < profile->nr_functions; i++)
		redact_function(&secrets, &profile->functions[i]);
	redact_answer(&secrets, &profile->answer);

	redact_warnings(&secrets, &profile->warnings);
	redact_warnings(&secrets, &profile->answer.warnings);
	for (u32 i = 0; i < profile->nr_functions; i++)
		redact_warnings(&secrets, &profile->functions[i].warnings);
	redact_sentence(&secrets, &profile->drill_end);
	profile->redacted = true;
	profile_strings_clear(&secrets);
}
