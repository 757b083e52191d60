// SPDX-License-Identifier: GPL-2.0-only

#include <fcntl.h>
#include <unistd.h>

#include "collect/objects.h"
#include "object/build-id.h"
#include "object/patched.h"
#include "util/progress.h"

static int check_build(const struct plan_function *fn, const char *found)
{
	if (!fn->build_id || (found && !strcasecmp(found, fn->build_id)))
		return 0;
	return fail(
		"%s: the plan is for another build of %s: build ID %s%s%s there, %s here. Run 'linetimes plan' for this one",
		fn->name, fn->object, fn->build_id,
		fn->release ? " of Linux " : "", fn->release ?: "",
		found ?: "none");
}

int objects_check_kernel(const struct plan_function *fn)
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

/* Whether calls start in the code by its own entry, not in an inlined copy. */
static bool is_body(const struct plan_function *fn, u32 code)
{
	for (u32 i = 0; i < fn->nr_sites; i++)
		if (fn->sites[i].flags & LT_SITE_ENTRY &&
		    fn->sites[i].places[0].code == code)
			return true;
	return false;
}

int objects_check_patches(const struct plan_function *fn)
{
	for (u32 i = 0; !fn->in_program && i < fn->nr_codes; i++) {
		const struct plan_code *code = &fn->codes[i];
		__autofree char *patch = livepatch_find(fn->object,
							code->symbol,
							code->position);

		if (patch && is_body(fn, i))
			return fail(
				"%s is replaced by the live patch %s, so the plan's lines never run: measure its replacement in that module%s",
				code->symbol, patch,
				code->position ?
					"" :
					". If the patch is for a namesake, make a new plan");
		if (patch)
			progress_say(
				"the live patch %s replaces %s, so the copies of %s in it are not measured",
				patch, code->symbol, fn->name);
	}
	return 0;
}

Elf *objects_read_elf(int fd)
{
	elf_version(EV_CURRENT);
	return elf_begin(fd, ELF_C_READ_MMAP, NULL);
}

/* The build is read through the descriptor that the module will get. */
static int open_build(const struct plan_function *fn, const char *path)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	__autofree char *found = NULL;
	Elf *elf;

	if (fd < 0)
		return fail("%s: %s: %m", fn->name, path);
	elf = objects_read_elf(fd);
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
int objects_open_program(const struct plan_function *fn, pid_t pid)
{
	__autofree char *path = NULL;
	int fd = fn->open ? open_build(fn, fn->open) : -1;

	if (fd >= 0)
		return fd;
	if (pid && fn->object[0] == '/')
		path = xasprintf("/proc/%d/root%s", pid, fn->object);
	return open_build(fn, path ?: fn->object);
}
