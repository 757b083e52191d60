// SPDX-License-Identifier: GPL-2.0-only

#include "object/names.h"
#include "object/target.h"

#define MAX_TARGET_BYTES 8192
#define SYNTAX "a target is [WHERE:]FUNCTION[@FILE]"
#define ANONYMOUS "(anonymous namespace)::"

static bool is_number(const char *text)
{
	return *text && !text[strspn(text, "0123456789")];
}

/* A path may hold colons. The other parts hold only "::" and "[abi:TAG]". */
const char *target_colon(const char *text)
{
	const char *colon = NULL;

	for (const char *at = text; (at = strchr(at, ':')); at++) {
		size_t run = strspn(at, ":");

		if (run % 2 && (at - text < 4 || !starts_with(at - 4, "[abi")))
			colon = at;
		at += run - 1;
	}
	return colon;
}

static void take_line(struct target *target, char *text)
{
	char *colon = strrchr(text, ':');

	if (colon && is_number(colon + 1) && memchr(text, '@', colon - text)) {
		target->line = strtoul(colon + 1, NULL, 10);
		*colon = '\0';
	}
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
	if (!*target->function)
		return fail("'%s' names no function: " SYNTAX, text);
	if (target->where && !*target->where)
		return fail("'%s' has nothing before its colon: " SYNTAX, text);
	if (target->file && !*target->file)
		return fail("'%s' has no file after its @: " SYNTAX, text);
	if (is_number(target->function))
		return fail("'%s' names a line, not a function: " SYNTAX
			    ", and --lines picks lines",
			    text);
	if (!target->where && strchr(target->function, '/'))
		return fail("'%s' names no function: write %s:FUNCTION", text,
			    text);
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

int target_parse(struct target *target, const char *text)
{
	__autofree char *copy = trimmed(text);
	const char *function = copy, *colon, *at;

	*target = (struct target){};
	if (strlen(copy) > MAX_TARGET_BYTES)
		return fail("a target is longer than the limit of %d bytes",
			    MAX_TARGET_BYTES);
	take_line(target, copy);
	colon = target_colon(copy);
	if (colon) {
		target->where = trimmed_span(copy, colon);
		tidy_where(target);
		function = colon + 1;
	}
	at = strchrnul(function, '@');
	target->function = trimmed_span(function, at);
	if (*at)
		target->file = trimmed(at + 1);
	/* People write f() for any function, but in C it has no signature. */
	if (!target_is_program(target) && ends_with(target->function, "()"))
		target->function[strlen(target->function) - 2] = '\0';
	target->word = last_word(target->function);
	if (!check(target, text))
		return 0;
	target_release(target);
	return -1;
}

void target_release(struct target *target)
{
	free(target->where);
	free(target->function);
	free(target->file);
	free(target->word);
	*target = (struct target){};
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
