// SPDX-License-Identifier: GPL-2.0-only

#include <glob.h>
#include <linux/capability.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "collect/module/policy.h"
#include "util/distro.h"

#define MAX_FILE_BYTES (4 << 20)

/* A file hides those of the same name in later directories. */
static const char *const modprobe_dirs[] = {
	"/etc/modprobe.d",     "/run/modprobe.d", "/usr/local/lib/modprobe.d",
	"/usr/lib/modprobe.d", "/lib/modprobe.d",
};

bool file_has(const char *path, const char *part)
{
	__autofree char *text = file_read(path, MAX_FILE_BYTES, NULL);

	return text && strstr(text, part);
}

/* Sets @forbidden if the file has a line "allow_unsupported_modules VALUE". */
static void read_unsupported_setting(const char *path, bool *forbidden)
{
	__autofree char *text = file_read(path, MAX_FILE_BYTES, NULL);
	char *rest = text, *line, value[8];

	while ((line = strsep(&rest, "\n")))
		if (sscanf(line, " allow_unsupported_modules %7s", value) == 1)
			*forbidden = !strcmp(value, "0") ||
				     !strcmp(value, "no");
}

static int by_name_then_directory(const void *left, const void *right)
{
	char **a = *(char **const *)left, **b = *(char **const *)right;

	return strcmp(basename(*a), basename(*b)) ?: compare(a, b);
}

/*
 * SUSE's libkmod refuses modules that SUSE does not support, and has no call
 * that tells whether it will. So read modprobe.d as it does: in order of name,
 * with the last setting in force.
 */
static bool modprobe_forbids_unsupported(void)
{
	__autofree char ***files = NULL;
	bool forbidden = false;
	glob_t found = {};

	for (size_t i = 0; i < ARRAY_SIZE(modprobe_dirs); i++) {
		__autofree char *pattern =
			xasprintf("%s/*.conf", modprobe_dirs[i]);

		glob(pattern, i ? GLOB_APPEND : 0, NULL, &found);
	}
	files = xcalloc(found.gl_pathc + 1, sizeof(*files));
	for (size_t i = 0; i < found.gl_pathc; i++)
		files[i] = &found.gl_pathv[i];
	qsort(files, found.gl_pathc, sizeof(*files), by_name_then_directory);
	for (size_t i = 0; i < found.gl_pathc; i++)
		if (!i || strcmp(basename(*files[i]), basename(*files[i - 1])))
			read_unsupported_setting(*files[i], &forbidden);
	globfree(&found);
	return forbidden;
}

static bool kernel_forbids_unsupported(void)
{
	return file_has("/proc/sys/kernel/unsupported", "0");
}

static bool modules_are_disabled(void)
{
	return file_has("/proc/sys/kernel/modules_disabled", "1");
}

/* Another user may yet gain the capability through sudo. */
static bool root_lacks_capability(void)
{
	struct __user_cap_header_struct header = {
		.version = _LINUX_CAPABILITY_VERSION_3
	};
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3];

	if (geteuid() || syscall(SYS_capget, &header, sets))
		return false;
	/* It counts only in the first user namespace, which maps every ID. */
	if (!access("/proc/self/uid_map", R_OK) &&
	    !file_has("/proc/self/uid_map", " 4294967295\n"))
		return true;
	return !(sets[CAP_TO_INDEX(CAP_SYS_MODULE)].effective &
		 CAP_TO_MASK(CAP_SYS_MODULE));
}

/* In the order in which loading meets them. Each can give EPERM. */
static const struct {
	bool (*applies)(void);
	struct load_obstacle obstacle;
	int other_error;
} obstacles[] = {
	{ modprobe_forbids_unsupported,
	  .obstacle = { "allow_unsupported_modules in modprobe.d forbids modules that SUSE does not support",
			"sudo modprobe --allow-unsupported-modules linetimes" } },
	{ root_lacks_capability,
	  .obstacle = { "this process lacks CAP_SYS_MODULE, as in most containers",
			"sudo modprobe linetimes  # on the host" } },
	{ modules_are_disabled,
	  .obstacle = { "kernel.modules_disabled forbids loading",
			"echo linetimes | sudo tee /etc/modules-load.d/linetimes.conf  # then reboot" } },
	{ kernel_forbids_unsupported,
	  .obstacle = { "kernel.unsupported forbids modules that SUSE does not support",
			"sudo sysctl kernel.unsupported=1" },
	  .other_error = ENOEXEC },
};

const struct load_obstacle *policy_load_obstacle(int error)
{
	for (size_t i = 0; i < ARRAY_SIZE(obstacles); i++)
		if ((error == EPERM || error == obstacles[i].other_error) &&
		    obstacles[i].applies())
			return &obstacles[i].obstacle;
	return NULL;
}

bool policy_requires_signature(void)
{
	return file_has(LOCKDOWN_FILE, "[integrity]") ||
	       file_has(LOCKDOWN_FILE, "[confidentiality]") ||
	       file_has("/sys/module/module/parameters/sig_enforce", "Y");
}

/*
 * These policies run the kernel's helpers in a domain that may not write to a
 * file in tmpfs. That of RHEL 9 leaves them unconfined.
 */
bool policy_confines_helper(void)
{
	struct distro distro = distro_detect();

	return file_has("/sys/fs/selinux/enforce", "1") &&
	       (distro.family == DISTRO_FEDORA ||
		(distro.family == DISTRO_RHEL && distro.major_version >= 10));
}
