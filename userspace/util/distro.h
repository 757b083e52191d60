/* SPDX-License-Identifier: GPL-2.0-only */
/* Which distribution this is, so that a remedy can use its names. */
#ifndef LT_DISTRO_H
#define LT_DISTRO_H

#include "util/util.h"

/* Each stands for its derivatives and rebuilds too. */
enum distro_family {
	DISTRO_UNKNOWN,
	DISTRO_DEBIAN,
	DISTRO_UBUNTU,
	DISTRO_FEDORA,
	DISTRO_RHEL,
	DISTRO_SUSE,
};

struct distro {
	enum distro_family family;
	unsigned int major_version; /* or 0 */
};

struct distro distro_detect(void);

/* What to install for the DWARF of kernel @release. The caller frees it. */
char *distro_kernel_debug_package(const char *release);

#endif
