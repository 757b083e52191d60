// SPDX-License-Identifier: GPL-2.0-only

#include "object/names.h"
#include "object/target.h"

#define MAX_TARGET_BYTES 8192
#define SYNTAX \
	"a target is [WHERE:]FUNCTION[@FILE], [WHERE:]FILE:LINE or syscall:NAME"
#define WILDCARDS "*?["

static bool is_number(const char *text)
{
	return *text && !text[strspn(text, "0123456789")];
}

/* As in "[abi:TAG]", and in a pattern's "[[:digit:]]". */
static bool is_bracketed(const char *text, const char *colon)
{
	return (colon - text >= 4 && starts_with(colon - 4, "[abi")) ||
	       (colon > text && colon[-1] == '[') || colon[1] == ']';
}

/* A path may hold colons. The other parts hold only "::" and those in brackets. */
const char *target_colon(const char *text)
{
	const char *colon = NULL;

	for (const char *at = text; (at = strchr(at, ':')); at++) {
		size_t run = strspn(at, ":");

		if (run % 2 && !is_bracketed(text, at))
			colon = at;
		at += run - 1;
	}
	return colon;
}

/* Cuts off ":LINE", or ":LINE:" or ":LINE:COLUMN:" as grep and compilers write. */
static bool take_line(struct target *target, char *text)
{
	char *end = strchr(text, '\0'), *colon;
	bool found = false;

	if (end - text > 1 && end[-1] == ':' && isdigit((u8)end[-2]))
		end--;
	while ((colon = memrchr(text, ':', end - text))) {
		__autofree char *number = trimmed_span(colon + 1, end);

		if (!is_number(number))
			break;
		target->line = min(strtoul(number, NULL, 10), 0UL + UINT32_MAX);
		found = true;
		end = colon;
		*end = '\0';
	}
	return found;
}

/* The last identifier outside brackets: "f" of "n::c<int>::f(long) const". */
static char *last_word(const char *function)
{
	__autofree char *name = name_without_templates(function);
	const char *word = name;

	if (strstr(name, "operator"))
		for (const char *at = name; *at; at++)
			if (name_is_operator(name, at))
				return xstrdup("");
	for (const char *at = name; *at; at++) {
		if (starts_with(at, ANONYMOUS))
			at += strlen(ANONYMOUS) - 1;
		if (*at == '(' || *at == '[')
			break;
		/* No symbol spells a closure as its name does. */
		if (starts_with(at, "::{") && !strstr(at + 1, "::"))
			break;
		if (*at == ':' || *at == '~')
			word = at + 1;
	}
	return xstrndup(word, strcspn(word, "([.: "));
}

static int check(const struct target *target, const char *text)
{
	if (target->function && !*target->function)
		return fail("'%s' names no function: " SYNTAX, text);
	if (target->where && !*target->where)
		return fail("'%s' has nothing before its colon: " SYNTAX, text);
	if (!target->function && !target->line)
		return fail("'%s': lines are counted from 1", text);
	if (!target->function && !strchr(basename(target->file), '.'))
		return fail("'%s' names a line, but no source file: " SYNTAX
			    ", and --lines picks a function's lines",
			    text);
	if (!target->function)
		return 0;
	if (target->file && !*target->file)
		return fail("'%s' has no file after its @: " SYNTAX, text);
	if (is_number(target->function))
		return fail("'%s' is a number, not a function: " SYNTAX, text);
	if (!target->where && strchr(target->function, '/'))
		return fail(
			"'%s' names no function: write %s:FUNCTION for a program, or %s:LINE for a source file",
			text, text, text);
	return 0;
}

static bool target_is_program(const struct target *target)
{
	return target->where && strchr(target->where, '/');
}

static void tidy_where(struct target *target)
{
	char *where = target->where;

	if (target_is_program(target))
		return;
	if (!strcmp(where, "vmlinux"))
		target->where = xstrdup("kernel");
	else
		target->where =
			module_name_of(where,
				       strlen(where) -
					       (ends_with(where, ".ko") ? 3 :
									  0));
	free(where);
}

static void take_function(struct target *target, const char *text)
{
	const char *at = strchrnul(text, '@');

	target->function = trimmed_span(text, at);
	if (*at)
		target->file = trimmed(at + 1);
	/* People write f() for any function, but in C it has no signature. */
	if (!target_is_program(target) && ends_with(target->function, "()"))
		target->function[strlen(target->function) - 2] = '\0';
	if (same_text(target->where, "syscall") && *target->function) {
		free(target->where);
		target->where = xstrdup("kernel");
		target->syscall = target->function;
		target->function = syscall_symbol(target->syscall);
	}
	target->word = last_word(target->function);
}

