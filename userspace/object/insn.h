/* SPDX-License-Identifier: GPL-2.0-only */
/* What the planner needs to know of one machine instruction. */
#ifndef LT_INSN_H
#define LT_INSN_H

#include "arch.h"
#include "kmod/core/site.h"
#include "object/object.h"

enum flow {
	FLOW_NEXT,
	FLOW_CALL,
	FLOW_JUMP,
	FLOW_RETURN,
	FLOW_TRAP, /* an undefined instruction, as in BUG() and WARN() */
	FLOW_STOP, /* a breakpoint, or bytes that are no instruction */
};

/* How the kernel gets past the instruction after a probe's trap. */
enum stepping {
	STEP_REFUSED,
	STEP_EMULATED,
	STEP_TRAPPED, /* by a second trap */
};

/* Which kernels let the jump of an optimised kprobe displace it. */
enum movable {
	MOVABLE_NEVER,
	MOVABLE_ON_SOME,
	MOVABLE_ALWAYS,
};

/* A register's value or, with @load, the word stored @offset bytes after it. */
struct operand {
	s32 offset;
	u16 reg; /* LT_NONE if it takes more than that to say */
	bool load;
};

/* A displacement or an immediate, which a relocation may change. */
struct insn_field {
	u8 offset;
	u8 size;
};

struct insn {
	u64 target; /* of a direct call or jump, or the slot that holds it */
	u64 reference; /* any other address that it mentions, or 0 */
	struct operand source; /* of an indirect call or jump, or of a copy */
	struct operand destination; /* where it @stores */
	struct insn_field fields[2];
	u16 written; /* a bit for each register */
	u16 derived_from; /* the same, in what can compute a jump's target */
	u16 stored_bytes;
	u8 len;
	enum flow flow;
	enum stepping stepping;
	enum movable movable;
	bool conditional;
	bool indirect;
	bool barrier; /* may take long, so no probe slides past it */
	bool harmful; /* kprobes would accept a probe, and then go wrong */
	bool unreliable; /* the same, but on few kernels: the module checks */
	bool repeats;
	bool padding;
	bool unknown; /* so the next few may be misread */
	bool landing; /* marks the target of an indirect call */
	bool tracer; /* calls the hook of ftrace or gprof */
	bool copies; /* only sets the written register to @source */
	bool stores; /* may write to memory */
	bool indexed; /* picks a pointer from an array */
};

/*
 * Decodes at most @size bytes at @address. Calls and jumps to the compiler's
 * thunks come out as the returns and indirect transfers that they stand for.
 */
void insn_decode(struct object *object, u64 address, size_t size,
		 struct insn *insn);

/* The first bytes in [@from, @end) that read as a call of @target, or 0. */
u64 insn_search_call(struct object *object, u64 from, u64 end, u64 target);

/* Whether any bytes of the object's code read as a direct jump to @target. */
bool insn_may_be_jumped_to(struct object *object, u64 target);

#endif
