// SPDX-License-Identifier: GPL-2.0-only
/*
 * Reads a unit's part of .debug_line, in DWARF 2 to 5.
 *
 * libdw does that for the planner, which needs every row of a few units. Stacks need
 * a few rows of hundreds of units, and libdw would keep and sort all their rows, even
 * to give only a file's name. It also merges the sequences of a table, which mixes
 * the rows of code that the linker has dropped with those of real code.
 */

#include <dwarf.h>

#include "object/function.h"
#include "object/line-table.h"
#include "object/private.h"

#define LENGTH_OF_64_BIT_DWARF 0xffffffff

struct path {
	const char *name; /* or NULL */
	u64 dir; /* an index into the directories */
};

struct paths {
	struct path *items;
	size_t nr;
};

struct line_table {
	const char *compile_dir; /* or NULL */
	struct paths dirs, files;
	struct line_start *rows;
	size_t nr_rows;
	bool keeps_all;
};

/* After an error it stands at its end, where every read gives 0 or NULL. */
struct cursor {
	const u8 *at, *end;
	bool failed;
};

struct header {
	struct object *object;
	Elf_Data *line_strings; /* or NULL */
	const u8 *nr_operands; /* of each standard opcode, from 1 */
	unsigned int version, offset_size;
	u8 insn_size, line_range, opcode_base;
	int line_base;
};

static void give_up(struct cursor *cursor)
{
	cursor->at = cursor->end;
	cursor->failed = true;
}

static const u8 *take(struct cursor *cursor, u64 size)
{
	if (size > (u64)(cursor->end - cursor->at)) {
		give_up(cursor);
		return NULL;
	}
	cursor->at += size;
	return cursor->at - size;
}

/* A cursor for the next @size bytes alone. */
static struct cursor take_part(struct cursor *cursor, u64 size)
{
	const u8 *start = take(cursor, size);

	return (struct cursor){ start ?: cursor->at, cursor->at, !start };
}

static u64 take_number(struct cursor *cursor, size_t size)
{
	const u8 *bytes = take(cursor, size);
	u64 value = 0;

	while (bytes && size--)
		value = value << 8 | bytes[size];
	return value;
}

static u64 take_leb128(struct cursor *cursor, bool is_signed)
{
	unsigned int shift = 0;
	u64 value = 0;
	u8 byte;

	do {
		byte = take_number(cursor, 1);
		value |= (u64)(byte & 0x7f) << shift;
		shift += 7;
	} while (byte & 0x80 && shift < 64);
	if (is_signed && byte & 0x40 && shift < 64)
		value |= UINT64_MAX << shift;
	return value;
}

static u64 take_uleb128(struct cursor *cursor)
{
	return take_leb128(cursor, false);
}

static const char *take_string(struct cursor *cursor)
{
	size_t len =
		strnlen((const char *)cursor->at, cursor->end - cursor->at);

	return (const char *)take(cursor, len + 1);
}

static const char *line_string(const Elf_Data *data, u64 offset)
{
	if (!data || offset >= data->d_size ||
	    ((char *)data->d_buf)[data->d_size - 1])
		return NULL;
	return (char *)data->d_buf + offset;
}

/* One field of a directory or a file in DWARF 5. It is a text or a number. */
static const char *take_field(struct cursor *cursor,
			      const struct header *header, u64 form,
			      u64 *number)
{
	switch (form) {
	case DW_FORM_string:
		return take_string(cursor);
	case DW_FORM_line_strp:
		return line_string(header->line_strings,
				   take_number(cursor, header->offset_size));
	case DW_FORM_strp:
		return dwarf_getstring(header->object->dwarf,
				       take_number(cursor, header->offset_size),
				       NULL);
	case DW_FORM_udata:
		*number = take_uleb128(cursor);
		break;
	case DW_FORM_data1:
		*number = take_number(cursor, 1);
		break;
	case DW_FORM_data2:
		*number = take_number(cursor, 2);
		break;
	case DW_FORM_data4:
		*number = take_number(cursor, 4);
		break;
	case DW_FORM_data8:
		*number = take_number(cursor, 8);
		break;
	case DW_FORM_data16:
		take(cursor, 16);
		break;
	case DW_FORM_block:
		take(cursor, take_uleb128(cursor));
		break;
	default:
		give_up(cursor);
	}
	return NULL;
}

