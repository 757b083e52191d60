/* SPDX-License-Identifier: GPL-2.0-only */
/* Makes any bytes safe to show. NULL counts as "", and results are malloc's. */
#ifndef LT_TEXT_H
#define LT_TEXT_H

#include "util/util.h"

/* Valid UTF-8: each byte that is not becomes U+FFFD. */
char *text_utf8(const char *text);
/* Tabs become spaces; control characters and stray bytes become "?". */
char *text_printable(const char *text);
/* Printable, and cut with "..." or padded to fill @columns of a terminal. */
char *text_fit(const char *text, int columns);
/* The columns that the printable text takes. */
int text_columns(const char *text);
/* Prints the printable text, with each of the ASCII @special as in @escapes. */
void text_escape(FILE *out, const char *text, const char *special,
		 const char *const escapes[]);

/* What follows the first byte of @text; or if that is a quote, the string of C. */
const char *text_skip_token(const char *text);

/* Whether @name is in @text, and not only as part of a longer name. */
bool text_mentions(const char *text, const char *name);

#endif
