// SPDX-License-Identifier: GPL-2.0-only

#include "util/shell.h"
#include "util/text.h"

static bool is_plain(const char *text)
{
	for (const char *p = text; *p; p++)
		if (!isalnum((u8)*p) && !strchr("_-+.,/:@", *p) &&
		    !(*p == '=' && p > text))
			return false;
	return *text;
}

char *shell_word(const char *text)
{
	__autofree char *printable = text_printable(text);
	bool escaped = strcmp(printable, text);
	char *word;
	size_t len;
	FILE *out;

	if (is_plain(text))
		return xstrdup(text);
	out = xopen_memstream(&word, &len);
	fputs(escaped ? "$'" : "'", out);
	for (const u8 *p = (const u8 *)text; *p; p++) {
		if (escaped && (*p < ' ' || *p > '~' || strchr("'\\", *p)))
			fprintf(out, "\\%03o", *p);
		else if (*p == '\'')
			fputs("'\\''", out);
		else
			putc(*p, out);
	}
	putc('\'', out);
	if (fclose(out))
		out_of_memory();
	return word;
}
