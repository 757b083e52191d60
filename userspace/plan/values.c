// SPDX-License-Identifier: GPL-2.0-only
/* Which expressions apply to a function, and whether it returns errors. */

#include <dwarf.h>

#include "object/convention.h"
#include "object/units.h"
#include "plan/values.h"

/*
 * The entries that declare @function, to be freed. There are several if units
 * share it through a header, or if it is a template, and their types may differ.
 */
static Dwarf_Die *declarations_of(const struct function *function, u32 *nr)
{
	size_t all = function->nr_bodies + function->nr_copies;
	Dwarf_Die *found = NULL;

	*nr = 0;
	for (size_t i = 0; function->has_dwarf && i < all; i++) {
		Dwarf_Die die =
			i < function->nr_bodies ?
				function->bodies[i].die :
				function->copies[i - function->nr_bodies].die;
		u32 known = 0;

		die = die_origin(&die);
		while (known < *nr && found[known].addr != die.addr)
			known++;
		if (known == *nr)
			*array_add(found, *nr) = die;
	}
	return found;
}

static struct lt_expr error_expr(const struct object *object,
				 Dwarf_Die *declaration)
{
	struct type type = type_of(declaration);
	struct lt_expr expr = { .size = type.size, .at_return = true };

	if (type.kind == TYPE_POINTER && object->kind != OBJECT_PROGRAM)
		expr.type = LT_POINTER;
	else if (type.kind == TYPE_SIGNED &&
		 dwarf_tag(&type.die) == DW_TAG_base_type)
		expr.type = LT_SIGNED;
	else
		return (struct lt_expr){};
	return type.size == 4 || type.size == 8 ? expr : (struct lt_expr){};
}

static struct lt_expr find_returns(const struct object *object,
				   Dwarf_Die *declarations, u32 nr)
{
	struct lt_expr first = {};

	for (u32 i = 0; i < nr; i++) {
		struct lt_expr expr = error_expr(object, &declarations[i]);

		if (i && memcmp(&expr, &first, sizeof(expr)))
			return (struct lt_expr){};
		first = expr;
	}
	return first;
}

/* Returns whether @declaration has the name that @value starts with. */
static bool find_start(struct value *value, Dwarf_Die *declaration,
		       struct type *type)
{
	const struct expression *e = value->expression;
	__autofree Dwarf_Die *parameters = NULL;
	u32 nr;

	if (value->expr.at_return) {
		*type = type_of(declaration);
		return type->kind != TYPE_VOID;
	}
	parameters = parameters_declared(declaration, &nr);
	for (u32 i = 0; i < nr; i++) {
		if (e->number == i + 1 ||
		    same_text(dwarf_diename(&parameters[i]), e->name)) {
			value->parameter = i;
			*type = type_of(&parameters[i]);
			return true;
		}
	}
	return false;
}

/* These three return 1 if the expression applies, 0 if it does not, or -1. */
static int resolve_in(struct value *value, struct object *object,
		      Dwarf_Die *declaration)
{
	struct type type;

	if (!find_start(value, declaration, &type))
		return 0;
	if (expression_resolve(value, object, type))
		return -1;
	if (value->expr.at_return &&
	    (value->slice.offset || !convention_returns_word(declaration)))
		return fail("it is not returned in the first result register");
	return 1;
}

static int resolve_in_all(struct value *value, struct object *object,
			  Dwarf_Die *declarations, u32 nr)
{
	const struct value blank = *value;
	int ret = resolve_in(value, object, &declarations[0]);

	for (u32 i = 1; ret >= 0 && i < nr; i++) {
		struct value other = blank;
		int applies = resolve_in(&other, object, &declarations[i]);

		if (applies < 0)
			return -1;
		if (applies != ret || other.parameter != value->parameter ||
		    memcmp(&other.slice, &value->slice, sizeof(other.slice)) ||
		    memcmp(&other.expr, &value->expr, sizeof(other.expr)))
			return fail(
				"its type is not the same in all copies of the function");
	}
	return ret;
}

