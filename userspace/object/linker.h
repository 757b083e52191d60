/* SPDX-License-Identifier: GPL-2.0-only */
/* Adds sections, symbols and relocations to a relocatable ELF file, in memory. */
#ifndef LT_LINKER_H
#define LT_LINKER_H

#include <elf.h>

#include "util/util.h"

struct linked_section {
	Elf64_Shdr header;
	u8 *bytes;
	size_t room;
	u32 relocations; /* the section that has them; or 0 */
};

struct linker {
	Elf64_Ehdr header;
	struct linked_section *sections;
	u32 nr_sections;
	u32 symbols; /* their section */
};

/* The file may be compressed. linker_close() must follow, even after a failure. */
int linker_open(struct linker *l, const char *path);
void linker_close(struct linker *l);

/* These give the index of a section. The first gives 0 if there is none. */
u32 linker_find(const struct linker *l, const char *name);
u32 linker_section(struct linker *l, const char *name, u64 flags,
		   u64 alignment);

/* Returns the offset of the new bytes, which are zero if @bytes is NULL. */
u64 linker_append(struct linker *l, u32 section, const void *bytes,
		  size_t size);
/* Returns the index of the new symbol. */
u32 linker_define(struct linker *l, const char *name, u32 section, u64 offset,
		  u64 size);
void linker_relocate(struct linker *l, u32 section, u64 offset, u32 type,
		     u32 symbol, s64 addend);

/* The file, to be freed. */
void *linker_write(struct linker *l, size_t *size);

#endif
