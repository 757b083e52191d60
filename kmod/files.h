/* SPDX-License-Identifier: GPL-2.0-only */
/* linetimes/ in debugfs. */
#ifndef _LT_FILES_H
#define _LT_FILES_H

#include <linux/debugfs.h>

void lt_files_create(struct dentry *dir);

#endif
