// SPDX-License-Identifier: GPL-2.0-only
/* linetimes: which line of a function takes the time. */

#include <linux/debugfs.h>
#include <linux/module.h>

#include "copy/copy.h"
#include "hooks.h"
#include "probes/kprobe.h"

static char *func;
module_param(func, charp, 0400);
MODULE_PARM_DESC(func, "Functions to measure: [WHERE:]FUNCTION[@FILE],...");

static char *helper;
module_param(helper, charp, 0400);
MODULE_PARM_DESC(helper,
		 "The linetimes tool, which plans the probes for func=");

unsigned int lt_maxactive = LT_DEFAULT_ACTIVE;
module_param_named(maxactive, lt_maxactive, uint, 0400);
MODULE_PARM_DESC(maxactive,
		 "Calls that may be in flight at once (default 4096)");

unsigned int lt_max_overhead = LT_DEFAULT_OVERHEAD;
module_param_named(max_overhead, lt_max_overhead, uint, 0400);
MODULE_PARM_DESC(
	max_overhead,
	"Stop when probes take this percentage of a CPU for 5 s (default 25; 100: never)");

static struct dentry *dir;

static void module_going(const struct module *module)
{
	mutex_lock(&lt_probes_lock);
	mutex_lock(&lt_lock);
	if (lt_session && lt_session->has_probes)
		lt_session_module_going(lt_session, module->name);
	lt_copy_module_going(module);
	lt_stacks_forget(module);
	mutex_unlock(&lt_lock);
	mutex_unlock(&lt_probes_lock);
}

static int module_event(struct notifier_block *block, unsigned long event,
			void *data)
{
	struct module *module = data;

	if (module == THIS_MODULE)
		return NOTIFY_DONE;
	if (is_livepatch_module(module)) {
		lt_livepatch_event(module, event);
		lt_copy_livepatch_event(module, event);
	}
	if (event == MODULE_STATE_COMING)
		lt_copy_module_coming(module);
	if (event == MODULE_STATE_GOING)
		module_going(module);
	return NOTIFY_OK;
}

/* Ahead of kprobes' own, so that it never kills a probe while we arm. */
static struct notifier_block module_notifier = {
	.notifier_call = module_event,
	.priority = INT_MAX,
};

static int __init begin_when_armed(void)
{
	int err = lt_worker_wait_killable();

	if (err)
		return err;
	mutex_lock(&lt_lock);
	err = lt_status.error ?: lt_session_begin(lt_session);
	if (lt_status.error)
		pr_err("%s\n", lt_status.message);
	mutex_unlock(&lt_lock);
	return err;
}

static int __init start_func(void)
{
	struct lt_control_arm *request = kzalloc(sizeof(*request), GFP_KERNEL);
	void *table;
	int err;

	if (!request)
		return -ENOMEM;
	memset(request->fds, -1, sizeof(request->fds));
	err = lt_helper_plan(helper, func, &table, &request->table_bytes);
	if (err)
		goto out;
	mutex_lock(&lt_lock);
	err = lt_session_arm(request, table, NULL);
	mutex_unlock(&lt_lock);
	if (err)
		pr_err("%s\n", request->message);
	else
		err = begin_when_armed();
out:
	kfree(request);
	return err;
}

/* Also ends the worker. */
static void end_session(void)
{
	mutex_lock(&lt_lock);
	lt_session_stop(lt_session, LT_STATE_STOPPED);
	mutex_unlock(&lt_lock);
	lt_worker_uninit();
	mutex_lock(&lt_lock);
	lt_session_destroy();
	mutex_unlock(&lt_lock);
}

/* What can be opened comes last: a failed init frees the code behind it. */
static int __init linetimes_init(void)
{
	int err;

	if (!lt_maxactive || lt_maxactive > LT_MAX_ACTIVE || !lt_max_overhead ||
	    lt_max_overhead > 100) {
		pr_err("maxactive must be 1 to %d, and max_overhead 1 to 100\n",
		       LT_MAX_ACTIVE);
		return -EINVAL;
	}
	dir = debugfs_create_dir(KBUILD_MODNAME, NULL);
	if (IS_ERR(dir)) {
		pr_err("debugfs is not available: boot without debugfs=off\n");
		return PTR_ERR(dir);
	}
	lt_calibrate_init();
	lt_copy_init();
	lt_slowdown_init();
	/* Unbound, since the CPU that is in trouble may never run a worker. */
	lt_wq = alloc_workqueue(KBUILD_MODNAME, WQ_UNBOUND | WQ_HIGHPRI, 0);
	if (!lt_wq) {
		err = -ENOMEM;
		goto err_dir;
	}
	err = register_module_notifier(&module_notifier);
	if (err)
		goto err_wq;
	err = lt_worker_init();
	if (err)
		goto err_notifier;
	err = func ? start_func() : 0;
	if (err)
		goto err_session;
	err = misc_register(&lt_device);
	if (err)
		goto err_session;
	lt_debugfs_create(dir);
	return 0;

err_session:
	end_session();
err_notifier:
	unregister_module_notifier(&module_notifier);
err_wq:
	destroy_workqueue(lt_wq);
err_dir:
	debugfs_remove_recursive(dir);
	return err;
}

static void __exit linetimes_exit(void)
{
	debugfs_remove_recursive(dir);
	misc_deregister(&lt_device);
	end_session();
	unregister_module_notifier(&module_notifier);
	lt_stubs_uninit();
	destroy_workqueue(lt_wq);
}

module_init(linetimes_init);
module_exit(linetimes_exit);

MODULE_DESCRIPTION("Times each line of a function");
MODULE_LICENSE("GPL");
MODULE_VERSION(LT_VERSION);
