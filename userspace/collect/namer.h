/* SPDX-License-Identifier: GPL-2.0-only */
/* Names for the addresses in a program or a library. */
#ifndef LT_NAMER_H
#define LT_NAMER_H

#include "plan/plan.h"
#include "profile/profile.h"

struct namer;

/* @build_id may be NULL. Fails if the file is no longer that build. */
struct namer *namer_open(const char *path, const char *build_id);
void namer_close(struct namer *namer);

/*
 * Sets what is known of @function's name, file and line. For C++, returns its
 * name with its parameters, for the caller to free.
 */
char *namer_describe(struct namer *namer, u64 address,
		     struct profile_function *function);

/* Finds the frames of addresses. It keeps the files that it has opened. */
struct frame_namer;

/* @debug_files are those of -k; one that serves no object is no error here. */
struct frame_namer *frame_namer_create(const char *const *debug_files,
				       size_t nr);
void frame_namer_destroy(struct frame_namer *namer);

/*
 * These append the frames of one address, innermost first: those of the functions that
 * are inlined there, and then that of its own. Without debug information that is one
 * frame with no line. With @returns it is a return address, and stands for the call
 * before it. @object is "kernel" or a loaded module, and
 * @symbol, @offset and @symbol_size are as the running kernel prints them with %pS.
 */
void frame_namer_kernel(struct frame_namer *namer, const char *object,
			const char *symbol, u64 offset, u64 symbol_size,
			bool returns, struct profile_frames *frames);
/*
 * For an offset in the file of @fn. Outside its code, that is "(another file)", with
 * no object. For a return address, pass the offset of the byte before it.
 */
void frame_namer_program(struct frame_namer *namer,
			 const struct plan_function *fn, u64 file_offset,
			 struct profile_frames *frames);

#endif
