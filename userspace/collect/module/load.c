// SPDX-License-Identifier: GPL-2.0-only

#include <fcntl.h>
#include <glob.h>
#include <libkmod.h>
#include <signal.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "collect/module/load.h"
#include "collect/module/policy.h"

#define MODULE "linetimes"

static int explain_load(bool installed, int error)
{
	const struct load_obstacle *obstacle = policy_load_obstacle(error);
	struct utsname uts;

	uname(&uts);
	if (!installed)
		return fail(
			"the linetimes module is not installed for Linux %s; run 'make install', or 'insmod linetimes.ko'",
			uts.release);
	if (obstacle)
		return fail("cannot load the linetimes module: %s; run: %s",
			    obstacle->cause, obstacle->remedy);
	switch (error) {
	case ENOENT: /* a symbol that the kernel lacks */
	case ENOEXEC:
		return fail(
			"the installed linetimes module was not built for Linux %s; build and install it again",
			uts.release);
	case EACCES:
	case EPERM:
		if (error == EACCES || !policy_requires_signature())
			return fail(
				"a security policy refuses the linetimes module: %s; dmesg, the audit log or 'linetimes doctor' may say which",
				strerror(error));
		__attribute__((__fallthrough__));
	case EKEYREJECTED:
	case ENOKEY:
		return fail(
			"the kernel refuses the linetimes module: %s. With Secure Boot it must be signed; 'linetimes doctor' says how",
			strerror(error));
	default:
		return fail(
			"cannot load the linetimes module: %s; dmesg may say why",
			strerror(error));
	}
}

int load_module(void)
{
	struct kmod_ctx *ctx = kmod_new(NULL, NULL);
	struct kmod_module *module = NULL;
	__autofree char *rule = NULL;
	bool installed;
	int ret = -ENOENT;

	if (!ctx)
		return fail("cannot load the linetimes module: libkmod failed");
	kmod_set_log_priority(ctx, 0);
	/* The path comes from modules.dep, which can outlive the file. */
	installed = !kmod_module_new_from_name(ctx, MODULE, &module) &&
		    !access(kmod_module_get_path(module) ?: "", F_OK);
	if (installed) {
		ret = kmod_module_probe_insert_module(module, 0, NULL, NULL,
						      NULL, NULL);
		rule = xstrdup(kmod_module_get_install_commands(module) ?: "");
	}
	kmod_module_unref(module);
	kmod_unref(ctx);
	if (rule && *rule && access("/sys/module/" MODULE, F_OK))
		return fail(
			"the linetimes module was not loaded; modprobe.d has the command '%s' for that, and 'modprobe --ignore-install linetimes' does without",
			rule);
	return ret ? explain_load(installed, abs(ret)) : 0;
}

char *load_path_of(const char *name)
{
	struct kmod_ctx *ctx = kmod_new(NULL, NULL);
	struct kmod_module *module = NULL;
	char *path = NULL;

	if (ctx && !kmod_module_new_from_name(ctx, name, &module) &&
	    kmod_module_get_path(module))
		path = xstrdup(kmod_module_get_path(module));
	kmod_module_unref(module);
	kmod_unref(ctx);
	return path;
}

void unload_stubs(void)
{
	glob_t found;

	if (glob(STUBS_PATTERN, 0, NULL, &found))
		return;
	for (size_t i = 0; i < found.gl_pathc; i++) {
		const char *name = basename(found.gl_pathv[i]);
		pid_t maker = atoi(name + sizeof(LT_STUB_NAME));

		/* Another process may be about to arm its own. */
		if (maker == getpid() || kill(maker, 0))
			syscall(SYS_delete_module, name, O_NONBLOCK);
	}
	globfree(&found);
}
