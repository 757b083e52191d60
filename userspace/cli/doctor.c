// SPDX-License-Identifier: GPL-2.0-only
/* Checks what measuring needs of a machine. It changes and loads nothing. */

#include <fcntl.h>
#include <glob.h>
#include <libkmod.h>
#include <sys/ioctl.h>
#include <sys/utsname.h>
#include <unistd.h>
#include <zlib.h>

#include "cli/cli.h"
#include "collect/collector.h"
#include "collect/module/device.h"
#include "collect/module/load.h"
#include "collect/module/policy.h"
#include "kmod/control.h"
#include "plan/planner.h"

#define DEBUGFS "/sys/kernel/debug"
#define HELPER "helper="
#define INSTALL "make deps && make && sudo make install"
#define RELOAD "sudo rmmod linetimes && sudo modprobe linetimes"

enum verdict {
	GOOD,
	LIMITED,
	BROKEN,
	UNKNOWN
};

struct doctor {
	struct utsname system;
	const char *topic;
	bool broken;
	bool loaded;
	/* Of the module that modprobe would load; NULL if unknown. */
	char *path, *version, *vermagic, *signer;
	int read_error; /* of that module's file, or 0 */
	char *helper; /* as set in modprobe.d, or NULL */
	char *install; /* what modprobe.d runs in place of loading, or NULL */
};

static const struct kernel_option {
	const char *name;
	enum verdict without;
	const char *use;
	const char *selected_by; /* if it cannot be set itself */
} kernel_options[] = {
	{ "MODULES", BROKEN, "to load the module", NULL },
	{ "KALLSYMS", BROKEN, "to find functions", NULL },
	{ "KPROBES", BROKEN, "to time lines", NULL },
	{ "KRETPROBES", BROKEN, "to see calls return", "KPROBES" },
	{ "DEBUG_FS", BROKEN, "to read results", NULL },
	{ "TRACEPOINTS", BROKEN, "to follow tasks", "KPROBE_EVENTS" },
	{ "UPROBES", LIMITED, "to time lines of programs", "UPROBE_EVENTS" },
};

static __printf(3, 4) void say(struct doctor *doctor, enum verdict verdict,
			       const char *fmt, ...)
{
	static const char *const words[] = { "ok", "warn", "FAIL", "?" };
	va_list args;

	doctor->broken |= verdict == BROKEN;
	printf("%-5s %-13s ", words[verdict], doctor->topic);
	va_start(args, fmt);
	vprintf(fmt, args);
	va_end(args);
	putchar('\n');
}

#define mend(fmt, ...) printf("%20s" fmt "\n", "fix: ", ##__VA_ARGS__)

/* zlib reads plain files too. */
static gzFile open_config(const char *release)
{
	__autofree char *boot = xasprintf("/boot/config-%s", release);
	__autofree char *build =
		xasprintf("/lib/modules/%s/build/.config", release);

	return gzopen("/proc/config.gz", "re") ?:
		       gzopen(boot, "re")      ?:
						 gzopen(build, "re");
}

static bool config_has(gzFile config, const char *name)
{
	__autofree char *want = xasprintf("CONFIG_%s=y\n", name);
	char line[256];

	gzrewind(config);
	while (gzgets(config, line, sizeof(line)))
		if (!strcmp(line, want))
			return true;
	return false;
}

static void check_kernel(struct doctor *doctor)
{
	const char *release = doctor->system.release;
	gzFile config = open_config(release);
	bool complete = true;

	if (!config) {
		say(doctor, UNKNOWN,
		    "neither /proc/config.gz nor /boot/config-%s lists its options",
		    release);
		mend("sudo modprobe configs");
		return;
	}
	for (size_t i = 0; i < ARRAY_SIZE(kernel_options); i++) {
		const struct kernel_option *option = &kernel_options[i];

		if (config_has(config, option->name))
			continue;
		complete = false;
		say(doctor, option->without,
		    "CONFIG_%s is off; it is needed %s", option->name,
		    option->use);
		mend("boot a kernel built after: scripts/config -e %s",
		     option->selected_by ?: option->name);
	}
	if (complete)
		say(doctor, GOOD, "%s has every option that is needed",
		    release);
	gzclose(config);
}

