/* SPDX-License-Identifier: GPL-2.0-only */
/* Commands that the user is to paste into a shell. */
#ifndef LT_SHELL_H
#define LT_SHELL_H

#include "util/util.h"

/* @text as one printable word, quoted if need be. The caller frees it. */
char *shell_word(const char *text);

#endif
