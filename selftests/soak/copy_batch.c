// SPDX-License-Identifier: GPL-2.0-only
/*
 * copy_batch DIRECTORY VMLINUX
 *
 * Plans, rewrites and checks each target on standard input, as the tool does before it
 * loads copies. The linker's --wrap puts a guest's "kallsyms" and "text", which are in
 * DIRECTORY, in place of the module. Each answer starts with "#target NAME", and is
 * "#copied" or "#error MESSAGE".
 */

#include <err.h>
#include <search.h>
#include <unistd.h>

#include "collect/copy/kernel.h"
#include "plan/planner.h"

#define HANG_SECONDS 60
#define MAX_FILE_BYTES (256 << 20)
#define MAX_SYMBOLS 1000000
#define MODULE_ADDRESS 0xffffffffc0000000

static const char *directory;
static const char *text;
static size_t text_bytes;

int __wrap_ioctl(int fd, unsigned long command, void *argument);
int __wrap_stub_load(const struct kernel_copies *copies, char *name);
char *__wrap_device_snapshot_path(void);
bool __wrap_policy_requires_signature(void);

static char *read_dump(const char *name, size_t *bytes)
{
	__autofree char *path = xasprintf("%s/%s", directory, name);
	char *data = file_read(path, MAX_FILE_BYTES, bytes);

	if (!data)
		errx(EXIT_FAILURE, "%s", error_message());
	return data;
}

/* Of namesakes, the first is kept, which is also the one that the kernel finds. */
static void read_symbols(void)
{
	char *rest = read_dump("kallsyms", NULL), *line;

	hcreate(MAX_SYMBOLS);
	while ((line = strsep(&rest, "\n")) && *line)
		hsearch((ENTRY){ strrchr(line, ' ') + 1, line }, ENTER);
}

static u64 find_symbol(char *name)
{
	const ENTRY *entry = hsearch((ENTRY){ name }, FIND);

	return entry ? strtoull(entry->data, NULL, 16) : 0;
}

static int inspect(struct lt_control_inspect *request)
{
	u64 offset = request->address - find_symbol("_stext");

	if (!request->size) {
		request->address = find_symbol(request->symbol);
		return 0;
	}
	if (offset > text_bytes || request->size > text_bytes - offset)
		return -1;
	memcpy((void *)(uintptr_t)request->code, text + offset, request->size);
	return 0;
}

int __wrap_ioctl(int fd, unsigned long command, void *argument)
{
	if (command == LT_IOC_INSPECT)
		return inspect(argument);
	if (command != LT_IOC_COPYING)
		return -1;
	*(struct lt_control_copying *)argument = (struct lt_control_copying){
		.enter = MODULE_ADDRESS + 0x100,
		.leave = MODULE_ADDRESS + 0x200,
		.hit = MODULE_ADDRESS + 0x300,
		.idle = MODULE_ADDRESS + 0x400,
		.stamped = 0x1000,
		.countdowns = 0x2000,
		.reads_cycles = true,
		.moves_faults = true,
	};
	return 0;
}

int __wrap_stub_load(const struct kernel_copies *copies, char *name)
{
	return 0;
}

/* The list of kprobes is sought at ../kprobes/list from there. */
char *__wrap_device_snapshot_path(void)
{
	return xasprintf("%s/kprobes/snapshot", directory);
}

bool __wrap_policy_requires_signature(void)
{
	return false;
}

static void answer(struct planner *planner, const char *name)
{
	const struct plan_options options = {};
	static struct plan plan;
	struct plan_function *fn = plan.functions;
	char stub[LT_NAME_SIZE];

	printf("#target %s\n", name);
	fflush(stdout);
	alarm(HANG_SECONDS);
	plan.nr_functions = !planner_plan(planner, name, &options, fn);
	if (!plan.nr_functions || kernel_copies_load(&plan, -1, 0, stub))
		printf("#error %s\n", error_message());
	else if (fn->nr_bodies)
		puts("#copied");
	else
		for (u32 i = 0; i < fn->nr_notes; i++)
			if (strstr(fn->notes[i], "cannot be copied"))
				printf("#error %s\n", fn->notes[i]);
	plan_release(&plan);
}

int main(int argc, const char **argv)
{
	__autofree char *line = NULL;
	struct planner *planner;
	size_t size = 0;

	if (argc != 3)
		errx(EXIT_FAILURE, "usage: copy_batch DIRECTORY VMLINUX");
	directory = argv[1];
	text = read_dump("text", &text_bytes);
	read_symbols();
	planner = planner_create(argv + 2, 1, 0, false);
	planner_set_copying(planner, COPY_KERNEL);
	while (getline(&line, &size, stdin) > 0) {
		*strchrnul(line, '\n') = '\0';
		answer(planner, line);
	}
	planner_destroy(planner);
	return EXIT_SUCCESS;
}
