// SPDX-License-Identifier: GPL-2.0-only
/* Takes the place of namer.c in a tool built with PLANNER=n. */

#include "collect/bare-frame.h"
#include "collect/namer.h"

struct namer *namer_open(const char *path, const char *build_id)
{
	fail("%s: this linetimes was built without libdw (PLANNER=n); for names, preload liblinetimes.so yourself and give its file to a full linetimes",
	     path);
	return NULL;
}

void namer_close(struct namer *namer)
{
}

char *namer_describe(struct namer *namer, u64 address,
		     struct profile_function *function)
{
	return NULL;
}

/* Frames get only the names of symbols, for which nothing has to be kept. */
struct frame_namer {
};

struct frame_namer *frame_namer_create(const char *const *debug_files,
				       size_t nr)
{
	static struct frame_namer namer;

	return &namer;
}

void frame_namer_destroy(struct frame_namer *namer)
{
}

void frame_namer_kernel(struct frame_namer *namer, const char *object,
			const char *symbol, u64 offset, u64 symbol_size,
			bool returns, struct profile_frames *frames)
{
	bare_frame_add(frames, object, symbol);
}

void frame_namer_program(struct frame_namer *namer,
			 const struct plan_function *fn, u64 file_offset,
			 struct profile_frames *frames)
{
	bare_frame_add_offset(frames, fn, file_offset);
}
