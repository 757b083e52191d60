// SPDX-License-Identifier: MIT
/* Noting what the tool needs to name functions after the process has gone. */
#include <dlfcn.h>
#include <elf.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

#include "library.h"

#define MAX_OBJECTS 4096
#define NAME_SLOTS (1 << 18)
#define MAX_NAME_BYTES 4096

struct mapping {
	uintptr_t start;
	uintptr_t end;
	uintptr_t bias;
	const char *name;
	const void *build_id;
	size_t build_id_size;
};

/*
 * Entries are added under the lock and read without it. Only their epoch ever
 * changes: a dlclose() may have put another object at the same addresses.
 */
static struct known_object {
	uintptr_t start;
	uintptr_t end;
	uint64_t epoch;
	uint32_t record;
} objects[MAX_OBJECTS];
static size_t nr_objects;

/* Open addressing, under the lock. */
static uint32_t names[NAME_SLOTS];
static size_t nr_names;

static void find_build_id(struct mapping *mapping, const Elf64_Phdr *notes)
{
	const char *at = (const char *)(mapping->bias + notes->p_vaddr);
	const char *end = at + notes->p_memsz;
	size_t align = notes->p_align == 8 ? 8 : 4;

	while (at + sizeof(Elf64_Nhdr) <= end) {
		const Elf64_Nhdr *note = (const void *)at;
		size_t head = (sizeof(*note) + note->n_namesz + align - 1) &
			      -align;

		if (at + head + note->n_descsz > end)
			return;
		if (note->n_type == NT_GNU_BUILD_ID && note->n_namesz == 4 &&
		    !memcmp(note + 1, ELF_NOTE_GNU, 4) &&
		    note->n_descsz <= BUFFER_MAX_BUILD_ID) {
			mapping->build_id = at + head;
			mapping->build_id_size = note->n_descsz;
		}
		at += (head + note->n_descsz + align - 1) & -align;
	}
}

/* Widens @data, a mapping of one byte, to the segment that holds it. */
static int find_mapping(struct dl_phdr_info *info, size_t size, void *data)
{
	const Elf64_Phdr *phdr, *end = info->dlpi_phdr + info->dlpi_phnum;
	struct mapping *mapping = data;

	for (phdr = info->dlpi_phdr; phdr < end; phdr++)
		if (phdr->p_type == PT_LOAD &&
		    mapping->start - info->dlpi_addr - phdr->p_vaddr <
			    phdr->p_memsz)
			break;
	if (phdr == end)
		return 0;
	mapping->bias = info->dlpi_addr;
	mapping->start = info->dlpi_addr + phdr->p_vaddr;
	mapping->end = mapping->start + phdr->p_memsz;
	mapping->name = info->dlpi_name;
	for (phdr = info->dlpi_phdr; phdr < end; phdr++)
		if (phdr->p_type == PT_NOTE)
			find_build_id(mapping, phdr);
	return 1;
}

#ifdef DLFO_EH_SEGMENT_TYPE
/*
 * Unlike dl_iterate_phdr() this takes no lock, which matters after a fork: the
 * child would wait for ever for a thread that it does not have.
 */
static bool locate_without_lock(struct mapping *mapping)
{
	struct dl_phdr_info info = {};
	struct dl_find_object found;
	const Elf64_Ehdr *header;

	if (_dl_find_object((void *)mapping->start, &found))
		return false;
	info.dlpi_addr = found.dlfo_link_map->l_addr;
	info.dlpi_name = found.dlfo_link_map->l_name;
	header = found.dlfo_map_start;
	/* The program's segments, unlike a library's, may be listed apart. */
	if (!*info.dlpi_name) {
		info.dlpi_phdr = (const void *)getauxval(AT_PHDR);
		info.dlpi_phnum = getauxval(AT_PHNUM);
	} else if (!memcmp(header->e_ident, ELFMAG, SELFMAG)) {
		info.dlpi_phdr = found.dlfo_map_start + header->e_phoff;
		info.dlpi_phnum = header->e_phnum;
	}
	return find_mapping(&info, sizeof(info), mapping);
}
#else
#define locate_without_lock(mapping) false
#endif

/* The first way needs glibc 2.35, and a library that dlopen() has relocated. */
static void locate(struct mapping *mapping)
{
	if (!locate_without_lock(mapping))
		dl_iterate_phdr(find_mapping, mapping);
}

/*
 * The loader's name is empty for the program, and may be relative to a directory
 * that the process has left. The kernel knows better, but takes the loader for
 * the program if it was run as a command, which leaves AT_BASE at 0.
 */
