/* SPDX-License-Identifier: GPL-2.0-only */
/* A session of the copy engine in programs, and what each file does for it. */
#ifndef LT_COPY_PROGRAMS_H
#define LT_COPY_PROGRAMS_H

#include "collect/copy/originals.h"
#include "collect/host/hosting.h"
#include "kmod/core/guard.h"
#include "object/unwind-tables.h"
#include "preload/copies.h"

/* An executable or a library that has targets. */
struct program {
	const char *path;
	struct loadable file;
	struct originals originals;
	struct copy copy;
	struct copy_image *image;
};

struct copied {
	struct lt_function fn;
	struct program *program;
	/* Sites that are in no plan, at which a body's calls end. */
	struct lt_site returns[2]; /* without a result, and with one */
	struct lt_site tail, departure;
	bool counts_down; /* its gates sample its calls, so the core does not */
};

/* What the number in a slot stands for. */
struct point {
	/* All that the usual hit reads. */
	u64 key_offset;
	u32 tag; /* 0 unless it only logs a hit */

	enum arch_routine routine;
	enum passage passage; /* NR_PASSAGES for a site */
	const struct program *program;
	const struct body_use *use;
	struct lt_site *site;
	const struct lt_plan_place *place;
};

/*
 * Once it has begun, a thread reads the rings, so that the command never waits for a
 * report to be printed. The lock covers all that both threads use.
 */
struct copy_session {
	struct collector collector;
	struct collect_settings settings;
	struct plan plan;
	struct copies *shared;
	struct program programs[MAX_OBJECTS];
	u32 nr_programs;
	struct copied *targets;
	struct point *points;
	u32 first_point, nr_points;

	pthread_mutex_t lock;
	pthread_t thread;
	bool has_thread;
	u32 wanted; /* how many wait for the lock */
	u32 state; /* enum lt_state */
	u32 sample;
	struct copy_costs costs;
	struct lt_guard guard;
	u64 start_ticks, stop_ticks;
	u64 base_ticks, base_real_ns; /* one instant, on both clocks */
	u64 gaps; /* times that a thread has dropped hits */
};

/* images.c. After a failure, @blamed is a function; or PROFILE_NONE. */
int images_open(struct copy_session *s, u32 *blamed);
int images_make(struct copy_session *s, u32 *blamed);
void images_close(struct copy_session *s);

/* readers.c */
extern const struct lt_host_ops readers_host_ops;
void readers_begin(struct copy_session *s);
/* Reads all that has been logged. Returns whether some thread is far ahead again. */
bool readers_read(struct copy_session *s);
/* The most ticks that stamps have taken in one thread, since this was last called. */
s64 readers_most_spent(void);
void readers_end(void);

static inline u64 session_real_ns(const struct copy_session *s, u64 ticks)
{
	return s->base_real_ns +
	       ticks_to_ns(ticks - s->base_ticks, lt_scale.mult);
}

#endif
