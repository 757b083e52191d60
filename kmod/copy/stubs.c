// SPDX-License-Identifier: GPL-2.0-only
/*
 * The life of a stub module. A session pins it. After that it stays pinned while calls
 * are in its copies, which may be for ever, and then it is unloaded.
 *
 * Each CPU counts the calls that come in, less those that go out. Once the hooks are
 * gone and a grace period has passed, the sum can only fall. When it is 0, a second
 * grace period covers the few instructions that follow the last count.
 */

#include <linux/module.h>
#include <linux/tracepoint.h>
#include <linux/umh.h>

#include "copy/copy.h"
#include "hooks.h"

#define LOOK_JIFFIES HZ
/* The tool has died if it has not armed its stub by then. */
#define CLAIM_JIFFIES (60 * HZ)

static void reap(struct work_struct *work);

static DECLARE_DELAYED_WORK(reaper, reap);
static DEFINE_MUTEX(stubs_lock);
static LIST_HEAD(stubs);

int lt_stub_attach(struct module *module, struct lt_unit *unit)
{
	struct lt_stub *stub;

	if (unit->version != LT_CONTROL_VERSION) {
		pr_err("only the linetimes tool of this release can load %s\n",
		       module->name);
		return -ENOEXEC;
	}
	stub = kzalloc(sizeof(*stub), GFP_KERNEL);
	if (!stub)
		return -ENOMEM;
	stub->residents = alloc_percpu(long);
	if (!stub->residents) {
		kfree(stub);
		return -ENOMEM;
	}
	stub->module = module;
	stub->unit = unit;
	stub->loaded_jiffies = jiffies;
	mutex_lock(&stubs_lock);
	list_add(&stub->list, &stubs);
	mutex_unlock(&stubs_lock);
	queue_delayed_work(lt_wq, &reaper, LOOK_JIFFIES);
	return 0;
}
EXPORT_SYMBOL_GPL(lt_stub_attach);

void lt_stub_detach(struct lt_unit *unit)
{
	struct lt_stub *stub, *next;

	mutex_lock(&stubs_lock);
	list_for_each_entry_safe(stub, next, &stubs, list) {
		if (stub->unit != unit)
			continue;
		list_del(&stub->list);
		free_percpu(stub->residents);
		kfree(stub);
	}
	mutex_unlock(&stubs_lock);
}
EXPORT_SYMBOL_GPL(lt_stub_detach);

/*
 * The calls that have led to do_exit() never return. Our own caller may be a copy of the
 * tracepoint's loop, which does. A frame that is not found only keeps the stub loaded.
 */
static void on_exit(void *data, LT_COMPAT_EXIT_ARGS(struct task_struct *task))
{
	const struct lt_stub *stub = data;

	this_cpu_sub(*stub->residents,
		     lt_arch_count_frames(stub->unit->code,
					  stub->unit->code_bytes, _RET_IP_));
}

static bool pin(struct lt_stub *stub)
{
	check_trace_callback_type_sched_process_exit(on_exit);
	if (!try_module_get(stub->module))
		return false;
	if (tracepoint_probe_register(lt_hooks_find("sched_process_exit"),
				      on_exit, stub)) {
		module_put(stub->module);
		return false;
	}
	stub->state = LT_STUB_IN_USE;
	return true;
}

static void unpin(struct lt_stub *stub)
{
	tracepoint_probe_unregister(lt_hooks_find("sched_process_exit"),
				    on_exit, stub);
	tracepoint_synchronize_unregister();
	stub->state = LT_STUB_EMPTY;
	module_put(stub->module);
}

/* A stub serves one session. Returns NULL if there is no such stub. */
struct lt_stub *lt_stub_claim(const char *name)
{
	struct lt_stub *stub, *found = NULL;

	mutex_lock(&stubs_lock);
	list_for_each_entry(stub, &stubs, list)
		if (stub->state == LT_STUB_NEW &&
		    !strcmp(stub->module->name, name) && pin(stub))
			found = stub;
	mutex_unlock(&stubs_lock);
	return found;
}

long lt_stub_residents(const struct lt_stub *stub)
{
	long sum = 0;
	int cpu;

	for_each_possible_cpu(cpu)
		sum += READ_ONCE(*per_cpu_ptr(stub->residents, cpu));
	return sum;
}

/* With @empty, both grace periods have passed. The tool can then unload it at once. */
void lt_stub_release(struct lt_stub *stub, bool empty)
{
	mutex_lock(&stubs_lock);
	stub->state = LT_STUB_DRAINING;
	if (empty)
		unpin(stub);
	else
		pr_info("%s stays loaded until %ld calls have left it\n",
			stub->module->name, lt_stub_residents(stub));
	mutex_unlock(&stubs_lock);
	mod_delayed_work(lt_wq, &reaper, LOOK_JIFFIES);
}

/* A module cannot unload another. If this fails, the tool does it when it next runs. */
static void unload(struct lt_stub *stub)
{
	char *argv[] = { "/sbin/rmmod", stub->module->name, NULL };
	char *envp[] = { NULL };

	stub->state = LT_STUB_DONE;
	call_usermodehelper(argv[0], argv, envp, UMH_WAIT_EXEC);
}

static void reap(struct work_struct *work)
{
	struct lt_stub *stub;
	bool again = false;

	mutex_lock(&stubs_lock);
	list_for_each_entry(stub, &stubs, list) {
		if (stub->state == LT_STUB_DRAINING &&
		    !lt_stub_residents(stub)) {
			lt_redirect_synchronize();
			unpin(stub);
		}
		if (stub->state == LT_STUB_EMPTY ||
		    (stub->state == LT_STUB_NEW &&
		     time_after(jiffies, stub->loaded_jiffies + CLAIM_JIFFIES)))
			unload(stub);
		again |= stub->state == LT_STUB_NEW ||
			 stub->state == LT_STUB_DRAINING;
	}
	mutex_unlock(&stubs_lock);
	if (again)
		queue_delayed_work(lt_wq, &reaper, LOOK_JIFFIES);
}

/* A patch waits for tasks to leave the functions that it replaces, but not their copies. */
void lt_stubs_warn_of_patch(const struct module *patch, bool replaces_target)
{
	struct lt_stub *stub;

	mutex_lock(&stubs_lock);
	list_for_each_entry(stub, &stubs, list)
		if ((stub->state == LT_STUB_DRAINING ||
		     (stub->state == LT_STUB_IN_USE && replaces_target)) &&
		    lt_stub_residents(stub) > 0)
			pr_notice(
				"%s may not yet apply to %ld calls that are in %s; /proc/PID/stack shows which tasks\n",
				patch->name, lt_stub_residents(stub),
				stub->module->name);
	mutex_unlock(&stubs_lock);
}

bool lt_stubs_exist(void)
{
	return !list_empty_careful(&stubs);
}

/* Each stub uses this module, so none is left. */
void lt_stubs_uninit(void)
{
	cancel_delayed_work_sync(&reaper);
}
