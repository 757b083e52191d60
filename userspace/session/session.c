// SPDX-License-Identifier: GPL-2.0-only

#include <sys/ioctl.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "session/objects.h"
#include "session/offsets.h"
#include "session/progress.h"
#include "session/ruler.h"
#include "session/session.h"
#include "session/source.h"
#include "session/stuck.h"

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

static void announce(const struct lt_plan *plan)
{
	u32 sites = 0;

	for (u32 i = 0; i < plan->nr_functions; i++)
		sites += plan->functions[i].nr_sites;
	if (plan->nr_functions == 1)
		progress_say("arming %u probe%s in %s", sites,
			     sites == 1 ? "" : "s", plan->functions[0].name);
	else
		progress_say("arming %u probes in %u functions", sites,
			     plan->nr_functions);
}

/* Checks each object's build, and opens those that are programs. */
static int open_objects(const struct lt_plan *plan, pid_t pid, __s32 *fds,
			u32 *blamed)
{
	for (u32 i = 0; i < plan->nr_functions; i++) {
		const struct lt_plan_function *fn = &plan->functions[i];

		if (fn->user)
			fds[i] = objects_open_program(fn, fn->ruler ? 0 : pid);
		if (fn->user ? fds[i] < 0 : objects_check_kernel(fn)) {
			*blamed = i;
			return -1;
		}
	}
	return 0;
}

static int arm_and_begin(int fd, struct lt_control_arm *arm,
			 const struct lt_plan *plan, u32 *blamed)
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
	if (plan->functions[plan->nr_functions - 1].ruler)
		ruler_run();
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

int session_begin(const struct plan_text *plan,
		  const struct session_settings *settings, u32 *blamed)
{
	const struct lt_control_filter *filter = &settings->filter;
	struct lt_control_arm arm = {
		.maxactive = settings->maxactive,
		.max_overhead = settings->max_overhead,
		.filter = *filter,
	};
	struct plan_text whole;
	int fd = -1;

	*blamed = PROFILE_NONE;
	if (plan_text_add_ruler(&whole, plan))
		return -1;
	arm.plan = (uintptr_t)whole.text;
	arm.plan_bytes = whole.len;
	memset(arm.fds, -1, sizeof(arm.fds));
	if (!open_objects(whole.plan, filter->pids[0], arm.fds, blamed))
		fd = open_device();
	if (fd >= 0) {
		stuck_find(plan->plan, filter);
		announce(plan->plan);
		if (arm_and_begin(fd, &arm, whole.plan, blamed)) {
			close(fd);
			fd = -1;
		}
	}
	for (size_t i = 0; i < ARRAY_SIZE(arm.fds); i++)
		if (arm.fds[i] >= 0)
			close(arm.fds[i]);
	plan_text_release(&whole);
	return fd;
}

int session_stop(int fd)
{
	struct lt_control_status status;

	if (device_command(fd, LT_IOC_STOP, "stop"))
		return -1;
	if (device_wait(fd, &status))
		progress_say("the module will take the probes out when it can");
	return 0;
}

int session_read(struct snapshot *snapshot)
{
	__autofree char *path = device_snapshot_path();
	__autofree char *text = NULL;
	struct profile *profile;
	struct utsname uts;

	if (path)
		text = file_read(path, SNAPSHOT_MAX_BYTES, NULL);
	if (!text || snapshot_parse(snapshot, text, offset_name))
		return -1;
	profile = snapshot->profile;
	uname(&uts);
	profile->host = xstrdup(uts.nodename);
	profile->release = xstrdup(uts.release);
	for (u32 i = 0; i < profile->nr_functions; i++)
		source_from_build(&profile->functions[i],
				  snapshot->plan->functions[i].dir);
	stuck_describe(profile);
	return 0;
}
