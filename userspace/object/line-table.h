/* SPDX-License-Identifier: GPL-2.0-only */
/* The source line of each instruction of one compilation unit. */
#ifndef LT_LINE_TABLE_H
#define LT_LINE_TABLE_H

#include "object/object.h"

struct line_table;

/* It lasts until the next row. The last row of a sequence has the line 0. */
struct line_start {
	u64 address;
	u32 line;
	u32 file;
};

/* The table is empty if @unit has none, or if it cannot be read. */
struct line_table *line_table_read(struct object *object, Dwarf_Die *unit);
/*
 * For going from a line to its code. This keeps the rows that have no instruction of
 * their own, too. The table is empty unless one of its files has the @base_name.
 */
struct line_table *line_table_read_naming(struct object *object,
					  Dwarf_Die *unit,
					  const char *base_name);
const struct line_start *line_table_rows(const struct line_table *table,
					 size_t *nr);
void line_table_free(struct line_table *table);

/*
 * The line at @address, and the number of its @file. The line is 0 if the table has
 * none, or has several because the linker has given two functions the same code.
 */
u32 line_table_find(const struct line_table *table, u64 address, u32 *file);

/* A file's name as function_short_file() gives it, to be freed; or NULL. */
char *line_table_file(const struct line_table *table, u64 file);

#endif