/* In DWARF 5 a list starts with the content and the form of each field. */
static void read_paths(struct cursor *cursor, const struct header *header,
		       struct paths *paths)
{
	struct {
		u64 content, form;
	} fields[UINT8_MAX];
	size_t nr_fields = take_number(cursor, 1);
	u64 nr;

	for (size_t i = 0; i < nr_fields; i++) {
		fields[i].content = take_uleb128(cursor);
		fields[i].form = take_uleb128(cursor);
	}
	nr = take_uleb128(cursor);
	while (nr-- && nr_fields && !cursor->failed) {
		struct path *path = array_add(paths->items, paths->nr);

		for (size_t i = 0; i < nr_fields; i++) {
			u64 number = 0;
			const char *text = take_field(cursor, header,
						      fields[i].form, &number);

			if (fields[i].content == DW_LNCT_path)
				path->name = text;
			else if (fields[i].content == DW_LNCT_directory_index)
				path->dir = number;
		}
	}
}

static void add_path(struct paths *paths, const char *name, u64 dir)
{
	*array_add(paths->items, paths->nr) = (struct path){ name, dir };
}

/* Before DWARF 5 both lists count from 1, and end with an empty name. */
static void read_old_paths(struct cursor *cursor, struct line_table *table)
{
	const char *name;

	add_path(&table->dirs, table->compile_dir, 0);
	while ((name = take_string(cursor)) && *name)
		add_path(&table->dirs, name, 0);
	add_path(&table->files, NULL, 0);
	while ((name = take_string(cursor)) && *name) {
		add_path(&table->files, name, take_uleb128(cursor));
		take_uleb128(cursor); /* its time */
		take_uleb128(cursor); /* its size */
	}
}

/* Leaves @program with the bytes of this table's opcodes. */
static bool read_header(struct cursor *program, struct header *header,
			struct line_table *table)
{
	u64 length = take_number(program, sizeof(u32));
	struct cursor cursor;

	header->offset_size = sizeof(u32);
	if (length == LENGTH_OF_64_BIT_DWARF) {
		header->offset_size = sizeof(u64);
		length = take_number(program, sizeof(u64));
	}
	*program = take_part(program, length);
	header->version = take_number(program, 2);
	if (header->version < 2 || header->version > 5)
		return false;
	if (header->version == 5)
		take(program, 2); /* the sizes of an address and a segment */

	cursor = take_part(program, take_number(program, header->offset_size));
	header->insn_size = take_number(&cursor, 1);
	if (header->version >= 4)
		take(&cursor, 1); /* operations in a VLIW instruction */
	take(&cursor, 1); /* whether rows are statements */
	header->line_base = (int8_t)take_number(&cursor, 1);
	header->line_range = take_number(&cursor, 1);
	header->opcode_base = take_number(&cursor, 1);
	header->nr_operands = take(&cursor, header->opcode_base - 1ULL);
	if (header->version == 5) {
		read_paths(&cursor, header, &table->dirs);
		read_paths(&cursor, header, &table->files);
	} else {
		read_old_paths(&cursor, table);
	}
	return !cursor.failed && header->line_range;
}

/* The sequence that is being read has the rows from @first on. */
static void add_row(struct line_table *table, size_t first,
		    const struct line_start *row)
{
	if (table->nr_rows > first && !table->keeps_all) {
		struct line_start *last = &table->rows[table->nr_rows - 1];

		/* Of the rows at one address, the last has the instruction. */
		if (last->address == row->address) {
			*last = *row;
			return;
		}
		if (last->line == row->line && last->file == row->file)
			return;
	}
	*array_add(table->rows, table->nr_rows) = *row;
}

static void end_sequence(struct line_table *table, size_t first, u64 address)
{
	add_row(table, first, &(struct line_start){ .address = address });
	/* A linker that drops a function keeps its rows, at address 0 or -1. */
	if (!table->rows[first].address || table->rows[first].address > address)
		table->nr_rows = first;
}

/* Returns false if the table ends before the sequence does. */
static bool read_sequence(struct cursor *cursor, const struct header *header,
			  struct line_table *table)
{
	struct line_start row = { .line = 1, .file = 1 };
	const unsigned int base = header->opcode_base;
	const unsigned int range = header->line_range;
	size_t first = table->nr_rows;
	struct cursor extended;

