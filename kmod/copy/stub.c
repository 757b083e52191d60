// SPDX-License-Identifier: GPL-2.0-only
/*
 * A module of its own, into which the tool links copies. Only the module loader gives out
 * executable memory, and registers its tables for unwinding, faults and mitigations.
 */

#include <linux/module.h>

#include "unit.h"

/* It must be alone in its section. */
__visible struct lt_unit lt_unit __read_mostly;

static int __init stub_init(void)
{
	return lt_stub_attach(THIS_MODULE, &lt_unit);
}

static void __exit stub_exit(void)
{
	lt_stub_detach(&lt_unit);
}

module_init(stub_init);
module_exit(stub_exit);

MODULE_DESCRIPTION("Holds the copies of functions that linetimes measures");
MODULE_LICENSE("GPL");
