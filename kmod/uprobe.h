/* SPDX-License-Identifier: GPL-2.0-only */
/* Sites in programs and libraries. */
#ifndef _LT_UPROBE_H
#define _LT_UPROBE_H

#include "function.h"

int lt_uprobe_locate(struct lt_function *fn, unsigned long *bases,
		     char *message);
int lt_uprobe_register(struct lt_site *site);
bool lt_uprobe_is_in(const struct lt_function *fn, struct task_struct *task);
void lt_uprobe_refilter(struct lt_function *fn);
void lt_uprobe_unregister(struct lt_function *fn);
void lt_uprobe_put_file(struct lt_function *fn);

#endif