static void read_module_info(struct doctor *doctor, struct kmod_module *module)
{
	__autofree char *index = xasprintf("/lib/modules/%s/modules.dep.bin",
					   doctor->system.release);
	struct kmod_list *list = NULL, *item;
	int ret;

	/* To libkmod, an index that it cannot read has no modules. */
	if (!kmod_module_get_path(module)) {
		doctor->read_error = access(index, R_OK) ? errno : 0;
		return;
	}
	ret = kmod_module_get_info(module, &list);
	if (ret < 0) {
		doctor->read_error = -ret;
		return;
	}
	doctor->path = xstrdup(kmod_module_get_path(module));
	kmod_list_foreach(item, list) {
		const char *key = kmod_module_info_get_key(item);
		const char *value = kmod_module_info_get_value(item);

		if (!strcmp(key, "version") && !doctor->version)
			doctor->version = xstrdup(value);
		else if (!strcmp(key, "vermagic") && !doctor->vermagic)
			doctor->vermagic = xstrndup(value, strcspn(value, " "));
		else if (!strcmp(key, "signer") && !doctor->signer)
			doctor->signer = xstrdup(value);
	}
	kmod_module_info_free_list(list);
}

/* The kernel takes the last value of a parameter. */
static void read_module_options(struct doctor *doctor,
				struct kmod_module *module)
{
	__autofree char *all = xstrdup(kmod_module_get_options(module) ?: "");
	const char *install = kmod_module_get_install_commands(module);
	char *rest = all, *option;

	if (install)
		doctor->install = xstrdup(install);
	while ((option = strsep(&rest, " \t"))) {
		if (strncmp(option, HELPER, strlen(HELPER)))
			continue;
		free(doctor->helper);
		doctor->helper = xstrdup(option + strlen(HELPER));
	}
}

static void find_module(struct doctor *doctor)
{
	struct kmod_ctx *kmod = kmod_new(NULL, NULL);
	struct kmod_module *module;

	if (kmod && !kmod_module_new_from_name(kmod, "linetimes", &module)) {
		read_module_info(doctor, module);
		read_module_options(doctor, module);
		kmod_module_unref(module);
	}
	kmod_unref(kmod);
	doctor->loaded = !access("/sys/module/linetimes", F_OK);
}

static bool say_needs_root(struct doctor *doctor)
{
	if (doctor->read_error != EACCES || !geteuid())
		return false;
	say(doctor, UNKNOWN, "only root can read the installed module");
	mend("sudo linetimes doctor");
	return true;
}

static void check_installed(struct doctor *doctor)
{
	const char *release = doctor->system.release;

	if (say_needs_root(doctor))
		return;
	if (doctor->read_error && doctor->read_error != ENOENT) {
		say(doctor, doctor->loaded ? LIMITED : BROKEN,
		    "installed for %s, but cannot be read: %s", release,
		    strerror(doctor->read_error));
	} else if (!doctor->path) {
		say(doctor, doctor->loaded ? LIMITED : BROKEN,
		    "not installed for %s", release);
	} else if (doctor->version && strcmp(doctor->version, LT_VERSION)) {
		say(doctor, BROKEN, "%s is version %s, and the tool is %s",
		    doctor->path, doctor->version, LT_VERSION);
	} else if (doctor->vermagic && strcmp(doctor->vermagic, release)) {
		/* Some distributions keep modules working across releases. */
		say(doctor, LIMITED, "%s was built for %s", doctor->path,
		    doctor->vermagic);
	} else {
		say(doctor, GOOD, "%s, version %s", doctor->path,
		    doctor->version ?: "unknown");
		return;
	}
	if (!access("/var/lib/dkms/linetimes/" LT_VERSION, F_OK))
		mend("sudo dkms install --force linetimes/" LT_VERSION);
	else
		mend(INSTALL "  # in the source tree");
}

