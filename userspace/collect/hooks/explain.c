// SPDX-License-Identifier: GPL-2.0-only
/* Why a command called none of our hooks. */
#include <fcntl.h>
#include <gelf.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "collect/hooks/hooks.h"

#define REBUILD "build it with 'cc -g -finstrument-functions' (XL: -qfunctrace)"

enum linkage {
	NOT_ELF,
	NOT_64_BIT,
	STATIC,
	DYNAMIC
};

static enum linkage linkage_of_elf(Elf *elf)
{
	GElf_Phdr phdr;

	if (elf_kind(elf) != ELF_K_ELF)
		return NOT_ELF;
	if (gelf_getclass(elf) != ELFCLASS64)
		return NOT_64_BIT;
	for (int i = 0; gelf_getphdr(elf, i, &phdr); i++)
		if (phdr.p_type == PT_INTERP)
			return DYNAMIC;
	return STATIC;
}

static enum linkage linkage_of(const char *path)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	enum linkage linkage;
	Elf *elf;

	if (fd < 0)
		return NOT_ELF;
	elf_version(EV_CURRENT);
	elf = elf_begin(fd, ELF_C_READ, NULL);
	linkage = linkage_of_elf(elf);
	elf_end(elf);
	close(fd);
	return linkage;
}

static const char *privilege_of(const char *path)
{
	struct stat st;

	if (stat(path, &st))
		return NULL;
	if (st.st_mode & S_ISUID)
		return "is setuid";
	if (st.st_mode & S_ISGID)
		return "is setgid";
	if (getxattr(path, "security.capability", NULL, 0) > 0)
		return "has file capabilities";
	return NULL;
}

int hooks_explain(const char *command, bool loaded)
{
	__autofree char *path = program_find(command);
	const char *privilege = privilege_of(path);
	enum linkage linkage = linkage_of(path);

	if (linkage == STATIC)
		return fail(
			"%s is statically linked, so liblinetimes.so cannot be preloaded; link it without -static, or time its lines with 'linetimes record'",
			path);
	if (linkage == NOT_64_BIT)
		return fail(
			"%s is a 32-bit program, so liblinetimes.so cannot be preloaded; build it for 64 bits",
			path);
	if (privilege && !loaded)
		return fail(
			"%s %s, so the loader ignores LD_PRELOAD; run a plain copy of it, or run linetimes as its owner",
			path, privilege);
	return fail(
		"%s called no hooks; " REBUILD
		". If it starts the program that has them, that must be neither static nor setuid, and must inherit the environment",
		path);
}
