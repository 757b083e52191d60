// SPDX-License-Identifier: GPL-2.0-only

#include <signal.h>
#include <unistd.h>

#include "util/progress.h"

#define ERASE_LINE "\r\033[K"
/* A line that wraps cannot be erased. */
#define SHOWN_BYTES 68
#define SAID_BYTES 16384

static volatile sig_atomic_t showing;

/* Messages quote names from files and from the command line. */
static const char *printable(char *text)
{
	for (unsigned char *c = (unsigned char *)text; *c; c++) {
		if (c[0] == 0xc2 && c[1] >= 0x80 && c[1] < 0xa0)
			c[0] = c[1] = '?';
		else if ((*c < ' ' && *c != '\n' && *c != '\t') || *c == 0x7f)
			*c = '?';
	}
	return text;
}

void progress_clear(void)
{
	if (showing)
		fputs(ERASE_LINE, stderr);
	showing = false;
}

void progress_say(const char *fmt, ...)
{
	char text[SAID_BYTES];
	va_list args;

	va_start(args, fmt);
	vsnprintf(text, sizeof(text), fmt, args);
	va_end(args);
	progress_clear();
	fprintf(stderr, "linetimes: %s\n", printable(text));
}

static bool put_directly(const char *text)
{
	return write(STDERR_FILENO, text, strlen(text)) >= 0;
}

void progress_say_last(const char *line)
{
	if (showing)
		put_directly(ERASE_LINE);
	put_directly(line);
}

void progress_show(const char *fmt, ...)
{
	char text[SHOWN_BYTES];
	va_list args;

	if (!isatty(STDERR_FILENO) || !strcmp(getenv("TERM") ?: "", "dumb"))
		return;
	va_start(args, fmt);
	vsnprintf(text, sizeof(text), fmt, args);
	va_end(args);
	fprintf(stderr, ERASE_LINE "linetimes: %s", printable(text));
	showing = true;
}