/* What precedes the @ of FUNCTION@FILE is no directory, as in /home/me@host/a.c. */
static bool has_function_and_file(const char *text)
{
	const char *at = strchr(text, '@');

	return at && (!memchr(text, '/', at - text) ||
		      memmem(text, at - text, "operator", strlen("operator")));
}

int target_parse(struct target *target, const char *text)
{
	__autofree char *copy = trimmed(text);
	const char *rest = copy, *colon;
	bool has_line;

	*target = (struct target){};
	if (strlen(copy) > MAX_TARGET_BYTES)
		return fail("a target is longer than the limit of %d bytes",
			    MAX_TARGET_BYTES);
	has_line = take_line(target, copy);
	colon = target_colon(copy);
	if (colon) {
		target->where = trimmed_span(copy, colon);
		tidy_where(target);
		rest = colon + 1;
	}
	if (has_line && !has_function_and_file(rest))
		target->file = trimmed(rest);
	else
		take_function(target, rest);
	if (!check(target, text))
		return 0;
	target_release(target);
	return -1;
}

void target_release(struct target *target)
{
	free(target->where);
	free(target->function);
	free(target->syscall);
	free(target->file);
	free(target->word);
	*target = (struct target){};
}

bool target_has_wildcard(const struct target *target)
{
	return target->function &&
	       (strpbrk(target->function, WILDCARDS) ||
		(target->where && !target_is_program(target) &&
		 strpbrk(target->where, WILDCARDS)));
}

/* Drops what people leave out or space as they like. */
static char *canonical(const char *name)
{
	char *text = xstrdup(name), *to = text;

	while (*name) {
		if (starts_with(name, ANONYMOUS))
			name += strlen(ANONYMOUS);
		else if (starts_with(name, "[abi:") && strchr(name, ']'))
			name = strchr(name, ']') + 1;
		else if (starts_with(name, "(void)"))
			name += strlen("(void"), *to++ = '(';
		else if (*name++ != ' ')
			*to++ = name[-1];
	}
	*to = '\0';
	return text;
}

static enum fit fit_text(const char *wanted, const char *name)
{
	__autofree char *have = canonical(name);
	size_t len = strlen(have), n = strlen(wanted);

	if (!strcmp(have, wanted + (starts_with(wanted, "::") ? 2 : 0)))
		return FIT_EXACTLY;
	if (len > n && have[len - n - 1] == ':' && ends_with(have, wanted))
		return FIT_PARTLY;
	return FIT_NONE;
}

static enum fit fit_any_instance(const char *wanted, const char *name)
{
	__autofree char *generic = name_without_templates(name);

	return max(fit_text(wanted, name), fit_text(wanted, generic));
}

enum fit target_fits_name(const struct target *target, const char *name,
			  const char *signature)
{
	__autofree char *wanted = canonical(target->function);
	__autofree char *constant = NULL;
	enum fit fit = fit_any_instance(wanted, name);

	if (fit || !strchr(wanted, '('))
		return fit;
	if (!signature) {
		if (!ends_with(wanted, "()"))
			return FIT_NONE;
		wanted[strlen(wanted) - 2] = '\0';
		return fit_any_instance(wanted, name);
	}
	constant = xasprintf("%sconst", wanted);
	return fit_any_instance(wanted, signature) ?:
		       (fit_any_instance(constant, signature) ? FIT_PARTLY :
								FIT_NONE);
}

char *target_label(const struct target *target, const char *name,
		   const char *signature)
{
	__autofree char *wanted = canonical(target->function);
	__autofree char *generic = name_without_templates(name);

	if (fit_text(wanted, generic))
		return xstrdup(generic);
	if (signature && strchr(wanted, '(') && !fit_text(wanted, name))
		return xstrdup(signature);
	return xstrdup(name);
}

bool target_fits_file(const struct target *target, const char *path)
{
	__autofree char *wanted = NULL;
	__autofree char *have = NULL;

	if (!path)
		return false;
	wanted = path_simplified(target->file);
	have = path_simplified(path);
	return path_has_tail(have, wanted) ||
	       (wanted[0] == '/' && path_has_tail(wanted, have));
}
