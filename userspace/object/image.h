/* SPDX-License-Identifier: GPL-2.0-only */
/* One ELF file, or the running kernel's memory, as sections at addresses. */
#ifndef LT_IMAGE_H
#define LT_IMAGE_H

#include <gelf.h>

#include "object/object.h"

/* A section that is loaded into memory. */
struct section {
	const char *name;
	Elf_Scn *scn; /* NULL in the running kernel */
	u64 address;
	u64 size;
	u64 file_offset;
	bool code;
};

struct image {
	char *path;
	char *build_id; /* or NULL */
	enum object_kind kind;
	bool has_code; /* a separate debug file has none */
	bool has_dwarf;
	struct section *sections;
	size_t nr_sections;

	Elf *elf; /* NULL in the running kernel */
	int fd;
	bool packed;
	bool read_only; /* @elf is a mapping, with no section relocated */
	void *unpacked; /* what @elf reads, if the file is packed with zstd */
	struct kcore *kcore; /* of the running kernel */

	/* Of a module. */
	u64 *section_addresses; /* by ELF's index */
	size_t nr_indexes;
	u64 imports_address; /* the end of its sections */
	bool code_relocated, dwarf_relocated;
};

struct symbol_table {
	const Elf64_Sym *entries;
	const Elf32_Word *indexes; /* for SHN_XINDEX, or NULL */
	const Elf64_Versym *versions; /* of dynamic symbols, or NULL */
	size_t nr;
	const char *strings;
	size_t strings_size;
};

/* The file may be packed with gzip, xz or zstd. */
struct image *image_open(const char *path);
/* The ELF file that the section @name holds, or NULL. */
struct image *image_open_section(struct image *image, const char *name);
void image_close(struct image *image);

const u8 *image_bytes(struct image *image, u64 address, size_t size);
const struct section *image_section_at(struct image *image, u64 address);
const struct section *image_section(struct image *image, const char *name);

/* Any section, loaded or not. NULL if it is missing or empty. */
Elf_Scn *image_find(struct image *image, const char *name);
Elf_Data *image_data(Elf_Scn *scn);

/* @type is SHT_SYMTAB or SHT_DYNSYM. */
bool image_symbol_table(struct image *image, unsigned int type,
			struct symbol_table *table);
const char *symbol_table_name(const struct symbol_table *table, size_t i);

/* module.c: what the kernel's loader does. */
void module_lay_out(struct image *image);
void module_relocate_code(struct image *image);
void module_relocate_dwarf(struct image *image);
u64 module_symbol_address(struct image *image, const struct symbol_table *table,
			  size_t i);
const char *module_info(struct image *image, const char *key);

/* kcore.c: @size bytes of the running kernel's memory from @address on. */
struct kcore *kcore_open(u64 address, u64 size);
void kcore_close(struct kcore *kcore);
const u8 *kcore_bytes(struct kcore *kcore, u64 address, size_t size);

#endif
