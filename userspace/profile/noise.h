/* SPDX-License-Identifier: GPL-2.0-only */
/* Tells a change in the time of a call from chance. */
#ifndef LT_NOISE_H
#define LT_NOISE_H

#include "profile/profile.h"

/* How a figure varies from run to run. All zero is no runs. */
struct spread {
	u32 runs;
	double mean;
	double squares; /* the sum of the squared distances from the mean */
};

void spread_add(struct spread *spread, double value);

/* What one side knows of a line's time in a call. */
struct evidence {
	struct spread spread; /* of each run's mean */
	const struct profile_times *times; /* of all runs; NULL if none */
	u64 hits;
	u64 calls;
	u64 noise_ns; /* of one hit */
};

/* With fewer runs in all, how much runs differ is unknown and is assumed. */
#define NOISE_LEAST_RUNS 4
#define NOISE_ASSUMED_PERCENT 5

/* The smallest change of the mean that is not noise. */
double noise_limit_ns(const struct evidence *a, const struct evidence *b);

#endif
