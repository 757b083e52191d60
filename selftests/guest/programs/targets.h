/* SPDX-License-Identifier: GPL-2.0-only */
/* Each target takes the number of the call, from 0. */
#ifndef TARGETS_H
#define TARGETS_H

typedef long target_fn(long i);

target_fn branches, recurses, inlines, tail_calls, naps, jumps, forks, execs,
	exits_thread, signals, unlinks, counted, counted_call, parks, decode,
	rallies, pads, counted_rally, burns, orders;

#endif