	while (cursor->at < cursor->end) {
		unsigned int opcode = *cursor->at++;

		if (opcode >= base) {
			row.address += (opcode - base) / range *
				       header->insn_size;
			row.line += header->line_base + (opcode - base) % range;
			add_row(table, first, &row);
			continue;
		}
		switch (opcode) {
		case 0:
			extended = take_part(cursor, take_uleb128(cursor));
			opcode = take_number(&extended, 1);
			if (opcode == DW_LNE_end_sequence) {
				end_sequence(table, first, row.address);
				return true;
			}
			if (opcode == DW_LNE_set_address)
				row.address =
					take_number(&extended, sizeof(u64));
			break;
		case DW_LNS_copy:
			add_row(table, first, &row);
			break;
		case DW_LNS_advance_pc:
			row.address += take_uleb128(cursor) * header->insn_size;
			break;
		case DW_LNS_const_add_pc:
			row.address += (UINT8_MAX - base) / range *
				       header->insn_size;
			break;
		case DW_LNS_fixed_advance_pc:
			row.address += take_number(cursor, 2);
			break;
		case DW_LNS_advance_line:
			row.line += take_leb128(cursor, true);
			break;
		case DW_LNS_set_file:
			row.file = take_uleb128(cursor);
			break;
		default:
			for (u8 i = 0; i < header->nr_operands[opcode - 1]; i++)
				take_uleb128(cursor);
		}
	}
	table->nr_rows = first;
	return false;
}

static bool has_file(const struct line_table *table, const char *base_name)
{
	for (size_t i = 0; i < table->files.nr; i++)
		if (!strcmp(basename(table->files.items[i].name ?: ""),
			    base_name))
			return true;
	return false;
}

struct line_table *line_table_read_naming(struct object *object,
					  Dwarf_Die *unit,
					  const char *base_name)
{
	struct line_table *table = xcalloc(1, sizeof(*table));
	struct image *image = object_debug_image(object);
	Elf_Data *data = image_data(image_find(image, ".debug_line"));
	struct header header = {
		.object = object,
		.line_strings =
			image_data(image_find(image, ".debug_line_str")),
	};
	Dwarf_Attribute attr;
	struct cursor cursor;
	Dwarf_Word offset;

	if (!data ||
	    dwarf_formudata(dwarf_attr(unit, DW_AT_stmt_list, &attr), &offset))
		return table;
	table->compile_dir = function_dir_of_die(unit);
	cursor = (struct cursor){ .at = data->d_buf,
				  .end = (u8 *)data->d_buf + data->d_size };
	take(&cursor, offset);
	if (!read_header(&cursor, &header, table)) {
		table->files.nr = 0;
		return table;
	}
	if (base_name && !has_file(table, base_name))
		return table;
	table->keeps_all = base_name;
	while (read_sequence(&cursor, &header, table))
		;
	return table;
}

struct line_table *line_table_read(struct object *object, Dwarf_Die *unit)
{
	return line_table_read_naming(object, unit, NULL);
}

const struct line_start *line_table_rows(const struct line_table *table,
					 size_t *nr)
{
	*nr = table->nr_rows;
	return table->rows;
}

void line_table_free(struct line_table *table)
{
	if (!table)
		return;
	free(table->dirs.items);
	free(table->files.items);
	free(table->rows);
	free(table);
}

u32 line_table_find(const struct line_table *table, u64 address, u32 *file)
{
	u32 line = 0;

	*file = 0;
	for (size_t i = 0; i + 1 < table->nr_rows; i++) {
		const struct line_start *row = &table->rows[i];

		if (address < row->address || address >= row[1].address ||
		    !row->line)
			continue;
		if (line && (line != row->line || *file != row->file))
			return 0;
		line = row->line;
		*file = row->file;
	}
	return line;
}

char *line_table_file(const struct line_table *table, u64 file)
{
	__autofree char *joined = NULL;
	const struct path *path;
	const char *dir;

	if (file >= table->files.nr)
		return NULL;
	path = &table->files.items[file];
	if (!path->name || path->dir >= table->dirs.nr)
		return NULL;
	dir = table->dirs.items[path->dir].name;
	if (dir && *path->name != '/')
		joined = xasprintf("%s/%s", dir, path->name);
	return xstrdup(
		function_short_file(joined ?: path->name, table->compile_dir));
}
