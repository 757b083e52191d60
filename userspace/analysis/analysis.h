/* SPDX-License-Identifier: GPL-2.0-only */
/* The ways to a finished profile. Each gives NULL on failure. */
#ifndef LT_ANALYSIS_H
#define LT_ANALYSIS_H

#include "collect/collector.h"

/* Works out hits, edges, the call tree and the warnings. Releases @counts. */
struct profile *analyse(struct counts *counts);

/* Of what @collector has counted so far. With @clear it then starts from zero. */
struct profile *analyse_collector(struct collector *collector, bool clear);

/* A saved profile, or a file that liblinetimes.so wrote; "-" is standard input. */
struct profile *analyse_file(const char *path);

#endif
