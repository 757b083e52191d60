// SPDX-License-Identifier: GPL-2.0-only

#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/utsname.h>
#include <time.h>
#include <unistd.h>

#include "session/objects.h"
#include "session/offsets.h"
#include "session/progress.h"
#include "session/ruler.h"
#include "session/session.h"
#include "session/source.h"

#define PROGRESS_NS 100000000

/*
 * LT_IOC_ARM takes seconds, so a second thread shows how far it has come. That
 * thread also takes the signals: no handler could run in the one that waits.
 */
struct watcher {
	int fd;
	sem_t done;
};

static void *show_arming(void *arg)
{
	struct watcher *watcher = arg;
	struct lt_control_status status;
	struct timespec until;

	do {
		if (!ioctl(watcher->fd, LT_IOC_STATUS, &status) &&
		    status.state == LT_STATE_ARMING) {
			if (status.armed < status.sites)
				progress_show("%u of %u armed", status.armed,
					      status.sites);
			else
				progress_show("calibrating");
		}
		clock_gettime(CLOCK_MONOTONIC, &until);
		until.tv_nsec += PROGRESS_NS;
		until.tv_sec += until.tv_nsec / SECOND_NS;
		until.tv_nsec %= SECOND_NS;
	} while (sem_clockwait(&watcher->done, CLOCK_MONOTONIC, &until));
	return NULL;
}

static int arm_with_progress(int fd, struct lt_control_arm *arm)
{
	struct watcher watcher = { .fd = fd };
	sigset_t all, before;
	pthread_t thread;
	bool watching;
	int error;

	sem_init(&watcher.done, 0, 0);
	watching = !pthread_create(&thread, NULL, show_arming, &watcher);
	sigfillset(&all);
	pthread_sigmask(SIG_BLOCK, &all, &before);
	error = ioctl(fd, LT_IOC_ARM, arm) ? errno : 0;
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	sem_post(&watcher.done);
	if (watching)
		pthread_join(thread, NULL);
	sem_destroy(&watcher.done);
	progress_clear();
	if (!error)
		return 0;
	arm->message[LT_MESSAGE_SIZE - 1] = '\0';
	if (*arm->message)
		return fail("%s", arm->message);
	return fail("cannot arm the probes: %s", strerror(error));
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
static int open_objects(const struct lt_plan *plan, pid_t pid, __s32 *fds)
{
	for (u32 i = 0; i < plan->nr_functions; i++) {
		const struct lt_plan_function *fn = &plan->functions[i];

		if (fn->user)
			fds[i] = objects_open_program(fn, fn->ruler ? 0 : pid);
		if (fn->user ? fds[i] < 0 : objects_check_kernel(fn))
			return -1;
	}
	return 0;
}

static int arm_and_begin(int fd, struct lt_control_arm *arm,
			 const struct lt_plan *plan)
{
	if (arm_with_progress(fd, arm))
		return -1;
	if (plan->functions[plan->nr_functions - 1].ruler)
		ruler_run();
	if (!ioctl(fd, LT_IOC_BEGIN))
		return 0;
	if (errno == ESRCH)
		return fail("the session was stopped before it began");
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
		  const struct session_settings *settings)
{
	const struct lt_control_filter *filter = &settings->filter;
	struct lt_control_arm arm = {
		.maxactive = settings->maxactive,
		.max_overhead = settings->max_overhead,
		.filter = *filter,
	};
	struct plan_text whole;
	int fd = -1;

	if (plan_text_add_ruler(&whole, plan))
		return -1;
	arm.plan = (uintptr_t)whole.text;
	arm.plan_bytes = whole.len;
	memset(arm.fds, -1, sizeof(arm.fds));
	if (!open_objects(whole.plan, filter->pids[0], arm.fds))
		fd = open_device();
	if (fd >= 0) {
		announce(plan->plan);
		if (arm_and_begin(fd, &arm, whole.plan)) {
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
	return 0;
}
