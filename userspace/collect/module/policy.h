/* SPDX-License-Identifier: GPL-2.0-only */
/* What this machine's security policy forbids, for errors and for doctor. */
#ifndef LT_POLICY_H
#define LT_POLICY_H

#include "util/util.h"

#define LOCKDOWN_FILE "/sys/kernel/security/lockdown"

/* A reason, other than its signature, for which the module cannot be loaded. */
struct load_obstacle {
	const char *cause;
	const char *remedy; /* a command, where there is one */
};

/* The first obstacle that would make loading fail with @error, or NULL. */
const struct load_obstacle *policy_load_obstacle(int error);

/* Whether lockdown or module.sig_enforce is seen to demand a signature. */
bool policy_requires_signature(void);

/* Whether SELinux keeps the helper that func= runs from returning its plan. */
bool policy_confines_helper(void);

/* Whether @path can be read and contains @part. */
bool file_has(const char *path, const char *part);

#endif