static const char *path_of(const struct mapping *mapping)
{
	static char path[PATH_MAX];
	char link[64] = "/proc/self/exe";
	const char *name = mapping->name;
	ssize_t len;

	if (!name || *name == '/')
		return name ?: "";
	if (*name || !getauxval(AT_BASE))
		snprintf(link, sizeof(link), "/proc/self/map_files/%lx-%lx",
			 mapping->start & -PAGE_BYTES,
			 (mapping->end + PAGE_BYTES - 1) & -PAGE_BYTES);
	len = readlink(link, path, sizeof(path) - 1);
	if (len < 0)
		return name;
	path[len] = '\0';
	return path;
}

static bool is_same(const struct known_object *known,
		    const struct mapping *mapping, const char *path)
{
	const struct buffer_object *object = buffer_at(known->record);

	if (known->start != mapping->start || known->end != mapping->end ||
	    object->build_id_size != mapping->build_id_size)
		return false;
	if (mapping->build_id)
		return !memcmp(object->build_id, mapping->build_id,
			       mapping->build_id_size);
	return !strcmp(object->path, path);
}

static uint32_t remember(const struct mapping *mapping)
{
	const char *path = path_of(mapping);
	struct buffer_object *object;

	for (size_t i = 0; i < nr_objects; i++) {
		if (is_same(&objects[i], mapping, path)) {
			__atomic_store_n(&objects[i].epoch, process.epoch,
					 __ATOMIC_RELAXED);
			return objects[i].record;
		}
	}
	if (nr_objects == MAX_OBJECTS)
		return 0;
	object = buffer_alloc(sizeof(*object) + strlen(path) + 1);
	if (!object)
		return 0;
	object->bias = mapping->bias;
	object->build_id_size = mapping->build_id_size;
	if (mapping->build_id)
		memcpy(object->build_id, mapping->build_id,
		       mapping->build_id_size);
	strcpy(object->path, path);
	objects[nr_objects] =
		(struct known_object){ mapping->start, mapping->end,
				       process.epoch, buffer_offset(object) };
	__atomic_store_n(&nr_objects, nr_objects + 1, __ATOMIC_RELEASE);
	return buffer_offset(object);
}

uint32_t code_object(uintptr_t address)
{
	struct mapping mapping = { .start = address, .end = address + 1 };
	size_t i = __atomic_load_n(&nr_objects, __ATOMIC_ACQUIRE);
	struct saved_state saved;
	uint32_t record;

	while (i--)
		if (address >= objects[i].start && address < objects[i].end &&
		    __atomic_load_n(&objects[i].epoch, __ATOMIC_RELAXED) ==
			    self.epoch)
			return objects[i].record;

	hooks_disable(&saved);
	/* Not under our lock: a thread that holds the loader's may want it. */
	locate(&mapping);
	pthread_mutex_lock(&process.lock);
	record = remember(&mapping);
	pthread_mutex_unlock(&process.lock);
	hooks_enable(&saved);
	return record;
}

static uint32_t hash_text(uint32_t hash, const char *text, size_t len)
{
	while (len--)
		hash = (hash ^ (unsigned char)*text++) * 16777619;
	return hash;
}

static uint32_t intern(const char *function, const char *file, int line)
{
	size_t function_len = strnlen(function, MAX_NAME_BYTES);
	size_t file_len = strnlen(file, MAX_NAME_BYTES);
	uint32_t i =
		hash_text(hash_text(0, function, function_len), file, file_len);
	struct buffer_name *name;

	for (; (name = buffer_at(names[i % NAME_SLOTS])); i++)
		if (!strncmp(name->text, function, MAX_NAME_BYTES) &&
		    !strncmp(name->text + function_len + 1, file,
			     MAX_NAME_BYTES))
			return buffer_offset(name);

	if (nr_names >= NAME_SLOTS / 4 * 3)
		return 0;
	name = buffer_alloc(sizeof(*name) + function_len + file_len + 2);
	if (!name)
		return 0;
	name->line = line < 0 ? 0 : line;
	memcpy(name->text, function, function_len);
	memcpy(name->text + function_len + 1, file, file_len);
	nr_names++;
	names[i % NAME_SLOTS] = buffer_offset(name);
	return buffer_offset(name);
}

/* The texts are copied, since their library may be unloaded. */
uint32_t code_name(const char *function, const char *file, int line)
{
	struct saved_state saved;
	uint32_t record;

	hooks_disable(&saved);
	pthread_mutex_lock(&process.lock);
	record = intern(function, file, line);
	pthread_mutex_unlock(&process.lock);
	hooks_enable(&saved);
	return record;
}
