// SPDX-License-Identifier: GPL-2.0-only
/* The syntax of expressions and conditions. */

#include "plan/request.h"
#include "util/text.h"

/* Longer spellings come before those that they start with. */
static const struct {
	const char *text;
	enum lt_op op;
} operators[] = {
	{ "==", LT_EQ }, { "!=", LT_NE }, { "<=", LT_LE }, { ">=", LT_GE },
	{ "=", LT_EQ },	 { "<", LT_LT },  { ">", LT_GT },  { "&", LT_AND },
};

static void skip_spaces(const char **at)
{
	while (isspace((u8) * *at))
		++*at;
}

static bool take(const char **at, const char *token)
{
	skip_spaces(at);
	if (!starts_with(*at, token))
		return false;
	*at += strlen(token);
	return true;
}

/* Returns NULL if no name comes next. Bytes of UTF-8 count as letters. */
static char *take_name(const char **at)
{
	const char *start;

	skip_spaces(at);
	start = *at;
	if (isdigit((u8)*start))
		return NULL;
	while (isalnum((u8) * *at) || **at == '_' || **at == '$' || **at & 0x80)
		++*at;
	return *at > start ? xstrndup(start, *at - start) : NULL;
}

static int take_start(const char **at, struct expression *e)
{
	e->name = take_name(at);
	if (!e->name)
		return fail(
			"it must start with a parameter's name, $return or $1 to $%d (single quotes keep a $ from the shell)",
			MAX_NUMBERED_ARGUMENT);
	if (e->name[0] != '$' || !strcmp(e->name, RETURN_NAME))
		return 0;
	e->number = e->name[1] - '0';
	if (e->number < 1 || e->number > MAX_NUMBERED_ARGUMENT || e->name[2])
		return fail(
			"only $return and $1 to $%d start with a $; a parameter's name has none",
			MAX_NUMBERED_ARGUMENT);
	return 0;
}

static int take_index(const char **at, struct selector *selector)
{
	char *end;
	long long index = strtoll(*at, &end, 0);
	bool found = end > *at;

	*at = end;
	selector->index = index;
	if (!found || selector->index != index || !take(at, "]"))
		return fail("an index is a number of 32 bits, as in [2]");
	return 0;
}

static int take_selectors(const char **at, struct expression *e)
{
	for (;;) {
		struct selector *selector;

		if (take(at, "[")) {
			selector = array_add(e->selectors, e->nr_selectors);
			if (take_index(at, selector))
				return -1;
		} else if (take(at, "->") || take(at, ".")) {
			selector = array_add(e->selectors, e->nr_selectors);
			selector->member = take_name(at);
			if (!selector->member)
				return fail(
					"a member's name must follow -> or a dot");
		} else {
			return 0;
		}
	}
}

/* Stops at the first thing that is no part of an expression. */
static int take_expression(const char **at, struct expression *e)
{
	const char *start = *at;
	unsigned int stars = 0;

	while (take(at, "*"))
		stars++;
	if (take_start(at, e) || take_selectors(at, e))
		return -1;
	/* As in C, *p->q is p->q[0]. */
	while (stars--)
		array_add(e->selectors, e->nr_selectors)->index = 0;
	e->text = trimmed_span(start, *at);
	return 0;
}

static void expression_release(struct expression *e)
{
	while (e->nr_selectors)
		free(e->selectors[--e->nr_selectors].member);
	free(e->selectors);
	free(e->name);
	free(e->text);
}

static bool same_expression(const struct expression *a,
			    const struct expression *b)
{
	if (strcmp(a->name, b->name) || a->nr_selectors != b->nr_selectors)
		return false;
	for (u32 i = 0; i < a->nr_selectors; i++)
		if (!same_text(a->selectors[i].member,
			       b->selectors[i].member) ||
		    a->selectors[i].index != b->selectors[i].index)
			return false;
	return true;
}

