/* SPDX-License-Identifier: GPL-2.0-only */
/* Failures that carry their reason to the user. */
#ifndef _LT_MESSAGE_H
#define _LT_MESSAGE_H

#include "control.h"

/* Writes the reason to @message, of LT_MESSAGE_SIZE bytes, and gives @err. */
#define lt_fail(message, err, ...) \
	(snprintf(message, LT_MESSAGE_SIZE, __VA_ARGS__), (err))

#define LT_PROBES_DO_NOT_FIRE \
	"probes do not fire: see that /sys/kernel/debug/kprobes/enabled and /proc/sys/kernel/ftrace_enabled are 1"

#endif
