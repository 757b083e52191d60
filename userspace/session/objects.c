// SPDX-License-Identifier: GPL-2.0-only

#include <fcntl.h>
#include <gelf.h>
#include <libiberty/demangle.h>
#include <unistd.h>

#undef ARRAY_SIZE /* libiberty has its own */

#include "calls/namer.h"
#include "object/build-id.h"
#include "session/objects.h"

static int check_build(const struct lt_plan_function *fn, const char *found)
{
	if (!fn->build_id || (found && !strcasecmp(found, fn->build_id)))
		return 0;
	return fail(
		"%s: the plan is for another build of %s: build ID %s%s%s there, %s here. Run 'linetimes plan' for this one",
		fn->name, fn->object, fn->build_id,
		fn->release ? " of Linux " : "", fn->release ?: "",
		found ?: "none");
}

int objects_check_kernel(const struct lt_plan_function *fn)
{
	__autofree char *state =
		xasprintf("/sys/module/%s/initstate", fn->object);
	__autofree char *found = NULL;

	if (strcmp(fn->object, "kernel") && access(state, F_OK))
		return fail("%s: the module %s is not loaded; run 'modprobe %s'",
			    fn->name, fn->object, fn->object);
	found = build_id_of_live(fn->object);
	return check_build(fn, found);
}

static Elf *open_elf(int fd)
{
	elf_version(EV_CURRENT);
	return elf_begin(fd, ELF_C_READ_MMAP, NULL);
}

/* The build is read through the descriptor that the module will get. */
static int open_build(const struct lt_plan_function *fn, const char *path)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	__autofree char *found = NULL;
	Elf *elf;

	if (fd < 0)
		return fail("%s: %s: %m", fn->name, path);
	elf = open_elf(fd);
	found = elf ? build_id_of_elf(elf) : NULL;
	elf_end(elf);
	if (!check_build(fn, found))
		return fd;
	close(fd);
	return -1;
}

/*
 * A saved plan's open= may name a process that has ended, so the object's own
 * path is tried too. With @pid that is never the namesake in our own root.
 */
int objects_open_program(const struct lt_plan_function *fn, pid_t pid)
{
	__autofree char *path = NULL;
	int fd = fn->open ? open_build(fn, fn->open) : -1;

	if (fd >= 0)
		return fd;
	if (pid && fn->object[0] == '/')
		path = xasprintf("/proc/%d/root%s", pid, fn->object);
	return open_build(fn, path ?: fn->object);
}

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
		plain = cplus_demangle_v3(name, DMGL_NO_OPTS);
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
static char *name_in_debug_file(const struct lt_plan_function *fn, u64 address)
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

char *objects_name_offset(const struct lt_plan_function *fn, u64 file_offset)
{
	int fd = objects_open_program(fn, 0);
	char *name;
	u64 address;
	Elf *elf;

	if (fd < 0)
		return NULL;
	elf = open_elf(fd);
	if (address_of(elf, file_offset, &address))
		name = name_in_elf(elf, address) ?:
			       name_in_debug_file(fn, address);
	else
		name = xstrdup("(another file)");
	elf_end(elf);
	close(fd);
	return name;
}
