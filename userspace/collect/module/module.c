// SPDX-License-Identifier: GPL-2.0-only

#include <fcntl.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "collect/copy/kernel.h"
#include "collect/module/device.h"
#include "collect/module/load.h"
#include "collect/module/module.h"
#include "collect/objects.h"
#include "collect/stuck.h"
#include "util/progress.h"

#define MAX_RESULTS_BYTES (256 << 20)

struct module {
	struct collector collector;
	int fd;
	struct frame_namer *namer;
	/* For --follow: */
	struct plan plan;
	struct lt_batch *batch;
	bool stacks;
};

static int fd_of(const struct collector *collector)
{
	return ((const struct module *)collector)->fd;
}

static struct module *create(int fd, struct debug_files debug_files)
{
	struct module *module = xcalloc(1, sizeof(*module));

	module->collector.ops = &module_collector;
	module->fd = fd;
	module->namer = frame_namer_create(debug_files.paths, debug_files.nr);
	return module;
}

static int arm_and_wait(int fd, struct lt_control_arm *arm, u32 *blamed)
{
	struct lt_control_status status;

	/* The last session's probes may still be going out. */
	if (device_wait(fd, &status))
		return -1;
	if (ioctl(fd, LT_IOC_ARM, arm)) {
		if (!*arm->message)
			return fail("cannot arm the probes: %m");
		if (!ioctl(fd, LT_IOC_STATUS, &status))
			*blamed = status.blamed - 1;
		return fail("%.*s", LT_MESSAGE_SIZE, arm->message);
	}
	if (device_wait(fd, &status))
		return -1;
	if (!status.error)
		return 0;
	*blamed = status.blamed - 1;
	return fail("%.*s", LT_MESSAGE_SIZE, status.message);
}

/* Checks each object's build, and opens those that are programs. */
static int open_objects(const struct plan *plan, pid_t pid, __s32 *fds,
			u32 *blamed)
{
	for (u32 i = 0; i < plan->nr_functions; i++) {
		const struct plan_function *fn = &plan->functions[i];

		if (fn->in_program)
			fds[i] = objects_open_program(fn, pid);
		if (fn->in_program ? fds[i] < 0 : objects_check_kernel(fn)) {
			*blamed = i;
			return -1;
		}
	}
	if (!table_needs_calibration(plan))
		return 0;
	fds[plan->nr_functions] = open("/proc/self/exe", O_RDONLY | O_CLOEXEC);
	return fds[plan->nr_functions] < 0 ? fail("/proc/self/exe: %m") : 0;
}

static int arm_and_begin(int fd, struct lt_control_arm *arm,
			 const struct plan *plan, u32 *blamed)
{
	if (arm_and_wait(fd, arm, blamed))
		return -1;
	/* From now on the module notices new patches by itself. */
	for (u32 i = 0; i < plan->nr_functions; i++) {
		if (objects_check_patches(&plan->functions[i])) {
			*blamed = i;
			return -1;
		}
	}
	if (table_needs_calibration(plan))
		calibration_run();
	if (!ioctl(fd, LT_IOC_BEGIN))
		return 0;
	if (errno == ESRCH)
		return fail("%s stopped the session before it began",
			    device_state(fd) == LT_STATE_OVERLOADED ?
				    "the overload guard" :
				    "somebody");
	if (errno == ENODATA)
		return fail(
			"uprobes do not fire in linetimes' own file, so their cost is unknown; run it directly, not under valgrind or an emulator");
	return fail("cannot begin the session: %m");
}

static int open_device(void)
{
	int fd = device_open(true);
	__autofree char *path = fd < 0 ? NULL : device_snapshot_path();

	if (fd >= 0 && !path)
		close(fd);
	return path ? fd : -1;
}

static int arm_plan(int fd, struct lt_control_arm *arm, const struct plan *plan,
		    u32 *blamed)
{
	size_t bytes;
	__autofree void *table = table_build(plan, &bytes);

	arm->table = (uintptr_t)table;
	arm->table_bytes = min_t(size_t, bytes, UINT32_MAX);
	return arm_and_begin(fd, arm, plan, blamed);
}

/* A function whose copy the module refuses is left to kprobes, like any other. */
static int arm_copies(int fd, struct lt_control_arm *arm, struct plan *plan,
		      u32 *blamed)
{
	struct lt_control_status status;

	for (;;) {
		*blamed = PROFILE_NONE;
		if (device_wait(fd, &status) ||
		    kernel_copies_load(plan, fd, arm->sample, arm->stub))
			return -1;
		if (!arm_plan(fd, arm, plan, blamed))
			return 0;
		if (*blamed >= plan->nr_functions ||
		    !plan->functions[*blamed].nr_bodies ||
		    device_state(fd) != LT_STATE_IDLE)
			return -1;
		plan_forgo_copy(&plan->functions[*blamed], error_message());
		unload_stubs();
	}
}

