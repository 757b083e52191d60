/* SPDX-License-Identifier: GPL-2.0-only */
/* The files in debugfs. Both need lt_lock, and take NULL for no session. */
#ifndef _LT_REPORT_H
#define _LT_REPORT_H

#include <linux/seq_file.h>

#include "session.h"

int lt_report_show(struct seq_file *m, const struct lt_session *session);
int lt_snapshot_show(struct seq_file *m, const struct lt_session *session);

#endif
