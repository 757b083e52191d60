/* SPDX-License-Identifier: GPL-2.0-only */
/* /dev/linetimes, through which the tool controls the module. */
#ifndef _LT_DEVICE_H
#define _LT_DEVICE_H

#include <linux/miscdevice.h>

extern struct miscdevice lt_device;

#endif
