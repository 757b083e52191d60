// SPDX-License-Identifier: GPL-2.0-only

#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zstd.h>

#include "arch.h"
#include "object/build-id.h"
#include "object/image.h"

#define MAX_UNPACKED_BYTES (2UL << 30)

/* libdw unpacks gzip and xz, but zstd only in some builds. */
static Elf *begin_zstd(struct image *image)
{
	__autofree char *packed = NULL;
	ZSTD_DCtx *context = ZSTD_createDCtx();
	ZSTD_outBuffer out = {};
	ZSTD_inBuffer in = {};
	size_t left = 1;

	packed = file_read(image->path, MAX_UNPACKED_BYTES, &in.size);
	in.src = packed;
	/* A call stops at the end of each frame, and when @out is full. */
	while (packed && context && !ZSTD_isError(left) &&
	       out.pos < MAX_UNPACKED_BYTES &&
	       (in.pos < in.size || (left && out.pos == out.size))) {
		if (out.pos == out.size) {
			out.size = 2 * out.size + 4 * in.size;
			out.dst = xreallocarray(out.dst, out.size, 1);
		}
		left = ZSTD_decompressStream(context, &out, &in);
	}
	ZSTD_freeDCtx(context);
	image->unpacked = out.dst;
	return left ? NULL : elf_memory(out.dst, out.pos);
}

static bool is_kernel(int fd, const Elf64_Ehdr *ehdr)
{
	Elf64_Phdr first;

	return pread(fd, &first, sizeof(first), ehdr->e_phoff) ==
		       sizeof(first) &&
	       (s64)first.p_vaddr < 0;
}

static Elf *begin_elf(struct image *image)
{
	union {
		Elf64_Ehdr ehdr;
		u32 magic;
	} head;

	elf_version(EV_CURRENT);
	if (pread(image->fd, &head, sizeof(head), 0) != sizeof(head))
		return NULL;
	image->packed = memcmp(&head, ELFMAG, SELFMAG);
	if (head.magic == ZSTD_MAGICNUMBER)
		return begin_zstd(image);
	image->read_only = !image->packed && head.ehdr.e_type != ET_REL;
	/*
	 * A writable mapping counts as memory. But a module is relocated, and
	 * uprobes puts its breakpoints into a read-only mapping of a program.
	 */
	if (image->read_only && is_kernel(image->fd, &head.ehdr))
		return elf_begin(image->fd, ELF_C_READ_MMAP, NULL);
	return dwelf_elf_begin(image->fd);
}

static const char *section_name(struct image *image, const GElf_Shdr *shdr)
{
	size_t names;

	if (elf_getshdrstrndx(image->elf, &names))
		return "";
	return elf_strptr(image->elf, names, shdr->sh_name) ?: "";
}

static void read_sections(struct image *image)
{
	struct section *section;
	Elf_Scn *scn = NULL;
	GElf_Shdr shdr;

	while ((scn = elf_nextscn(image->elf, scn))) {
		if (!gelf_getshdr(scn, &shdr))
			continue;
		/* Only the name tells of this older form of compression. */
		if (starts_with(section_name(image, &shdr), ".zdebug_"))
			elf_compress_gnu(scn, 0, 0);
		if (!(shdr.sh_flags & SHF_ALLOC) || (shdr.sh_flags & SHF_TLS))
			continue;
		section = array_add(image->sections, image->nr_sections);
		section->name = section_name(image, &shdr);
		section->scn = scn;
		section->address = shdr.sh_addr;
		section->size = shdr.sh_size;
		section->file_offset = shdr.sh_offset;
		section->code = shdr.sh_flags & SHF_EXECINSTR;
		if (section->code && shdr.sh_type != SHT_NOBITS)
			image->has_code = true;
	}
}

static int read_header(struct image *image)
{
	const struct section *text;
	GElf_Ehdr ehdr;

	if (!image->elf || !gelf_getehdr(image->elf, &ehdr))
		return fail("%s is not an ELF file", image->path);
	if (ehdr.e_machine != ARCH_MACHINE ||
	    ehdr.e_ident[EI_CLASS] != ELFCLASS64)
		return fail("%s is not for " ARCH_NAME, image->path);
	if (!elf_nextscn(image->elf, NULL))
		return fail("%s has no sections: it may be truncated",
			    image->path);

	read_sections(image);
	text = image_section(image, ".text");
	if (ehdr.e_type == ET_REL)
		image->kind = OBJECT_MODULE;
	else if (text && (s64)text->address < 0)
		image->kind = OBJECT_KERNEL;
	else
		image->kind = OBJECT_PROGRAM;
	image->build_id = build_id_of_elf(image->elf);
	/* What dwz shares may be strings alone. */
	image->has_dwarf = image_find(image, ".debug_info") ||
			   (!text && image_find(image, ".debug_str"));
	if (image->kind == OBJECT_MODULE)
		module_lay_out(image);
	return 0;
}

