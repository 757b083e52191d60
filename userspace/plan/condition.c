// SPDX-License-Identifier: GPL-2.0-only
/* Reads the constant of an --if as the type of its expression asks. */

#include "plan/values.h"
#include "util/errnos.h"
#include "util/text.h"

static bool is_quoted(const char *text)
{
	size_t len = strlen(text);

	return len >= 2 && strchr("\"'", text[0]) && text[len - 1] == text[0] &&
	       !*text_skip_token(text);
}

/* What lies between the quotes, to be freed; or NULL if it has an unknown escape. */
static char *unquoted(const char *text)
{
	static const char escapes[] = "ntr\\\"'", meanings[] = "\n\t\r\\\"'";
	char *inside = xstrndup(text + 1, strlen(text) - 2), *out = inside;

	for (const char *in = inside; *in; in++) {
		const char *escape =
			*in == '\\' && in[1] ? strchr(escapes, in[1]) : NULL;

		if (*in == '\\' && !escape) {
			free(inside);
			return NULL;
		}
		*out++ = escape ? meanings[escape - escapes] : *in;
		in += !!escape;
	}
	*out = '\0';
	return inside;
}

static int read_string(const char *text, const struct lt_expr *expr,
		       struct lt_test *test)
{
	__autofree char *string = is_quoted(text) ? unquoted(text) :
						    xstrdup(text);
	size_t most = min((size_t)expr->size, sizeof(test->text) - 1);

	if (test->op != LT_EQ && test->op != LT_NE)
		return fail("a string can only be compared by == or !=");
	if (!is_quoted(text) && strchr("\"'", text[0]))
		return fail("the string has no closing quote at its end");
	if (!string)
		return fail(
			"a backslash can only come before n, t, r, a quote or a backslash");
	if (!is_quoted(text) && (strpbrk(text, " \t") || strchr("=~", text[0])))
		return fail(
			"a string is compared as it is, by one == or !=; write \"%s\" for that text",
			text);
	if (!strcmp(text, "NULL") || !strcmp(text, "0"))
		return fail(
			"a string is compared by its text, and not by its address; write \"%s\" for that text",
			text);
	if (strlen(string) > most)
		return fail("only %zu bytes of this string are read", most);
	strcpy(test->text, string);
	return 0;
}

/* A constant without its sign. */
static bool read_magnitude(const char *text, u64 *number)
{
	__autofree char *letter = is_quoted(text) ? unquoted(text) : NULL;
	char *end;

	if (letter) {
		*number = (u8)letter[0];
		return strlen(letter) == 1;
	}
	if (isdigit((u8)*text)) {
		errno = 0;
		*number = strtoull(text, &end, 0);
		return !errno && !end[strspn(end, "uUlL")];
	}
	*number = !strcmp(text, "true") ? 1 : errno_named(text);
	return *number || !strcmp(text, "false") || !strcmp(text, "NULL") ||
	       !strcmp(text, "nullptr");
}

/* Cuts @number to @bits, and extends it again as the module extends a value. */
static u64 extended(u64 number, unsigned int bits, bool is_signed)
{
	number <<= 64 - bits;
	return is_signed ? (u64)((s64)number >> (64 - bits)) :
			   number >> (64 - bits);
}

/*
 * As in C, -1 is the largest value of an unsigned type. A mask or a hexadecimal
 * number may set the sign bit of a signed one.
 */
static int read_number(const char *text, struct value *value,
		       struct lt_test *test)
{
	unsigned int bits = value->expr.bits ?: 8 * value->expr.size;
	bool is_signed = value->expr.type == LT_SIGNED, negative = *text == '-';
	__autofree char *digits = trimmed(text + (negative || *text == '+'));
	const char *unqualified = strrchr(text, ':');
	u64 number, half = 1ULL << (bits - 1), most = 2 * half - 1;

	if (type_find_enumerator(&value->type,
				 unqualified ? unqualified + 1 : text,
				 &number)) {
		test->number = extended(number, bits, is_signed);
		return 0;
	}
	if (!read_magnitude(digits, &number))
		return fail(
			"%s is not a number, the name of an errno, or an enumerator of this type",
			text);
	if (negative)
		most = half;
	else if (is_signed && test->op != LT_AND &&
		 strncasecmp(digits, "0x", 2))
		most = half - 1;
	if (number > most)
		return fail("%s does not fit into %u %s bits", text, bits,
			    is_signed ? "signed" : "unsigned");
	test->number = extended(negative ? -number : number, bits, is_signed);
	return 0;
}

int condition_resolve(const struct condition *condition, struct value *value,
		      struct lt_test *test)
{
	*test = (struct lt_test){ .op = condition->op };
	if (value->expr.type == LT_STRING)
		return read_string(condition->constant, &value->expr, test);
	if (read_number(condition->constant, value, test))
		return -1;
	if (value->expr.type == LT_POINTER &&
	    (test->number || (test->op != LT_EQ && test->op != LT_NE)))
		return fail("a pointer can only be compared by == 0 or != 0");
	return 0;
}
