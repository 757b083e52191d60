/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef LT_FUZZ_H
#define LT_FUZZ_H

#include "util/util.h"

int LLVMFuzzerTestOneInput(const u8 *data, size_t size);

#endif
