/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Instrumented copies of machine code, which each architecture provides: a rewriter
 * that makes them, and a checker that shares only this file with it.
 *
 * A copy has the original's instructions in their order, with stamps between them. It
 * keeps the original's frame, so before any instruction it can go on in the original.
 */
#ifndef LT_COPY_H
#define LT_COPY_H

#include "util/util.h"

/* What the planner knows of an instruction, and its bytes do not say. */
enum fact_kind {
	FACT_TAIL, /* a jump to a function; with @data, it may become a call */
	FACT_LABEL, /* an indirect jump can lead here */
	FACT_LOADS, /* a call whose result depends on the file that makes it */
	FACT_LOOKS_UP, /* the same, if its first argument is 0 or -1 */
	FACT_PADDING, /* @len bytes that never run follow the first piece */
	FACT_HOOK, /* ftrace's site; the copy starts after it */
	FACT_SWITCH, /* a jump label of @len bytes, which may jump to @target */
	FACT_FAULT, /* a fault goes on at @target; @data is the rest of its entry */
	FACT_FRAME, /* @data is the ORC entry from here on */
	FACT_PATCHED, /* the copy takes the @len bytes of @data, which lead to a name */
	NR_FACT_KINDS
};

/* Of the name of a static call's trampoline. */
#define STATIC_CALL_PREFIX "__SCT__"

#define FRAME_ENTRY_BYTES 6
/* In the data of FACT_FRAME: the entry goes by the stack pointer. */
#define FRAME_BY_SP BIT(8 * FRAME_ENTRY_BYTES)

struct fact {
	u64 address;
	u64 target;
	u64 data;
	enum fact_kind kind;
	u8 len;
};

enum stamp_kind {
	STAMP_QUICK, /* logs the time; in a program, the stack pointer too */
	STAMP_FRAME, /* the same with the frame register; only in a program */
	STAMP_FULL, /* hands over all registers */
};

struct stamp {
	u64 address; /* of the instruction that it comes before */
	enum stamp_kind kind;
	u32 point; /* the engine's number for it */
	u32 tag; /* what a quick one logs in the kernel */
};

/* Each way in and out of a body has a point, from the body's first on. */
enum passage {
	PASSAGE_GATE,
	PASSAGE_RETURN,
	PASSAGE_BACK, /* a return, after a tail jump that has become a call */
	PASSAGE_CHAIN, /* a tail jump, whose callee returns to an earlier BACK */
	PASSAGE_TAIL, /* any other tail jump */
	PASSAGE_ORIGINAL, /* the call goes on in the original */
	NR_PASSAGES
};

#define NO_COUNTDOWN UINT32_MAX

struct original_piece {
	const char *name;
	u64 address;
	const u8 *bytes;
	u32 size;
};

/* A body: a function or a clone, with its cold parts. The first piece is entered. */
struct original {
	struct original_piece *pieces;
	struct fact *facts; /* sorted by address, and so are the stamps */
	struct stamp *stamps;
	u32 nr_pieces, nr_facts, nr_stamps;
	u32 first_point;
	/* With --sample, the index of the count that lets calls pass the copy by. */
	u32 countdown;
};

/* What a copy in the kernel refers to, besides its originals. */
struct copy_kernel {
	u64 enter, leave, hit; /* the module's functions */
	u64 stamped; /* its per-CPU pointer to the record that takes stamps */
	u64 points; /* an array of struct lt_copy_point */
	u64 countdowns; /* a per-CPU array */
	u64 return_thunk; /* or 0 */
	u64 *indirect_thunks;
	u32 nr_indirect_thunks;
};

/* From @offset on, the copy stands for the instruction at @original. */
struct copy_mark {
	u64 original;
	u32 offset;
	u16 pushed; /* bytes that the stack has grown by, over the original's */
	bool tail; /* the function's frame is gone, and it is on its way out */
};

/* Code that stands for one piece. Its marks end with one at its end. */
struct copy_span {
	u32 body, piece;
	u32 first_mark, last_mark;
	bool calls; /* false for the few instructions of a gate */
};

struct copy_body {
	u32 gate; /* where its calls come in */
	u32 start; /* of the first instruction's stamps */
	u32 redirect; /* in the kernel, the gate for a hook that jumps there */
	/* In a program: */
	u8 free_bytes; /* at the entry; nothing leads to any but the first */
	u8 first_len; /* of the first instruction */
	bool skips; /* its gate counts down */
};

struct copy_fault {
	u32 offset, fixup;
	u32 data;
};

struct offsets {
	u32 *items;
	u32 nr;
};

/*
 * The copies of some bodies of one object, as they would run at @address. To move them,
 * take the distance off the 32 bits at each of @relocations.
 */
struct copy {
	u64 address;
	const struct copy_kernel *kernel; /* NULL in a program */

	u8 *code;
	u32 size;
	struct copy_body *bodies;
	struct copy_span *spans;
	struct copy_mark *marks;
	struct copy_fault *faults;
	u32 nr_bodies, nr_spans, nr_marks, nr_faults;
	struct offsets relocations;
	struct offsets returns, retpolines; /* for the kernel to patch */
};

/*
 * Adds a body to @copy, which starts as zero but for its first two members. A failure
 * gives only the reason, and leaves @copy as it was.
 */
int copy_add(struct copy *copy, const struct original *original);
void copy_release(struct copy *copy);

/*
 * For the kernel, a copy is made at these addresses, at which nothing else lies. Its
 * points are the only other thing that moves with it.
 */
#define KERNEL_COPY_ADDRESS LT_FIRST_FIXMAP_ADDRESS
#define KERNEL_POINTS_ADDRESS LT_FIRST_CODE_ADDRESS
#define KERNEL_POINTS_BYTES (16 << 20)

struct linker;

/*
 * Adds a copy for the kernel to a module, with the tables that the loader needs. The
 * start of @section gets its address, and its points are at @points there.
 */
void copy_link(const struct copy *copy, const struct original *originals,
	       struct linker *module, u32 section, u64 points);

/* Puts what the file has at @fact, or its like, in place of what the kernel has patched. */
void copy_unpatch(u8 *bytes, const struct fact *fact, u64 callee);

#define SUBJECT_BYTES 16

/*
 * Makes @subject a function that only returns, and whose hook ends at @idle. @bytes has
 * room for its code, and its facts are to be freed.
 */
void copy_make_subject(struct original *subject, u8 *bytes, u64 idle,
		       const struct copy_kernel *kernel);

/* Fails unless each body of @copy does what its original does, stamps aside. */
int copy_check(const struct copy *copy, const struct original *originals);

#endif
