/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef LT_PROFILE_CHECK_H
#define LT_PROFILE_CHECK_H

#include "profile/profile.h"

/*
 * Turns the ids in a profile that was just read, which may be any distinct
 * numbers, into indices. Fails if one names nothing.
 */
int profile_check(struct profile *profile);

#endif
