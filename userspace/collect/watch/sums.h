/* SPDX-License-Identifier: GPL-2.0-only */
/* The tasks' time, added up by state, name, stack and waker, in bounded memory. */
#ifndef LT_SUMS_H
#define LT_SUMS_H

#include "profile/stacks.h"

/* Numbers strings of bytes from 1; intern() is too slow for every context switch. */
struct blobs {
	struct blob {
		void *bytes; /* a NUL follows them */
		u32 size;
		u32 next; /* in its bucket */
	} * items;
	u32 *buckets;
	u32 nr;
	size_t bytes;
	bool full;
};

/* 0 if @size is, or if there is no more room. */
u32 blobs_number(struct blobs *blobs, const void *bytes, size_t size);
/* For 0, an empty one whose bytes are NULL. */
const struct blob *blobs_get(const struct blobs *blobs, u32 number);
void blobs_release(struct blobs *blobs);

enum chain_kind {
	CHAIN_RETURNS, /* return addresses in the kernel */
	CHAIN_SAMPLED, /* the same, after the address that was interrupted */
	CHAIN_TEXT, /* from /proc */
	CHAIN_PROGRAM, /* a struct file_place */
};

/* Names and chains are numbers of blobs, or 0. */
struct sum_key {
	u8 state; /* enum stack_state */
	u8 chain_kind;
	char sleep; /* S or D as in ps, or 0 */
	bool stuck;
	u32 name, chain;
	u32 waker_name, waker_chain;
};

/* Samples have only a count. Their name's sum without a chain has the time. */
struct sum {
	struct sum_key key;
	u64 count, ns;
	u32 pid, tid, waker_pid; /* each is 0 if there were several */
};

struct sums {
	struct blobs blobs, keys;
	struct sum *items; /* by the number of the key, less 1 */
	u32 nr;
	u64 unlisted_ns[NR_STATES]; /* for which there was no room */
};

void sums_add(struct sums *sums, const struct sum *sum);
void sums_release(struct sums *sums);

#endif
