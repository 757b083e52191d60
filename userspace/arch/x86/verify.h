/* SPDX-License-Identifier: GPL-2.0-only */
/* What the files of the checker share. The rewriter must not use any of it. */
#ifndef LT_VERIFY_H
#define LT_VERIFY_H

#include <Zydis/Zydis.h>

#include "object/copy.h"

struct decoded {
	ZydisDecodedInstruction i;
	ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
	const u8 *bytes;
	u64 address;
	u64 target; /* of its relative operand, or 0 */
	u8 field; /* where that operand's 32 bits are, or 0 */
	bool branches; /* to @target */
};

/* The copy leads to @copy where the original leads to @original. */
struct claim {
	u64 copy, original;
};

struct slow_path {
	u64 start, back;
	u32 point;
	bool flags;
};

/*
 * The checker reads the copy from its first byte to its last, beside the originals. The
 * first mismatch sticks, so the functions that expect something return nothing.
 */
struct checker {
	const struct copy *copy;
	const struct original *original;
	const struct copy_body *body;
	ZydisDecoder decoder;
	ZydisFormatter formatter;
	struct decoded
		next; /* in the copy; its length is 0 if it is no instruction */
	char error[256];
	u32 relocations, returns, retpolines, faults; /* that have been seen */

	/* For each byte of each piece: where the copy has that instruction, or 0. */
	u64 **labels, **landings;
	struct claim *claims;
	struct slow_path *slow_paths;
	u32 nr_claims, nr_slow_paths;
	u64 table; /* of indirect jumps; or 0 */
};

/* What is particular to a program, or to the kernel. */
struct conventions {
	void (*start)(struct checker *c);
	/* Returns the first address that is copied. */
	u64 (*gate)(struct checker *c);
	void (*stamp)(struct checker *c, const struct stamp *stamp, u64 before);
	void (*passage)(struct checker *c, enum passage passage);
	/* Returns whether it has dealt with the whole instruction. */
	bool (*special)(struct checker *c, const struct decoded *d);
	void (*tail_call)(struct checker *c, const struct decoded *d);
	/* These may be NULL. */
	void (*landing)(struct checker *c, u64 address);
	void (*end_piece)(struct checker *c);
	void (*end_body)(struct checker *c);
};

extern const struct conventions program_conventions, kernel_conventions;

__printf(2, 3) void reject(struct checker *c, const char *fmt, ...);
bool read_original(struct checker *c, u64 address, struct decoded *d);
const struct fact *find_fact(const struct checker *c, u64 address,
			     enum fact_kind kind);
/* The entry for @address in c->labels or c->landings; NULL if it is not the body's. */
u64 *entry_of(const struct checker *c, u64 **table, u64 address);

/* Each of these takes the next instruction of the copy, or its next bytes. */
__printf(2, 3) void expect(struct checker *c, const char *fmt, ...);
/* A branch to anywhere. Returns where. */
u64 expect_branch(struct checker *c, const char *mnemonic);
/* The same, to the copy of the instruction at @original. */
void expect_label(struct checker *c, const char *mnemonic, u64 original);
void expect_same(struct checker *c, const struct decoded *d);
/* Where the branch @d leads, with @pushed bytes more on the stack. */
void expect_operand(struct checker *c, const char *mnemonic,
		    const struct decoded *d, int pushed);
/* A jump on the condition of @d, or if @inverted on its opposite. Returns where. */
u64 expect_condition(struct checker *c, const struct decoded *d, bool inverted);
void expect_word(struct checker *c, u32 value);
/* 32 bits that lead from themselves to @address, in the original. */
void expect_distance(struct checker *c, u64 address);
void expect_padding(struct checker *c, u32 alignment);
void expect_departure(struct checker *c, u64 address);
void expect_tail(struct checker *c, const struct decoded *d);

/* The next instruction is at @address. */
void expect_here(struct checker *c, u64 address);
bool continues(const struct decoded *d);

#endif
