/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef LT_FORMAT_DIFF_H
#define LT_FORMAT_DIFF_H

#include "format/format.h"
#include "profile/diff.h"

void diff_print(const struct diff *diff, const struct format_options *options,
		FILE *out);
void diff_print_json(const struct diff *diff, FILE *out);

#endif