static void check_loaded(struct doctor *doctor)
{
	int fd, version;

	if (!doctor->loaded) {
		const struct load_obstacle *obstacle =
			policy_load_obstacle(EPERM);

		if (obstacle) {
			say(doctor, BROKEN, "%s", obstacle->cause);
			mend("%s", obstacle->remedy);
		} else if (doctor->install) {
			say(doctor, UNKNOWN,
			    "modprobe.d runs '%s' in its place, which may not load it",
			    doctor->install);
			mend("sudo modprobe --ignore-install linetimes");
		}
		return;
	}
	fd = open("/dev/linetimes", O_RDONLY | O_CLOEXEC);
	if (fd < 0 && geteuid() && errno != ENOENT) {
		say(doctor, UNKNOWN, "loaded; only root can ask its version");
		mend("sudo linetimes doctor");
		return;
	}
	if (fd < 0) {
		say(doctor, BROKEN, "loaded, but /dev/linetimes: %m");
		mend("run on the host, with devtmpfs on /dev");
		return;
	}
	version = ioctl(fd, LT_IOC_VERSION);
	close(fd);
	if (version == LT_CONTROL_VERSION) {
		say(doctor, GOOD, "loaded, and matches the tool");
		return;
	}
	say(doctor, BROKEN, "the loaded one has interface %d, and the tool %d",
	    version, LT_CONTROL_VERSION);
	mend(RELOAD);
}

static void check_module(struct doctor *doctor)
{
	check_installed(doctor);
	check_loaded(doctor);
}

static const char *default_helper(void)
{
	static const char local[] = "/usr/local/bin/linetimes";

	return access(local, X_OK) ? "/usr/bin/linetimes" : local;
}

static void check_helper(struct doctor *doctor)
{
	const char *path = doctor->helper ?: default_helper();
	__autofree char *self = realpath("/proc/self/exe", NULL);

	if (policy_confines_helper()) {
		say(doctor, LIMITED,
		    "SELinux keeps the tool from handing a plan to func=");
		mend("sudo linetimes start FUNCTION  # in place of func=");
		return;
	}
	if (!access(path, X_OK)) {
		say(doctor, GOOD, "func= will run %s", path);
		return;
	}
	say(doctor, LIMITED, "func= needs the tool at %s: %m", path);
	mend("echo options linetimes " HELPER
	     "%s | sudo tee /etc/modprobe.d/linetimes.conf",
	     self ?: "PATH");
}

static void check_debugfs(struct doctor *doctor)
{
	if (file_has("/proc/self/mounts", " debugfs ")) {
		say(doctor, GOOD, "mounted");
	} else if (!file_has("/proc/filesystems", "\tdebugfs\n")) {
		say(doctor, BROKEN, "the kernel does not offer it");
		mend("boot with debugfs=on");
	} else {
		say(doctor, BROKEN, "not mounted");
		mend("sudo mount -t debugfs none " DEBUGFS);
	}
}

static bool is_locked_down(const char *level)
{
	return file_has(LOCKDOWN_FILE, level);
}

/* Distributions had a lockdown before Linux 5.4, not always with the file. */
static bool has_silent_lockdown(const char *release)
{
	gzFile config = access(LOCKDOWN_FILE, F_OK) ? open_config(release) :
						      NULL;
	bool found = config && config_has(config, "LOCK_DOWN_KERNEL");

	if (config)
		gzclose(config);
	return found;
}

static void check_lockdown(struct doctor *doctor)
{
	if (is_locked_down("[confidentiality]")) {
		say(doctor, BROKEN, "\"confidentiality\" forbids kprobes");
		mend("boot with lockdown=integrity");
	} else if (is_locked_down("[integrity]")) {
		say(doctor, LIMITED,
		    "\"integrity\" forbids writing to debugfs");
		mend("use 'linetimes reset' in place of the reset file");
	} else if (access("/sys/kernel/security/lsm", F_OK) &&
		   file_has("/proc/filesystems", "\tsecurityfs\n")) {
		say(doctor, UNKNOWN, "securityfs is not mounted");
		mend("sudo mount -t securityfs none /sys/kernel/security");
	} else if (has_silent_lockdown(doctor->system.release)) {
		say(doctor, UNKNOWN,
		    "this kernel tells only its log; if it is on, the module must be signed");
		mend("sudo dmesg | grep 'locked down'");
	} else {
		say(doctor, GOOD, "off");
	}
}

