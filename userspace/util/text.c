// SPDX-License-Identifier: GPL-2.0-only

#include <locale.h>
#include <pthread.h>
#include <wchar.h>

#include "util/text.h"

#define REPLACEMENT "\xef\xbf\xbd"
#define ELLIPSIS "..."
#define MAX_LOCALE_BYTES (1 << 20)

struct character {
	size_t bytes;
	int columns;
	bool valid;
	bool printable;
};

static locale_t utf8;

static void open_utf8(void)
{
	utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL);
	/* errno does not tell a missing locale from one that did not fit. */
	if (!utf8)
		require_address_space(MAX_LOCALE_BYTES);
}

/* These make a line read differently from what it holds. */
static bool turns_direction(wchar_t c)
{
	return (c >= 0x202a && c <= 0x202e) || (c >= 0x2066 && c <= 0x2069);
}

/* Reports are in UTF-8, whatever the user's locale. */
static struct character decode(const char *text)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	struct character c = { .bytes = 1, .columns = 1 };
	mbstate_t state = {};
	locale_t previous;
	size_t bytes;
	wchar_t wide;

	if (isascii(*text)) {
		c.valid = true;
		c.printable = *text >= ' ' && *text != 0x7f;
		return c;
	}
	pthread_once(&once, open_utf8);
	previous = uselocale(utf8);
	bytes = mbrtowc(&wide, text, strnlen(text, 4), &state);
	if (bytes <= 4 && wide <= 0x10ffff) {
		c.bytes = bytes;
		c.valid = true;
		c.printable = wcwidth(wide) >= 0 && !turns_direction(wide);
		c.columns = c.printable ? wcwidth(wide) : 1;
	}
	uselocale(previous);
	return c;
}

static char *clean(const char *text, bool printable)
{
	char *result = xcalloc(strlen(text) + 1, strlen(REPLACEMENT));
	struct character c;

	for (char *to = result; *text; text += c.bytes) {
		c = decode(text);
		if (printable ? c.printable : c.valid)
			to = mempcpy(to, text, c.bytes);
		else if (printable)
			*to++ = *text == '\t' ? ' ' : '?';
		else
			to = stpcpy(to, REPLACEMENT);
	}
	return result;
}

char *text_utf8(const char *text)
{
	return clean(text ?: "", false);
}

char *text_printable(const char *text)
{
	return clean(text ?: "", true);
}

int text_columns(const char *text)
{
	struct character c;
	int columns = 0;

	for (; text && *text; text += c.bytes) {
		c = decode(text);
		columns += c.columns;
	}
	return columns;
}

char *text_fit(const char *text, int columns)
{
	__autofree char *safe = text_printable(text);
	const char *tail = text_columns(safe) > columns ? ELLIPSIS : "";
	int left = columns - strlen(tail), bytes = 0;

	while (safe[bytes]) {
		struct character c = decode(safe + bytes);

		if (c.columns > left)
			break;
		left -= c.columns;
		bytes += c.bytes;
	}
	return xasprintf("%.*s%s%*s", bytes, safe, tail, max(left, 0), "");
}

void text_escape(FILE *out, const char *text, const char *special,
		 const char *const escapes[])
{
	__autofree char *safe = text_printable(text);

	for (const char *p = safe; *p; p++) {
		const char *found = strchr(special, *p);

		if (found)
			fputs(escapes[found - special], out);
		else
			putc(*p, out);
	}
}

static bool is_name_byte(char c)
{
	return isalnum((u8)c) || c == '_';
}

bool text_mentions(const char *text, const char *name)
{
	for (const char *p = text; *name && (p = strstr(p, name)); p++)
		if ((p == text || !is_name_byte(p[-1])) &&
		    !is_name_byte(p[strlen(name)]))
			return true;
	return false;
}

const char *text_skip_token(const char *text)
{
	char quote = *text++;

	if (quote != '"' && quote != '\'')
		return text;
	while (*text && *text != quote)
		text += *text == '\\' && text[1] ? 2 : 1;
	return text + !!*text;
}
