// SPDX-License-Identifier: GPL-2.0-only

#include <math.h>

#include "format/page.h"

static const char *const style_codes[] = {
	[STYLE_BOLD] = "1",  [STYLE_DIM] = "2",	  [STYLE_HOT] = "1;31",
	[STYLE_WARM] = "33", [STYLE_GOOD] = "32",
};

static __printf(3, 0) void add(struct page *page, const char *separator,
			       const char *fmt, va_list args)
{
	__autofree char *before = page->words;
	__autofree char *more = xvasprintf(fmt, args);

	page->words = xasprintf("%s%s%s", before ?: "", before ? separator : "",
				more);
}

void page_add(struct page *page, const char *fmt, ...)
{
	va_list args;

	va_start(args, fmt);
	add(page, "", fmt, args);
	va_end(args);
}

void page_join(struct page *page, const char *separator, const char *fmt, ...)
{
	va_list args;

	va_start(args, fmt);
	add(page, separator, fmt, args);
	va_end(args);
}

/* All text passes through here, so none of it can steer the terminal. */
static void print(struct page *page, enum style style, int indent,
		  const char *text, int columns)
{
	__autofree char *safe = text_fit(text, columns);
	int len = strlen(safe);

	while (len && safe[len - 1] == ' ')
		len--;
	fprintf(page->out, "%*s", indent, "");
	if (style && page->options->color)
		fprintf(page->out, "\033[%sm%.*s\033[0m\n", style_codes[style],
			len, safe);
	else
		fprintf(page->out, "%.*s\n", len, safe);
}

void page_line(struct page *page, enum style style)
{
	print(page, style, 0, page->words,
	      page->uncut ? text_columns(page->words) : PAGE_COLUMNS);
	free(page->words);
	page->words = NULL;
}

/* The bytes of @text for one line: whole words, or part of a very long one. */
static size_t wrap(const char *text, size_t columns)
{
	size_t len = strnlen(text, columns + 1);
	const char *space = memrchr(text, ' ', len);

	/* No character has more columns than bytes. */
	if (len <= columns)
		return len;
	if (space && space > text)
		return space - text;
	while ((text[columns] & 0xc0) == 0x80)
		columns--;
	return columns;
}

void page_paragraph(struct page *page, enum style style, int indent, int hang)
{
	__autofree char *safe = text_printable(page->words);

	for (const char *p = safe; *p; indent += hang, hang = 0) {
		size_t len = wrap(p, PAGE_COLUMNS - indent);
		__autofree char *line = xstrndup(p, len);

		print(page, style, indent, line, PAGE_COLUMNS - indent);
		p += len + strspn(p + len, " ");
	}
	free(page->words);
	page->words = NULL;
}

void page_heading(struct page *page, int indent, const char *text)
{
	putc('\n', page->out);
	page_add(page, "%s", text);
	page_paragraph(page, STYLE_BOLD, indent, 2);
}

void page_warnings(struct page *page, int indent,
		   const struct profile_strings *warnings)
{
	for (u32 i = 0; i < warnings->nr; i++) {
		page_add(page, "Warning: %s", warnings->items[i]);
		page_paragraph(page, STYLE_WARM, indent, 2);
	}
}

void page_bar(struct page *page, double share, int columns)
{
	char bar[PAGE_COLUMNS + 1] = "";

	memset(bar, '#', lround(share * columns));
	page_add(page, "%-*s", columns, bar);
}
