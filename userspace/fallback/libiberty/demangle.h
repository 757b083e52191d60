/* SPDX-License-Identifier: GPL-2.0-only */
/* RHEL, Fedora and SLES do not give libiberty's headers a directory. */
#include <demangle.h>
