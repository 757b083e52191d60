/* SPDX-License-Identifier: GPL-2.0-only */
/* Reaches the module: its device for control, and debugfs for results. */
#ifndef LT_DEVICE_H
#define LT_DEVICE_H

#include "kmod/control.h"
#include "util/util.h"

#define MODULE "linetimes"
#define DEVICE "/dev/" MODULE
#define NO_SESSION \
	"there is no session; begin one with 'linetimes start TARGET'"

/* Fails unless this process may use the module. */
int device_check_root(void);

/* Loads the module, unless it is loaded. */
int device_load(void);

/* Returns a file descriptor. With @load it loads the module if need be. */
int device_open(bool load);

/* One of the ioctls that take no argument. @verb is for the message. */
int device_command(int fd, unsigned long request, const char *verb);

enum lt_state device_state(int fd);

/*
 * Waits while the module puts probes in or takes them out, and shows its
 * progress. Fails as soon as a held signal is pending.
 */
int device_wait(int fd, struct lt_control_status *status);

/* Where debugfs has the snapshot, for the caller to free; NULL on failure. */
char *device_snapshot_path(void);

#endif