/* With no type to go by, $N is all of a register. */
static int resolve_bare(struct value *value)
{
	const struct expression *e = value->expression;

	if (!e->number)
		return 0;
	if (e->nr_selectors)
		return fail(
			"there is no debug information, so the type of %s is not known",
			e->name);
	value->parameter = e->number - 1;
	value->expr.type = LT_SIGNED;
	value->expr.size = value->slice.size = sizeof(u64);
	return 1;
}

/* Adds the conditions on the @index-th expression, which is the latest value. */
static int add_tests(struct values *values, const struct request *request,
		     u32 index, const char *name)
{
	for (u32 i = 0; i < request->nr_conditions; i++) {
		const struct condition *condition = &request->conditions[i];
		struct plan_test *test = &values->tests[values->nr_tests];

		if (condition->expression != index)
			continue;
		if (condition_resolve(condition, &values->items[values->nr - 1],
				      &test->test))
			return fail("cannot test '%s' in %s: %s",
				    condition->text, name, error_message());
		test->text = condition->text;
		test->test.value = values->nr - 1;
		values->nr_tests++;
	}
	return 0;
}

int values_resolve(struct values *values, const struct function *function,
		   const struct request *request, bool named_only)
{
	u32 nr;
	__autofree Dwarf_Die *declarations = declarations_of(function, &nr);

	values->returns = find_returns(function->object, declarations, nr);
	for (u32 i = 0; request && i < request->nr_expressions; i++) {
		const struct expression *e = &request->expressions[i];
		struct value value = {
			.expression = e,
			.expr.at_return = !strcmp(e->name, RETURN_NAME),
			.expr.groups = e->by,
		};
		int applies;

		if (named_only && e->name[0] == '$')
			continue;
		applies = nr ? resolve_in_all(&value, function->object,
					      declarations, nr) :
			       resolve_bare(&value);
		if (applies < 0)
			return fail("cannot read %s in %s: %s", e->text,
				    function->name, error_message());
		if (!applies)
			continue;
		values->items[values->nr++] = value;
		if (add_tests(values, request, i, function->name))
			return -1;
	}
	return 0;
}

const struct value *values_at_return(const struct values *values)
{
	for (u32 i = 0; i < values->nr; i++)
		if (values->items[i].expr.at_return)
			return &values->items[i];
	return NULL;
}

void values_add_to_plan(const struct values *values, struct plan_function *fn)
{
	fn->returns = values->returns;
	for (u32 i = 0; i < values->nr; i++) {
		const struct value *value = &values->items[i];

		fn->values[fn->nr_values++] = (struct plan_value){
			.text = plan_keep(fn, value->expression->text),
			.show = value->expression->show,
			.expr = value->expr,
		};
	}
	for (u32 i = 0; i < values->nr_tests; i++)
		fn->tests[fn->nr_tests++] = (struct plan_test){
			.text = plan_keep(fn, values->tests[i].text),
			.test = values->tests[i].test,
		};
}

char *values_list_names(const struct function *function)
{
	u32 nr;
	__autofree Dwarf_Die *declarations = declarations_of(function, &nr);
	__autofree Dwarf_Die *parameters = NULL;
	char *text;
	size_t len;
	FILE *out;

	if (!nr)
		return xasprintf(
			"%s has no debug information, so only $1 to $%d",
			function->name, MAX_NUMBERED_ARGUMENT);
	out = xopen_memstream(&text, &len);
	parameters = parameters_declared(declarations, &nr);
	fprintf(out, "%s has %s", function->name, nr ? "" : "no parameters");
	for (u32 i = 0; i < nr; i++)
		fprintf(out, "%s%s", i ? ", " : "",
			dwarf_diename(&parameters[i]) ?: "one with no name");
	if (type_of(declarations).kind == TYPE_VOID)
		fputs(" and returns nothing", out);
	fclose(out);
	return text;
}
