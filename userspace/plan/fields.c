// SPDX-License-Identifier: GPL-2.0-only
/* The syntax of a plan's lines. */

#include "plan/fields.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define BLANKS " \t\r"

void fields_init(struct fields *f, char *text)
{
	memset(f, 0, sizeof(*f));
	if (!strncmp(text, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)))
		text += strlen(BYTE_ORDER_MARK);
	f->rest = text;
}

void fields_fail(struct fields *f, const char *fmt, ...)
{
	va_list args;
	int len;

	if (f->error[0])
		return;
	len = snprintf(f->error, sizeof(f->error), "line %u: ", f->line);
	va_start(args, fmt);
	vsnprintf(f->error + len, sizeof(f->error) - len, fmt, args);
	va_end(args);
}

/* Gives 16 for what is no digit in any base. */
static unsigned int digit_value(unsigned char c)
{
	if (isdigit(c))
		return c - '0';
	return isxdigit(c) ? tolower(c) - 'a' + 10 : 16;
}

/* The byte that the two digits at @text stand for, or -1. */
int fields_hex_byte(const char *text)
{
	if (digit_value(text[0]) > 15 || digit_value(text[1]) > 15)
		return -1;
	return digit_value(text[0]) << 4 | digit_value(text[1]);
}

static void unescape(struct fields *f, char *value)
{
	char *out = value;

	for (; *value; value++) {
		int byte = (unsigned char)*value;

		if (byte == '%') {
			byte = fields_hex_byte(value + 1);
			if (byte <= 0) {
				fields_fail(f, "bad %% escape");
				break;
			}
			value += 2;
		}
		*out++ = byte;
	}
	*out = '\0';
}

static char *next_word(char **line)
{
	if (!*line)
		return NULL;
	*line += strspn(*line, BLANKS);
	return **line ? strsep(line, BLANKS) : NULL;
}

static void add_field(struct fields *f, char *word)
{
	const char *key = strsep(&word, "=");

	if (!word) {
		fields_fail(f, "'%.40s' is not key=value", key);
	} else if (f->nr == MAX_FIELDS) {
		fields_fail(f, "more than %d fields", MAX_FIELDS);
	} else if (fields_text(f, key)) {
		fields_fail(f, "%.40s= is given twice", key);
	} else {
		unescape(f, word);
		f->keys[f->nr] = key;
		f->values[f->nr++] = word;
	}
}

/* Moves to the next line that says something; false at the end or an error. */
bool fields_next(struct fields *f)
{
	while (f->rest && !f->error[0]) {
		char *line = strsep(&f->rest, "\n");
		char *word;

		f->line++;
		f->nr = 0;
		f->keyword = next_word(&line);
		if (!f->keyword || f->keyword[0] == '#')
			continue;
		while ((word = next_word(&line)))
			add_field(f, word);
		return !f->error[0];
	}
	return false;
}

char *fields_text(struct fields *f, const char *key)
{
	unsigned int i;

	for (i = 0; i < f->nr; i++)
		if (!strcmp(f->keys[i], key))
			return f->values[i];
	return NULL;
}

const char *fields_need(struct fields *f, const char *key)
{
	const char *value = fields_text(f, key);

	if (value && *value)
		return value;
	fields_fail(f, "%s has no %s=", f->keyword, key);
	return "";
}

u64 fields_to_number(struct fields *f, const char *key, const char *text,
		     u64 max)
{
	unsigned int base = strncmp(text, "0x", 2) ? 10 : 16;
	const char *p = base == 16 ? text + 2 : text;
	u64 value = 0;

	do {
		unsigned int digit = digit_value(*p);

		if (digit >= base) {
			fields_fail(f, "%s=%.40s is not a number", key, text);
			return 0;
		}
		if (digit > max || value > (max - digit) / base) {
			fields_fail(f, "%s=%.40s is past the limit of %llu",
				    key, text, max);
			return 0;
		}
		value = value * base + digit;
	} while (*++p);
	return value;
}

s64 fields_to_signed(struct fields *f, const char *key, const char *text,
		     s64 max)
{
	bool negative = *text == '-';
	s64 value;

	if (negative || *text == '+')
		text++;
	value = fields_to_number(f, key, text, max);
	return negative ? -value : value;
}

u64 fields_number(struct fields *f, const char *key, u64 max, u64 absent)
{
	const char *text = fields_text(f, key);

	return text ? fields_to_number(f, key, text, max) : absent;
}

s64 fields_signed(struct fields *f, const char *key, s64 max)
{
	const char *text = fields_text(f, key);

	return text ? fields_to_signed(f, key, text, max) : 0;
}
