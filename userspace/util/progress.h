/* SPDX-License-Identifier: GPL-2.0-only */
/* What the tool says on standard error. */
#ifndef LT_PROGRESS_H
#define LT_PROGRESS_H

#include "util/util.h"

/* Prints a line that stays. */
__printf(1, 2) void progress_say(const char *fmt, ...);

/* The same for a signal handler. @line is complete, with its new line. */
void progress_say_last(const char *line);

/* Shows a line until the next one replaces it, and only on a terminal. */
__printf(1, 2) void progress_show(const char *fmt, ...);
void progress_clear(void);

#endif