static int arm_session(int fd, struct lt_control_arm *arm, struct plan *plan,
		       bool copies, u32 *blamed)
{
	stuck_find(plan, &arm->filter);
	results_announce(plan);
	if (copies)
		return arm_copies(fd, arm, plan, blamed);
	plan_for_each(fn, plan)
		fn->nr_bodies = fn->nr_facts = 0;
	return arm_plan(fd, arm, plan, blamed);
}

static void close_device(int fd)
{
	close(fd);
	unload_stubs();
}

static struct collector *module_start(const struct plan *plan,
				      const struct collect_settings *settings,
				      u32 *blamed)
{
	struct lt_control_arm arm = {
		.maxactive = settings->maxactive,
		.max_overhead = settings->max_overhead,
		.stacks = settings->stacks,
		.follows = settings->follows,
		.pauses = settings->pauses,
		.sample = settings->sample,
		.filter = settings->filter,
	};
	__autofree struct plan *own = xcalloc(1, sizeof(*own));
	struct module *module;
	int fd = -1;

	*blamed = PROFILE_NONE;
	memset(arm.fds, -1, sizeof(arm.fds));
	/* The results are read with the plan's text, so a fault in that must show first. */
	if (!device_check_root() && !plan_duplicate(own, plan) &&
	    !open_objects(plan, arm.filter.pids[0], arm.fds, blamed))
		fd = open_device();
	if (fd >= 0 && arm_session(fd, &arm, own, settings->copies, blamed)) {
		close_device(fd);
		fd = -1;
	}
	for (size_t i = 0; i < ARRAY_SIZE(arm.fds); i++)
		if (arm.fds[i] >= 0)
			close(arm.fds[i]);
	if (fd < 0) {
		plan_release(own);
		return NULL;
	}
	module = create(fd, settings->debug_files);
	module->plan = *own;
	module->stacks = settings->stacks;
	return &module->collector;
}

static enum collector_state module_state(struct collector *collector)
{
	struct lt_control_status status;

	if (ioctl(fd_of(collector), LT_IOC_STATUS, &status))
		return COLLECTOR_STOPPED;
	if (status.state == LT_STATE_RUNNING && status.blind)
		return COLLECTOR_BLIND;
	if (status.state == LT_STATE_RUNNING)
		return status.paused ? COLLECTOR_PAUSED : COLLECTOR_RUNNING;
	return status.state == LT_STATE_OVERLOADED ? COLLECTOR_OVERLOADED :
						     COLLECTOR_STOPPED;
}

static bool has_copies(const struct plan *plan)
{
	plan_for_each(fn, plan)
		if (fn->nr_bodies)
			return true;
	return false;
}

static int read_file(struct collector *collector, const char *path,
		     struct counts *counts)
{
	const struct module *module = (struct module *)collector;
	size_t bytes;
	__autofree char *data =
		path ? file_read(path, MAX_RESULTS_BYTES, &bytes) : NULL;

	*counts = (struct counts){};
	if (!data || results_parse(counts, data, bytes, module->namer))
		return -1;
	counts->measured->engine =
		xstrdup(has_copies(&counts->plan) ? "copy" : "module");
	profile_set_host(counts->measured);
	stuck_describe(counts->measured);
	return 0;
}

static int module_read(struct collector *collector, struct counts *counts)
{
	__autofree char *path = device_snapshot_path();

	return read_file(collector, path, counts);
}

static int module_read_and_clear(struct collector *collector,
				 struct counts *counts)
{
	return read_file(collector, DEVICE, counts);
}

static int module_follow(struct collector *collector, struct follower *follower)
{
	struct module *module = (struct module *)collector;

	if (!module->batch)
		module->batch =
			xcalloc(1, sizeof(*module->batch) +
					   sizeof(struct lt_stack_table));
	if (ioctl(module->fd, LT_IOC_FOLLOW, module->batch))
		return fail("cannot read the calls: %m");
	return results_follow(follower, &module->plan, module->batch,
			      module->stacks, module->namer);
}

/* A signal ends the wait for the probes, and is no failure. */
static int module_stop(struct collector *collector)
{
	struct lt_control_status status;

	if (device_command(fd_of(collector), LT_IOC_STOP, "stop"))
		return -1;
	if (device_wait(fd_of(collector), &status))
		progress_say("the module will take the probes out when it can");
	return 0;
}

static void module_close(struct collector *collector)
{
	struct module *module = (struct module *)collector;

	close_device(module->fd);
	frame_namer_destroy(module->namer);
	plan_release(&module->plan);
	free(module->batch);
	free(module);
}

const struct collector_ops module_collector = {
	.start = module_start,
	.state = module_state,
	.read = module_read,
	.read_and_clear = module_read_and_clear,
	.follow = module_follow,
	.stop = module_stop,
	.close = module_close,
};

struct collector *module_attach(struct debug_files debug_files)
{
	int fd = device_open(false);

	return fd < 0 ? NULL : &create(fd, debug_files)->collector;
}

int module_detach(struct collector *collector)
{
	return device_command(fd_of(collector), LT_IOC_DETACH, "keep");
}

int module_reset(struct collector *collector)
{
	return device_command(fd_of(collector), LT_IOC_RESET, "reset");
}