static int open_file(struct image *image)
{
	struct stat st;

	image->fd = open(image->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	if (image->fd < 0 || fstat(image->fd, &st))
		return fail("%s: %m", image->path);
	if (!S_ISREG(st.st_mode))
		return fail("%s is not a regular file", image->path);
	image->elf = begin_elf(image);
	return read_header(image);
}

struct image *image_open(const char *path)
{
	struct image *image = xcalloc(1, sizeof(*image));

	image->path = xstrdup(path);
	if (!open_file(image))
		return image;
	image_close(image);
	return NULL;
}

struct image *image_open_section(struct image *image, const char *name)
{
	Elf_Data *data = image_data(image_find(image, name));
	int fd = data ? memfd_create(name, MFD_CLOEXEC) : -1;
	__autofree char *path = xasprintf("/proc/self/fd/%d", fd);
	struct image *inner = NULL;

	if (fd < 0)
		return NULL;
	if (write(fd, data->d_buf, data->d_size) == (ssize_t)data->d_size)
		inner = image_open(path);
	close(fd);
	return inner;
}

void image_close(struct image *image)
{
	if (!image)
		return;
	kcore_close(image->kcore);
	elf_end(image->elf);
	if (image->fd >= 0)
		close(image->fd);
	free(image->unpacked);
	free(image->section_addresses);
	free(image->sections);
	free(image->build_id);
	free(image->path);
	free(image);
}

const struct section *image_section_at(struct image *image, u64 address)
{
	for (size_t i = 0; i < image->nr_sections; i++)
		if (address - image->sections[i].address <
		    image->sections[i].size)
			return &image->sections[i];
	return NULL;
}

const struct section *image_section(struct image *image, const char *name)
{
	for (size_t i = 0; i < image->nr_sections; i++)
		if (!strcmp(image->sections[i].name, name))
			return &image->sections[i];
	return NULL;
}

const u8 *image_bytes(struct image *image, u64 address, size_t size)
{
	const struct section *section;
	Elf_Data *data;
	u64 offset;

	if (image->kcore)
		return kcore_bytes(image->kcore, address, size);
	if (image->kind == OBJECT_MODULE)
		module_relocate_code(image);
	section = image_section_at(image, address);
	data = section ? image_data(section->scn) : NULL;
	if (!data)
		return NULL;
	offset = address - section->address;
	if (offset > data->d_size || size > data->d_size - offset)
		return NULL;
	return (u8 *)data->d_buf + offset;
}

static bool is_named(const char *section, const char *name)
{
	if (starts_with(section, ".zdebug_"))
		return !strcmp(section + strlen(".z"), name + strlen("."));
	return !strcmp(section, name);
}

Elf_Scn *image_find(struct image *image, const char *name)
{
	Elf_Scn *scn = NULL;
	GElf_Shdr shdr;

	/* Like libdw, pass over groups: each type unit has a .debug_info. */
	while ((scn = elf_nextscn(image->elf, scn)))
		if (gelf_getshdr(scn, &shdr) && shdr.sh_size &&
		    shdr.sh_type != SHT_NOBITS &&
		    !(shdr.sh_flags & SHF_GROUP) &&
		    is_named(section_name(image, &shdr), name))
			break;
	return scn;
}

Elf_Data *image_data(Elf_Scn *scn)
{
	Elf_Data *data;
	GElf_Shdr shdr;

	if (!scn || !gelf_getshdr(scn, &shdr))
		return NULL;
	if ((shdr.sh_flags & SHF_COMPRESSED) && elf_compress(scn, 0, 0) < 0)
		return NULL;
	data = elf_getdata(scn, NULL);
	return data && data->d_buf && data->d_size ? data : NULL;
}

static Elf_Scn *section_of_type(struct image *image, unsigned int type,
				GElf_Shdr *shdr)
{
	Elf_Scn *scn = NULL;

	while ((scn = elf_nextscn(image->elf, scn)))
		if (gelf_getshdr(scn, shdr) && shdr->sh_type == type)
			break;
	return scn;
}

bool image_symbol_table(struct image *image, unsigned int type,
			struct symbol_table *table)
{
	Elf_Data *entries, *strings, *indexes, *versions;
	GElf_Shdr shdr;

	entries = image_data(section_of_type(image, type, &shdr));
	if (!entries)
		return false;
	strings = image_data(elf_getscn(image->elf, shdr.sh_link));
	if (!strings || ((char *)strings->d_buf)[strings->d_size - 1])
		return false;
	*table = (struct symbol_table){
		.entries = entries->d_buf,
		.nr = entries->d_size / sizeof(Elf64_Sym),
		.strings = strings->d_buf,
		.strings_size = strings->d_size,
	};
	indexes = image_data(section_of_type(image, SHT_SYMTAB_SHNDX, &shdr));
	if (indexes && indexes->d_size >= table->nr * sizeof(Elf32_Word))
		table->indexes = indexes->d_buf;
	versions = image_data(section_of_type(image, SHT_GNU_versym, &shdr));
	if (type == SHT_DYNSYM && versions &&
	    versions->d_size >= table->nr * sizeof(Elf64_Versym))
		table->versions = versions->d_buf;
	return true;
}

const char *symbol_table_name(const struct symbol_table *table, size_t i)
{
	if (i >= table->nr || table->entries[i].st_name >= table->strings_size)
		return "";
	return table->strings + table->entries[i].st_name;
}
