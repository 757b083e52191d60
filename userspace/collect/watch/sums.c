// SPDX-License-Identifier: GPL-2.0-only

#include <zlib.h>

#include "collect/watch/sums.h"

#define NR_BUCKETS (1 << 16)
#define MAX_BLOBS (1 << 17)
#define MAX_BYTES (32 << 20)

const struct blob *blobs_get(const struct blobs *blobs, u32 number)
{
	static const struct blob none;

	return number ? &blobs->items[number - 1] : &none;
}

u32 blobs_number(struct blobs *blobs, const void *bytes, size_t size)
{
	const struct blob *blob;
	u32 *bucket;

	if (!size)
		return 0;
	if (!blobs->buckets)
		blobs->buckets = xcalloc(NR_BUCKETS, sizeof(*blobs->buckets));
	bucket = &blobs->buckets[crc32(0, bytes, size) % NR_BUCKETS];
	for (u32 number = *bucket; number; number = blob->next) {
		blob = blobs_get(blobs, number);
		if (blob->size == size && !memcmp(blob->bytes, bytes, size))
			return number;
	}
	blobs->full |= blobs->nr == MAX_BLOBS || blobs->bytes > MAX_BYTES;
	if (blobs->full)
		return 0;
	*array_add(blobs->items, blobs->nr) =
		(struct blob){ memcpy(xcalloc(size + 1, 1), bytes, size), size,
			       *bucket };
	blobs->bytes += size;
	*bucket = blobs->nr;
	return blobs->nr;
}

void blobs_release(struct blobs *blobs)
{
	while (blobs->nr)
		free(blobs->items[--blobs->nr].bytes);
	free(blobs->items);
	free(blobs->buckets);
}

void sums_add(struct sums *sums, const struct sum *sum)
{
	u32 number = blobs_number(&sums->keys, &sum->key, sizeof(sum->key));
	struct sum *to;

	if (!number) {
		sums->unlisted_ns[sum->key.state] += sum->ns;
		return;
	}
	if (number > sums->nr) {
		*array_add(sums->items, sums->nr) = *sum;
		return;
	}
	to = &sums->items[number - 1];
	to->count += sum->count;
	to->ns += sum->ns;
	if (to->pid != sum->pid)
		to->pid = 0;
	if (to->tid != sum->tid)
		to->tid = 0;
	if (to->waker_pid != sum->waker_pid)
		to->waker_pid = 0;
}

void sums_release(struct sums *sums)
{
	blobs_release(&sums->blobs);
	blobs_release(&sums->keys);
	free(sums->items);
}
