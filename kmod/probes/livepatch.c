// SPDX-License-Identifier: GPL-2.0-only
/*
 * A replaced function's entry and return still fire, while none of its lines
 * does, so all of the new code's time would go to the old code's first line.
 * What a patch replaces is known only once it is in force. So no call in the
 * kernel starts while a patch loads, and none of a replaced function afterwards.
 */

#include <linux/kernfs.h>
#include <linux/module.h>

#include "probes/kprobe.h"

#define MAX_NAMESAKES 64

/* Covered by lt_lock. The kernel applies one patch at a time. */
static const struct module *loading;

/* Gives up the reference to @parent, which may be NULL. */
static struct kernfs_node *descend(struct kernfs_node *parent, const char *name)
{
	struct kernfs_node *child = parent ? kernfs_find_and_get(parent, name) :
					     NULL;

	kernfs_put(parent);
	return child;
}

/* Namesakes are not told apart. */
static bool lists(struct kernfs_node *object, const char *symbol)
{
	struct kernfs_node *node = NULL;
	char name[KSYM_NAME_LEN + 8];
	unsigned int position;

	for (position = 1; position <= MAX_NAMESAKES && !node; position++) {
		snprintf(name, sizeof(name), "%s,%u", symbol, position);
		node = kernfs_find_and_get(object, name);
	}
	kernfs_put(node);
	return node;
}

static struct kernfs_node *find_patch(const char *name)
{
	return descend(kernfs_find_and_get(kernel_kobj->sd, "livepatch"), name);
}

bool lt_livepatch_is_patch(const char *module)
{
	struct kernfs_node *node = find_patch(module);

	kernfs_put(node);
	return node;
}

/* Only sysfs tells, in /sys/kernel/livepatch/PATCH/OBJECT/SYMBOL,POSITION. */
static bool replaces(const struct module *patch, const struct lt_plan *plan)
{
	struct kernfs_node *node;
	bool found = false;
	unsigned int i;

	node = find_patch(patch->name);
	node = descend(node, strcmp(plan->object, "kernel") ? plan->object :
							      "vmlinux");
	for (i = 0; node && i < plan->nr_codes && !found; i++)
		found = lists(node, plan->codes[i].symbol);
	kernfs_put(node);
	return found;
}

/* Whether new calls of @target must not start. */
bool lt_livepatch_pauses(const struct lt_target *target)
{
	lockdep_assert_held(&lt_lock);
	return target->patch[0] ||
	       (loading && !target->fn.in_program && !target->plan->calibrates);
}

void lt_livepatch_event(const struct module *patch, unsigned long event)
{
	struct lt_target *target;

	mutex_lock(&lt_lock);
	if (event == MODULE_STATE_COMING)
		loading = patch;
	else if (loading == patch)
		loading = NULL;
	if (!lt_session_is_armed(lt_session))
		goto unlock;
	lt_for_each_target(target, lt_session) {
		if (event == MODULE_STATE_LIVE && !target->fn.in_program &&
		    replaces(patch, target->plan))
			strscpy(target->patch, patch->name,
				sizeof(target->patch));
		lt_core_set_state(&target->fn, target->fn.measuring,
				  lt_livepatch_pauses(target));
	}
unlock:
	mutex_unlock(&lt_lock);
}
