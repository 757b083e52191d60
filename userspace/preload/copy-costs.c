// SPDX-License-Identifier: MIT
/*
 * What stamps cost, from a ring of our own. The time between two hits holds after(first)
 * + before(second), where before(ROUTINE_QUICK) is 0 by definition.
 */
#include <stdlib.h>
#include <sys/mman.h>

#include "copier.h"

#define MAX_HITS 16
#define RUNS 512 /* they fit into a ring */
#define TRIES 5
#define MAX_STEP 256

/* The clock may count in steps, so the least says little. This leaves interrupts out. */
static int32_t usual(const int32_t *ticks)
{
	int64_t least = INT32_MAX, sum = 0, nr = 0;

	for (int i = 0; i < RUNS; i++)
		least = ticks[i] < least ? ticks[i] : least;
	for (int i = 0; i < RUNS; i++) {
		if (ticks[i] > 2 * least + MAX_STEP / 4)
			continue;
		sum += ticks[i];
		nr++;
	}
	return (sum + nr / 2) / nr;
}

/* Keeps the lower of each time in @least. The first is of a cold stamp. */
static void time_hits(struct ring *ring, int32_t (*ticks)[RUNS], int32_t *least)
{
	const struct slot *slot = ring->slots;
	int nr = 0;

	ring->head = 0;
	for (int run = 0; run < RUNS; run++)
		arch_calibration_code();
	for (int run = 0; run < RUNS; run++) {
		uint64_t last = 0;

		for (nr = 0; arch_calibration_hits[nr] != NR_ROUTINES; slot++) {
			uint64_t kind = slot->what % RING_BYTES;

			if (kind == SLOT_WASTE)
				last += slot->data;
			if (kind < FIRST_POINT)
				continue;
			ticks[nr][run] = nr ? slot->data - last : 0;
			last = slot->data;
			nr++;
		}
	}
	while (nr--)
		if (!least[nr] || usual(ticks[nr]) < least[nr])
			least[nr] = usual(ticks[nr]);
}

/* The widest gap among the times that loops of every length take. */
static int32_t clock_step(void)
{
	bool seen[MAX_STEP] = {};
	int step = 1, last = 0;

	for (int i = 0; i < 64 * MAX_STEP; i++) {
		uint64_t ticks = -arch_fenced_ticks();

		for (int n = i % MAX_STEP; n; n--)
			barrier();
		ticks += arch_fenced_ticks();
		if (ticks < MAX_STEP)
			seen[ticks] = true;
	}
	for (int ticks = 1; ticks < MAX_STEP; ticks++) {
		if (!seen[ticks])
			continue;
		if (last && ticks - last > step)
			step = ticks - last;
		last = ticks;
	}
	return step;
}

void copy_costs_measure(struct copy_costs *costs)
{
	size_t bytes = sizeof(struct ring) + MAX_HITS * RUNS * sizeof(int32_t);
	struct ring *ring = mmap(NULL, bytes, PROT_READ | PROT_WRITE,
				 MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1,
				 0);
	struct writer own = writer;
	int32_t least[MAX_HITS] = {}, step = clock_step(), reference;

	if (ring == MAP_FAILED)
		return;
	ring->limit = UINT64_MAX;
	writer.ring = ring;
	writer.epoch = copier.epoch;
	for (int i = 0; i < TRIES; i++)
		time_hits(ring, (void *)(ring + 1), least);
	writer = own;
	munmap(ring, bytes);

	reference = (least[2] + least[3]) / 2;
	costs->after[ROUTINE_QUICK] = reference;
	for (int i = 0; arch_calibration_hits[i] != NR_ROUTINES; i++) {
		if (arch_calibration_hits[i] == ROUTINE_QUICK)
			continue;
		costs->before[arch_calibration_hits[i]] = least[i] - reference;
		costs->after[arch_calibration_hits[i]] = least[i + 1];
	}
	costs->noise = abs(least[2] - least[3]) + reference / 8;
	if (costs->noise < step)
		costs->noise = step;
	__atomic_store_n(&costs->known, 1, __ATOMIC_RELEASE);
}
