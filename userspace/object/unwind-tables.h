/* SPDX-License-Identifier: GPL-2.0-only */
/* The tables by which exceptions and backtraces pass through a program's copies. */
#ifndef LT_UNWIND_TABLES_H
#define LT_UNWIND_TABLES_H

#include <elf.h>

#include "object/copy.h"

/* An executable or a library, as the loader sees it. */
struct loadable {
	const u8 *bytes;
	size_t size;
	const Elf64_Phdr *segments;
	size_t nr_segments;
	bool moves; /* it may be loaded anywhere */
};

/* The @size bytes that the file has for @address, or NULL. */
const u8 *loadable_bytes(const struct loadable *file, u64 address, size_t size);

/*
 * Appends the tables to the code of @copy. @index gets the offset of their .eh_frame_hdr,
 * or 0 if the file has none. After a failure it gets the body that was the cause.
 */
int unwind_tables_add(struct copy *copy, const struct original *originals,
		      const struct loadable *file, u32 *index);

#endif