/*
 * The kernel lists a certificate as "[ORGANISATION: ]NAME: ID". It shows neither
 * the serial number, by which a signature picks its key, nor the keyring.
 */
static bool has_key_named(const char *name)
{
	__autofree char *alone = xasprintf(" asymmetri %s: ", name);
	__autofree char *second = xasprintf(": %s: ", name);

	return file_has("/proc/keys", alone) || file_has("/proc/keys", second);
}

static void check_signature(struct doctor *doctor)
{
	if (!policy_requires_signature()) {
		if (has_silent_lockdown(doctor->system.release))
			say(doctor, UNKNOWN, "required if lockdown is on");
		else
			say(doctor, GOOD, "not required");
		return;
	}
	if (say_needs_root(doctor))
		return;
	if (!doctor->signer) {
		say(doctor, doctor->loaded ? LIMITED : BROKEN,
		    "required, and no signed module is installed");
		mend("sudo /lib/modules/%s/build/scripts/sign-file sha256 MOK.key MOK.der %s",
		     doctor->system.release, doctor->path ?: "linetimes.ko");
		mend("see \"Secure Boot\" in Documentation/install.md for the key");
	} else if (!*doctor->signer) {
		say(doctor, UNKNOWN, "signed, but libkmod cannot tell by whom");
	} else if (geteuid()) {
		say(doctor, UNKNOWN,
		    "by \"%s\"; only root can list the trusted keys",
		    doctor->signer);
		mend("sudo linetimes doctor");
	} else if (!has_key_named(doctor->signer)) {
		say(doctor, doctor->loaded ? LIMITED : BROKEN,
		    "by \"%s\", whose key the kernel lacks", doctor->signer);
		mend("sudo mokutil --import %s  # then reboot",
		     access("/var/lib/dkms/mok.pub", F_OK) ?
			     "MOK.der" :
			     "/var/lib/dkms/mok.pub");
	} else {
		say(doctor, GOOD,
		    "by \"%s\"; the kernel has a key of that name",
		    doctor->signer);
	}
}

static void check_debug_files(struct doctor *doctor)
{
	struct planner *planner = planner_create(NULL, 0, 0, true);
	__autofree char *path = planner_debug_file(planner, "kernel");

	if (path)
		say(doctor, GOOD, "%s", path);
	else
		say(doctor, LIMITED, "%s", error_message());
	planner_destroy(planner);
}

static void check_probes(struct doctor *doctor)
{
	const char *sysctl = "/proc/sys/debug/kprobes-optimization";

	if (file_has(DEBUGFS "/kprobes/enabled", "0")) {
		say(doctor, BROKEN, "all kprobes are switched off");
		mend("echo 1 | sudo tee " DEBUGFS "/kprobes/enabled");
	}
	/* A probe at the start of a function goes through ftrace. */
	if (file_has("/proc/sys/kernel/ftrace_enabled", "0")) {
		say(doctor, BROKEN, "ftrace is switched off");
		mend("sudo sysctl kernel.ftrace_enabled=1");
	}
	if (file_has(sysctl, "1")) {
		say(doctor, GOOD, "optimisation is on");
	} else if (file_has(sysctl, "0")) {
		say(doctor, LIMITED,
		    "optimisation is off, so every probe is a trap");
		mend("sudo sysctl debug.kprobes-optimization=1");
	} else {
		say(doctor, LIMITED,
		    "this kernel cannot turn probes into jumps");
		mend("boot a kernel built after: scripts/config -e KPROBES");
	}
}

static void show_self_test(struct doctor *doctor,
			   const struct lt_control_selftest *result)
{
	if (*result->wrong_jumps)
		say(doctor, GOOD,
		    "kprobes get these jumps wrong, so none is probed: %.*s",
		    LT_MESSAGE_SIZE, result->wrong_jumps);
	else
		say(doctor, GOOD, "kprobes get every conditional jump right");
	if (result->traps_lose_calls) {
		say(doctor, LIMITED,
		    "this kernel lets no return probe fire in most functions that have no ftrace site");
		mend("measure the callers of those, such as the ones in lib/");
	}
	if (result->stops_at_return) {
		say(doctor, LIMITED,
		    "this kernel refuses probes after a function's first return, so many lines cannot be timed");
		mend("use --engine=copy, measure whole callees with --drill, or boot a kernel without that fault, such as RHEL 9.4's");
	}
}