/* Finds or adds the expression that @text starts with. @rest is what follows it. */
static struct expression *add_expression(struct request *request,
					 const char *text, const char **rest)
{
	struct expression e = {}, *known = request->expressions;
	struct expression *end = known + request->nr_expressions;

	*rest = text;
	if (take_expression(rest, &e)) {
		expression_release(&e);
		fail("'%s' is no expression: %s", text, error_message());
		return NULL;
	}
	while (known < end && !same_expression(known, &e))
		known++;
	if (known == request->expressions + LT_MAX_VALUES) {
		expression_release(&e);
		fail("'%s': --show, --if and --by take at most %d different expressions in all",
		     text, LT_MAX_VALUES);
		return NULL;
	}
	/* The profile names it as the first --show or --by does. */
	if (known->show || known->by) {
		expression_release(&e);
		return known;
	}
	request->nr_expressions += known == end;
	expression_release(known);
	*known = e;
	return known;
}

static struct expression *add_whole(struct request *request, const char *text)
{
	const char *rest;
	struct expression *e = add_expression(request, text, &rest);

	if (!e || !*rest)
		return e;
	if (!strcmp(rest, "-"))
		fail("'%s' is cut short: put quotes round it, or the shell takes the > for a redirection",
		     text);
	else
		fail("'%s' is not one expression: only ->member, .member or [N] can follow %s",
		     text, e->text);
	return NULL;
}

int request_add_show(const char *text, void *to)
{
	struct expression *e = add_whole(to, text);

	if (!e)
		return -1;
	e->show = true;
	return 0;
}

int request_add_by(const char *text, void *to)
{
	struct request *request = to;
	struct expression *e;

	for (u32 i = 0; i < request->nr_expressions; i++)
		if (request->expressions[i].by)
			return fail("it can be given only once");
	e = add_whole(request, text);
	if (!e)
		return -1;
	e->by = true;
	return 0;
}

static bool take_operator(const char **at, enum lt_op *op)
{
	for (size_t i = 0; i < ARRAY_SIZE(operators); i++) {
		if (take(at, operators[i].text)) {
			*op = operators[i].op;
			return true;
		}
	}
	return false;
}

static bool joins_conditions(const char *text)
{
	for (; *text; text = text_skip_token(text))
		if (starts_with(text, "&&") || starts_with(text, "||"))
			return true;
	return false;
}

int request_add_if(const char *text, void *to)
{
	struct request *request = to;
	const struct expression *e;
	const char *rest;
	enum lt_op op;

	if (request->nr_conditions == LT_MAX_TESTS)
		return fail("it can be given at most %d times", LT_MAX_TESTS);
	if (joins_conditions(text))
		return fail(
			"'%s' is more than one condition; repeat --if, and all must hold",
			text);
	e = add_expression(request, text, &rest);
	if (!e)
		return -1;
	if (!take_operator(&rest, &op))
		return fail(
			"'%s' is not 'EXPR OP VALUE', in quotes, where OP is ==, !=, <, <=, >, >= or &",
			text);
	skip_spaces(&rest);
	if (!*rest)
		return fail("'%s' has no value to compare with", text);
	request->conditions[request->nr_conditions++] = (struct condition){
		.text = trimmed(text),
		.constant = trimmed(rest),
		.expression = e - request->expressions,
		.op = op,
	};
	return 0;
}

bool request_tests_result(const struct request *request)
{
	for (u32 i = 0; i < request->nr_conditions; i++) {
		u32 tested = request->conditions[i].expression;

		if (!strcmp(request->expressions[tested].name, RETURN_NAME))
			return true;
	}
	return false;
}

void request_release(struct request *request)
{
	for (u32 i = 0; i < request->nr_expressions; i++)
		expression_release(&request->expressions[i]);
	for (u32 i = 0; i < request->nr_conditions; i++) {
		free(request->conditions[i].text);
		free(request->conditions[i].constant);
	}
	*request = (struct request){};
}
