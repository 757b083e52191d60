// SPDX-License-Identifier: GPL-2.0-only

#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <unistd.h>

#include "object/linker.h"

#define FILE_ALIGNMENT 64

u64 linker_append(struct linker *l, u32 section, const void *bytes, size_t size)
{
	struct linked_section *s = &l->sections[section];
	u64 offset = s->header.sh_size;

	s->header.sh_size += size;
	if (s->header.sh_size >= s->room) {
		s->room = 2 * s->header.sh_size + 1;
		s->bytes = xreallocarray(s->bytes, s->room, 1);
	}
	if (bytes)
		memcpy(s->bytes + offset, bytes, size);
	else
		memset(s->bytes + offset, 0, size);
	return offset;
}

static bool read_sections(struct linker *l, Elf *elf)
{
	const Elf64_Ehdr *header = elf64_getehdr(elf);

	if (!header || header->e_type != ET_REL ||
	    header->e_shstrndx >= header->e_shnum)
		return false;
	l->header = *header;
	for (u32 i = 0; i < header->e_shnum; i++) {
		const Elf64_Shdr *from = elf64_getshdr(elf_getscn(elf, i));
		const Elf_Data *data = elf_rawdata(elf_getscn(elf, i), NULL);

		if (!from || from->sh_link >= header->e_shnum)
			return false;
		array_add(l->sections, l->nr_sections)->header = *from;
		if (from->sh_type == SHT_SYMTAB)
			l->symbols = i;
		if (from->sh_type == SHT_NOBITS)
			continue;
		l->sections[i].header.sh_size = 0;
		linker_append(l, i, data ? data->d_buf : NULL,
			      data ? data->d_size : 0);
	}
	for (u32 i = 0; i < l->nr_sections; i++) {
		const Elf64_Shdr *s = &l->sections[i].header;

		if (s->sh_name >=
		    l->sections[header->e_shstrndx].header.sh_size)
			return false;
		if (s->sh_type == SHT_RELA && s->sh_info < l->nr_sections)
			l->sections[s->sh_info].relocations = i;
	}
	return l->symbols;
}

int linker_open(struct linker *l, const char *path)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	bool ok;
	Elf *elf;

	*l = (struct linker){};
	if (fd < 0)
		return fail("%s: %m", path);
	elf_version(EV_CURRENT);
	elf = dwelf_elf_begin(fd);
	ok = elf && read_sections(l, elf);
	elf_end(elf);
	close(fd);
	return ok ? 0 : fail("%s is no kernel module", path);
}

void linker_close(struct linker *l)
{
	for (u32 i = 0; i < l->nr_sections; i++)
		free(l->sections[i].bytes);
	free(l->sections);
}

u32 linker_find(const struct linker *l, const char *name)
{
	const char *names = (char *)l->sections[l->header.e_shstrndx].bytes;

	for (u32 i = 1; i < l->nr_sections; i++)
		if (!strcmp(names + l->sections[i].header.sh_name, name))
			return i;
	return 0;
}

static u32 add_section(struct linker *l, const char *name, Elf64_Shdr header)
{
	header.sh_name =
		linker_append(l, l->header.e_shstrndx, name, strlen(name) + 1);
	array_add(l->sections, l->nr_sections)->header = header;
	return l->nr_sections - 1;
}

u32 linker_section(struct linker *l, const char *name, u64 flags, u64 alignment)
{
	return linker_find(l, name) ?:
				      add_section(l, name,
						  (Elf64_Shdr){ .sh_type = SHT_PROGBITS,
								.sh_flags = SHF_ALLOC | flags,
								.sh_addralign = alignment });
}

/* It is global only because those come last. */
u32 linker_define(struct linker *l, const char *name, u32 section, u64 offset,
		  u64 size)
{
	bool code = l->sections[section].header.sh_flags & SHF_EXECINSTR;
	Elf64_Sym symbol = {
		linker_append(l, l->sections[l->symbols].header.sh_link, name,
			      strlen(name) + 1),
		ELF64_ST_INFO(STB_GLOBAL, code ? STT_FUNC : STT_OBJECT),
		.st_shndx = section,
		.st_value = offset,
		.st_size = size,
	};

	return linker_append(l, l->symbols, &symbol, sizeof(symbol)) /
	       sizeof(symbol);
}

void linker_relocate(struct linker *l, u32 section, u64 offset, u32 type,
		     u32 symbol, s64 addend)
{
	Elf64_Rela entry = { offset, ELF64_R_INFO(symbol, type), addend };
	u32 table = l->sections[section].relocations;

	if (!table)
		table = add_section(l, ".rela.linetimes",
				    (Elf64_Shdr){
					    .sh_type = SHT_RELA,
					    .sh_link = l->symbols,
					    .sh_info = section,
					    .sh_addralign = sizeof(u64),
					    .sh_entsize = sizeof(entry) });
	l->sections[section].relocations = table;
	linker_append(l, table, &entry, sizeof(entry));
}

void *linker_write(struct linker *l, size_t *size)
{
	u64 at = sizeof(l->header) + l->nr_sections * sizeof(Elf64_Shdr);
	Elf64_Shdr *headers;
	u8 *file;

	l->header.e_shoff = sizeof(l->header);
	l->header.e_shnum = l->nr_sections;
	for (u32 i = 1; i < l->nr_sections; i++) {
		Elf64_Shdr *s = &l->sections[i].header;

		s->sh_offset = (at + FILE_ALIGNMENT - 1) & -FILE_ALIGNMENT;
		at = s->sh_offset + (l->sections[i].bytes ? s->sh_size : 0);
	}
	file = xcalloc(1, at);
	headers = mempcpy(file, &l->header, sizeof(l->header));
	for (u32 i = 0; i < l->nr_sections; i++) {
		headers[i] = l->sections[i].header;
		if (l->sections[i].bytes)
			memcpy(file + headers[i].sh_offset,
			       l->sections[i].bytes, headers[i].sh_size);
	}
	*size = at;
	return file;
}
