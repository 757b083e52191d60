/* SPDX-License-Identifier: GPL-2.0-only */
/* The places at which the kernel rewrites its code or steps in on a trap. */
#ifndef LT_PATCHES_H
#define LT_PATCHES_H

#include "object/object.h"

enum patch_kind {
	PATCH_JUMP_LABEL, /* a NOP or a jump to @target */
	PATCH_EXCEPTION, /* a fault goes on at @target */
	PATCH_BUG, /* BUG(), or WARN() if @resumes */
	PATCH_STATIC_CALL,
	PATCH_ALTERNATIVE, /* @size bytes, or the @target_size at @target */
	PATCH_RETPOLINE,
	PATCH_RETURN,
	PATCH_CALL, /* a direct call, for call depth tracking */
	PATCH_LOCK, /* a LOCK prefix */
	PATCH_PARAVIRT, /* @size bytes */
	PATCH_MCOUNT,
	PATCH_ENDBR,
	PATCH_CONSTANT, /* @size bytes inside an instruction */
	PATCH_CFI_TRAP,
};

struct patch {
	u64 address;
	u64 target; /* or 0 */
	u32 data; /* of an exception: the last word of its entry */
	enum patch_kind kind;
	u8 size; /* 0 for the one instruction at @address */
	u8 target_size;
	bool resumes;
};

/*
 * The patches that start in [@start, @end), sorted by address; one address can
 * have several. A program has none.
 */
const struct patch *object_patches(struct object *object, u64 start, u64 end,
				   size_t *nr);

/* Whether ftrace can hook the kernel's instruction at @address. */
bool object_is_ftrace_site(struct object *object, u64 address);

#endif
