// SPDX-License-Identifier: GPL-2.0-only
/* Reads the code of targets from the running kernel, through the module. */

#include <sys/ioctl.h>

#include "arch.h"
#include "collect/copy/kernel.h"
#include "collect/module/device.h"

#define MAX_LIST_BYTES (64 << 20)

/* Each look-up takes the kernel long. An empty @object stands for any. */
static u64 find_symbol(struct running *live, const char *object,
		       const char *name, u32 inside)
{
	struct lt_control_inspect request = { .inside = inside };

	for (u32 i = 0; i < live->nr_symbols; i++)
		if (!strcmp(live->symbols[i].name, name) &&
		    !strcmp(live->symbols[i].object, object))
			return live->symbols[i].address;
	snprintf(request.object, sizeof(request.object), "%s", object);
	snprintf(request.symbol, sizeof(request.symbol), "%s", name);
	if (ioctl(live->fd, LT_IOC_INSPECT, &request))
		request.address = 0;
	*array_add(live->symbols, live->nr_symbols) =
		(struct running_symbol){ xstrdup(object), xstrdup(name),
					 request.address };
	return request.address;
}

/* A thunk or a trampoline. A module's own comes before a namesake. */
static u64 find_callee(struct running *live, const struct plan_function *fn,
		       const char *name)
{
	struct copy_kernel *kernel = &live->kernel;
	u64 address = 0;

	if (starts_with(name, STATIC_CALL_PREFIX))
		return find_symbol(live, fn->object, name, 1) ?:
			       find_symbol(live, "", name, 1);
	address = find_symbol(live, "kernel", name, 1);
	for (u32 i = 0; i < kernel->nr_indirect_thunks; i++)
		if (kernel->indirect_thunks[i] == address)
			return address;
	if (address && starts_with(name, INDIRECT_THUNK_PREFIX))
		*array_add(kernel->indirect_thunks,
			   kernel->nr_indirect_thunks) = address;
	return address;
}

bool running_is_patched(const struct fact *fact)
{
	return fact->kind == FACT_HOOK || fact->kind == FACT_SWITCH ||
	       fact->kind == FACT_PATCHED;
}

static int read_code(struct running *live, const struct plan_function *fn,
		     const struct plan_code *code, struct located *located)
{
	u64 anchor = find_symbol(live, fn->object, code->anchor, code->inside);
	u8 *bytes = xcalloc(1, code->size + 1);
	struct lt_control_inspect request = { anchor + code->delta,
					      (uintptr_t)bytes,
					      .size = code->size };

	*located = (struct located){ request.address, bytes };
	if (!anchor || !code->size || ioctl(live->fd, LT_IOC_INSPECT, &request))
		return fail("%s is not where the plan says", code->symbol);
	return 0;
}

static int read_function(struct running *live, const struct plan_function *fn,
			 struct located *codes)
{
	for (u32 i = 0; i < fn->nr_codes; i++)
		if (read_code(live, fn, &fn->codes[i], &codes[i]))
			return -1;
	for (const struct plan_fact *f = fn->facts;
	     f < fn->facts + fn->nr_facts; f++) {
		const struct located *code = &codes[f->at.code];
		struct fact fact = { code->address + f->at.offset,
				     .data = f->data, .kind = f->kind,
				     .len = f->len };
		u64 callee = f->name ? find_callee(live, fn, f->name) : 0;

		if (f->name && !callee)
			return fail("%s, which it calls, cannot be found",
				    f->name);
		if (f->kind == FACT_FAULT && !live->module.moves_faults)
			return fail(
				"it handles faults, and this kernel's table of those is too old");
		if (running_is_patched(&fact))
			copy_unpatch((u8 *)code->bytes + f->at.offset, &fact,
				     callee);
	}
	return 0;
}

/*
 * A line of the list is like "ffffffff81234567  k  vfs_read+0x2a  ext4  [DISABLED]". The
 * name may be an alias, and the address hidden.
 */
static bool has_kprobe(const struct plan_function *fn,
		       const struct located *codes, const char *list)
{
	for (u32 i = 0; i < fn->nr_codes; i++) {
		__autofree char *name =
			xasprintf(" %s+0x", fn->codes[i].symbol);

		if (strstr(list, name))
			return true;
		for (const char *line = list; line && *line;
		     line = strchr(line + 1, '\n'))
			if (strtoull(line, NULL, 16) - codes[i].address <
			    fn->codes[i].size)
				return true;
	}
	return false;
}

static char *list_kprobes(void)
{
	__autofree char *snapshot = device_snapshot_path();
	__autofree char *path = NULL;

	if (!snapshot)
		return NULL;
	path = xasprintf("%.*s/../kprobes/list",
			 (int)(strrchr(snapshot, '/') - snapshot), snapshot);
	return file_read(path, MAX_LIST_BYTES, NULL);
}

int running_read(struct running *live, int fd, struct plan *plan)
{
	const struct lt_control_copying *module = &live->module;
	__autofree char *kprobes = NULL;

	live->fd = fd;
	if (ioctl(fd, LT_IOC_COPYING, &live->module))
		return fail(
			"the copy engine loads a module, and this process may not: %m; " KPROBE_ENGINES);
	if (*module->obstacle)
		return fail(
			"the copy engine cannot run on this kernel, since %s; " KPROBE_ENGINES,
			module->obstacle);
	live->kernel = (struct copy_kernel){
		module->enter,
		module->leave,
		module->hit,
		module->stamped,
		KERNEL_POINTS_ADDRESS,
		module->countdowns,
		.return_thunk = find_symbol(live, "kernel", RETURN_THUNK, 1),
	};
	plan_for_each(fn, plan) {
		struct located **codes = &live->codes[fn - plan->functions];

		if (!fn->nr_bodies)
			continue;
		*codes = xcalloc(fn->nr_codes + 1, sizeof(**codes));
		if (read_function(live, fn, *codes))
			plan_forgo_copy(fn, error_message());
	}
	/* The module will notice a kprobe that has come or gone since the code was read. */
	kprobes = list_kprobes();
	plan_for_each(fn, plan)
		if (kprobes && fn->nr_bodies &&
		    has_kprobe(fn, live->codes[fn - plan->functions], kprobes))
			plan_forgo_copy(
				fn,
				"another tool has a kprobe in it, which calls of a copy would miss");
	return kprobes ? 0 : -1;
}

void running_release(struct running *live)
{
	for (u32 i = 0; i < live->nr_symbols; i++) {
		free(live->symbols[i].object);
		free(live->symbols[i].name);
	}
	for (size_t i = 0; i < ARRAY_SIZE(live->codes); i++) {
		for (u32 n = 0; live->codes[i] && live->codes[i][n].bytes; n++)
			free((void *)live->codes[i][n].bytes);
		free(live->codes[i]);
	}
	free(live->symbols);
	free(live->kernel.indirect_thunks);
}