/* Where the module cannot run the test, another check says why. */
static void check_self_test(struct doctor *doctor)
{
	int fd = doctor->loaded ? device_open(false) : -1;
	struct lt_control_status status;

	if (fd < 0)
		return;
	if (ioctl(fd, LT_IOC_SELFTEST))
		say(doctor, UNKNOWN,
		    "it cannot run while lockdown forbids kprobes");
	else if (!device_wait(fd, &status) && status.selftest.done)
		show_self_test(doctor, &status.selftest);
	else
		say(doctor, UNKNOWN, "it cannot run while probes do not fire");
	close(fd);
}

static void check_copies(struct doctor *doctor)
{
	__autofree char *stub = load_path_of(LT_STUB_NAME);
	glob_t found;

	say(doctor, GOOD,
	    "copy: needs nothing for a program that record starts%s",
	    policy_requires_signature() ?
		    "; cannot run in a kernel that needs signed modules" :
	    !stub ? "; for the kernel, " LT_STUB_NAME ".ko is not installed" :
		    "");
	if (glob(STUBS_PATTERN, 0, NULL, &found))
		return;
	for (size_t i = 0; i < found.gl_pathc; i++)
		say(doctor, LIMITED,
		    "copy: %s has a session's copies, or tasks that sleep in them; other tools do not see into those, and 'rmmod linetimes' is refused",
		    basename(found.gl_pathv[i]));
	mend("sudo linetimes stop; sudo sh -c 'grep -l [.]copy /proc/*/task/*/stack'");
	globfree(&found);
}

/* It comes last, to sum up the checks before it, which are of the module. */
static void check_engines(struct doctor *doctor)
{
	check_copies(doctor);
	if (doctor->broken)
		say(doctor, LIMITED, "module: cannot run; see FAIL above");
	else
		say(doctor, GOOD,
		    "module: nothing above keeps it from running");
	if (geteuid()) {
		say(doctor, UNKNOWN, "bpf: only root can tell");
		mend("sudo linetimes doctor");
	} else if (bpf_engine_check()) {
		say(doctor, LIMITED, "bpf: %s", error_message());
	} else {
		say(doctor, GOOD, "bpf: can run%s",
		    doctor->broken ? ", so record needs no module" : "");
	}
}

static const struct {
	const char *topic;
	void (*run)(struct doctor *doctor);
} checks[] = {
	{ "kernel", check_kernel },	      { "module", check_module },
	{ "helper", check_helper },	      { "debugfs", check_debugfs },
	{ "lockdown", check_lockdown },	      { "signature", check_signature },
	{ "debug files", check_debug_files }, { "probes", check_probes },
	{ "self-test", check_self_test },     { "engines", check_engines },
};

static int run(struct cli_args *args)
{
	struct doctor doctor = {};

	if (args->nr_operands)
		return misuse("doctor takes no arguments");
	uname(&doctor.system);
	find_module(&doctor);
	for (size_t i = 0; i < ARRAY_SIZE(checks); i++) {
		doctor.topic = checks[i].topic;
		checks[i].run(&doctor);
	}
	free(doctor.path);
	free(doctor.version);
	free(doctor.vermagic);
	free(doctor.signer);
	free(doctor.helper);
	free(doctor.install);
	return doctor.broken ? EXIT_FAILURE : EXIT_SUCCESS;
}

const struct cli_command doctor_command = {
	.name = "doctor",
	.summary = "check this machine, and say how to mend it",
	.details =
		"Checks the kernel's options, the module, debugfs, lockdown and signing, debug\n"
		"files and probe optimisation. It loads nothing. If the module is loaded, it\n"
		"runs the self-test, which probes only the module's own code. The status is 1 if\n"
		"a check says FAIL: the module cannot measure until that is mended. The last\n"
		"lines say which engines can run here, and why not.\n\n"
		"Example:\n"
		"  sudo linetimes doctor\n",
	.run = run,
};
