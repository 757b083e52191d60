/* SPDX-License-Identifier: GPL-2.0-only */
/* One line for each call of --follow, as text or as JSON. */
#ifndef LT_FOLLOW_H
#define LT_FOLLOW_H

#include "format/format.h"

void follow_print_text(const struct profile_function *function,
		       const struct profile_slow_call *call,
		       const struct format_options *options, FILE *out);
void follow_print_dropped(u64 dropped, const struct format_options *options,
			  FILE *out);
/* @dropped calls came just before @call. */
void follow_print_json(const struct profile_function *function,
		       const struct profile_slow_call *call, u64 dropped,
		       FILE *out);
/* The words for calls that were dropped, to be freed. */
char *follow_dropped(u64 dropped);

#endif
