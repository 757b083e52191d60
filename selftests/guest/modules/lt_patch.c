// SPDX-License-Identifier: GPL-2.0-only
/* A live patch that replaces one function of lt_fixture. */
#include <linux/livepatch.h>
#include <linux/module.h>

static int fix_replacement(int i, int arg)
{
	return i + 30;
}

static struct klp_func functions[] = {
	{ .old_name = "fix_patched", .new_func = fix_replacement },
	{},
};

static struct klp_object objects[] = {
	{ .name = "lt_fixture", .funcs = functions },
	{},
};

static struct klp_patch patch = { .mod = THIS_MODULE, .objs = objects };

static int __init patch_init(void)
{
	return klp_enable_patch(&patch);
}
module_init(patch_init);

/* The patch holds its module until it has been disabled through sysfs. */
static void __exit patch_exit(void)
{
}
module_exit(patch_exit);

MODULE_DESCRIPTION("A live patch, for testing linetimes");
MODULE_LICENSE("GPL");
MODULE_INFO(livepatch, "Y");
