// SPDX-License-Identifier: GPL-2.0-only

#include <gelf.h>
#include <unistd.h>

#include "collect/namer.h"
#include "collect/objects.h"
#include "collect/offsets.h"
#include "util/demangle.h"

static bool address_of(Elf *elf, u64 offset, u64 *address)
{
	GElf_Phdr phdr;

	for (int i = 0; gelf_getphdr(elf, i, &phdr); i++) {
		if (phdr.p_type == PT_LOAD && phdr.p_flags & PF_X &&
		    offset - phdr.p_offset < phdr.p_filesz) {
			*address = offset - phdr.p_offset + phdr.p_vaddr;
			return true;
		}
	}
	return false;
}

static char *name_in_table(Elf *elf, Elf_Scn *scn, size_t strings, u64 address)
{
	Elf_Data *data = elf_getdata(scn, NULL);
	GElf_Sym sym;

	for (int i = 0; data && gelf_getsym(data, i, &sym); i++) {
		u64 offset = address - sym.st_value;
		__autofree char *plain = NULL;
		const char *name;

		if (GELF_ST_TYPE(sym.st_info) != STT_FUNC ||
		    offset >= sym.st_size)
			continue;
		name = elf_strptr(elf, strings, sym.st_name) ?: "";
		plain = demangle_name(name);
		if (!offset)
			return xstrdup(plain ?: name);
		return xasprintf("%s+%#llx", plain ?: name, offset);
	}
	return NULL;
}

static char *name_in_elf(Elf *elf, u64 address)
{
	Elf_Scn *scn = NULL;
	char *name = NULL;
	GElf_Shdr shdr;

	while (!name && (scn = elf_nextscn(elf, scn)))
		if (gelf_getshdr(scn, &shdr) &&
		    (shdr.sh_type == SHT_SYMTAB || shdr.sh_type == SHT_DYNSYM))
			name = name_in_table(elf, scn, shdr.sh_link, address);
	return name;
}

/* A debug file is slow to open, so the latest one stays open. */
static char *name_in_debug_file(const struct plan_function *fn, u64 address)
{
	static struct namer *namer;
	static char *object;
	struct profile_function found = {};

	if (!object || strcmp(object, fn->object)) {
		if (namer)
			namer_close(namer);
		free(object);
		object = xstrdup(fn->object);
		namer = namer_open(fn->open ?: object, fn->build_id);
	}
	if (namer)
		free(namer_describe(namer, address, &found));
	free(found.file);
	return found.name;
}

char *offset_name(const struct plan_function *fn, u64 file_offset)
{
	int fd = objects_open_program(fn, 0);
	char *name;
	u64 address;
	Elf *elf;

	if (fd < 0)
		return NULL;
	elf = objects_read_elf(fd);
	if (address_of(elf, file_offset, &address))
		name = name_in_elf(elf, address) ?:
			       name_in_debug_file(fn, address);
	else
		name = xstrdup("(another file)");
	elf_end(elf);
	close(fd);
	return name;
}
