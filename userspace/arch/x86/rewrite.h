/* SPDX-License-Identifier: GPL-2.0-only */
/* What the files of the rewriter share. The checker must not use any of it. */
#ifndef LT_REWRITE_H
#define LT_REWRITE_H

#include "object/copy.h"

enum step_kind {
	STEP_PLAIN,
	STEP_CALL,
	STEP_JUMP,
	STEP_LOOP, /* loop and jrcxz, which reach only 128 bytes */
	STEP_RETURN, /* also by a jump to the kernel's thunk */
	STEP_TRAP,
};

#define NO_CONDITION 0xff

/* An instruction of the original. */
struct step {
	u64 address;
	u64 target; /* of a direct branch, or of an operand relative to rip */
	const u8 *bytes;
	u32 piece;
	u32 label; /* where its stamps start in the copy */
	u32 landing; /* where indirect jumps arrive; or 0 */
	s32 displacement; /* of an operand in memory */
	enum step_kind kind;
	u8 len;
	u8 distance_at; /* of the 32 bits that lead to @target; or 0 */
	u8 condition; /* the low bits of a conditional jump's opcode */
	/* Of an indirect call or jump: */
	u8 modrm_at; /* or 0 */
	u8 rex, segment;
	bool by_sp;

	bool branches; /* @target is code that it may go to */
	bool reads_flags,
		sets_flags; /* any of the six for arithmetic; all of them */
};

struct reference {
	u32 at;
	const struct step *to;
};

/* A stamp in the kernel whose slow path has yet to be written. */
struct detour {
	const struct step *step;
	u32 jump, back, point;
	bool keeps_flags;
};

struct rewriter {
	struct copy *copy;
	const struct original *original;
	const struct dialect *dialect;
	struct copy_body *body;
	struct step *steps;
	struct step *first; /* that is copied */
	u32 nr_steps;
	struct reference *references;
	struct detour *detours;
	struct offsets table_uses;
	u32 nr_references, nr_detours;
	struct copy_mark now;
};

/* What differs between a program and the kernel. */
struct dialect {
	/* The code that all bodies share, which comes first. */
	void (*start)(struct rewriter *r);
	int (*gate)(struct rewriter *r);
	/* Comes before a step's label. May be NULL. */
	void (*land)(struct rewriter *r, struct step *step);
	void (*stamp)(struct rewriter *r, const struct step *step,
		      const struct stamp *stamp);
	void (*pass)(struct rewriter *r, enum passage passage);
	/* Returns false to leave @step to the common code. */
	bool (*rewrite)(struct rewriter *r, const struct step *step);
	/* A tail jump that may become a call. */
	void (*call_tail)(struct rewriter *r, const struct step *step);
	/* These may be NULL. */
	void (*end_piece)(struct rewriter *r);
	void (*end_body)(struct rewriter *r);
};

extern const struct dialect program_dialect, kernel_dialect;

#define for_each_step(step, r)               \
	for (struct step *step = (r)->first; \
	     step < (r)->steps + (r)->nr_steps; step++)

/* The instruction at @address, if it is one of those that are copied. */
struct step *step_at(const struct rewriter *r, u64 address);
const struct fact *fact_at(const struct rewriter *r, u64 address,
			   enum fact_kind kind);
bool step_goes_on(const struct step *step);

void emit_bytes(struct rewriter *r, const void *bytes, size_t len);
#define emit(r, text) emit_bytes(r, text, sizeof(text) - 1)
void emit_u8(struct rewriter *r, u8 value);
void emit_u32(struct rewriter *r, u32 value);
void emit_padding(struct rewriter *r, u32 alignment);

/* These write the distance that ends an instruction, but for @more bytes. */
void emit_outside(struct rewriter *r, u64 address, u32 more);
void emit_inside(struct rewriter *r, u32 offset);
void emit_label(struct rewriter *r, const struct step *step);
/* The same for code that is yet to come, where emit_arrival() is given the result. */
u32 emit_forward(struct rewriter *r);
void emit_arrival(struct rewriter *r, u32 forward);

/* The last instruction has moved the stack pointer down by @bytes. */
void emit_pushed(struct rewriter *r, int bytes);
void emit_mark(struct rewriter *r, u64 original, u16 pushed, bool tail);
void span_begin(struct rewriter *r, u32 piece, bool calls);
void span_end(struct rewriter *r);

/* The instruction as it is, with its operand leading where it did. */
void emit_moved(struct rewriter *r, const struct step *step);
/* The opcode extensions of the instructions that take a branch's operand. */
enum operation {
	OPERATION_CALL = 2,
	OPERATION_JUMP = 4,
	OPERATION_PUSH = 6,
};

/* Applies @operation to where the branch @step leads, whatever its condition. */
void emit_operation(struct rewriter *r, const struct step *step,
		    enum operation operation);
/* Goes on in the original, at @address. */
void emit_departure(struct rewriter *r, u64 address);
/* Takes the jump @step, which leaves the function. */
void emit_tail(struct rewriter *r, const struct step *step);

#endif
