// SPDX-License-Identifier: GPL-2.0-only

#include <fcntl.h>
#include <mntent.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "collect/module/device.h"
#include "collect/module/load.h"
#include "util/child.h"
#include "util/progress.h"
#include "util/signals.h"

#define STALL_NS (4 * SECOND_NS)

int device_check_root(void)
{
	if (geteuid())
		return fail("only root can use probes; run this with sudo");
	return 0;
}

int device_load(void)
{
	return access("/sys/module/" MODULE, F_OK) ? load_module() : 0;
}

int device_open(bool load)
{
	int fd, version;

	if (device_check_root())
		return -1;
	if (!load && access("/sys/module/" MODULE, F_OK))
		return fail(
			"the linetimes module is not loaded, so " NO_SESSION);
	if (device_load())
		return -1;
	fd = open(DEVICE, O_RDWR | O_CLOEXEC);
	if (fd < 0 && errno == ENOENT)
		return fail(
			"the module is loaded but there is no " DEVICE
			"; wait if it is still starting, or run linetimes outside any container, with devtmpfs on /dev");
	if (fd < 0)
		return fail(DEVICE ": %m; 'linetimes doctor' may say why");
	version = ioctl(fd, LT_IOC_VERSION);
	if (version == LT_CONTROL_VERSION)
		return fd;
	close(fd);
	return fail(
		"the loaded module (interface %d) does not match this tool (interface %d); run 'rmmod linetimes', and install both from one release",
		version, LT_CONTROL_VERSION);
}

int device_command(int fd, unsigned long request, const char *verb)
{
	if (!ioctl(fd, request))
		return 0;
	if (errno == ESRCH)
		return fail(NO_SESSION);
	return fail("cannot %s the session: %m", verb);
}

enum lt_state device_state(int fd)
{
	struct lt_control_status status;

	return ioctl(fd, LT_IOC_STATUS, &status) ? LT_STATE_IDLE : status.state;
}

static void show_phase(const struct lt_control_status *status)
{
	static const char *const phases[] = {
		[LT_PHASE_CHECKING] = "checking the code",
		[LT_PHASE_ENABLING] = "enabling the probes",
		[LT_PHASE_CALIBRATING] = "calibrating",
		[LT_PHASE_REMOVING] = "taking the probes out",
	};

	if (status->phase == LT_PHASE_REGISTERING)
		progress_show("%u of %u armed", status->armed, status->sites);
	else if (status->phase < ARRAY_SIZE(phases))
		progress_show("%s", phases[status->phase]);
}

int device_wait(int fd, struct lt_control_status *status)
{
	struct lt_control_status last = {};
	u64 moved_ns = monotonic_ns();
	bool told = false;

	while (!signals_pending()) {
		if (ioctl(fd, LT_IOC_WAIT, status)) {
			if (errno != EINTR)
				return fail("cannot follow the session: %m");
			continue;
		}
		if (!status->busy) {
			progress_clear();
			return 0;
		}
		if (status->phase != last.phase ||
		    status->progress != last.progress)
			moved_ns = monotonic_ns();
		last = *status;
		if (!told && monotonic_ns() - moved_ns > STALL_NS) {
			progress_say(
				"waiting for the kernel, which changes probes only after every task has slept or left it (an RCU grace period). A task that cpu.max throttles, or that loops in the kernel, holds this up. Ctrl-C ends the wait");
			told = true;
		}
		show_phase(status);
	}
	progress_clear();
	return fail("interrupted while the probes were being armed");
}

char *device_snapshot_path(void)
{
	FILE *mounts = setmntent("/proc/self/mounts", "re");
	const struct mntent *mount;
	char *path = NULL;

	while (mounts && !path && (mount = getmntent(mounts))) {
		if (strcmp(mount->mnt_type, "debugfs"))
			continue;
		path = xasprintf("%s/" MODULE "/snapshot", mount->mnt_dir);
		if (access(path, F_OK)) {
			free(path);
			path = NULL;
		}
	}
	if (mounts)
		endmntent(mounts);
	if (!path)
		fail("the results are in debugfs, which is not mounted; run 'mount -t debugfs none /sys/kernel/debug'");
	return path;
}
