/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef LT_REDACT_H
#define LT_REDACT_H

#include "profile/profile.h"

/*
 * Removes the command line, values, and the names of hosts, tasks and cgroups. Errors
 * stay, and so does all that describes the code. The profile must be finished.
 */
void profile_redact(struct profile *profile);

#endif
