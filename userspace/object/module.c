// SPDX-License-Identifier: GPL-2.0-only
/*
 * Gives a module's sections addresses and applies its relocations. Addresses
 * depend only on the loaded sections, so a stripped module and its separate
 * debug file come out alike.
 *
 * libdwfl cannot do this. It relocates only debug sections and only with absolute
 * relocations, while the planner needs the calls in the code and the kernel's patch
 * tables, which are relative.
 */

#include "arch.h"
#include "object/image.h"

#define FIRST_ADDRESS 0x10000
/* No section starts where another ends, so an end address is not ambiguous. */
#define SECTION_GAP 64
#define MAX_MODULE_BYTES (1UL << 30)
#define IMPORT_BYTES 16

void module_lay_out(struct image *image)
{
	u64 address = FIRST_ADDRESS;

	elf_getshdrnum(image->elf, &image->nr_indexes);
	image->section_addresses = xcalloc(image->nr_indexes, sizeof(u64));
	for (size_t i = 0; i < image->nr_sections; i++) {
		struct section *section = &image->sections[i];

		if (section->size > MAX_MODULE_BYTES ||
		    address > MAX_MODULE_BYTES)
			section->size = 0;
		section->address = address;
		image->section_addresses[elf_ndxscn(section->scn)] = address;
		if (section->size)
			address += (section->size / SECTION_GAP + 2) *
				   SECTION_GAP;
	}
	image->imports_address = address;
}

u64 module_symbol_address(struct image *image, const struct symbol_table *table,
			  size_t i)
{
	const Elf64_Sym *sym = &table->entries[i];
	size_t index = sym->st_shndx;

	if (index == SHN_UNDEF)
		return i ? image->imports_address + i * IMPORT_BYTES : 0;
	if (index == SHN_XINDEX && table->indexes)
		index = table->indexes[i];
	else if (index >= SHN_LORESERVE)
		return sym->st_value;
	if (index >= image->nr_indexes)
		return 0;
	return image->section_addresses[index] + sym->st_value;
}

static void apply(struct image *image, const struct symbol_table *table,
		  Elf_Data *relocations, Elf_Data *data, u64 base)
{
	const Elf64_Rela *rela = relocations->d_buf;
	const Elf64_Rela *end = rela + relocations->d_size / sizeof(*rela);

	for (; rela < end; rela++) {
		size_t i = ELF64_R_SYM(rela->r_info), size;
		bool relative;
		u64 value;

		size = arch_relocation_size(ELF64_R_TYPE(rela->r_info),
					    &relative);
		if (!size || i >= table->nr || rela->r_offset > data->d_size ||
		    size > data->d_size - rela->r_offset)
			continue;
		value = module_symbol_address(image, table, i) + rela->r_addend;
		if (relative)
			value -= base + rela->r_offset;
		memcpy((u8 *)data->d_buf + rela->r_offset, &value, size);
	}
}

static void relocate(struct image *image, bool loaded)
{
	Elf_Data *relocations, *data;
	struct symbol_table table;
	Elf_Scn *scn = NULL;
	GElf_Shdr shdr;
	u64 base;

	if (!image_symbol_table(image, SHT_SYMTAB, &table))
		return;
	while ((scn = elf_nextscn(image->elf, scn))) {
		if (!gelf_getshdr(scn, &shdr) || shdr.sh_type != SHT_RELA ||
		    shdr.sh_info >= image->nr_indexes)
			continue;
		base = image->section_addresses[shdr.sh_info];
		if (!!base != loaded)
			continue;
		relocations = image_data(scn);
		data = image_data(elf_getscn(image->elf, shdr.sh_info));
		if (relocations && data)
			apply(image, &table, relocations, data, base);
	}
}

void module_relocate_code(struct image *image)
{
	if (!image->code_relocated)
		relocate(image, true);
	image->code_relocated = true;
}

void module_relocate_dwarf(struct image *image)
{
	if (!image->dwarf_relocated)
		relocate(image, false);
	image->dwarf_relocated = true;
}

const char *module_info(struct image *image, const char *key)
{
	Elf_Data *data = image_data(image_find(image, ".modinfo"));
	size_t len = strlen(key);
	const char *entry, *end;

	if (!data)
		return NULL;
	entry = data->d_buf;
	end = entry + data->d_size;
	if (end[-1])
		return NULL;
	for (; entry < end; entry += strlen(entry) + 1)
		if (!strncmp(entry, key, len) && entry[len] == '=')
			return entry + len + 1;
	return NULL;
}
